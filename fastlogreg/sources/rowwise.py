"""What first-order solvers and the textbook functions ask of rows in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..kernels import rowwise
from ..kernels.simd import LANES, aligned_zeros
from ..kernels.threads import Spans, map_pieces
from . import costs
from .base import LARGEST_VALUE, Form, Request, Sums
from .memory import MemorySource
from .table import Table


def _each_span[T](
    source: MemorySource, centre: np.ndarray, kernel: Callable[..., T], *arguments: Any
) -> list[T]:
    """The results of a kernel that works on tiles, in row order."""
    table = source.table

    def work(spans: Spans) -> list[T]:
        tile = table.tile(source.n_outputs)
        return [kernel(source.layout, table.csr, tile, centre, *span, *arguments) for span in spans]

    pieces = map_pieces(work, source.n_rows, costs.row_cost(source))
    return [result for piece in pieces for result in piece]


def pack_centre(table: Table, centre: np.ndarray | None) -> np.ndarray:
    """Without a centre there is no intercept: its column then reads as 0."""
    return np.zeros(table.width) if centre is None else table.pack_centre(centre)


def pack_lines(table: Table, coefs: np.ndarray) -> np.ndarray:
    """Pack each line of `coefs` by itself, as one output without an intercept."""
    packed = aligned_zeros(len(coefs), table.width + table.n_sparse + LANES)
    packed[:, : table.n_dense] = coefs[:, : table.n_dense]
    packed[:, table.width : -LANES] = coefs[:, table.n_dense :]
    return packed


def unpack_lines(table: Table, packed: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [packed[..., : table.n_dense], packed[..., table.width : -LANES]], axis=-1
    )


def plain_sums(source: MemorySource, w: np.ndarray, hessian: bool = False) -> Sums:
    """The fused pass for two classes, without an intercept or a centre."""
    coef = np.zeros((1, len(w) + 1))
    coef[0, :-1] = w
    sums = source.evaluate(coef, None, Request(Form.CLASSES) if hessian else None)
    curvature = None if sums.curvature is None else sums.curvature[0, :-1, :-1]
    return Sums(sums.loss, sums.gradient[0, :-1], curvature)


def mean_losses(source: MemorySource, coefs: np.ndarray) -> np.ndarray:
    """The mean two-class loss at each line of `coefs`, without intercept, in one pass."""
    table = source.table
    packed, centre = pack_lines(table, coefs), pack_centre(table, None)

    def work(spans: Spans) -> np.ndarray:
        tile, losses = table.tile(1), np.zeros(len(coefs))
        for span in spans:
            rowwise.add_losses(source.layout, table.csr, tile, centre, *span, packed, losses)
        return losses

    pieces = map_pieces(work, source.n_rows, len(coefs) * costs.row_cost(source))
    return np.sum(pieces, axis=0) / source.n_rows


def row_gradients(source: MemorySource, coef: np.ndarray) -> tuple[Any, float]:
    """Each row's gradient, stored as the table is, and the summed loss."""
    table = source.table
    dense = np.empty((table.n_rows, table.n_dense), order="C" if table.by_row else "F")
    values = np.empty(table.n_stored)
    loss = sum(
        _each_span(
            source,
            pack_centre(table, None),
            rowwise.write_gradients,
            table.pack(coef[None], 0),
            dense if table.by_row else dense.T,
            values,
        )
    )
    if table.sparse is None:
        return dense, loss
    structure = table.sparse.indices[: len(values)].copy(), table.sparse.indptr.copy()
    stored = sparse.csr_array((values, *structure), shape=table.sparse.shape)
    return sparse.hstack([dense, stored], format="csr") if table.n_dense else stored, loss


def row_lengths(
    source: MemorySource, rates: np.ndarray, centre: np.ndarray | None = None
) -> tuple[float, float]:
    """The largest and the mean of `weight * (rates . x**2)`; the intercept's rate comes last."""
    table = source.table
    packed = table.pack(rates[None, :-1], rates[-1])
    spans = _each_span(source, pack_centre(table, centre), rowwise.row_lengths, packed)
    largest, sums = zip(*spans, strict=True)
    if not sum(sums) <= LARGEST_VALUE**2:
        source.check_values()
    return max(largest), sum(sums) / source.n_rows


def column_moments(source: MemorySource, centre: np.ndarray) -> np.ndarray:
    """Three lines: the weighted sums of `x` and of `x**2`, and the largest `x**2`."""
    table = source.table
    centre, size = table.pack_centre(centre), table.width + table.n_sparse + LANES

    def work(spans: Spans) -> np.ndarray:
        x, out = np.zeros(table.width), np.zeros((3, size))
        for span in spans:
            rowwise.add_column_moments(
                source.layout, table.csr, table.by_row, centre, *span, x, out
            )
        return out

    pieces = np.array(map_pieces(work, source.n_rows, costs.row_cost(source), 24 * size))
    lines = *pieces[:, :2].sum(axis=0), pieces[:, 2].max(axis=0)
    return unpack_lines(table, np.array(lines))
