"""Reading users' arrays by address, so that one compilation serves every dtype and layout."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import intrinsic
from .simd import F64, I32, I64, LANES, VECTOR, broadcast, call_llvm, vector

_DTYPES = [np.dtype(code) for code in ("f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1")]
KINDS = {dtype: kind for kind, dtype in enumerate(_DTYPES)}
KINDS[np.dtype(bool)] = KINDS[np.dtype("u1")]


def _element(dtype: np.dtype) -> Any:
    if dtype.kind == "f":
        return F64 if dtype.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * dtype.itemsize)


def _read_by_kind(builder: Any, kind: Any, result: Any, addresses: Any, fetch: Any) -> list[Any]:
    """A switch on the dtype: `fetch(dtype, address)` loads, and each branch makes it float64."""
    outs = [cgutils.alloca_once(builder, result) for _ in addresses]
    done = builder.append_basic_block()
    switch = builder.switch(kind, done)
    for code, dtype in enumerate(_DTYPES):
        branch = builder.append_basic_block()
        switch.add_case(code, branch)
        builder.position_at_end(branch)
        widen = {"f": builder.fpext, "i": builder.sitofp, "u": builder.uitofp}[dtype.kind]
        for address, out in zip(addresses, outs, strict=True):
            value = fetch(dtype, address)
            builder.store(value if value.type == result else widen(value, result), out)
        builder.branch(done)
    switch.set_weights([1, 10_000, 1000] + [1] * (len(_DTYPES) - 2))
    builder.position_at_end(done)
    return [builder.load(out) for out in outs]


def _read_vectors(builder: Any, addresses: Any, kind: Any, count: Any) -> list[Any]:
    numbers = ir.VectorType(I64, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", numbers, broadcast(builder, count))

    def fetch(dtype: np.dtype, address: Any) -> Any:
        values = ir.VectorType(_element(dtype), LANES)
        name = f"llvm.masked.load.v{LANES}{dtype.kind.replace('u', 'i')}{8 * dtype.itemsize}.p0"
        pointer = builder.inttoptr(address, values.as_pointer())
        return call_llvm(builder, name, values, pointer, I32(1), mask, values(None))

    return _read_by_kind(builder, kind, VECTOR, addresses, fetch)


@intrinsic
def read_one(typer: Any, address: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fetch(dtype: np.dtype, address: Any) -> Any:
            return builder.load(builder.inttoptr(address, _element(dtype).as_pointer()), align=1)

        return _read_by_kind(builder, args[1], F64, args[:1], fetch)[0]

    return types.float64(types.int64, types.int64), generate


@intrinsic
def read(typer: Any, address: Any, kind: Any, count: Any) -> Any:
    """A vector of adjacent values. Lanes from `count` on are zero, and their memory is not read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _read_vectors(builder, args[:1], *args[1:])[0]

    return vector(types.int64, types.int64, types.int64), generate


@intrinsic
def read_each(typer: Any, addresses: Any, offset: Any, kind: Any, count: Any) -> Any:
    """`read` at `offset` bytes past each of a tuple of addresses, with one test of the dtype."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = [builder.add(start, args[1]) for start in cgutils.unpack_tuple(builder, args[0])]
        vectors = _read_vectors(builder, places, *args[2:])
        return context.make_tuple(builder, signature.return_type, vectors)

    result = types.UniTuple(vector, len(addresses))
    return result(addresses, types.int64, types.int64, types.int64), generate


@intrinsic
def prefetch(typer: Any, address: Any) -> Any:
    """Ask for a cache line ahead of its use. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))
        return context.get_dummy_value()

    return types.none(types.int64), generate
