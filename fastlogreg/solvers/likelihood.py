"""The unpenalised likelihood with its exact Hessian, and its maximum within a subspace.

Statistics needs what the default solver avoids: identified parameters, the whole Hessian, and fits
in which some combinations of them are held fixed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from ..sources.base import Request, Source, Sums, whole_hessian
from ..sources.memory import MemorySource
from ..sources.table import Table

MAX_STEPS = 300
LOSS_ROUNDING = 1e-13  # relative; a smaller rise in the loss is no evidence against a step
STALLED = 1e6  # times the tolerance: a decrement below it that stops falling is rounding
STILL_FALLING = 0.2  # of the first slope; on an exponential tail, a full step leaves 0.37
LONGEST_STEP = 16


@dataclass(frozen=True)
class Parameters:
    """The layout of `theta`: for each class but the first, centred columns and then an intercept.

    In a model without an intercept, that place stays zero and so does `centre`.
    """

    centre: np.ndarray
    n_classes: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_classes - 1, len(self.centre) + 1

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def places(self, columns: Iterable[int], intercept: bool = False) -> np.ndarray:
        """Where these columns lie in `theta`, class by class, each led by any intercept."""
        within = np.array([len(self.centre)] * intercept + list(columns), dtype=np.intp)
        return (np.arange(self.shape[0])[:, None] * self.shape[1] + within).ravel()

    def original(self, theta: np.ndarray) -> np.ndarray:
        """The coefficients of uncentred columns; along the first axis, if `theta` is a matrix."""
        blocks = theta.reshape(*self.shape, *theta.shape[1:]).copy()
        blocks[:, -1] -= np.einsum("j,kj...->k...", self.centre, blocks[:, :-1])
        return blocks.reshape(theta.shape)

    def centred_weights(self, weights: np.ndarray) -> np.ndarray:
        """The `w` for which `w @ theta` is `weights @ original(theta)`."""
        blocks = weights.reshape(self.shape).copy()
        blocks[:, :-1] -= blocks[:, -1:] * self.centre
        return blocks.ravel()

    def from_source(self, coef: np.ndarray) -> np.ndarray:
        """`theta` from coefficients as a source takes them: a row a class, or one for two."""
        return (coef if self.n_classes == 2 else coef[1:] - coef[0]).flatten()

    def for_source(self, theta: np.ndarray) -> np.ndarray:
        blocks = theta.reshape(self.shape)
        return blocks if self.n_classes == 2 else np.vstack([np.zeros(self.shape[1]), blocks])

    def scores(
        self, table: Table, theta: np.ndarray, offsets: np.ndarray | None = None
    ) -> np.ndarray:
        """Each row's score for each class; the first class's is zero unless it has an offset."""
        coef = self.for_source(theta)
        scores = table.scores(coef[:, :-1], coef[:, -1], self.centre, offsets=offsets)
        return np.hstack([np.zeros_like(scores), scores]) if self.n_classes == 2 else scores

    def probabilities(
        self, table: Table, theta: np.ndarray, offsets: np.ndarray | None = None
    ) -> np.ndarray:
        coef = self.for_source(theta)
        return table.scores(
            coef[:, :-1], coef[:, -1], self.centre, offsets=offsets, probabilities=True
        )

    def sums(self, theta: np.ndarray, hessian: bool, part: Source) -> Sums:
        request = Request(part.exact_form) if hessian else None
        return part.evaluate(self.for_source(theta), self.centre, request)

    def point(self, theta: np.ndarray, sums: Sums) -> Point:
        n_outputs, hessian = len(sums.gradient), np.empty((0, 0))
        if sums.curvature is not None:
            hessian = whole_hessian(sums.curvature, n_outputs)[-self.size :, -self.size :]
        return Point(theta, sums.loss, sums.gradient.ravel()[-self.size :], hessian)


class Point(NamedTuple):
    """The loss is minus the log-likelihood. `hessian` is empty unless it was asked for."""

    theta: np.ndarray
    loss: float
    gradient: np.ndarray
    hessian: np.ndarray


class Objective(Protocol):
    @property
    def unit(self) -> float:
        """The weight of a typical row, which tolerances are multiplied by."""

    def __call__(self, theta: np.ndarray, hessian: bool = True) -> Point: ...


@dataclass(frozen=True)
class Likelihood:
    """`view`, if given, replaces each part of the source by another over the same rows."""

    source: Source
    parameters: Parameters
    unit: float = 1.0
    view: Callable[[Any], MemorySource] | None = None

    def __call__(self, theta: np.ndarray, hessian: bool = True) -> Point:
        sums = partial(self.parameters.sums, theta, hessian)
        if self.view is None:
            return self.parameters.point(theta, sums(self.source))
        return self.parameters.point(theta, self.source.total(partial(_through, sums, self.view)))


def _through(sums: Callable[[Source], Sums], view: Callable[[Any], Source], part: Any) -> Sums:
    return sums(view(part))


def selection(places: np.ndarray, size: int) -> sp.csc_array:
    """The basis in which only these parameters move."""
    count = len(places)
    return sp.csc_array((np.ones(count), places, np.arange(count + 1)), shape=(size, count))


class Maximum(NamedTuple):
    point: Point
    converged: bool


def maximise(objective: Objective, start: np.ndarray, basis: Any, tolerance: float) -> Maximum:
    """Newton's method from `start`, along the columns of `basis`, until `g' H^-1 g` is small.

    Under separation it ends near the likelihood's supremum.
    """
    tolerance *= objective.unit
    point, previous = objective(start), np.inf
    for _ in range(MAX_STEPS):
        step = basis @ _damped_solve(basis.T @ (basis.T @ point.hessian).T, -point.gradient @ basis)
        decrement = -point.gradient @ step
        if decrement <= tolerance or previous <= decrement <= STALLED * tolerance:
            return Maximum(point, True)
        better = _search_line(objective, point, step, decrement)
        if better is None:
            return Maximum(point, decrement <= STALLED * tolerance)
        point, previous = better, decrement
    return Maximum(point, False)


def _damped_solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Solve with the least ridge that lets the matrix be factored."""
    diagonal = matrix.diagonal()
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    for ridge in np.logspace(-15, 1, 9) if vector.size else ():
        unit = matrix / scale / scale[:, None]
        np.fill_diagonal(unit, 1 + ridge)
        factor, failed = lapack.dpotrf(unit.T, overwrite_a=True, clean=False)
        if not failed:
            return lapack.dpotrs(factor, vector / scale)[0] / scale
    return np.full_like(vector, np.nan)


def _search_line(
    objective: Objective, point: Point, step: np.ndarray, decrement: float
) -> Point | None:
    ceiling = point.loss + LOSS_ROUNDING * abs(point.loss)
    length, trial = 1.0, objective(point.theta + step)
    if trial.loss <= ceiling and trial.gradient @ step < -STILL_FALLING * decrement:
        # Newton gains only one unit of margin a step on an exponential tail.
        while length < LONGEST_STEP:
            farther = objective(point.theta + 2 * length * step, hessian=False)
            if not (farther.loss <= ceiling and farther.gradient @ step < 0):
                break
            length, trial = 2 * length, farther
    shrink = 2.0
    while not trial.loss <= ceiling - 1e-4 * length * decrement:
        # Where the Hessian has nearly underflowed, a step is too long by many powers of ten.
        length, shrink = length / shrink, min(shrink * 1.3, 100.0)
        if not length > 1e-300:
            return None
        trial = objective(point.theta + length * step, hessian=False)
    return trial if trial.hessian.size else objective(trial.theta)
