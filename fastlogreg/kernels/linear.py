"""A tile's rows times coefficients, and the transpose, over dense and sparse columns.

Coefficients, and anything shaped like them, are packed in one flat array: `(n_outputs, width)` for
the dense columns and the intercept, `(n_sparse, n_outputs)` for the sparse ones, then a vector
to spare.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import inlined, routine
from .products import combinations, combine_squares, dot_squares, dots
from .raw import prefetch
from .simd import LANES, load, splat, store
from .tiles import Tile, row_number

_AHEAD = 256  # stored values between a prefetch and its use
_ONE, _TWO, _THREE, _FOUR = map(np.uint64, (1, 2, 3, 4))  # a signed step would make a float


class Csr(NamedTuple):
    """Checked CSR arrays. Indices are unsigned, which spares Numba's test for negative ones."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


class Span(NamedTuple):
    """The rows that a tile holds: `count` of them, from position `first` among the chosen."""

    chosen: np.ndarray
    first: int
    n_rows: int


@inlined
def stored_range(sparse: Csr, span: Span, i: int) -> Any:
    row = row_number(span.chosen, span.first + i)
    return np.uint64(sparse.starts[row]), np.uint64(sparse.starts[row + 1])


@inlined
def _value(sparse: Csr, at: int, squared: bool) -> float:
    value = np.float64(sparse.values[at])
    return value * value if squared else value


@inlined
def sparse_dot(
    sparse: Csr, start: Any, end: Any, coef: np.ndarray, squared: bool, ahead: int = _AHEAD
) -> float:
    """The stored values from `start` to `end`, times their columns' `coef`.

    Meanwhile it asks memory for those `ahead` places on.
    """
    values, columns = sparse.values, sparse.columns
    a = b = c = d = 0.0  # four sums hide the latency of one
    while start + _THREE < end:
        prefetch(np.int64(values.ctypes.data) + (np.int64(start) + ahead) * values.itemsize)
        prefetch(np.int64(columns.ctypes.data) + (np.int64(start) + ahead) * columns.itemsize)
        a += _value(sparse, start, squared) * coef[columns[start]]
        b += _value(sparse, start + _ONE, squared) * coef[columns[start + _ONE]]
        c += _value(sparse, start + _TWO, squared) * coef[columns[start + _TWO]]
        d += _value(sparse, start + _THREE, squared) * coef[columns[start + _THREE]]
        start += _FOUR
    while start < end:
        a += _value(sparse, start, squared) * coef[columns[start]]
        start += _ONE
    return (a + b) + (c + d)


@inlined
def add_sparse_row(
    sparse: Csr, start: Any, end: Any, factor: float, out: np.ndarray, squared: bool
) -> None:
    for at in range(start, end):
        out[sparse.columns[at]] += factor * _value(sparse, at, squared)


@routine
def _sparse_times(sparse: Csr, span: Span, tile: Tile, packed: np.ndarray) -> None:
    n_outputs, values, columns = tile.n_outputs, sparse.values, sparse.columns
    coef = packed[n_outputs * tile.width :]
    for i in range(span.n_rows):
        start, end = stored_range(sparse, span, i)
        if n_outputs == 1:
            tile.scores[0, i] += sparse_dot(sparse, start, end, coef, False)
            continue
        for k in range(0, n_outputs, LANES):
            sums = splat(0.0)
            for at in range(start, end):
                column = np.int64(columns[at])
                sums += np.float64(values[at]) * load(coef, column * n_outputs + k)
            store(tile.across, k, sums)
        for k in range(n_outputs):
            tile.scores[k, i] += tile.across[k]


@routine
def _sparse_transposed(
    sparse: Csr, span: Span, tile: Tile, packed: np.ndarray, squared: bool
) -> None:
    n_outputs, columns = tile.n_outputs, sparse.columns
    out = packed[n_outputs * tile.width :]
    for i in range(span.n_rows):
        start, end = stored_range(sparse, span, i)
        if n_outputs == 1:
            if squared:  # two copies of the loop, with no test inside
                add_sparse_row(sparse, start, end, tile.scores[0, i], out, True)
            else:
                add_sparse_row(sparse, start, end, tile.scores[0, i], out, False)
            continue
        for k in range(len(tile.across)):  # spare lanes add zeros to the next column
            tile.across[k] = tile.scores[k, i] if k < n_outputs else 0.0
        for k in range(0, n_outputs, LANES):
            factors = load(tile.across, k)
            for at in range(start, end):
                place = np.int64(columns[at]) * n_outputs + k
                store(out, place, load(out, place) + factors * _value(sparse, at, squared))


@routine
def add_scores(sparse: Csr | None, span: Span, tile: Tile, coef: np.ndarray) -> None:
    """`tile.scores += coef @ X.T` for the loaded rows."""
    lines = tile.values
    if tile.by_row:
        dots(lines, span.n_rows, tile.width, coef, tile.n_outputs, tile.scores, tile.ahead)
    else:
        combinations(lines, tile.width, span.n_rows, coef, tile.n_outputs, tile.scores, tile.ahead)
    if sparse is not None:
        _sparse_times(sparse, span, tile, coef)


@routine
def measure_rows(sparse: Csr | None, span: Span, tile: Tile, scales: np.ndarray) -> None:
    """`tile.scores[0] = X**2 @ scales` for the loaded rows; `scales` is packed for one output."""
    values, width, stride = tile.values, tile.width, tile.values.shape[1]
    for i in range(0, span.n_rows, LANES):
        store(tile.scores, i, splat(0.0))
        if tile.by_row:
            dot_squares((values, i * stride, stride), (scales, 0, 0), (tile.scores, i, 0), width)
        else:
            combine_squares((values, i, stride), (scales, 0, 0), (tile.scores, i, 0), width)
    if sparse is not None:
        for i in range(span.n_rows):
            start, end = stored_range(sparse, span, i)
            tile.scores[0, i] += sparse_dot(sparse, start, end, scales[width:], True)


@routine
def add_transposed(
    sparse: Csr | None, span: Span, tile: Tile, out: np.ndarray, squared: bool
) -> None:
    """`out += tile.scores @ X` for the loaded rows. If `squared`, so are the sparse values."""
    lines = tile.values
    if tile.by_row:
        combinations(lines, span.n_rows, tile.width, tile.scores, tile.n_outputs, out, tile.ahead)
    else:
        dots(lines, tile.width, span.n_rows, tile.scores, tile.n_outputs, out, tile.ahead)
    if sparse is not None:
        _sparse_transposed(sparse, span, tile, out, squared)
