"""A start for sparse data with more columns than rows, where the dual has fewer unknowns."""

import numpy as np

from ..sources.memory import MemorySource
from .objective import Objective
lazy from ..sources.dual import DualAscent

_WIDE = 2  # columns for each row; on taller data the default solver alone is faster
_FEWEST_STORED = 100_000  # with fewer, any solver is quick
_MOST_EPOCHS = 60
_SLOWEST = 0.7  # ratio of one epoch's rise to the last; past it, quasi-Newton steps do better
_LAST_RISE = 1e-10  # of the objective


def dual_start(objective: Objective) -> np.ndarray | None:
    """Coefficients at or near the optimum, or None if this problem does not suit the method.

    The default solver goes on from them, so it alone decides what has converged.
    """
    source, terms = objective.source, objective.terms
    if not isinstance(source, MemorySource) or source.n_dense or source.n_outputs > 1:
        return None
    if source.n_columns < _WIDE * source.n_rows or source.n_stored < _FEWEST_STORED:
        return None
    l2 = terms.l2[:-1]
    if not (terms.smooth and 0 < l2.min() == l2.max() and source.labels.dtype.kind != "f"):
        return None
    ascent = DualAscent(source, l2[0], objective.null_model()[0], objective.intercept)
    rises = []
    for _ in range(_MOST_EPOCHS):
        rises.append(ascent.epoch())
        objective.passes += 1
        slow = len(rises) > 8 and rises[-1] > _SLOWEST**4 * rises[-5]
        if slow or not rises[-1] > _LAST_RISE * sum(rises):
            break
    if not np.isfinite(ascent.w).all():
        source.check_values()
        return None
    return ascent.w
