"""Answers computed with nothing of the library's: plain Newton, and the optimality conditions."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax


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

    def __init__(self, X, y, l2=0.0, l1=0.0, weights=None, offset=0.0, intercept=True):
        X = dense(X)
        self.centre = np.median(X, axis=0) * intercept
        self.design = np.column_stack([X - self.centre, np.full(len(X), float(intercept))])
        self.y = np.asarray(y, dtype=int)
        self.weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=float)
        self.offset = np.reshape(offset, (np.size(offset) and np.shape(offset)[:1] or (1,)) + (-1,))
        self.l2, self.l1 = (np.append(np.broadcast_to(v, X.shape[1]), 0.0) for v in (l2, l1))

    def centred(self, coef, intercept):
        return np.column_stack([coef, intercept + coef @ self.centre])

    def at(self, w):
        scores = self.design @ w.T + self.offset
        loss, residuals, p = loss_and_residuals(scores, self.y, self.weights)
        value = loss + (self.l2 * w**2).sum() / 2 + (self.l1 * np.abs(w)).sum()
        return value, residuals.T @ self.design + self.l2 * w, p

    def hessian(self, p):
        def block(a, b):
            return (self.design.T * (self.weights * p[:, a] * ((a == b) - p[:, b]))) @ self.design

        outputs = range(p.shape[1])
        blocks = np.block([[block(a, b) for b in outputs] for a in outputs])
        return blocks + np.diag(np.tile(self.l2, len(outputs)))

    def newton(self, w, steps=60):
        """Damped Newton from `w`. With L1, coefficients keep their signs and their zeros."""
        value, gradient, p = self.at(w)
        for _ in range(steps):
            free = ((w != 0) | (self.l1 == 0)).ravel()
            hessian = self.hessian(p)[np.ix_(free, free)]
            scale = np.sqrt(np.maximum(np.diag(hessian), 1e-300))
            slope = (gradient + self.l1 * np.sign(w)).ravel()[free]
            step = np.zeros(w.size)
            unit = hessian / scale / scale[:, None]
            step[free] = np.linalg.lstsq(unit, slope / scale, rcond=1e-15)[0] / scale
            for length in 0.5 ** np.arange(30):
                trial = w - length * step.reshape(w.shape)
                found = self.at(trial)
                if found[0] <= value * (1 + 1e-15):
                    break
            else:
                break
            moved = np.abs(self.design @ (trial - w).T).max()
            w, (value, gradient, p) = trial, found
            if moved < 1e-9:
                break
        return w

    def gap(self, coef, intercept, lower=-np.inf, upper=np.inf):
        """How much Newton's method, or moving one coefficient, can still gain, relatively."""
        w = self.centred(coef, intercept)
        value, gradient, p = self.at(w)
        lower = np.append(np.broadcast_to(lower, coef.shape[1]), -np.inf)
        upper = np.append(np.broadcast_to(upper, coef.shape[1]), np.inf)
        assert ((lower <= w) & (w <= upper)).all()
        curvature = (self.weights[:, None] * p * (1 - p)).T @ self.design**2 + self.l2 + 1e-300
        pull = w * curvature - gradient
        best = np.clip(
            np.sign(pull) * np.maximum(np.abs(pull) - self.l1, 0) / curvature, lower, upper
        )
        change = best - w
        rise = change * (gradient + curvature * change / 2) + self.l1 * (np.abs(best) - np.abs(w))
        gain = -rise.min()
        if np.isinf(lower).all() and np.isinf(upper).all():
            gain = max(gain, value - self.at(self.newton(w))[0])
        return gain / value
