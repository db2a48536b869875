"""From a source to estimates: the solver, then one exact Hessian, and more only if it is needed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from ..kernels.threads import single_threaded_blas
from ..solvers.likelihood import Likelihood, Objective, Parameters, Point, maximise, selection
from ..solvers.penalty import Penalty
from ..solvers.rank import safe_inverse
from ..solvers.separation import constant_parameters, estimable_parameters, find_separation
from ..solvers.solve import solve
from ..sources import costs
from ..sources.base import Source
from ..sources.memory import MemorySource
from ..sources.table import Table
from ..status import Status
from .firth import FirthLikelihood
from .observations import Observations, Tally
from .sandwich import meat_of

# Tight enough that one exact Hessian mostly serves. A sparse column has few rows, so the same gap
# leaves its coefficient farther off; and a sparse pass is cheap beside its Hessian.
SOLVER_TOLERANCE, SPARSE_SOLVER_TOLERANCE = 1e-10, 1e-13
FINAL_TOLERANCE = 1e-18  # of g' H^-1 g: each estimate is within 1e-9 standard errors
# A Hessian serves for the standard errors if the step that remains is slight: as g' H^-1 g, or on
# large tables in each column's effect on a score. They are then within about 1e-7.
SETTLED = 1e-12
NEARLY_SETTLED, SLIGHT_EFFECT = 1e-6, 2e-6
MAX_POLISHES = 3
# Up to these sizes BLAS starts no threads, and to limit it would take a quarter of the fit's time.
_FEW_ROWS, _FEW_COEFFICIENTS = 4096, 16


@dataclass(frozen=True)
class Estimate:
    """All in the layout of `parameters`. `theta` is finite, and predicts as the limit does."""

    parameters: Parameters
    theta: np.ndarray
    cov: np.ndarray  # zero outside `free`
    estimable: np.ndarray  # the parameters that are not aliased
    free: np.ndarray  # those that the rows which are not separated identify
    signs: np.ndarray  # 1 or -1 where a coefficient diverges, else 0
    direction: np.ndarray  # along which they diverge; zero if none does

    def to_dict(self) -> dict[str, Any]:
        vectors = ("theta", "estimable", "free", "signs", "direction")
        cov = self.cov[np.ix_(self.free, self.free)]
        return {name: getattr(self, name).tolist() for name in vectors} | {
            "centre": self.parameters.centre.tolist(),
            "cov": cov[np.triu_indices_from(cov)].tolist(),
        }

    @classmethod
    def from_dict(cls, saved: Any, n_columns: int, n_classes: int) -> Estimate:
        def vector(name: str, size: int) -> np.ndarray:
            values = np.array(saved[name], dtype=np.float64)
            if values.shape != (size,) or not np.isfinite(values).all():
                raise ValueError(f"{name} must hold {size} finite numbers.")
            return values

        parameters = Parameters(vector("centre", n_columns), n_classes)
        size = parameters.size
        estimable, free = (np.arange(size)[saved[name]] for name in ("estimable", "free"))
        cov = np.zeros((size, size))
        first, second = (free[each] for each in np.triu_indices(len(free)))
        cov[first, second] = cov[second, first] = vector("cov", len(first))
        theta, signs, direction = (vector(name, size) for name in ("theta", "signs", "direction"))
        return cls(parameters, theta, cov, estimable, free, signs, direction)


class Optimum(NamedTuple):
    """A finished fit, with all that further fits to the same rows start from."""

    estimate: Estimate  # its covariance is the inverse Hessian
    likelihood: Likelihood
    objective: Objective  # what `point` maximises: the likelihood, its limit, or Firth's
    point: Point
    loss: float  # without any penalty
    tally: Tally
    meat: Any
    converged: bool = True
    n_separated: int = 0


def serial_blas(source: Source) -> AbstractContextManager[None]:
    size = (source.n_classes - 1) * (source.n_columns + 1)
    is_small = source.n_rows <= _FEW_ROWS and size <= _FEW_COEFFICIENTS
    return nullcontext() if is_small else single_threaded_blas()


def find_optimum(
    source: Source, order: Sequence[int], intercept: bool, *, robust: bool, firth: bool
) -> Optimum:
    """`order` lists the columns so that, of a dependent set, the last is the aliased one."""
    size = (source.n_classes - 1) * (source.n_columns + 1)
    what = f"The covariance of {size:,} coefficients"
    costs.refuse_oversized(what, 2 * costs.hessian_bytes(source, source.exact_form))
    tol = SPARSE_SOLVER_TOLERANCE if source.n_stored else SOLVER_TOLERANCE
    solution = solve(source, Penalty(), intercept=intercept, tol=tol)
    parameters = Parameters(solution.centre, source.n_classes)
    likelihood = Likelihood(source, parameters, source.class_weights.sum() / source.n_rows)
    theta = parameters.from_source(solution.centred)
    listed = parameters.places(order, intercept)
    near = solution.status is Status.CONVERGED
    if firth:
        return _firth(likelihood, theta, listed, near)
    if near and (optimum := _regular(likelihood, theta, listed, robust)):
        return optimum
    aliasing = estimable_parameters(likelihood, listed)
    theta, estimable = aliasing.without_dependent(theta), aliasing.independent
    near = near and len(estimable) < len(listed)  # else a second try would end as the first
    if near and (optimum := _regular(likelihood, theta, estimable, robust)):
        return optimum
    return _irregular(likelihood, theta, estimable, robust)


def _regular(
    likelihood: Likelihood, theta: np.ndarray, listed: np.ndarray, robust: bool
) -> Optimum | None:
    """The fit from near its optimum; None at any sign of aliasing in `listed`, or of separation."""
    parameters, size = likelihood.parameters, len(theta)
    for _ in range(MAX_POLISHES):
        point, tally, meat = _examine(likelihood, theta, robust)
        cov = _inverse_within(point.hessian, listed)
        if cov is None or constant_parameters(parameters, point.hessian)[listed].any():
            break
        step = -cov @ point.gradient
        decrement, theta = -point.gradient @ step, theta + step
        effects = _effects(likelihood, point, step)
        enough = NEARLY_SETTLED if effects.max() <= SLIGHT_EFFECT else SETTLED
        if decrement <= enough * likelihood.unit:
            if _still_moves(likelihood, point, step, effects):
                break
            point = Point(theta, point.loss - decrement / 2, np.zeros(size), point.hessian)
            estimate = Estimate(parameters, theta, cov, listed, listed, *np.zeros((2, size)))
            return Optimum(estimate, likelihood, likelihood, point, point.loss, tally, meat)
    return None


def _effects(likelihood: Likelihood, point: Point, step: np.ndarray) -> np.ndarray:
    """How far each entry of `step` moves the score of a typical row."""
    squares = point.hessian.diagonal().reshape(likelihood.parameters.shape)
    sizes = np.maximum(np.sqrt(squares / squares[:, -1:]), [*likelihood.source.profile.spread, 1])
    return abs(step) * sizes.ravel()


def _still_moves(
    likelihood: Likelihood, point: Point, step: np.ndarray, effects: np.ndarray
) -> bool:
    """Under separation, a Newton step that gains nothing still moves some margin by 1 or more.

    Looking costs a read, so it takes a suspect: a coefficient that still grows by a thousandth
    (exp underflows before a margin of 1000), in a column where that could be a large move.
    """
    parameters, source = likelihood.parameters, likelihood.source
    size_unknown = np.array([*(source.profile.spread == 1), False] * parameters.shape[0])
    could_be_large = size_unknown | (effects > SLIGHT_EFFECT)
    if not (could_be_large & (abs(step) > 1e-3 * abs(point.theta))).any():
        return False
    return source.total(partial(_largest_score, parameters, step), max) > 1e-2


def _largest_score(parameters: Parameters, theta: np.ndarray, part: MemorySource) -> float:
    return float(abs(part.scores(parameters.for_source(theta), parameters.centre)).max(initial=0))


def _irregular(
    likelihood: Likelihood, theta: np.ndarray, estimable: np.ndarray, robust: bool
) -> Optimum:
    """The fit where rows may be separated."""
    parameters, free, objective = likelihood.parameters, estimable, likelihood
    signs, direction = np.zeros((2, parameters.size))
    if separation := find_separation(likelihood, theta, estimable):
        objective, signs, direction = separation.limit, separation.signs, separation.direction
        free, theta = (
            separation.dependence.independent,
            separation.dependence.without_dependent(theta),
        )
    start = min(theta, np.zeros_like(theta), key=lambda each: objective(each, hessian=False).loss)
    point, converged = maximise(objective, start, selection(free, parameters.size), FINAL_TOLERANCE)
    theta, n_separated = point.theta, 0
    if separation:
        theta, n_separated = separation.finite_point(likelihood, theta)
    _, tally, meat = _examine(likelihood, theta, robust, hessian=False)
    estimate = Estimate(
        parameters, theta, covariance(point, free), estimable, free, signs, direction
    )
    return Optimum(
        estimate, likelihood, objective, point, point.loss, tally, meat, converged, n_separated
    )


def _firth(likelihood: Likelihood, theta: np.ndarray, listed: np.ndarray, near: bool) -> Optimum:
    """`near` says that `theta` is a finite maximum of the plain likelihood."""
    size = likelihood.parameters.size
    aliasing = estimable_parameters(likelihood, listed)
    free = aliasing.independent
    objective = FirthLikelihood(likelihood, free)
    starts = [np.zeros(size), *[aliasing.without_dependent(theta)] * near]
    start = min(starts, key=objective.loss)
    point, converged = maximise(objective, start, selection(free, size), FINAL_TOLERANCE)
    plain, tally, _ = _examine(likelihood, point.theta, robust=False)
    cov = covariance(plain, free)
    estimate = Estimate(likelihood.parameters, point.theta, cov, free, free, *np.zeros((2, size)))
    return Optimum(estimate, likelihood, objective, point, plain.loss, tally, 0, converged)


def _examine(
    likelihood: Likelihood, theta: np.ndarray, robust: bool, hessian: bool = True
) -> tuple[Point, Tally, Any]:
    """All that the standard errors need, in one read."""
    parameters, source = likelihood.parameters, likelihood.source
    of_part = partial(_examine_part, parameters, theta, robust, hessian)
    whole: Any = source if hasattr(source, "tally") and not robust else None  # spares a GPU copies
    sums, tally, meat = of_part(whole) if whole else source.total(of_part, add_each)
    return parameters.point(theta, sums), tally, meat


def _examine_part(
    parameters: Parameters, theta: np.ndarray, robust: bool, hessian: bool, part: Observations
) -> tuple[Any, ...]:
    meat = meat_of(parameters, theta, part, part.table) if robust else 0
    return parameters.sums(theta, hessian, part), part.tally(), meat


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def _inverse_within(matrix: np.ndarray, places: np.ndarray, **options: float) -> np.ndarray | None:
    """The inverse of the part at `places`, among zeros; None unless it is clearly invertible."""
    if len(places) == len(matrix):
        return safe_inverse(matrix, **options)
    within = np.ix_(*[np.sort(places)] * 2)
    if (inverse := safe_inverse(matrix[within], **options)) is None:
        return None
    padded = np.zeros_like(matrix)
    padded[within] = inverse
    return padded


def covariance(point: Point, free: np.ndarray) -> np.ndarray:
    cov = _inverse_within(point.hessian, free, tolerance=1e-16)
    if cov is None:
        raise ValueError(
            "The standard errors cannot be computed: some terms are collinear to rounding on the "
            "rows that inform the fit. Drop or combine terms, or use firth=True."
        )
    return cov


def null_loss(likelihood: Likelihood, intercept: bool, has_offsets: bool) -> float:
    """Of the model with no terms but any intercept and offset."""
    totals = likelihood.source.class_weights
    if intercept and not has_offsets:
        return float(-xlogy(totals, totals / totals.sum()).sum())
    parameters = Parameters(np.empty(0), len(totals))
    bare = replace(likelihood, parameters=parameters, view=_without_columns)
    basis = selection(parameters.places([], intercept), parameters.size)
    return maximise(bare, np.zeros(parameters.size), basis, SETTLED).point.loss


def _without_columns(part: MemorySource) -> MemorySource:
    table = Table(n_rows=part.table.n_rows)
    return MemorySource(table, part.labels, part.n_classes, part.weights, part.offsets)
