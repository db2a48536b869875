"""The matrix products behind every pass, in blocks that stay in registers.

BLAS is slow on tiles this small, and cannot be fused with the loads around it. Each block is
unrolled by Python loops as it is compiled, and takes a matrix as `(array, position, stride)`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from .jit import intrinsic, routine
from .raw import prefetch
from .readahead import read_ahead
from .simd import I64, LANES, VECTOR, broadcast, load_at, pointer_to, shuffle, store_at

PANEL = 3 * LANES  # with 4 outputs, 12 sums and 4 operands fill the 16 registers of AVX2
_DOT_OUTPUTS = 3 if LANES == 8 else 2  # AVX-512 has 32 registers
_STRETCH, _LINES = 128, 32  # the most that a block takes between requests to read ahead


class _Matrix:
    """Emits the addresses of a block's operand."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind[0]
        self.array, self.at, self.stride = cgutils.unpack_tuple(builder, value)

    def pointer(self, line: Any, place: Any, extent: int = LANES) -> Any:
        builder = self.builder
        line, place = (I64(index) if isinstance(index, int) else index for index in (line, place))
        at = builder.add(builder.add(self.at, place), builder.mul(line, self.stride))
        return pointer_to(self.context, builder, self.kind, self.array, at, I64(extent))

    def load(self, line: Any, place: Any, squared: bool = False) -> Any:
        value = load_at(self.builder, self.pointer(line, place))
        return self.builder.fmul(value, value) if squared else value

    def add(self, line: int, place: int, value: Any) -> None:
        total = self.builder.fadd(self.load(line, place), value)
        store_at(self.builder, self.pointer(line, place), total)


def _block(emit: Callable[..., None]) -> Any:
    """An intrinsic from `emit(builder, lines, factors, out, length)`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matrices = (_Matrix(context, builder, signature.args[i], args[i]) for i in range(3))
        emit(builder, *matrices, args[3])
        return context.get_dummy_value()

    @intrinsic
    def block(typer: Any, lines: Any, factors: Any, out: Any, length: Any) -> Any:
        return types.none(lines, factors, out, types.int64), generate

    return block


def _zero_sums(builder: Any, *shape: int) -> dict[tuple[int, ...], Any]:
    return {key: cgutils.alloca_once_value(builder, VECTOR(None)) for key in np.ndindex(shape)}


def _add_product(builder: Any, total: Any, a: Any, b: Any) -> None:
    product = builder.fmul(a, b, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)


def _totals(builder: Any, sums: list[Any]) -> Any:
    """One vector of the totals of `LANES` vectors, by a transposing tree."""
    group = 1
    while len(sums) > 1:
        low = [i + (LANES - group) * (i // group % 2) for i in range(LANES)]
        high = [i + group for i in low]
        sums = [
            builder.fadd(shuffle(builder, a, b, low), shuffle(builder, a, b, high))
            for a, b in zip(sums[::2], sums[1::2], strict=True)
        ]
        group *= 2
    return sums[0]


def _dot_block(n_outputs: int, squared: bool = False) -> Any:
    """`out[k, i] += lines[i] . factors[k]` for `LANES` lines."""

    def emit(builder: Any, lines: _Matrix, factors: _Matrix, out: _Matrix, length: Any) -> None:
        sums = _zero_sums(builder, n_outputs, LANES)
        with cgutils.for_range_slice(builder, I64(0), length, I64(LANES)) as (j, _):
            factor = [factors.load(k, j) for k in range(n_outputs)]
            for i in range(LANES):
                line = lines.load(i, j, squared)
                for k in range(n_outputs):
                    _add_product(builder, sums[k, i], line, factor[k])
        for k in range(n_outputs):
            out.add(k, 0, _totals(builder, [builder.load(sums[k, i]) for i in range(LANES)]))

    return _block(emit)


def _combine_block(
    n_outputs: int, n_vectors: int, transposed: bool = False, squared: bool = False
) -> Any:
    """`out[k] += sum(factors[k, i] * lines[i])`, `n_vectors` wide; `[i, k]` if `transposed`."""
    # Independent sums hide the latency of one. The count of lines must be a multiple of this.
    # Panels and vectors add in one order, so a row's score does not depend on its place in a tile.
    chains = 4 if n_outputs == 1 else 2 if transposed and n_vectors == 1 else 1

    def emit(builder: Any, lines: _Matrix, factors: _Matrix, out: _Matrix, n_lines: Any) -> None:
        sums = _zero_sums(builder, n_outputs, n_vectors, chains)
        with cgutils.for_range_slice(builder, I64(0), n_lines, I64(chains)) as (first, _):
            for chain in range(chains):
                i = builder.add(first, I64(chain))
                line = [lines.load(i, v * LANES, squared) for v in range(n_vectors)]
                for k in range(n_outputs):
                    at = factors.pointer(i, k, 1) if transposed else factors.pointer(k, i, 1)
                    factor = broadcast(builder, builder.load(at))
                    for v in range(n_vectors):
                        _add_product(builder, sums[k, v, chain], factor, line[v])
        for k, v in np.ndindex(n_outputs, n_vectors):
            value = builder.load(sums[k, v, 0])
            for chain in range(1, chains):
                value = builder.fadd(value, builder.load(sums[k, v, chain]))
            out.add(k, v * LANES, value)

    return _block(emit)


_dot_one, _dot_several = _dot_block(1), _dot_block(_DOT_OUTPUTS)
_one_by_vector, _one_by_panel = _combine_block(1, 1), _combine_block(1, 3)
_four_by_vector, _four_by_panel = _combine_block(4, 1), _combine_block(4, 3)
dot_squares, combine_squares = _dot_block(1, squared=True), _combine_block(1, 1, squared=True)
_gram_vector, _gram_panel = _combine_block(4, 1, True), _combine_block(4, 3, True)


@routine
def dots(
    lines: np.ndarray,
    n_lines: int,
    length: int,
    factors: np.ndarray,
    n_outputs: int,
    out: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """`out[k, i] += lines[i] . factors[k]`. Sizes are rounded up to whole vectors."""
    out_stride, stride = lines.shape
    several = n_outputs - n_outputs % _DOT_OUTPUTS
    for i in range(0, n_lines, LANES):
        for j in range(0, length, _STRETCH):
            these, stretch = (lines, i * stride + j, stride), min(length - j, _STRETCH)
            for k in range(0, several, _DOT_OUTPUTS):
                read_ahead(ahead, _DOT_OUTPUTS * LANES * stretch)
                into = out, k * out_stride + i, out_stride
                _dot_several(these, (factors, k * stride + j, stride), into, stretch)
            for k in range(several, n_outputs):
                read_ahead(ahead, LANES * stretch)
                into = out, k * out_stride + i, out_stride
                _dot_one(these, (factors, k * stride + j, stride), into, stretch)


@routine
def combinations(
    lines: np.ndarray,
    n_lines: int,
    length: int,
    factors: np.ndarray,
    n_outputs: int,
    out: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """`out[k] += sum(factors[k, i] * lines[i])`. Sizes are rounded up to whole vectors."""
    factor_stride, stride = lines.shape
    n_lines = (n_lines + 3) & -4
    for i in range(0, n_lines, _LINES):
        j, count = 0, min(n_lines - i, _LINES)
        while j < length:
            wide = j + PANEL - LANES < length
            k, step = 0, PANEL if wide else LANES
            while k < n_outputs:
                these, into = (lines, i * stride + j, stride), (out, k * stride + j, stride)
                weights = factors, k * factor_stride + i, factor_stride
                outputs = 4 if k + 4 <= n_outputs else 1
                read_ahead(ahead, outputs * count * step)
                if outputs == 4 and wide:
                    _four_by_panel(these, weights, into, count)
                elif outputs == 4:
                    _four_by_vector(these, weights, into, count)
                elif wide:
                    _one_by_panel(these, weights, into, count)
                else:
                    _one_by_vector(these, weights, into, count)
                k += outputs
            j += step


@routine
def add_gram(panels: np.ndarray, n_rows: int, out: np.ndarray, block: int) -> None:
    """Add the upper triangle of `A.T @ A` to `out[block]`, for an even number of rows of `A`.

    `panels[block, p, i]` holds columns `p * PANEL` onwards of row `i`, so both operands stream.
    """
    _, n_panels, depth, _ = panels.shape
    width = out.shape[2]
    start = block * n_panels * depth * PANEL
    j = 0
    while j < width:
        step = PANEL if j + PANEL <= width else LANES
        these = panels, start + j // PANEL * depth * PANEL + j % PANEL, PANEL
        for k in range(0, j + step, 4):
            factors = panels, start + k // PANEL * depth * PANEL + k % PANEL, PANEL
            into = out, (block * width + k) * width + j, width
            for line in range(4):  # a large block is not in cache
                for v in range(0, step, LANES):
                    prefetch(np.int64(out.ctypes.data) + 8 * (into[1] + line * width + v))
            if step == PANEL:
                _gram_panel(these, factors, into, n_rows)
            else:
                _gram_vector(these, factors, into, n_rows)
        j += step
