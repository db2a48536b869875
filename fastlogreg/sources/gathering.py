"""The memory in which one pass gathers curvature, and its assembly into plain matrices."""

from functools import cache
from typing import Any

import numpy as np

from ..kernels.curvature import Blocks, symmetrise
from ..kernels.products import PANEL
from ..kernels.simd import LANES, aligned_zeros
from . import costs
from .base import Form, Request, Source, class_pairs
from .table import Table

_DEEPEST = 128  # rows that wait for a block; more save traffic in the block but overflow L1
_PANEL_VALUES = 2**21  # for all blocks together

_EMPTY, _EMPTY_3D = np.empty(0), np.empty((0, 0, 0))
_NO_MOMENTS = _EMPTY, _EMPTY
_NO_BLOCKS = Blocks(
    shares=np.empty((0, 2), np.int64),
    rates=_EMPTY,
    importance=_EMPTY,
    farthest=_EMPTY,
    waiting=np.empty(0, np.int64),
    panels=np.empty((0, 0, 0, 0)),
    dense=_EMPTY_3D,
    mixed=_EMPTY_3D,
    sparse=_EMPTY_3D,
)


@cache
def block_shares(form: Form, n_outputs: int) -> np.ndarray:
    """For each block, which two of `p_0, p_1, ..., 1 - p_0, 1 - p_1, ...` multiply."""
    outputs = np.arange(n_outputs)
    pairs = class_pairs(n_outputs) if form is Form.PAIRS else (outputs, outputs + n_outputs)
    return np.column_stack(pairs).astype(np.int64, order="C")


class Gathering:
    """One request, for one table. Each piece of the rows takes its own sums."""

    def __init__(
        self, source: Source, table: Table, request: Request | None, packed_size: int
    ) -> None:
        self.table, self.n_outputs, self.packed_size = table, source.n_outputs, packed_size
        self.form = None if request is None else request.form
        self.row_cost, self.n_bytes = 0.0, 0
        self.farthest = [0.0]
        if request is None:
            return
        if request.form is Form.DIAGONAL:
            self.row_cost, self.n_bytes = costs.row_cost(source), 16 * packed_size
            return
        self.shares = block_shares(request.form, self.n_outputs)
        n_blocks = len(self.shares)
        self.n_bytes = 8 * n_blocks * (table.width + table.n_sparse) ** 2
        if self.n_bytes > 2**26:
            what = f"The Hessian of {self.n_outputs * (table.n_columns + 1):,} coefficients"
            costs.refuse_oversized(what, costs.hessian_bytes(source, request.form))
        self.importance = _EMPTY
        if request.importance is not None:
            self.importance = table.pack(request.importance[None, :-1], request.importance[-1])
        self.rates = np.full(n_blocks, np.inf) if request.rates is None else request.rates
        self.row_cost = n_blocks * costs.block_row_cost(source) * request.share_drawn

    def new_sums(self) -> tuple[tuple[np.ndarray, np.ndarray], Blocks]:
        if self.form is None:
            return _NO_MOMENTS, _NO_BLOCKS
        if self.form is Form.DIAGONAL:
            return (aligned_zeros(self.packed_size), aligned_zeros(self.packed_size)), _NO_BLOCKS
        n_blocks, width, n_sparse = len(self.shares), self.table.width, self.table.n_sparse
        n_panels = -(-width // PANEL)
        depth = min(max(_PANEL_VALUES // (n_blocks * n_panels * PANEL), 16), _DEEPEST) & -2
        return _NO_MOMENTS, Blocks(
            self.shares,
            self.rates,
            self.importance,
            farthest=aligned_zeros(LANES),
            waiting=aligned_zeros(n_blocks).view(np.int64),
            panels=aligned_zeros(n_blocks, n_panels, depth, PANEL),
            dense=aligned_zeros(n_blocks, width, width),
            mixed=aligned_zeros(n_blocks, n_sparse, width) if n_sparse else _EMPTY_3D,
            sparse=aligned_zeros(n_blocks, n_sparse, n_sparse) if n_sparse else _EMPTY_3D,
        )

    def results(self, moments: tuple[np.ndarray, np.ndarray], blocks: Blocks) -> list[np.ndarray]:
        """The arrays of one piece that are to be added to those of the others."""
        if self.form is None:
            return []
        if self.form is Form.DIAGONAL:
            return list(moments)
        self.farthest += blocks.farthest.tolist()
        return [blocks.dense, blocks.mixed, blocks.sparse]

    def assemble(self, totals: list[np.ndarray]) -> tuple[Any, float]:
        """`Sums.curvature` and `Sums.farthest`."""
        table = self.table
        if self.form is None:
            return None, 0.0
        if self.form is Form.DIAGONAL:
            return np.array([table.unpack(moment, self.n_outputs) for moment in totals]), 0.0
        matrices = np.empty((len(self.shares), table.n_columns + 1, table.n_columns + 1))
        symmetrise(*totals, matrices)
        return matrices, max(self.farthest)
