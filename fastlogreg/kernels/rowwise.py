"""Passes for the first-order solvers and the textbook functions, beside the fused one."""

import numpy as np

from .jit import inlined, kernel
from .linear import Csr, Span, add_scores, measure_rows, stored_range
from .link import apply_link, logistic
from .raw import read
from .simd import LANES, lane, load, splat, store, where_less
from .single_rows import read_cell, read_row, stored
from .tiles import WEIGHTS, Rows, Tile, load_tile, row_number


@kernel
def sigmoids(address: int, kind: int, size: int, out: np.ndarray) -> None:
    """`out = sigmoid(z)`, for adjacent values of `z` of `size` bytes each."""
    whole = len(out) & -LANES
    for i in range(0, whole, LANES):
        p = logistic(read(address + i * size, kind, LANES))[0]
        for k in range(LANES):  # not `store`, since `out` may be float32
            out[np.uint64(i + k)] = lane(p, k)
    rest = logistic(read(address + whole * size, kind, len(out) - whole))[0]
    for i in range(whole, len(out)):
        out[i] = lane(rest, i - whole)


@kernel
def narrow_labels(y: np.ndarray, out: np.ndarray) -> bool:
    """Copy labels to bytes, and say whether all are 0 or 1."""
    faults = 0
    for i in range(len(y)):
        out[i] = y[i] == 1
        faults += (y[i] != 0) & (y[i] != 1)
    return faults == 0


@inlined
def clear_scores(tile: Tile, count: int) -> None:
    for i in range(0, count, LANES):
        store(tile.scores, i, splat(0.0))


@kernel
def add_losses(
    rows: Rows,
    sparse: Csr | None,
    tile: Tile,
    centre: np.ndarray,
    first: int,
    last: int,
    coefs: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Add the two-class loss at each line of `coefs` to `losses`, in one read of the rows."""
    for start in range(first, last, tile.height):
        span = Span(rows.chosen, start, min(tile.height, last - start))
        load_tile(rows, centre, tile, start, span.n_rows)
        for line in range(len(coefs)):
            clear_scores(tile, span.n_rows)
            add_scores(sparse, span, tile, coefs[line])
            losses[line] += apply_link(tile, span.n_rows)


@kernel
def write_gradients(
    rows: Rows,
    sparse: Csr | None,
    tile: Tile,
    centre: np.ndarray,
    first: int,
    last: int,
    coef: np.ndarray,
    dense: np.ndarray,
    values: np.ndarray,
) -> float:
    """Write `(p - y) * x` for each row, and return the loss.

    `dense` has the tile's orientation, and `values` the places of the stored values.
    """
    loss = 0.0
    for start in range(first, last, tile.height):
        span = Span(rows.chosen, start, min(tile.height, last - start))
        load_tile(rows, centre, tile, start, span.n_rows)
        add_scores(sparse, span, tile, coef)
        loss += apply_link(tile, span.n_rows)
        if tile.by_row:
            for i in range(span.n_rows):
                residual = tile.scores[0, i]
                for j in range(rows.n_dense):
                    dense[start + i, j] = residual * tile.values[i, j]
        else:
            for j in range(rows.n_dense):
                column = dense[j, start:]
                for i in range(span.n_rows):
                    column[i] = tile.scores[0, i] * tile.values[j, i]
        if sparse is not None:
            for i in range(span.n_rows):
                begin, end = stored_range(sparse, span, i)
                residual = tile.scores[0, i]
                for at in range(begin, end):
                    values[at] = residual * sparse.values[at]
    return loss


@kernel
def row_lengths(
    rows: Rows,
    sparse: Csr | None,
    tile: Tile,
    centre: np.ndarray,
    first: int,
    last: int,
    rates: np.ndarray,
) -> tuple[float, float]:
    """The largest and the sum of `weight * (rates . x**2)` over the rows."""
    largest, summed = 0.0, 0.0
    for start in range(first, last, tile.height):
        span = Span(rows.chosen, start, min(tile.height, last - start))
        load_tile(rows, centre, tile, start, span.n_rows)
        measure_rows(sparse, span, tile, rates)
        for i in range(span.n_rows):
            length = tile.targets[WEIGHTS, i] * tile.scores[0, i]
            largest, summed = length if largest < length else largest, summed + length
    return largest, summed


@kernel
def add_column_moments(
    rows: Rows,
    sparse: Csr | None,
    by_row: bool,
    centre: np.ndarray,
    first: int,
    last: int,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Gather three packed lines: weighted sums of `x` and `x**2`, and the largest `x**2`."""
    sums, squares, peaks = out[0], out[1], out[2]
    for position in range(first, last):
        row = row_number(rows.chosen, position)
        weight = read_cell(rows.targets, WEIGHTS, row)
        counted = 1.0 if weight > 0 else 0.0
        read_row(rows, by_row, centre, row, x)
        for j in range(0, len(x), LANES):
            value, peak = load(x, j), load(peaks, j)
            square = counted * (value * value)
            store(sums, j, load(sums, j) + weight * value)
            store(squares, j, load(squares, j) + weight * square)
            store(peaks, j, where_less(peak, square, square, peak))
        if sparse is not None:
            for at in stored(sparse, row):
                place, cell = len(x) + np.int64(sparse.columns[at]), np.float64(sparse.values[at])
                sums[place] += weight * cell
                squares[place] += weight * cell * cell
                peaks[place] = max(peaks[place], counted * cell * cell)
