"""Bringing a few rows at a time into a centred float64 tile that stays in cache.

A tile keeps the orientation of its data: a line is a row for C-ordered arrays, and a column for
everything else. After the dense columns comes a column of ones for the intercept, then zeros up to
`width`.
"""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .jit import inlined, routine
from .products import PANEL
from .raw import KINDS, prefetch, read, read_each, read_one
from .readahead import CACHE_LINE, RUNS, begin_plan, empty_plan, read_ahead
from .simd import LANES, aligned_zeros, lane_numbers, load, padded, splat, store, where_less

LABELS, WEIGHTS, OFFSETS = range(3)  # lines of `Tile.targets`; there is an offset for each output
ADDRESS, STEP, KIND, SIZE = range(4)  # fields of a described line

_ROW_TILE_VALUES = 1536  # fits L1; a larger tile leaves memory idle while it is computed
_COLUMN_TILE_VALUES = 4096  # a smaller tile reads columns in runs too short to stream
_STRETCH = 64  # columns that are loaded between requests to read ahead

_ONES = np.ones(LANES)
ONES = (_ONES.ctypes.data, 0, KINDS[_ONES.dtype], 0)  # an endless line of ones: adjacent, no step


class Rows(NamedTuple):
    """Where the dense columns and the targets lie. Whoever holds this keeps those arrays alive."""

    dense: np.ndarray  # a described line for each column, or the first column's if `by_row`
    n_dense: int
    targets: np.ndarray  # described labels, weights and any offsets
    chosen: np.ndarray  # ascending, distinct row numbers; empty means every row


class Tile(NamedTuple):
    """One thread's scratch memory. It carries nothing from one load to the next."""

    by_row: bool
    height: int
    width: int
    n_outputs: int
    values: np.ndarray  # (height, width) if `by_row`, else (width, height)
    targets: np.ndarray  # (2 + n_outputs, height)
    scores: np.ndarray  # (n_outputs, height)
    shares: np.ndarray  # (2 * n_outputs, height): each p, then each 1 - p
    across: np.ndarray  # one value for each output of one row
    ahead: np.ndarray  # the plan for reading the next tile


def describe(lines: Iterable[np.ndarray]) -> list[tuple[int, ...]]:
    """Address, step along the first axis, dtype and item size of each array."""
    return [(a.ctypes.data, a.strides[0], KINDS[a.dtype], a.itemsize) for a in lines]


_scratch = threading.local()


def thread_tile(by_row: bool, width: int, n_outputs: int, stored: int = 0) -> Tile:
    """This thread's tile, kept between calls because small fits would feel the allocation.

    `stored` is the usual number of sparse values in a row, which must stay in cache too.
    """
    key = by_row, width, n_outputs, stored
    if getattr(_scratch, "key", None) != key:
        if by_row:  # with many outputs, tall tiles pay for the traffic in coefficients
            least = 1 if n_outputs == 1 else 48
            height = padded(min(max(_ROW_TILE_VALUES // (width + stored), least), 256))
        else:  # an odd number of vectors keeps a row out of a single cache set
            room = _COLUMN_TILE_VALUES // (width + n_outputs + 16 * stored)
            height = PANEL * (min(max(room // PANEL, 1 if n_outputs == 1 else 3), 9) | 1)
        shape = (height, width) if by_row else (width, height)
        _scratch.tile = Tile(
            by_row,
            height,
            width,
            n_outputs,
            values=aligned_zeros(*shape),
            targets=aligned_zeros(OFFSETS + n_outputs, height),
            scores=aligned_zeros(n_outputs, height),
            shares=aligned_zeros(2 * n_outputs, height),
            across=aligned_zeros(padded(n_outputs)),
            ahead=empty_plan(shape[0]),
        )
        _scratch.key = key
    return _scratch.tile


@inlined
def row_number(chosen: np.ndarray, position: int) -> int:
    if chosen.size == 0:
        return position
    return chosen[position if position < chosen.size else chosen.size - 1]


@inlined
def _is_run(chosen: np.ndarray, first: int, count: int) -> bool:
    return row_number(chosen, first + count - 1) == row_number(chosen, first) + count - 1


@inlined
def _four_rows(address: int, step: int, chosen: np.ndarray, first: int, last: int) -> Any:
    return (
        address + step * row_number(chosen, min(first, last)),
        address + step * row_number(chosen, min(first + 1, last)),
        address + step * row_number(chosen, min(first + 2, last)),
        address + step * row_number(chosen, min(first + 3, last)),
    )


@inlined
def _put(four: Any, centre: Any, values: np.ndarray, at: int) -> None:
    for i in range(4):
        store(values, at + i * values.shape[1], four[i] - centre)


@inlined
def _plan_next(rows: Rows, tile: Tile, first: int, count: int) -> None:
    """Plan to read the rows from position `first` while `count` rows are loaded and used."""
    lines, chosen, plan, height = rows.dense, rows.chosen, tile.ahead, tile.height
    row, step, n_runs = row_number(chosen, first), lines[0, STEP], 0
    reach = row_number(chosen, first + height - 1) - row + 1
    if tile.by_row:
        n_runs, run_bytes = height, rows.n_dense * lines[0, SIZE]
        if 0 < reach * step <= height * (run_bytes + CACHE_LINE):
            n_runs, run_bytes = 1, reach * step
        for i in range(n_runs):
            plan[RUNS + i] = lines[0, ADDRESS] + step * row_number(chosen, first + i)
    else:
        n_runs = rows.n_dense if reach == height else 0  # scattered rows are left to `_load_line`
        run_bytes = 0
        for j in range(n_runs):
            plan[RUNS + j] = lines[j, ADDRESS] + lines[j, STEP] * row
            run_bytes = max(run_bytes, lines[j, SIZE] * height)
    # A unit of work is one value loaded, or multiplied for one output in either product.
    begin_plan(plan, n_runs, run_bytes, count * tile.width * (1 + 2 * tile.n_outputs))


@routine
def _load_by_row(rows: Rows, centre: np.ndarray, tile: Tile, first: int, count: int) -> None:
    address, step = rows.dense[0, ADDRESS], rows.dense[0, STEP]
    kind, size = rows.dense[0, KIND], rows.dense[0, SIZE]
    n_dense, width, chosen, values = rows.n_dense, tile.width, rows.chosen, tile.values
    whole, run = n_dense & -LANES, _is_run(chosen, first, count)
    # Four rows share each step of the loop. Those past `count` repeat the last, with no weight.
    for i in range(0, (count + LANES - 1) & -LANES, 4):
        if run and i + 4 <= count:
            a = address + step * row_number(chosen, first + i)
            here = a, a + step, a + 2 * step, a + 3 * step
        else:
            here = _four_rows(address, step, chosen, first + i, first + count - 1)
        for j in range(0, whole, LANES):
            _put(read_each(here, j * size, kind, LANES), load(centre, j), values, i * width + j)
            if (j + LANES) % _STRETCH == 0:
                read_ahead(tile.ahead, 4 * _STRETCH)
        tails = read_each(here, whole * size, kind, n_dense - whole)
        _put(tails, load(centre, whole), values, i * width + whole)
        read_ahead(tile.ahead, 4 * (width % _STRETCH))


@routine
def _load_line(
    lines: np.ndarray,
    j: int,
    chosen: np.ndarray,
    first: int,
    count: int,
    centre: float,
    out: np.ndarray,
) -> None:
    """Write line `j`, less `centre`, to `out[j]`. Lanes past `count` read as zero."""
    address, step, kind = lines[j, ADDRESS], lines[j, STEP], lines[j, KIND]
    adjacent, height = step == lines[j, SIZE], out.shape[1]
    row, done = row_number(chosen, first), 0
    if adjacent and (step == 0 or _is_run(chosen, first, count)):
        here, done = address + step * row, count & -LANES
        for i in range(0, done, LANES):
            prefetch(here + step * (i + height))
            store(out, j * height + i, read(here + step * i, kind, LANES) - centre)
    for i in range(done, count, LANES):
        n = LANES if i + LANES <= count else count - i
        row = row_number(chosen, first + i)
        prefetch(address + step * row_number(chosen, first + i + height))
        if adjacent and (step == 0 or _is_run(chosen, first + i, n)):
            values = read(address + step * row, kind, n)
        else:
            values = splat(0.0)
            for k in range(n):
                value = read_one(address + step * row_number(chosen, first + i + k), kind)
                values = where_less(abs(lane_numbers() - float(k)), 0.5, value, values)
        store(out, j * height + i, values - centre)


@routine
def _load_by_column(rows: Rows, centre: np.ndarray, tile: Tile, first: int, count: int) -> None:
    lines, values, height, chosen = rows.dense, tile.values, tile.height, rows.chosen
    row, whole = row_number(chosen, first), count == height and _is_run(chosen, first, count)
    for j in range(rows.n_dense):
        step, kind = lines[j, STEP], lines[j, KIND]
        if not (whole and step == lines[j, SIZE]):
            _load_line(lines, j, chosen, first, count, centre[j], values)
            continue
        here = lines[j, ADDRESS] + step * row
        read_ahead(tile.ahead, height)
        three = here, here + step * LANES, here + 2 * step * LANES
        for i in range(0, height, PANEL):
            vectors = read_each(three, step * i, kind, LANES)
            for v in range(3):
                store(values, j * height + i + v * LANES, vectors[v] - centre[j])
    for j in range(rows.n_dense, tile.width):
        for i in range(0, count, LANES):
            store(values, j * height + i, splat(-centre[j]))


@routine
def load_tile(rows: Rows, centre: np.ndarray, tile: Tile, first: int, count: int) -> None:
    """Load `count` rows from position `first`, and start their scores at their offsets.

    `centre` has `width` values, with -1 for the intercept: columns past the last read as 0.
    """
    height = tile.height
    read_ahead(tile.ahead, tile.values.size * 2 * tile.n_outputs)  # whatever is left
    _plan_next(rows, tile, first + count, count)
    if tile.by_row:
        _load_by_row(rows, centre, tile, first, count)
    else:
        _load_by_column(rows, centre, tile, first, count)
    for j in range(len(rows.targets)):
        _load_line(rows.targets, j, rows.chosen, first, count, 0.0, tile.targets)
    for k in range(tile.n_outputs):
        for i in range(0, count, LANES):
            offset = splat(0.0)
            if len(rows.targets) > OFFSETS:
                offset = load(tile.targets, (OFFSETS + k) * height + i)
            store(tile.scores, k * height + i, offset)
