"""One row at a time, in any order: what SGD does with a row. Coefficients are packed."""

from typing import Any

import numpy as np

from .jit import inlined
from .linear import Csr
from .raw import prefetch, read, read_one
from .simd import LANES, load, splat, store, total
from .tiles import ADDRESS, KIND, SIZE, STEP, Rows

_LINE_BYTES = 64


@inlined
def _prefetch_bytes(address: int, length: int) -> None:
    """The count of turns does not depend on alignment, so the loop's end is predicted."""
    for offset in range(0, length, _LINE_BYTES):
        prefetch(address + offset)
    prefetch(address + length - 1)


@inlined
def stored(sparse: Csr, row: int) -> Any:
    """The places of a row's sparse values."""
    return range(np.uint64(sparse.starts[row]), np.uint64(sparse.starts[row + 1]))


@inlined
def prefetch_row(rows: Rows, by_row: bool, sparse: Csr | None, soon: int, later: int) -> None:
    """Ask for row `soon`. A sparse row takes two steps, so ask where row `later` starts."""
    dense, targets = rows.dense, rows.targets
    if by_row:
        # The masked read of a row's end waits for the memory under its unused lanes too.
        length = ((rows.n_dense & -LANES) + LANES) * dense[0, SIZE]
        _prefetch_bytes(dense[0, ADDRESS] + soon * dense[0, STEP], length)
    else:
        for j in range(rows.n_dense):
            prefetch(dense[j, ADDRESS] + soon * dense[j, STEP])
    for j in range(len(targets)):
        prefetch(targets[j, ADDRESS] + soon * targets[j, STEP])
    if sparse is not None:
        values, columns, starts = sparse
        prefetch(np.int64(starts.ctypes.data) + later * starts.itemsize)
        start, length = np.int64(starts[soon]), np.int64(starts[soon + 1] - starts[soon])
        size = values.itemsize
        _prefetch_bytes(np.int64(values.ctypes.data) + start * size, length * size)
        size = columns.itemsize
        _prefetch_bytes(np.int64(columns.ctypes.data) + start * size, length * size)


@inlined
def read_cell(lines: np.ndarray, j: int, row: int) -> float:
    return read_one(lines[j, ADDRESS] + row * lines[j, STEP], lines[j, KIND])


@inlined
def read_row(rows: Rows, by_row: bool, centre: np.ndarray, row: int, x: np.ndarray) -> None:
    """Write the row's dense columns, less `centre`, to `x`. Those past the last read as 0."""
    n_dense = rows.n_dense
    if by_row:
        address = rows.dense[0, ADDRESS] + row * rows.dense[0, STEP]
        kind, size = rows.dense[0, KIND], rows.dense[0, SIZE]
        whole = n_dense & -LANES
        for j in range(0, whole, LANES):
            store(x, j, read(address + j * size, kind, LANES) - load(centre, j))
        store(x, whole, read(address + whole * size, kind, n_dense - whole) - load(centre, whole))
    else:
        store(x, n_dense & -LANES, -load(centre, n_dense & -LANES))
        for j in range(n_dense):
            x[j] = read_cell(rows.dense, j, row) - centre[j]


@inlined
def score(x: np.ndarray, sparse: Csr | None, row: int, coef: np.ndarray, k: int, n: int) -> float:
    """The row times the coefficients of output `k`, of `n`."""
    width, sums = len(x), splat(0.0)
    for j in range(0, width, LANES):
        sums += load(x, j) * load(coef, k * width + j)
    return total(sums) + sparse_score(sparse, row, coef[n * width + k :], n)


@inlined
def sparse_score(sparse: Csr | None, row: int, coef: np.ndarray, stride: int) -> float:
    z = -0.0  # adding it costs nothing
    if sparse is not None:
        for at in stored(sparse, row):
            z += sparse.values[at] * coef[np.uint64(stride) * sparse.columns[at]]
    return z


@inlined
def score_and_catch_up(x: np.ndarray, owed: float, previous: np.ndarray, coef: np.ndarray) -> float:
    """Do `coef += owed * previous`, return `x . coef`, and keep `x` as the next `previous`.

    The score is summed as `x . old coef + owed * (x . previous)`. Neither product needs `owed`, so
    the processor works on both while the link of the previous row is still under way.
    """
    early, overlap = splat(0.0), splat(0.0)
    for j in range(0, len(x), LANES):
        now, before, w = load(x, j), load(previous, j), load(coef, j)
        early += now * w
        overlap += now * before
        store(coef, j, w + owed * before)
        store(previous, j, now)
    return total(early) + owed * total(overlap)


@inlined
def add_dense(x: np.ndarray, factor: float, out: np.ndarray, k: int) -> None:
    first = k * len(x)
    for j in range(0, len(x), LANES):
        store(out, first + j, load(out, first + j) + factor * load(x, j))
