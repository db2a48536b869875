"""Running the fused two-class pass on a CUDA card."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from ...kernels import gpu
from ..base import Form, Request, Sums
from .arrays import to_host
from .gathering import gram, refuse_oversized
from .table import DeviceTable

_BLOCKS_PER_PROCESSOR = 6  # whole waves, whether two or three fit at once
_DTYPES = "float64", "float32"


@cache
def _has_compiler() -> bool:
    return find_spec("numba_cuda_mlir") is not None


def _dtype(X: Any) -> str:
    return str(X.dtype).removeprefix("torch.")


def fits_kernel(table: DeviceTable) -> bool:
    return (
        _dtype(table.X) in _DTYPES
        and 0 < table.n_columns <= gpu.MOST_COLUMNS
        and table.n_rows >= gpu.Tiling.of(table.n_columns).height
    )


def can_fuse(table: DeviceTable) -> bool:
    return _has_compiler() and _is_on_cuda(table.X) and fits_kernel(table)


def _is_on_cuda(X: Any) -> bool:
    """Both libraries also call AMD's cards CUDA devices."""
    if hasattr(X, "data_ptr"):
        return X.is_cuda and sys.modules["torch"].version.hip is None
    return not sys.modules["cupy"].cuda.runtime.is_hip


@contextmanager
def _card(X: Any) -> Iterator[tuple[int, int]]:
    """Make X's card the current one. Gives the library's stream and the count of processors."""
    if hasattr(X, "data_ptr"):
        cuda = sys.modules["torch"].cuda
        with cuda.device(X.device):
            n_processors = cuda.get_device_properties(X.device).multi_processor_count
            yield cuda.current_stream().cuda_stream, n_processors
    else:
        with X.device:
            stream = sys.modules["cupy"].cuda.get_current_stream()
            yield stream.ptr, X.device.attributes["MultiProcessorCount"]


def _address(array: Any) -> int:
    if array is None:
        return 0
    return array.data_ptr() if hasattr(array, "data_ptr") else array.data.ptr


def _steps(array: Any) -> tuple[int, ...]:
    """Strides, in cells."""
    if hasattr(array, "stride"):
        return array.stride()
    return tuple(stride // array.itemsize for stride in array.strides)


def _point(tiling: gpu.Tiling, *lines: np.ndarray) -> np.ndarray:
    """Lay out values by column, each line with its intercept last, as the kernel reads them."""
    values = np.array(lines)
    cells = np.zeros((len(lines), tiling.share * tiling.width))
    cells[:, : values.shape[1] - 1] = values[:, :-1]
    padded = np.zeros((len(lines) * tiling.share, gpu.THREADS))
    padded[:, : tiling.width] = cells.reshape(-1, tiling.width)
    return np.append(padded, values[:, -1])


def fused_pass(
    source: Any, coef: np.ndarray, centre: np.ndarray | None, request: Request | None
) -> Sums:
    table, xp, n_columns = source.table, source.table.xp, source.n_columns
    X, tiling = table.X, gpu.Tiling.of(n_columns)
    moments = request is not None and request.form is Form.DIAGONAL
    draws = request is not None and not moments
    centre = np.zeros(n_columns) if centre is None else centre
    importance, rate = np.append(np.zeros(n_columns), 1.0), math.inf
    if request is not None and draws:
        refuse_oversized(source, request.form)
        importance = importance if request.importance is None else request.importance
        rate = rate if request.rates is None else float(request.rates[0])
    point = table.put(_point(tiling, np.append(centre, 0.0), coef[0], importance))
    targets = [
        each if each is None or _steps(each)[0] == 1 else xp.concat([each])  # a packed copy
        for each in (source.labels, source.weights, source.offsets)
    ]
    counted = xp.empty(table.n_rows, dtype=xp.float64, device=table.device) if draws else None
    with _card(X) as (stream, n_processors):
        n_blocks = _BLOCKS_PER_PROCESSOR * n_processors
        n_lines = gpu.BY_COLUMN + tiling.share * (3 if moments else 1)
        shape = n_blocks * tiling.lines, n_lines, tiling.width
        parts = xp.empty(shape, dtype=xp.float64, device=table.device)
        kernel = gpu.compiled_pass(_dtype(X), tiling.share, moments, draws)
        kernel[n_blocks, tiling.lines * tiling.width, stream](
            *map(_address, (X, *targets, point, counted, parts)),
            table.n_rows, n_columns, *_steps(X), *tiling[1:],
            int(source.weights is not None), int(source.offsets is not None), rate,
        )  # fmt: skip
        totals = xp.sum(parts, axis=0)
        if draws:
            totals[gpu.FARTHEST] = xp.max(parts[:, gpu.FARTHEST], axis=0)
            hessian = _hessian(table, centre, counted, rate < math.inf)
        totals = to_host(totals)
    by_column = totals[gpu.BY_COLUMN :].reshape(-1, tiling.share * tiling.width)[:, :n_columns]
    ends = totals[[gpu.RESIDUAL] + [gpu.CURVATURE] * (2 * moments)].sum(axis=1)
    gradient, *rest = np.column_stack([by_column, ends])[:, None]
    curvature = to_host(hessian)[None] if draws else np.array(rest) if moments else None
    farthest = float(totals[gpu.FARTHEST].max())
    return Sums(float(totals[gpu.LOSS].sum()), gradient, curvature, farthest)


def _hessian(table: DeviceTable, centre: np.ndarray, counted: Any, sampled: bool) -> Any:
    xp, shift = table.xp, table.put(centre)
    blocks: list[Any] = table.spans(1)
    if sampled:
        (drawn,) = xp.nonzero(counted)
        blocks = [drawn[span] for span in table.spans(1, max(len(drawn), 1))]
    return sum(gram(xp, table.centred(rows, shift), counted[rows]) for rows in blocks)
