"""Solving on some of the columns, where the coefficients of the others are zero."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from ..sources.base import Source
from ..sources.columns import of_columns, used_columns
from ..sources.memory import MemorySource
from ..status import Status
from .objective import Objective, Point
from .penalty import Penalty
from .solution import Solution, recentred

# Takes a source, its penalties, a start for uncentred columns, and a tolerance.
Descend = Callable[[Source, Iterable[Penalty], np.ndarray | None, float], Iterator[Solution]]

_WIDE = 1_000  # columns; with fewer, a Hessian of them all is cheap
_FIRST_SET = 64
_COPIED_SHARE, _COPIED_VALUES = 0.08, 2**19  # a working set is a copy, within one of these
_MOST_ROUNDS = 30
_LOOSE_TOL = 1e-3  # while the set is still changing


def narrowed(
    descend: Descend,
    source: Source,
    penalties: Iterator[Penalty],
    start: np.ndarray | None,
    tol: float,
    intercept: bool,
) -> Iterator[Solution]:
    """`descend`, on fewer columns where that is faster."""
    first = next(penalties)
    penalties = chain([first], penalties)
    if isinstance(source, MemorySource) and first.lower is None and first.upper is None:
        if (columns := used_columns(source)) is not None:
            return _on_columns(descend, source, columns, penalties, start, tol)
        if source.n_dense == source.n_columns >= _WIDE and np.any(first.l1):
            return _on_working_sets(descend, source, penalties, start, tol, intercept)
    return descend(source, penalties, start, tol)


def _on_columns(
    descend: Descend,
    source: MemorySource,
    columns: np.ndarray,
    penalties: Iterable[Penalty],
    start: np.ndarray | None,
    tol: float,
) -> Iterator[Solution]:
    places, size = np.append(columns, source.n_columns), source.n_columns + 1

    def restricted(penalty: Penalty) -> Penalty:
        return Penalty(*(part[columns] if np.ndim(part) else part for part in penalty))

    def spread(values: np.ndarray, at: np.ndarray, length: int) -> np.ndarray:
        whole = np.zeros((*values.shape[:-1], length))
        whole[..., at] = values
        return whole

    start = None if start is None else start[:, places]
    try:
        for fit in descend(of_columns(source, columns), map(restricted, penalties), start, tol):
            yield fit._replace(
                coef=spread(fit.coef, columns, size - 1),
                centre=spread(fit.centre, columns, size - 1),
                centred=spread(fit.centred, places, size),
                direction=None if fit.direction is None else spread(fit.direction, places, size),
            )
    except ValueError:
        source.check_values()  # names a bad cell by the caller's columns
        raise


def _on_working_sets(
    descend: Descend,
    source: MemorySource,
    penalties: Iterator[Penalty],
    start: np.ndarray | None,
    tol: float,
    intercept: bool,
) -> Iterator[Solution]:
    """Under L1: fit the likeliest columns, until the gradient shows that no other can enter."""
    centre, spread = source.profile
    objective = Objective(source, intercept, centre * intercept, spread)
    most = int(max(_COPIED_SHARE * source.n_columns, _COPIED_VALUES / source.table.n_rows))
    point = None
    for penalty in penalties:
        objective.set_penalty(penalty)
        if point is None:
            w = objective.null_model()[0] if start is None else recentred(start, objective.centre)
            point = objective.at(objective.feasible(w), None)
        fit, accuracy, iterations = None, _LOOSE_TOL if start is None else tol, 0
        for _ in range(_MOST_ROUNDS):
            start = recentred(point.w.reshape(objective.shape), -objective.centre)
            if (columns := _working_set(objective, point, most)) is None:
                break
            (found,) = _on_columns(descend, source, columns, [penalty], start, accuracy)
            if found.status is not Status.CONVERGED:
                break
            iterations += found.iterations
            objective.passes += (found.passes + 1) * len(columns) / source.n_columns
            point = objective.at(found.centred.ravel(), None)
            entering = np.count_nonzero(np.delete(_excess(objective, point), columns) > 0)
            if not entering and accuracy == tol:
                fit = found._replace(iterations=iterations, passes=objective.passes)
                break
            if entering <= len(columns) / 10:
                accuracy = tol
        if fit is None:
            for fit in descend(source, chain([penalty], penalties), start, tol):
                yield fit._replace(passes=fit.passes + objective.passes)
                objective.passes = 0.0
            return
        yield fit
        objective.passes = 0.0


def _excess(objective: Objective, point: Point) -> np.ndarray:
    """By how much the loss's pull on each column exceeds what L1 can hold at zero."""
    excess = np.abs(point.sums.gradient) - objective.terms.l1.reshape(objective.shape)
    return excess[:, :-1].max(axis=0) / objective.spread


def _working_set(objective: Objective, point: Point, most: int) -> np.ndarray | None:
    """The columns in use and those nearest to entering, or None if they are too many."""
    in_use = np.count_nonzero(point.w.reshape(objective.shape)[:, :-1], axis=0) > 0
    n_in_use = int(in_use.sum())
    size = min(max(2 * n_in_use, _FIRST_SET), most, len(in_use) // 2)
    if size <= 1.2 * n_in_use:
        return None
    priority = np.where(in_use, np.inf, _excess(objective, point))
    return np.sort(np.argpartition(priority, -size)[-size:])
