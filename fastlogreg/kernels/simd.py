"""A vector of float64 for kernels, as wide as the processor's registers.

Numba's own vectoriser gives up on `exp`, on short rows and on sums in a fixed order. A vector
supports `+ - * /` with vectors and floats, `-`, `abs` and the functions here. Positions count
elements from the start of a C-contiguous array, whatever its shape.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import config, intrinsic

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 8 if "+avx512f" in _FEATURES else 4

F64, I32, I64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(F64, LANES)
_BITS = ir.VectorType(I64, LANES)
_MARGIN = 16  # values in two cache lines, which processors fetch together
_EXPONENT_SHIFTER = 2.0**52 + 1023  # adding it leaves a biased exponent in the low bits


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


vector = _VectorType()


def padded(size: int) -> int:
    """The least whole number of vectors that holds `size` values, in values."""
    return -(-size // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros for one thread to add to: they start on a cache line, and share none with others."""
    size = math.prod(shape)
    spare = np.empty(size + 3 * _MARGIN)
    spare.fill(0.0)  # adding to `np.zeros` faults each fresh page twice, which stalls every thread
    skip = _MARGIN + -spare.ctypes.data // 8 % _MARGIN
    return spare[skip : skip + size].reshape(shape)


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def broadcast(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    one = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, I32(0))
    return shuffle(builder, one, one, [0] * LANES)


def pointer_to(context: Any, builder: Any, kind: Any, array: Any, at: Any, extent: Any) -> Any:
    """The address of `extent` elements from `at`, checked under NUMBA_BOUNDSCHECK."""
    array = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        for index in (at, builder.add(at, builder.sub(extent, I64(1)))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [at])


def load_at(builder: Any, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, VECTOR.as_pointer()), align=8)


def store_at(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, VECTOR.as_pointer()), align=8)


def _lanewise(result: Any, emit: Callable[..., Any], *operands: Any) -> Any:
    """An intrinsic's signature and code, from `emit(builder, *vectors)`. Floats are broadcast."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *(broadcast(builder, arg) for arg in args))

    return result(*(kind if kind == vector else types.float64 for kind in operands)), generate


def _define_arithmetic(functions: tuple[Any, Any], instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])

    for function in functions:
        type_callable(function)(lambda context: lambda a, b: vector if vector in (a, b) else None)
        for operands in ((vector, vector), (vector, types.float64), (types.float64, vector)):
            lower_builtin(function, *operands)(_lanewise(vector, emit, *operands)[1])


def _define_unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda a: vector if a == vector else None)
    lower_builtin(function, vector)(_lanewise(vector, emit, vector)[1])


_define_arithmetic((operator.add, operator.iadd), "fadd")
_define_arithmetic((operator.sub, operator.isub), "fsub")
_define_arithmetic((operator.mul, operator.imul), "fmul")
_define_arithmetic((operator.truediv, operator.itruediv), "fdiv")
_define_unary(operator.neg, lambda builder, a: builder.fneg(a))
_define_unary(math.sqrt, lambda builder, a: call_llvm(builder, f"llvm.sqrt.v{LANES}f64", VECTOR, a))
_define_unary(abs, lambda builder, a: call_llvm(builder, f"llvm.fabs.v{LANES}f64", VECTOR, a))


@intrinsic
def splat(typer: Any, value: Any) -> Any:
    return _lanewise(vector, lambda builder, a: a, value)


@intrinsic
def lane_numbers(typer: Any) -> Any:
    return _lanewise(vector, lambda builder: VECTOR([float(lane) for lane in range(LANES)]))


@intrinsic
def floor(typer: Any, a: Any) -> Any:
    name = f"llvm.floor.v{LANES}f64"
    return _lanewise(vector, lambda builder, a: call_llvm(builder, name, VECTOR, a), a)


@intrinsic
def where_less(typer: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where `a < b`, and `otherwise` elsewhere, NaN included."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanewise(vector, emit, a, b, then, otherwise)


@intrinsic
def lanes_less(typer: Any, a: Any, b: Any) -> Any:
    """An integer whose bit `i` says whether `a < b` in lane `i`."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
        return builder.zext(bits, I64)

    return _lanewise(types.int64, emit, a, b)


@intrinsic
def lowest_bit(typer: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def power_of_two(typer: Any, k: Any) -> Any:
    """`2**k` for whole `k` from -1022 to 1023."""

    def emit(builder: Any, k: Any) -> Any:
        bits = builder.bitcast(builder.fadd(k, VECTOR(_EXPONENT_SHIFTER)), _BITS)
        return builder.bitcast(builder.shl(bits, _BITS(52)), VECTOR)

    return _lanewise(vector, emit, k)


@intrinsic
def exponent(typer: Any, a: Any) -> Any:
    """`floor(log2(a))` for positive `a`."""

    def emit(builder: Any, a: Any) -> Any:
        biased = builder.lshr(builder.bitcast(a, _BITS), _BITS(52))
        bits = builder.or_(biased, builder.bitcast(VECTOR(2.0**52), _BITS))
        return builder.fsub(builder.bitcast(bits, VECTOR), VECTOR(_EXPONENT_SHIFTER))

    return _lanewise(vector, emit, a)


@intrinsic
def total(typer: Any, a: Any) -> Any:
    """The sum of the lanes, added as a tree."""

    def emit(builder: Any, a: Any) -> Any:
        while (half := a.type.count // 2) >= 1:
            low, high = (shuffle(builder, a, a, list(range(i, i + half))) for i in (0, half))
            a = builder.fadd(low, high)
        return builder.extract_element(a, I32(0))

    return _lanewise(types.float64, emit, a)


@intrinsic
def lane(typer: Any, a: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float64(vector, types.int64), generate


@intrinsic
def load(typer: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return load_at(builder, pointer_to(context, builder, array, args[0], args[1], I64(LANES)))

    return vector(array, types.int64), generate


@intrinsic
def load_strided(typer: Any, array: Any, at: Any, stride: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = VECTOR(None)
        for i in range(LANES):
            position = builder.add(args[1], builder.mul(args[2], I64(i)))
            value = builder.load(pointer_to(context, builder, array, args[0], position, I64(1)))
            values = builder.insert_element(values, value, I32(i))
        return values

    return vector(array, types.int64, types.int64), generate


@intrinsic
def store(typer: Any, array: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = pointer_to(context, builder, array, args[0], args[1], I64(LANES))
        store_at(builder, pointer, args[2])
        return context.get_dummy_value()

    return types.none(array, types.int64, vector), generate
