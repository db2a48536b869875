"""Answers computed with nothing of the library's: plain Newton, and the optimality conditions."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

PROMISED_GAP = 1e-8


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=np.float64)


def loss_and_residuals(scores, y, weights):
    """For (n, 1) logistic scores or (n, K) softmax scores, with y as class numbers."""
    full = np.column_stack([np.zeros(len(y)), scores]) if scores.shape[1] == 1 else scores
    logs, rows = log_softmax(full, axis=1), np.arange(len(y))
    residuals = np.exp(logs)
    residuals[rows, y] = 0
    others = residuals.sum(axis=1)
    residuals[rows, y] = -others
    losses = np.where(others < 0.5, -np.log1p(-np.minimum(others, 0.5)), -logs[rows, y])
    kept = slice(-scores.shape[1], None)
    return weights @ losses, (residuals * weights[:, None])[:, kept], np.exp(logs)[:, kept]


class Problem:
    """Summed loss plus `l1 |w| + l2 / 2 w^2`. Coefficients are (K, d + 1), intercept last."""

    def __init__(self, X, y, l2=0.0, l1=0.0, weights=None, offset=None, intercept=True):
        X = dense(X)
        self.centre = np.median(X, axis=0) * intercept
        self.design = np.column_stack([X - self.centre, np.full(len(X), float(intercept))])
        self.y = np.asarray(y, dtype=int)
        self.weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=float)
        self.offset = 0.0 if offset is None else np.reshape(offset, (len(X), -1))
        self.l2, self.l1 = (np.append(np.broadcast_to(v, X.shape[1]), 0.0) for v in (l2, l1))

    def centred(self, coef, intercept):
        return np.column_stack([coef, intercept + coef @ self.centre])

    def at(self, w):
        scores = self.design @ w.T + self.offset
        loss, residuals, p = loss_and_residuals(scores, self.y, self.weights)
        value = loss + (self.l2 * w**2).sum() / 2 + (self.l1 * np.abs(w)).sum()
        return value, residuals.T @ self.design + self.l2 * w, p

    def hessian(self, p, free):
        """Over the coefficients where the mask `free` holds."""
        outputs, columns = np.nonzero(free)
        design, p = self.design[:, columns], p[:, outputs]
        weighted = (design * p).T * self.weights
        within, between = weighted @ (design * (1 - p)), -weighted @ (design * p)
        return np.where(outputs[:, None] == outputs, within, between) + np.diag(self.l2[columns])

    def newton(self, w, steps=60, lower=-np.inf, upper=np.inf):
        """Damped Newton from `w`. Coefficients on a bound, or at zero under L1, stay there."""
        value, gradient, p = self.at(w)
        for _ in range(steps):
            free = ((w != 0) | (self.l1 == 0)) & (lower < w) & (w < upper)
            hessian = self.hessian(p, free)
            scale = np.sqrt(np.maximum(np.diag(hessian), 1e-300))
            slope = (gradient + self.l1 * np.sign(w))[free]
            step = np.zeros(w.shape)
            unit = hessian / scale / scale[:, None]
            step[free] = np.linalg.lstsq(unit, slope / scale, rcond=1e-15)[0] / scale
            for length in 0.5 ** np.arange(30):
                trial = np.clip(w - length * step, lower, upper)
                found = self.at(trial)
                if found[0] <= value * (1 + 1e-15):
                    break
            else:
                break
            moved, gained = np.abs(self.design @ (trial - w).T).max(), value - found[0]
            w, (value, gradient, p) = trial, found
            if moved < 1e-9 or (moved < 1e-4 and gained <= 1e-15 * value):
                break
        return w

    def gap(self, coef, intercept, lower=-np.inf, upper=np.inf):
        """How much Newton's method, or moving one coefficient, can still gain, relatively."""
        w = self.centred(coef, intercept)
        value, gradient, p = self.at(w)
        lower, upper = (
            np.column_stack([np.broadcast_to(limit, coef.shape), np.full(len(coef), unbounded)])
            for limit, unbounded in ((lower, -np.inf), (upper, np.inf))
        )
        assert ((lower <= w) & (w <= upper)).all()
        curvature = (self.weights[:, None] * p * (1 - p)).T @ self.design**2 + self.l2 + 1e-300
        pull = w * curvature - gradient
        best = np.clip(
            np.sign(pull) * np.maximum(np.abs(pull) - self.l1, 0) / curvature, lower, upper
        )
        change = best - w
        rise = change * (gradient + curvature * change / 2) + self.l1 * (np.abs(best) - np.abs(w))
        by_newton = value - self.at(self.newton(w, lower=lower, upper=upper))[0]
        by_one = 0.0
        # An outlier can end the promised gain at once, so the best promises are tried.
        for at in np.argsort(rise, axis=None)[:3]:
            move = np.where(np.arange(w.size).reshape(w.shape) == at, change, 0)
            for length in 0.25 ** np.arange(15) if -rise.flat[at] > 1e-12 * value else ():
                by_one = max(by_one, value - self.at(w + length * move)[0])
        return max(by_one, by_newton) / value


def problem_of(model, X, y, weights=None, offset=None):
    """The problem that a `LogisticRegression` states, read from its parameters."""
    factors = 1.0 if model.penalty_factor is None else np.asarray(model.penalty_factor)
    l2, l1 = (share * factors / model.C for share in (1 - model.l1_ratio, model.l1_ratio))
    codes = np.unique(y, return_inverse=True)[1]
    return Problem(X, codes, l2, l1, weights, offset, model.fit_intercept)


def gap_of(model, X, y, weights=None, offset=None):
    problem = problem_of(model, X, y, weights, offset)
    return problem.gap(model.coef_, model.intercept_, *model.bounds or ())


def assert_optimal(model, X, y, weights=None, offset=None):
    assert model.converged_
    assert model.fit_intercept or not model.intercept_.any()
    assert gap_of(model, X, y, weights, offset) < PROMISED_GAP
