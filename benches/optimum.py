"""The judge: the objective and its minimum, in plain NumPy and SciPy.

It shares nothing with the library. From any starting point it takes Newton steps until its own
decrement vanishes, so a start near the optimum saves time but cannot change the result.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, logsumexp, softmax
from sklearn.model_selection import StratifiedKFold

from .problem import FOLDS

# The relative gain that the last step may predict: a hundredth of the closest gap we judge.
LAST_GAIN = 1e-10
MAX_STEPS = 200
# Past this many columns a factored Hessian costs more than the CG steps that it saves.
MAX_FACTORED = 2_000
BLOCK_VALUES = 2_000_000


class Undecided(Exception):
    """The judge could not establish the optimum."""


class Objective:
    """`sum(weight * loss) + l1 * |w|_1 + l2 / 2 * |w|^2` of w, (K, d + 1), intercept last.

    This is scikit-learn's objective over C, which leaves relative gaps as they are.
    """

    def __init__(self, X, y, weights, C, l1_ratio):
        self.X, self.y = X, y
        self.weights = np.ones((len(y), 1)) if weights is None else weights[:, None]
        penalised = np.r_[np.ones(X.shape[1]), 0.0] / C
        self.l1, self.l2 = l1_ratio * penalised, (1 - l1_ratio) * penalised

    def scores(self, w):
        return self.X @ w[:, :-1].T + w[:, -1]

    def back(self, per_row):
        """The transpose of `scores`."""
        return np.column_stack([per_row.T @ self.X, per_row.sum(axis=0)])

    def value(self, w):
        z = self.scores(w)
        if len(w) == 1:
            losses = np.logaddexp(0, (1 - 2 * self.y) * z[:, 0])
        else:
            losses = logsumexp(z, axis=1) - z[np.arange(len(z)), self.y]
        return self.weights[:, 0] @ losses + np.sum(self.l1 * np.abs(w) + self.l2 * w * w / 2)

    def minimum(self, w):
        value = self.value(w)
        for _ in range(MAX_STEPS):
            w = self.shifted(w)
            step, gain, signs = self.newton_step(w)
            w, value = self.search(w, value, step, signs)
            if gain <= LAST_GAIN * value:
                return value
        raise Undecided(f"the judge found no optimum in {MAX_STEPS} Newton steps")

    def shifted(self, w):
        """Softmax ignores a shift of all classes: L2 is least at mean zero, L1 at median zero."""
        if len(w) == 1 or (self.l1.any() and self.l2.any()):
            return w
        return w - (np.sort(w, axis=0)[len(w) // 2] if self.l1.any() else w.mean(axis=0))

    def newton_step(self, w):
        """(step, predicted gain, signs). Within those signs the L1 penalty is smooth."""
        binary = len(w) == 1
        p = expit(self.scores(w)) if binary else softmax(self.scores(w), axis=1)
        truth = self.y[:, None] == ([1] if binary else np.arange(len(w)))
        slope = self.back(self.weights * (p - truth)) + self.l2 * w
        signs = np.where(w != 0, np.sign(w), -np.sign(slope))
        free = (w != 0) | (np.abs(slope) > self.l1) | (self.l1 == 0)
        if not binary and self.l1.any() and not self.l2.any():
            # That shift has no curvature, so one class of each column must stay where it is.
            loose = np.flatnonzero(free.all(axis=0))
            free[np.abs(w[:, loose]).argmin(axis=0), loose] = False
        slope = (slope + self.l1 * signs) * free
        if not self.l1.any():
            slope = self.shifted(slope)  # rounding along that shift would make CG break down
        curvature = self.weights * p * (1 - p)

        def hessian_times(v):
            z = self.scores(v)
            z = curvature * z if binary else self.weights * p * (z - (p * z).sum(1, keepdims=True))
            return (self.back(z) + self.l2 * v) * free

        def operator(function):
            return LinearOperator(
                (w.size, w.size), lambda v: function(v.reshape(w.shape)).ravel(), dtype=float
            )

        solve = self.preconditioner(curvature, free)
        # CG is several times faster when it is kept from shifting all classes.
        inverse = operator(solve if self.l1.any() else lambda v: self.shifted(solve(v)))
        step, _ = cg(operator(hessian_times), -slope.ravel(), rtol=1e-2, maxiter=500, M=inverse)
        return step.reshape(w.shape), abs(slope.ravel() @ step) / 2, signs

    def preconditioner(self, curvature, free):
        """A function that solves with each class's own block of the Hessian, or its diagonal."""
        if self.X.shape[1] > MAX_FACTORED:
            squares = self.X.power(2) if sparse.issparse(self.X) else self.X**2
            diagonal = np.column_stack([curvature.T @ squares, curvature.sum(axis=0)]) + self.l2
            return lambda v: free * v / np.where(diagonal > 0, diagonal, 1)
        # With several classes the blocks are inexact anyway, so a part of the rows will do.
        stride = 1 if len(free) == 1 else max(1, len(self.y) // (20 * len(self.l2) + 2_000))
        factors = []
        for own, kept in zip(curvature.T, free, strict=True):
            block = gram(self.X[::stride], stride * own[::stride]) + np.diag(self.l2)
            block = block[np.ix_(kept, kept)]
            ridge = np.where(block.diagonal() > 0, 1e-12 * block.diagonal(), 1)
            factors.append(linalg.cho_factor(block + np.diag(ridge)))

        def solve(v):
            solved = np.zeros_like(v)
            for k, kept in enumerate(free):
                solved[k, kept] = linalg.cho_solve(factors[k], v[k, kept])
            return solved

        return solve

    def search(self, w, value, step, signs):
        """The first of step, step / 2, ... that gains, where no L1 coefficient may cross zero."""
        for halvings in range(60):
            trial = w + step / 2**halvings
            trial[(trial * signs < 0) & (self.l1 > 0)] = 0
            if (trial_value := self.value(trial)) <= value:
                return trial, trial_value
        return w, value


def gram(X, curvature):
    """[X 1]' diag(curvature) [X 1], a block of rows at a time."""
    root = np.sqrt(curvature)[:, None]
    if sparse.issparse(X):
        scaled = sparse.hstack([X.multiply(root), root], format="csr")
        return (scaled.T @ scaled).toarray()
    rows = BLOCK_VALUES // X.shape[1]
    spans = [slice(first, first + rows) for first in range(0, len(X), rows)]
    return sum(b.T @ b for b in (np.hstack([X[s] * root[s], root[s]]) for s in spans))


class Judge:
    """Relative gaps to the optimum of one problem, for each C that an answer holds."""

    def __init__(self, problem):
        self.problem = problem
        self.X = problem.X.astype(float, copy=False)
        self.minima = {}

    @cached_property
    def of_first_fold(self):
        X, y = self.problem.X, self.problem.y
        rows, _ = next(StratifiedKFold(FOLDS).split(X, y))
        return Judge(replace(self.problem, X=X[rows], y=y[rows]))

    def gap(self, answer):
        """The largest gap among the answer's fits."""
        gaps = [self.gap_at(C, np.column_stack(fit)) for C, fit in answer.fits.items()]
        if answer.first_fold is not None:
            gaps.append(self.of_first_fold.gap(answer.first_fold))
        return max(gaps)

    def gap_at(self, C, w):
        if not np.isfinite(w).all():
            return np.inf
        problem = self.problem
        objective = Objective(self.X, problem.y, problem.weights, C, problem.l1_ratio)
        if C not in self.minima:
            self.minima[C] = objective.minimum(w)
        gap = objective.value(w) / self.minima[C] - 1
        if gap < -10 * LAST_GAIN:
            raise Undecided(f"an answer lies {-gap:.1e} below the judge's optimum")
        return max(float(gap), 0.0)
