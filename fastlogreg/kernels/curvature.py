"""Second derivatives, gathered from a tile while it is in cache.

A Hessian is made of blocks `X.T @ diag(c) @ X`, where `c` is a row's weight times two of its
shares: `p (1 - p)` for one output, or `p_k p_l` for a pair of classes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .jit import inlined, kernel, routine
from .linear import Csr, Span, add_transposed, measure_rows, stored_range
from .products import PANEL, add_gram
from .raw import prefetch
from .simd import (
    LANES,
    floor,
    lane_numbers,
    lanes_less,
    load,
    load_strided,
    lowest_bit,
    splat,
    store,
    where_less,
)
from .tiles import WEIGHTS, Tile

GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly over rows in any order or period
_STAGGER = math.sqrt(2) - 1  # between blocks, so that each draws other rows
_MASK_BITS = 64


class Blocks(NamedTuple):
    """What to sum, and the sums so far.

    A row enters block `b` with probability `min(1, rates[b] * c * size)`, and is weighted by the
    inverse; `size` is `importance . x**2`. So rare columns and outliers are never missed.
    """

    shares: np.ndarray  # (n_blocks, 2): the lines of `Tile.shares` whose product is in `c`
    rates: np.ndarray  # (n_blocks,)
    importance: np.ndarray  # packed for one output; if empty, every size is 1
    farthest: np.ndarray  # a vector of the largest sizes among rows with any curvature
    waiting: np.ndarray  # (n_blocks,): rows held in `panels`
    panels: np.ndarray  # (n_blocks, n_panels, depth, PANEL): rows times sqrt(c)
    dense: np.ndarray  # (n_blocks, width, width): the upper triangle
    mixed: np.ndarray  # (n_blocks, n_sparse, width)
    sparse: np.ndarray  # (n_blocks, n_sparse, n_sparse): to be added to its transpose


@routine
def add_moments(
    sparse: Csr | None, span: Span, tile: Tile, moments: tuple[np.ndarray, np.ndarray]
) -> None:
    """Add `c @ X` and `c @ X**2`, with `c = weight * p * (1 - p)`. It spends the tile."""
    height = tile.height
    for k in range(tile.n_outputs):
        for i in range(0, span.n_rows, LANES):
            p = load(tile.shares, k * height + i)
            q = load(tile.shares, (tile.n_outputs + k) * height + i)
            store(tile.scores, k * height + i, load(tile.targets, WEIGHTS * height + i) * p * q)
    add_transposed(sparse, span, tile, moments[0], False)
    for at in range(0, tile.values.size, LANES):
        store(tile.values, at, load(tile.values, at) * load(tile.values, at))
    add_transposed(sparse, span, tile, moments[1], True)


@routine
def flush(blocks: Blocks, block: int) -> None:
    """Add the waiting rows to the block."""
    panels, n_rows = blocks.panels, blocks.waiting[block]
    if n_rows & 1:
        for panel in range(panels.shape[1]):
            for j in range(PANEL):
                panels[block, panel, n_rows, j] = 0.0
    add_gram(panels, (n_rows + 1) & -2, blocks.dense, block)
    blocks.waiting[block] = 0


@routine
def _add_sparse_row(
    sparse: Csr, stored: Any, root: float, blocks: Blocks, block: int, row_at: int
) -> None:
    """Add a row's sparse columns; its dense ones lie in `panels` from `row_at`, times `root`."""
    start, end = stored
    _, n_sparse, width = blocks.mixed.shape
    depth = blocks.panels.shape[2]
    for a in range(start, end):
        column, value = np.int64(sparse.columns[a]), root * sparse.values[a]
        at = (block * n_sparse + column) * width
        for j in range(0, width, LANES):
            dense = load(blocks.panels, row_at + j // PANEL * depth * PANEL + j % PANEL)
            store(blocks.mixed, at + j, load(blocks.mixed, at + j) + value * dense)
        value *= root
        for b in range(start, a):
            blocks.sparse[block, column, sparse.columns[b]] += value * sparse.values[b]
        blocks.sparse[block, column, column] += 0.5 * value * sparse.values[a]


@inlined
def _add_row(
    sparse: Csr | None, span: Span, tile: Tile, i: int, root: float, blocks: Blocks, block: int
) -> None:
    """Add row `i` of the tile, times `root`."""
    height, width, panels, values = tile.height, tile.width, blocks.panels, tile.values
    _, n_panels, depth, _ = panels.shape
    row_at = (block * n_panels * depth + blocks.waiting[block]) * PANEL
    at, left = row_at, PANEL
    for j in range(0, width, LANES):
        if tile.by_row:
            store(panels, at, root * load(values, i * width + j))
        else:
            store(panels, at, root * load_strided(values, j * height + i, height))
        prefetch(np.int64(panels.ctypes.data) + 8 * (at + PANEL))  # for the block's next row
        at, left = at + LANES, left - LANES
        if left == 0:
            at, left = at + (depth - 1) * PANEL, PANEL
    if sparse is not None:
        _add_sparse_row(sparse, stored_range(sparse, span, i), root, blocks, block, row_at)
    blocks.waiting[block] += 1
    if blocks.waiting[block] == depth:
        flush(blocks, block)


@routine
def add_blocks(sparse: Csr | None, span: Span, tile: Tile, blocks: Blocks) -> None:
    """Draw rows of the tile for each block, and add them."""
    height, shares = tile.height, tile.shares
    measured = blocks.importance.size > 0
    if measured:
        measure_rows(sparse, span, tile, blocks.importance)
    farthest = load(blocks.farthest, 0)
    for block in range(len(blocks.rates)):
        rate, first, second = blocks.rates[block], blocks.shares[block, 0], blocks.shares[block, 1]
        for start in range(0, span.n_rows, _MASK_BITS):
            drawn = 0  # a bit for each row, so that only one branch is unpredictable
            for i in range(start, min(start + _MASK_BITS, span.n_rows), LANES):
                size = load(tile.scores, i) if measured else splat(1.0)
                c = load(tile.targets, WEIGHTS * height + i) * load(shares, first * height + i)
                c *= load(shares, second * height + i)
                farthest = where_less(0.0, c, where_less(farthest, size, size, farthest), farthest)
                draw = (lane_numbers() + float(span.first + i + 1)) * GOLDEN + block * _STAGGER
                # An infinite rate gives NaN, and so no draw, where c is 0.
                drawn |= lanes_less(draw - floor(draw), c * size * rate) << (i - start)
            while drawn:
                i = start + lowest_bit(drawn)
                drawn &= drawn - 1
                c = tile.targets[WEIGHTS, i] * shares[first, i] * shares[second, i]
                chance = c * (tile.scores[0, i] if measured else 1.0) * rate
                _add_row(sparse, span, tile, i, math.sqrt(c / min(chance, 1.0)), blocks, block)
    store(blocks.farthest, 0, farthest)


@kernel
def symmetrise(dense: np.ndarray, mixed: np.ndarray, sparse: np.ndarray, out: np.ndarray) -> None:
    """Join the sums of `Blocks` as full matrices over dense columns, sparse ones and intercept."""
    n_blocks, size, _ = out.shape
    last = size - 1
    n_dense = last - sparse.shape[1]
    for block in range(n_blocks):
        for corner in range(0, size, 16):  # in strips, so that the mirrored writes stay in cache
            for j in range(corner, size):
                for i in range(corner, min(corner + 16, j + 1)):
                    a, b = n_dense if i == last else i, n_dense if j == last else j
                    if n_dense <= j < last and n_dense <= i:
                        a, b = i - n_dense, j - n_dense
                        value = sparse[block, a, b] + sparse[block, b, a]
                    elif n_dense <= j < last:
                        value = mixed[block, j - n_dense, a]
                    elif n_dense <= i < last:
                        value = mixed[block, i - n_dense, b]
                    else:
                        value = dense[block, a, b]
                    out[block, i, j] = out[block, j, i] = value
