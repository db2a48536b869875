"""Models of the Hessian, over flattened coefficients. Each includes the L2 term."""

from functools import cached_property

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf, dpotrs

from ..sources.base import Form, Request, whole_hessian
from .objective import Objective, Point

_JITTER = 1e-14  # of the diagonal: about the rounding error of a Hessian
_SINGULAR = 1e3 * _JITTER  # a pivot this small is mostly rounding and jitter
_UNRESOLVED = 1e-3  # of the diagonal: curvature this faint can escape a sample of rows
_SHORTEST = 0.1  # of a complete model's own step
_FARTHEST = 100  # for a damped step; less wastes steps, more wastes trials
_UNSEEN = 1e-3  # the curvature, in typical rows, that is assumed where none was found


class Factor:
    """The Cholesky factor of a matrix that may be singular, or indefinite by rounding."""

    def __init__(self, matrix: np.ndarray, added: np.ndarray) -> None:
        """Factor `matrix + diag(added)`, with the least jitter that serves."""
        self.diagonal = diagonal = matrix.diagonal() + added
        jitter = _JITTER
        while True:
            work = matrix.copy()
            work.ravel()[:: len(work) + 1] = diagonal * (1 + jitter)
            self.lower, failed = dpotrf(work.T, 1, 0, 1)  # lower, unclean, in place
            if not failed:
                break
            if jitter > 1:
                raise FloatingPointError("The Hessian overflowed: scale the columns or weights.")
            jitter *= 10

    def solve(self, right: np.ndarray) -> np.ndarray:
        if right.ndim > 1:
            return dpotrs(self.lower, right, 1)[0]
        # For one vector, LAPACK's routine spends most of its time repacking the factor.
        return dtrsv(self.lower, self.whiten(right), 1, 0, 1, 1)

    def whiten(self, vector: np.ndarray) -> np.ndarray:
        """`inverse(lower) @ vector`."""
        return dtrsv(self.lower, vector, 1, 0, 1)

    @property
    def singular(self) -> bool:
        return bool((self.lower.diagonal() ** 2 < _SINGULAR * self.diagonal).any())


class Curvature:
    """`blocks` along the diagonal, plus `diag(added)`, plus an intercept term for each output."""

    blocks = np.empty((0, 0, 0))
    added: np.ndarray
    diagonal: np.ndarray  # (n_outputs, n_columns + 1), of the loss alone
    crossed: np.ndarray  # likewise: each output's row of the Hessian for its intercept
    complete = False  # whether it estimates every entry of the Hessian
    damping: np.ndarray | float = 0.0  # added to the diagonal, to keep steps short
    noise = 0.0  # of a complete model: columns for each row that was drawn

    @cached_property
    def totals(self) -> np.ndarray:
        """(n_outputs, 1): the curvature of all rows."""
        return np.maximum(self.crossed[:, -1:], 1e-200)

    @property
    def scalable(self) -> bool:
        """Whether the last step tells the model's scale better than its own making does."""
        return not self.complete or self.noise > 0.03

    def limit_scale(self, lengthening: float) -> float:
        """A sample that is singular in one direction must not shorten the step in all."""
        return max(lengthening, _SHORTEST) if self.complete else lengthening

    def __init__(self, objective: Objective) -> None:
        self.objective, self.shape = objective, objective.shape

    def penalise(self) -> None:
        """Take up the objective's present penalty."""
        self.added = self.objective.terms.l2 + self.damping
        flat = self.diagonal.ravel() + self.added < 1e-200
        if flat.any():
            self.added[flat] = np.tile(unseen_curvature(self.objective), self.shape[0])[flat]

    def damp(self, gradient: np.ndarray) -> None:
        """Add just enough curvature that no step can be longer than `_FARTHEST`, in scores."""
        squares = self.diagonal.sum(axis=0) / self.totals.sum()
        squares = np.maximum(squares, np.append(self.objective.spread**2, 1.0))
        squares = np.tile(squares, self.shape[0])
        self.damping = np.sqrt(gradient**2 @ (1 / squares)) / _FARTHEST * squares
        self.penalise()

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """With many classes, the step sums to zero over them, as the optimum does."""
        return self.objective.terms.level(self._solve(gradient))

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def inverse_form(self, gradient: np.ndarray) -> float:
        """`gradient @ solve(gradient)`."""
        return float(gradient @ self.solve(gradient))

    def intercept_terms(self, places: np.ndarray) -> np.ndarray:
        """`U`, for the coefficients at `places`, where the model has a further term `U @ U.T`."""
        return np.empty((len(places), 0))


def unseen_curvature(objective: Objective) -> np.ndarray:
    return _UNSEEN * objective.mean_weight * np.append(objective.spread**2, 1.0)


class BlockCurvature(Curvature):
    """One matrix for all coefficients, or one for each class."""

    def __init__(self, objective: Objective, blocks: np.ndarray, request: Request) -> None:
        super().__init__(objective)
        self._corners = blocks[:, -1:, -1:].copy()
        if not objective.intercept:
            blocks[:, -1, :] = blocks[:, :, -1] = 0
        self.complete = request.form is objective.source.exact_form
        self.blocks = whole_hessian(blocks, self.shape[0])[None] if self.complete else blocks
        self.diagonal = self.blocks.diagonal(0, 1, 2).reshape(self.shape).copy()
        self.crossed = blocks[:, -1]
        if not self.complete:
            assert request.importance is not None
            expected = 1 / request.importance
            shares = (self.diagonal / expected).mean(axis=1, keepdims=True)
            self._floor = _UNRESOLVED * (np.clip(shares, 1e-9, 1) * expected).ravel()

    @cached_property
    def totals(self) -> np.ndarray:
        if not self.complete:
            return self._corners[:, 0]
        return whole_hessian(self._corners, self.shape[0]).diagonal()[:, None]

    def penalise(self) -> None:
        super().penalise()
        if not self.complete:
            self.added = np.maximum(self.added, self._floor)
        self._factors: list[Factor] = []

    @property
    def factors(self) -> list[Factor]:
        if not self._factors:
            if self.complete and self.shape[0] > 1:
                self._factors = [self._pinned_factor()]
            else:
                added = self.added.reshape(len(self.blocks), -1)
                self._factors = list(map(Factor, self.blocks, added, strict=True))
        return self._factors

    def _pinned_factor(self) -> Factor:
        """Factor the matrix for differences from one class in each column, which is not singular.

        That class is the one with most curvature, so that an outlier's stays on the diagonal.
        """
        n_outputs, size = self.shape
        columns, matrix = np.arange(size), self.blocks[0].copy()
        self._pinned = self.diagonal.argmax(axis=0) * size + columns
        # Once the classes' mean is taken out again, the L2 term is on differences from it.
        shared = self.objective.terms.l2[:size, None, None] / n_outputs
        matrix.reshape(n_outputs, size, n_outputs, size)[:, columns, :, columns] -= shared
        matrix[self._pinned] = matrix[:, self._pinned] = 0
        matrix[self._pinned, self._pinned] = 1
        return Factor(matrix, self.added)

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        factors = self.factors
        if not self.complete:
            return np.concatenate(
                list(map(Factor.solve, factors, gradient.reshape(self.shape), strict=True))
            )
        step = factors[0].solve(gradient)
        if self.shape[0] > 1:
            step[self._pinned] = 0
        return step

    def inverse_form(self, gradient: np.ndarray) -> float:
        if self.complete and self.shape[0] > 1:
            return super().inverse_form(gradient)
        halves = map(Factor.whiten, self.factors, gradient.reshape(self.shape), strict=True)
        return float(sum(half @ half for half in halves))

    def hidden(self) -> float:
        """How far jitter may overstate some curvature, when outliers have inflated the diagonal."""
        typical = unseen_curvature(self.objective) * (10 * self.objective.source.n_rows)
        inflation = (self.diagonal / typical)[:, : self.objective.source.n_dense]
        excess = _JITTER * inflation.max(initial=0)
        if excess < 1 or (self.objective.terms.smooth and not self.factors[0].singular):
            return 1.0
        return excess


class DiagonalCurvature(Curvature):
    """The diagonal that the Hessian would have if each column were centred on its mean."""

    def __init__(self, objective: Objective, moments: np.ndarray) -> None:
        super().__init__(objective)
        self.crossed, self.diagonal = moments
        self.means = self.crossed / self.totals * objective.intercept
        # What is left of a constant column, the intercept's too, must stay positive.
        self._centred = np.maximum(self.diagonal - self.means * self.crossed, 1e-6 * self.diagonal)

    def penalise(self) -> None:
        super().penalise()
        self.added += self._centred.ravel()
        self._inverse = 1 / self.added.reshape(self.shape)
        self._inverse[:, -1] = 0

    def _solve(self, gradient: np.ndarray) -> np.ndarray:
        gradient = gradient.reshape(self.shape)
        step = self.means * -gradient[:, -1:]
        step += gradient
        step *= self._inverse
        step[:, -1] = gradient[:, -1] / self.totals[:, 0] - np.vecdot(self.means, step)
        return step.ravel()

    def intercept_terms(self, places: np.ndarray) -> np.ndarray:
        outputs = places // self.shape[1]
        terms = np.zeros((len(places), self.shape[0]))
        roots = np.sqrt(self.totals[outputs, 0])
        terms[np.arange(len(places)), outputs] = self.means.ravel()[places] * roots
        return terms


def curvature_at(point: Point, objective: Objective) -> Curvature:
    """The model that the pass for `point` gathered."""
    assert point.request is not None
    assert point.sums.curvature is not None
    model: Curvature
    if point.request.form is Form.DIAGONAL:
        model = DiagonalCurvature(objective, point.sums.curvature)
    else:
        model = BlockCurvature(objective, point.sums.curvature, point.request)
    model.noise = point.request.noise if model.complete else 0.0
    model.penalise()
    return model
