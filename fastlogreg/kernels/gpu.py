"""The two-class pass as one CUDA kernel, which reads X once.

A block takes a tile of rows at a time. Each thread keeps some cells of its own columns in registers
and puts their products in shared memory. Other threads add those up by row and apply the link, and
each thread then adds its cells, times the rows' residuals, to its own part of the gradient.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from numpy import float64, int64, uint32

from .curvature import GOLDEN

THREADS = 256
CELLS = 16  # for each thread; more hide the memory's latency, but leave room for fewer blocks
MOST_COLUMNS = THREADS * CELLS
_MOST_LINES = 32
_MOST_FOLDS = 16
_MOST_ROWS = _MOST_LINES * CELLS
PRODUCTS = THREADS * (CELLS + 1)
_LEAST_BLOCKS = 3

CENTRE, COEF, IMPORTANCE = range(3)  # `point` has each as (share, THREADS), then their intercepts
LOSS, FARTHEST, RESIDUAL, CURVATURE, BY_COLUMN = range(5)  # the lines of `sums`


class Tiling(NamedTuple):
    """A block has `lines * width` threads. Each takes `share` columns, `width` apart."""

    share: int
    width: int
    lines: int
    folds: int  # threads that share the sum of one row

    @classmethod
    def of(cls, n_columns: int) -> Tiling:
        share = 1 << ((n_columns - 1) // THREADS).bit_length()
        width = -(-n_columns // share)
        folds = min(max(width * share // CELLS, 1), _MOST_FOLDS)
        return cls(share, width, min(THREADS // width, _MOST_LINES), folds)

    @property
    def height(self) -> int:
        """Rows in a tile. X must have at least so many."""
        return self.lines * CELLS // self.share


def pass_function(cuda: Any, share: int, moments: bool, draws: bool) -> Callable[..., None]:
    """The kernel, not yet compiled. Arrays are flat, and each thread leaves its own `sums`.

    With `moments` it also sums `c @ X` and `c @ X**2`. With `draws`, it draws rows at `rate` as
    `Request` says, and writes each one's weight in the Hessian to `counted`.
    """
    depth, n_sums = CELLS // share, share * (3 if moments else 1)
    n_rounds = 2 if draws else 1

    # Integers are cut to 32 bits and loops count by hand, or the cells would not fit in registers.
    def sum_rows(  # type: ignore[no-untyped-def]  # the compiler would take them as a signature
        X, labels, weights, offsets, point, counted, sums,
        n_rows, n_columns, row_step, column_step, width, lines, folds,
        has_weights, has_offsets, rate,
    ):  # fmt: skip
        products = cuda.shared.array(PRODUCTS, float64)
        residuals = cuda.shared.array(_MOST_ROWS, float64)
        curvatures = cuda.shared.array(_MOST_ROWS, float64)
        cells, own = cuda.local.array(CELLS, float64), cuda.local.array(n_sums, float64)
        for k in range(n_sums):
            own[k] = 0.0
        loss = farthest = residual_sum = curvature_sum = 0.0

        thread, n_threads = uint32(cuda.threadIdx.x), uint32(cuda.blockDim.x)
        line, lane = uint32(thread // uint32(width)), uint32(thread % uint32(width))
        if row_step < column_step:  # neighbouring threads must read neighbouring cells
            line, lane = uint32(thread % uint32(lines)), uint32(thread // uint32(lines))
        height = uint32(lines * depth)
        pitch = uint32(height | 1)  # odd, so that columns fall in different banks
        fold = uint32(thread // height)

        fresh = int64(cuda.blockIdx.x) * int64(height)
        while fresh < n_rows:
            first = min(fresh, n_rows - int64(height))  # the last tile steps back, to stay within X
            for c in range(share):
                column = min(int64(lane) + c * width, n_columns - 1)
                at = (first + int64(line)) * row_step + column * column_step
                for r in range(depth):
                    cells[c * depth + r] = X[at]
                    at += lines * row_step
            slot = min(thread, uint32(height - 1))  # its label is fetched while the cells are
            early = labels[first + int64(uint32(slot % depth * lines + slot // depth))]
            for c in range(share):
                centre = point[int64(lane) + (CENTRE * share + c) * THREADS]
                for r in range(depth):
                    cells[c * depth + r] -= centre

            for turn in range(n_rounds):
                factor = COEF if turn == n_rounds - 1 else IMPORTANCE
                for r in range(depth):
                    product = 0.0
                    for c in range(share):
                        cell = cells[c * depth + r]
                        term = cell * cell if factor == IMPORTANCE else cell
                        product += term * point[int64(lane) + (factor * share + c) * THREADS]
                    products[int64(uint32(lane * pitch + line * depth)) + r] = product
                cuda.syncthreads()
                if folds > 1:
                    if fold < folds:
                        start = uint32(thread + fold * (pitch - height))
                        total, cursor = 0.0, start
                        while cursor < uint32(width * pitch):
                            total += products[cursor]
                            cursor = uint32(cursor + folds * pitch)
                        products[start] = total
                    cuda.syncthreads()

                slot = thread
                while slot < height:
                    z, cursor = point[3 * share * THREADS + factor], slot
                    while cursor < uint32((folds if folds > 1 else width) * pitch):
                        z += products[cursor]
                        cursor = uint32(cursor + pitch)
                    if factor == IMPORTANCE:
                        curvatures[slot] = z  # the row's size, until its link is known
                    else:
                        row = first + int64(uint32(slot % depth * lines + slot // depth))
                        y = early if slot == thread else labels[row]
                        weight = weights[row] if has_weights else 1.0
                        z += offsets[row] if has_offsets else 0.0
                        weight = weight if row >= fresh else 0.0
                        e = math.exp(-abs(z))
                        larger = 1.0 / (1.0 + e)
                        p, q = (e * larger, larger) if z < 0.0 else (larger, e * larger)
                        loss += weight * (math.log1p(e) + z * (-y if z < 0.0 else 1.0 - y))
                        residual, curvature = weight * (p * (1.0 - y) - q * y), weight * p * q
                        residual_sum += residual
                        residuals[slot] = residual
                        if moments:
                            curvature_sum += curvature
                            curvatures[slot] = curvature
                        if draws and row >= fresh:
                            size, draw = curvatures[slot], (row + 1) * GOLDEN
                            farthest = max(farthest, size if curvature > 0.0 else 0.0)
                            chance = curvature * size * rate
                            drawn = draw - float64(int64(draw)) < chance
                            counted[row] = curvature / min(chance, 1.0) if drawn else 0.0
                    slot = uint32(slot + n_threads)
                cuda.syncthreads()

            for r in range(depth):
                residual = residuals[int64(line) * depth + r]
                for c in range(share):
                    cell = cells[c * depth + r]
                    own[c] += residual * cell
                    if moments:
                        moment = curvatures[int64(line) * depth + r] * cell
                        own[share + c] += moment
                        own[2 * share + c] += moment * cell
            fresh += int64(cuda.gridDim.x) * int64(height)

        at = (cuda.blockIdx.x * lines + int64(line)) * (BY_COLUMN + n_sums) * width + int64(lane)
        sums[at + LOSS * width], sums[at + FARTHEST * width] = loss, farthest
        sums[at + RESIDUAL * width], sums[at + CURVATURE * width] = residual_sum, curvature_sum
        for k in range(n_sums):
            sums[at + (BY_COLUMN + k) * width] = own[k]

    return sum_rows


@cache
def compiled_pass(dtype: str, share: int, moments: bool, draws: bool, **options: Any) -> Any:
    """Arrays are passed by address, since inspecting them takes longer than a short pass."""
    from numba_cuda_mlir import cuda, types

    arrays = [types.CPointer(getattr(types, name)) for name in [dtype] + ["float64"] * 6]
    signature = types.void(*arrays, *[types.int64] * 9, types.float64)
    bounds = THREADS, _LEAST_BLOCKS if share <= 4 else 2
    function = pass_function(cuda, share, moments, draws)
    return cuda.jit(signature, launch_bounds=bounds, **options)(function)
