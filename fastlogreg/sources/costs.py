"""Rough costs of a pass, in nanoseconds on one core, and the limit on a Hessian's memory.

Only their ratios matter. They depend on shapes alone, so that results never depend on timing.
"""

import os

from ..kernels.simd import padded
from .base import Form, Source

_MULTIPLY_ADD = 0.025  # in a blocked product
_DENSE_VALUE = 0.4  # to read it from memory
_STORED_VALUE = 1.0  # to read it, gather and scatter
_LINK = 2.0  # for each output
_HESSIAN_COPIES = 4  # two threads' sums, their total, and its factor


def row_cost(source: Source) -> float:
    """Of one row's loss and gradient."""
    n_outputs = source.n_outputs
    dense = source.n_dense * max(_DENSE_VALUE, 0.15 + 2.5 * _MULTIPLY_ADD * n_outputs)
    stored = source.n_stored / max(source.n_rows, 1) * _STORED_VALUE * (1 + n_outputs / 5)
    return (dense + stored + _LINK * n_outputs) / source.speed


def block_row_cost(source: Source) -> float:
    """Of adding one row to one block of a Hessian."""
    width, stored = padded(source.n_dense + 1), source.n_stored / max(source.n_rows, 1)
    dense = 5 + _MULTIPLY_ADD * width * (width + 24) / 2
    return (dense + stored * (stored / 2 + 1 + width / 8)) / source.block_speed


def factor_cost(size: int) -> float:
    """Of assembling and factoring a matrix of this many rows."""
    return _MULTIPLY_ADD * size**3 / 5 + 8 * size**2


def n_blocks(source: Source, form: Form) -> int:
    n_outputs = source.n_outputs
    return n_outputs * (n_outputs - 1) // 2 if form is Form.PAIRS else n_outputs


def hessian_bytes(source: Source, form: Form) -> int:
    matrices = source.n_outputs**2 if form is Form.PAIRS else source.n_outputs
    return _HESSIAN_COPIES * 8 * matrices * (source.n_columns + 1) ** 2


def refuse_oversized(what: str, n_bytes: int) -> None:
    """Refuse at once what would otherwise end in swapping or a killed process."""
    if not hasattr(os, "sysconf"):  # Windows does not overcommit, so NumPy's refusal is prompt
        return
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if n_bytes > memory:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, "
            f"and this machine has {memory / 1e9:,.1f} GB."
        )
