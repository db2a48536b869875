"""The compiled loops of SGD and gradient descent, over rows in memory.

Both work on packed coefficients, and fill `trace` with them at each multiple of `every`.
"""

import numpy as np

from ..kernels.descent import descend
from ..kernels.proximal_steps import Proximal
from ..kernels.rules import Pace, Rule
from ..kernels.sgd import Walk, take_steps
from ..kernels.simd import aligned_zeros, padded
from . import costs
from .memory import MemorySource
from .rowwise import pack_centre

_WAIT = 25.0  # nanoseconds: an update cannot start on its link until the last one has ended


class Stepper:
    """SGD on one source. Without a `centre` there is no intercept."""

    def __init__(
        self,
        source: MemorySource,
        rule: Rule,
        size: int,
        centre: np.ndarray | None = None,
        batch_size: int = 1,
        last_size: int = 1,
    ) -> None:
        table, n_outputs = source.table, source.n_outputs
        self._source, self._rule = source, rule
        self._walk = Walk(
            table.by_row,
            n_outputs,
            batch_size,
            last_size,
            pack_centre(table, centre),
            x=aligned_zeros(table.width),
            owed=np.zeros(1),
            previous=aligned_zeros(table.width),
            shares=aligned_zeros(padded(n_outputs)),
            residuals=np.zeros((batch_size, n_outputs)),
            gradient=aligned_zeros(size),
        )
        self.update_cost = batch_size * (costs.row_cost(source) + _WAIT) + rule.mean.size

    def update(
        self,
        coef: np.ndarray,
        pace: Pace,
        order: np.ndarray,
        first: int,
        count: int,
        every: int = 1,
        trace: np.ndarray | None = None,
        terms: Proximal | None = None,
    ) -> None:
        """Make `count` updates with `order`, which holds row numbers of the source's table.

        Without `terms`, `coef` may be left one row behind; the last line of `trace` is not.
        """
        source = self._source
        trace = np.empty((0, 0)) if trace is None else trace
        take_steps(
            source.layout, source.table.csr, terms, self._walk, pace, self._rule,
            order, first, count, coef, every, trace,
        )  # fmt: skip


def iterate(
    source: MemorySource,
    coef: np.ndarray,
    pace: Pace,
    rule: Rule,
    tol: float | None,
    first: int,
    count: int,
    every: int,
    trace: np.ndarray,
) -> int:
    """Make `count` iterations of gradient descent on one thread, or fewer if `tol` is met."""
    table = source.table
    return descend(
        source.layout, table.csr, table.tile(1),
        pack_centre(table, None), source.n_rows, pace, rule, -1.0 if tol is None else tol,
        first, count, aligned_zeros(len(coef)), coef, every, trace,
    )  # fmt: skip
