"""The default solver: start from the answer on a sample of the rows, then descend on all."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial

import numpy as np

from ..kernels.threads import single_threaded_blas
from ..sources import costs
from ..sources.base import Source
from .descent import Descent, Outcome
from .dual import dual_start
from .narrowing import narrowed
from .objective import Objective
from .penalty import Penalty
from .solution import Solution, recentred

DEFAULT_TOL = 1e-8
_LEAST_TOL = 1e-20

_SAMPLE_SHARE = 8  # each sample has this many times fewer rows than the next
_SAMPLE_ROWS = 12  # for each column; with fewer, a sample's answer is mostly noise
_SAMPLE_MINORITY = 2  # rows of the rarest class, for each column
_SAMPLE_STEPS = 10
_SAMPLE_RIDGE = 0.25  # on a typical value's effect; keeps rare columns from running off
_WORTH_SAMPLING = 4e5  # nanoseconds a pass
_BLAS_STAYS_SERIAL = 64  # coefficients; so few start no BLAS threads, and the limit takes time


def _quiet(value: float) -> None:
    pass


def solve(
    source: Source,
    penalty: Penalty = Penalty(),  # noqa: B008  (immutable)
    *,
    intercept: bool = True,
    tol: float = DEFAULT_TOL,
    max_iterations: int = 100,
    start: np.ndarray | None = None,
    report: Callable[[float], None] = _quiet,
) -> Solution:
    """Minimise the summed loss plus `penalty`, to within a relative `tol` of the optimum.

    `start` is `(n_outputs, n_columns + 1)`, for uncentred columns. `report` gets the objective
    after each step.
    """
    (solution,) = solve_path(
        source,
        [penalty],
        intercept=intercept,
        tol=tol,
        max_iterations=max_iterations,
        start=start,
        report=report,
    )
    return solution


def solve_path(
    source: Source,
    penalties: Iterable[Penalty],
    *,
    intercept: bool = True,
    tol: float = DEFAULT_TOL,
    max_iterations: int = 100,
    start: np.ndarray | None = None,
    report: Callable[[float], None] = _quiet,
) -> Iterator[Solution]:
    """`solve` for each penalty, starting from the last answer. They must share their bounds."""
    descend = partial(_descend, intercept=intercept, max_iterations=max_iterations, report=report)
    start = None if start is None else np.asarray(start)
    return narrowed(descend, source, iter(penalties), start, tol, intercept)


def _descend(
    source: Source,
    penalties: Iterable[Penalty],
    start: np.ndarray | None,
    tol: float,
    *,
    intercept: bool,
    max_iterations: int,
    report: Callable[[float], None],
) -> Iterator[Solution]:
    centre, spread = source.profile
    if not np.isfinite(centre).all():
        source.check_values()
    source, shift = (source.shifted() if intercept else None) or (source, None)
    objective = Objective(source, intercept, centre * intercept, spread)
    if start is not None:
        moved = objective.centre if shift is None else objective.centre + shift
        start = recentred(start, moved).ravel()
    few = math.prod(objective.shape) < _BLAS_STAYS_SERIAL
    descent, counted = None, 0.0
    for penalty in penalties:
        with nullcontext() if few else single_threaded_blas(), np.errstate(all="ignore"):
            if descent is None:
                descent = _begin(objective, penalty, start, report)
            else:
                descent.change_penalty(penalty)
            outcome = descent.minimise(max(tol, _LEAST_TOL), max_iterations)
            solution = _solution(outcome, objective, shift, objective.passes - counted)
        yield solution
        counted = objective.passes


def _solution(
    outcome: Outcome, objective: Objective, shift: np.ndarray | None, passes: float
) -> Solution:
    def for_callers_source(w: np.ndarray) -> np.ndarray:
        coef = w.reshape(objective.shape)
        return coef if shift is None else recentred(coef, -shift)

    centred = for_callers_source(outcome.w)
    coef = centred[:, :-1].copy()
    intercepts = centred[:, -1] - coef @ objective.centre
    return Solution(
        coef,
        intercepts - intercepts.mean() if len(coef) > 1 else intercepts,
        outcome.status,
        math.ceil(outcome.iterations),
        passes,
        outcome.loss,
        objective.centre,
        centred,
        None if outcome.direction is None else for_callers_source(outcome.direction),
    )


def _begin(
    objective: Objective,
    penalty: Penalty,
    start: np.ndarray | None,
    report: Callable[[float], None],
) -> Descent:
    """A descent that stands at `start` or, without one, at the answer for a sample."""
    objective.set_penalty(penalty)
    start = dual_start(objective) if start is None else start
    sample = _sample(objective) if start is None else None
    if sample is None:
        return Descent(objective, start, None, report)
    share = sample.weight / objective.weight
    ridge = _SAMPLE_RIDGE * sample.mean_weight * objective.spread**2
    scaled = penalty._replace(l2=penalty.l2 * share + ridge, l1=penalty.l1 * share)
    descent = _begin(sample, scaled, None, _quiet)
    # A sample's optimum is itself off by about half a row's loss for each coefficient.
    noise = math.prod(sample.shape) * sample.mean_weight / 2
    w = descent.minimise(DEFAULT_TOL, _SAMPLE_STEPS, enough=_SAMPLE_SHARE * noise).w
    descent = Descent(objective, w, descent.model.diagonal / share, report)
    objective.passes += sample.passes * sample.source.n_rows / objective.source.n_rows
    return descent


def _sample(objective: Objective) -> Objective | None:
    """The same problem on fewer rows, if its answer would be a good and cheap start."""
    source, size = objective.source, objective.shape[1]
    n_rows = source.n_rows // _SAMPLE_SHARE
    if n_rows < _SAMPLE_ROWS * size or source.n_rows * costs.row_cost(source) < _WORTH_SAMPLING:
        return None
    if n_rows * source.class_weights.min() / objective.weight < _SAMPLE_MINORITY * size:
        return None
    sample = source.sample(n_rows)
    if not sample.class_weights.all():
        return None
    return Objective(sample, objective.intercept, objective.centre, objective.spread)
