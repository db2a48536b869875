"""Rows in a CuPy or PyTorch array, computed where they live, through the array API.

X is read a block at a time, widened to float64 and centred. Only sums come back to the host.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ..extras import require
from ..kernels.curvature import GOLDEN
from . import costs
from .base import Form, Movement, Request, Source, Sums, T
from .excerpt import CopiedRows, sample_rows
from .gathering import block_shares
from .margins import margin_movement
from .memory import MemorySource, spread_rows
from .table import Table

# Values in a block. Larger blocks take more memory, and smaller ones more kernel launches.
_FEWEST_VALUES, _MOST_VALUES = 2**21, 2**26
_BLOCKS = 32  # between those limits
_HOST = "cpu"


def is_device_array(data: Any) -> bool:
    if type(data) is np.ndarray:
        return False
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    return isinstance(data, (getattr(torch, "Tensor", ()), getattr(cupy, "ndarray", ())))


def needs_device(data: Any) -> bool:
    """False also for a tensor in the host's memory, which the compiled kernels read in place."""
    return is_device_array(data) and str(data.device) != _HOST


def namespace(array: Any) -> tuple[Any, Any]:
    """The array's library, as the array API spells it, and its device."""
    compat = require("array_api_compat", "device")
    return compat.array_namespace(array), compat.device(array)


def _plain(array: Any) -> Any:
    """Without the history that PyTorch keeps for gradients."""
    if str(getattr(array, "layout", "torch.strided")) != "torch.strided":
        raise ValueError("Sparse tensors are not supported. Pass a SciPy sparse matrix.")
    return array.detach() if hasattr(array, "detach") else array


def to_host(data: Any) -> Any:
    """A device array as a NumPy array, which is a view if it can be. Anything else as it is."""
    if not is_device_array(data):
        return data
    compat, array = require("array_api_compat", "device"), _plain(data)
    xp = compat.array_namespace(array)
    if xp.isdtype(array.dtype, "real floating") and array.itemsize < 4:  # NumPy has no bfloat16
        array = xp.astype(array, xp.float32)
    return np.asarray(compat.to_device(array, "cpu"))


class DeviceTable(Table):
    """A dense 2-D array on a device. Of a table's methods, it has `dense_rows` and the check."""

    def __init__(self, X: Any) -> None:
        self.X, (self.xp, self.device) = _plain(X), namespace(X)
        if X.ndim != 2:
            raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
        if self.xp.isdtype(X.dtype, "complex floating"):
            raise ValueError(f"Complex data not supported: X has dtype {X.dtype}.")
        if str(self.device).startswith("mps"):
            raise ValueError("Sums need float64, which Apple's GPUs lack. Pass X.cpu().")
        self.n_rows, self.n_columns = X.shape
        self.n_dense, self.n_sparse, self.n_stored = self.n_columns, 0, 0
        self.names = self.csr = self.sparse = None

    def put(self, values: Any) -> Any:
        """Values from the host, or from this device, as float64 on this device."""
        if not is_device_array(values):
            values = np.array(values, np.float64)  # PyTorch refuses read-only and reversed views
        return self.xp.asarray(_plain(values), dtype=self.xp.float64, device=self.device)

    def dense_rows(self, rows: np.ndarray | slice) -> np.ndarray:
        chosen = rows if isinstance(rows, slice) else self.xp.asarray(rows, device=self.device)
        return to_host(self.X[chosen]).astype(np.float64)

    def spans(self, n_outputs: int) -> list[slice]:
        width = self.n_columns + 8 * n_outputs  # the link keeps several values for each score
        values = min(max(self.n_rows * width // _BLOCKS, _FEWEST_VALUES), _MOST_VALUES)
        height = values // width + 1
        return [slice(at, at + height) for at in range(0, max(self.n_rows, 1), height)]

    def blocks(
        self, coef: np.ndarray, centre: np.ndarray | None, offsets: Any
    ) -> Iterator[tuple[slice, Any, Any]]:
        """Each span of rows, with its centred columns and its scores."""
        xp, slopes, intercepts = self.xp, self.put(coef[:, :-1].T), self.put(coef[:, -1])
        shift = None if centre is None else self.put(centre)
        for rows in self.spans(len(coef)):
            block = self.X[rows]
            if shift is None or not xp.isdtype(block.dtype, "real floating"):
                block = xp.astype(block, xp.float64, copy=False)
            block = block if shift is None else block - shift  # widens as it subtracts
            scores = block @ slopes + intercepts
            yield rows, block, scores if offsets is None else scores + offsets[rows]

    def predict(self, coef: np.ndarray, offsets: Any = None) -> Any:
        """The scores, on the device. `coef` has the intercepts as a last column."""
        offsets = None if offsets is None else self.put(offsets)
        scores = self.xp.concat([scores for _, _, scores in self.blocks(coef, None, offsets)])
        if not self.xp.all(self.xp.isfinite(scores)):
            self.check_values()
        return scores


def class_logs(xp: Any, scores: Any) -> Any:
    """The log-probability of each class, accurate near 0 as well as far from it."""
    if scores.shape[1] == 1:
        both = xp.concat([scores, -scores], axis=1)
        return -xp.logaddexp(xp.zeros_like(both), both)
    below = scores - xp.max(scores, axis=1, keepdims=True)
    tops = below == 0
    rest = xp.sum(xp.where(tops, 0.0, xp.exp(below)), axis=1, keepdims=True)
    return below - xp.log1p(rest + (xp.sum(tops, axis=1, keepdims=True) - 1))


class DeviceSource(Source):
    """The arguments are those of `MemorySource`: the targets are on the host, and get a copy."""

    def __init__(
        self,
        table: DeviceTable,
        labels: np.ndarray,
        n_classes: int = 2,
        weights: np.ndarray | None = None,
        offsets: np.ndarray | None = None,
    ) -> None:
        self.table, self.n_classes = table, n_classes
        self.n_rows, self.n_columns = table.n_rows, table.n_columns
        self.n_dense, self.n_stored = table.n_columns, 0
        self._host = MemorySource(Table(n_rows=table.n_rows), labels, n_classes, weights, offsets)
        self.class_weights = self._host.class_weights
        self._labels = table.put(self._host.labels)
        self._weights, self._offsets = (
            None if each is None else table.put(each)
            for each in (self._host.weights, self._host.offsets)
        )

    def _on_host(self, rows: np.ndarray | slice) -> MemorySource:
        host, dense = self._host, self.table.dense_rows(rows)
        table = CopiedRows(dense, None, len(dense), self.table.check_values)
        weights, offsets = (None if a is None else a[rows] for a in (host.weights, host.offsets))
        return MemorySource(table, host.labels[rows], self.n_classes, weights, offsets)

    def total(self, function: Callable[[Any], T], combine: Callable[[T, T], T] = add) -> T:
        """Over copies on the host, a block at a time. A fit needs none of them."""
        spans = self.table.spans(self.n_outputs)
        return reduce(combine, (function(self._on_host(rows)) for rows in spans))

    @cached_property
    def _sample(self) -> MemorySource:
        """On the host, where small problems are quicker."""
        size = int(sample_rows(self.n_columns, 8 * (self.n_columns + 2)))
        return self._on_host(spread_rows(self.n_rows, size))

    def sample(self, n_rows: int) -> MemorySource:
        return self._sample.sample(n_rows)

    def check_values(self) -> None:
        self.table.check_values()

    def evaluate(
        self, coef: np.ndarray, centre: np.ndarray | None = None, request: Request | None = None
    ) -> Sums:
        table, xp = self.table, self.table.xp
        gathering = None if request is None else _Gathering(self, request)
        classes = table.put(np.arange(self.n_classes))
        loss, gradient = table.put(0.0), table.put(np.zeros(coef.shape))
        for rows, block, scores in table.blocks(coef, centre, self._offsets):
            labels = self._labels[rows][:, None]
            weights = 1.0 if self._weights is None else self._weights[rows][:, None]
            if self.n_classes == 2:
                seen = xp.concat([1 - labels, labels], axis=1)
            else:
                seen = xp.astype(labels == classes, xp.float64)
            logs = class_logs(xp, scores)
            loss -= xp.sum(weights * seen * logs)
            logs, seen = logs[:, -len(coef) :], seen[:, -len(coef) :]
            p, q = xp.exp(logs), -xp.expm1(logs)  # 1 - p would lose a small q
            gradient += _transposed(xp, weights * ((1 - seen) * p - seen * q), block)
            if gathering is not None:
                gathering.add(rows.start, block, weights, xp.concat([p, q], axis=1))
        curvature = (None, 0.0) if gathering is None else gathering.results()
        return Sums(float(loss), to_host(gradient), *curvature)

    def movement(self, coef: np.ndarray, step: np.ndarray, centre: np.ndarray | None) -> Movement:
        host, n_outputs, widest = self._host, self.n_outputs, Movement()
        for rows, _, both in self.table.blocks(np.concatenate([coef, step]), centre, None):
            scores, changes = np.split(to_host(both), [n_outputs], axis=1)
            scores = scores if host.offsets is None else scores + host.offsets[rows]
            kept = slice(None) if host.weights is None else host.weights[rows] > 0
            movement = margin_movement(scores[kept], changes[kept], host.labels[rows][kept])
            widest = Movement(*map(max, widest, movement))
        return widest


def _transposed(xp: Any, factors: Any, block: Any) -> Any:
    """`factors.T @ block`, as if the block ended with a column of ones."""
    return xp.concat([factors.T @ block, xp.sum(factors, axis=0)[:, None]], axis=1)


class _Gathering:
    """The curvature of one pass, as `Request` and `Sums` define it."""

    def __init__(self, source: DeviceSource, request: Request) -> None:
        self.table, self.request = source.table, request
        put, size = source.table.put, source.n_columns + 1
        self.shares = block_shares(request.form, source.n_outputs).tolist()
        shape = (2, source.n_outputs, size)
        if request.form is not Form.DIAGONAL:
            what = f"The Hessian of {source.n_outputs * size:,} coefficients"
            costs.refuse_oversized(what, costs.hessian_bytes(source, request.form))
            shape = (len(self.shares), size, size)
        self.sums, self.farthest = put(np.zeros(shape)), put(0.0)
        self.importance = None if request.importance is None else put(request.importance)

    def add(self, first: int, block: Any, weights: Any, shares: Any) -> None:
        """`shares` holds each output's p, then each one's 1 - p."""
        xp, rates = self.table.xp, self.request.rates
        if self.request.form is Form.DIAGONAL:
            n_outputs = len(self.shares)
            curvatures = weights * shares[:, :n_outputs] * shares[:, n_outputs:]
            self.sums[0] += _transposed(xp, curvatures, block)
            self.sums[1] += _transposed(xp, curvatures, block * block)
            return
        places = xp.arange(first, first + len(block), dtype=xp.float64, device=self.table.device)
        draws, sizes = (places + 1) * GOLDEN % 1, xp.ones_like(places)
        if self.importance is not None:
            sizes = (block * block) @ self.importance[:-1] + self.importance[-1]
        for index, (a, b) in enumerate(self.shares):
            c, rows = (weights * shares[:, a : a + 1])[:, 0] * shares[:, b], block
            self.farthest = xp.maximum(self.farthest, xp.max(xp.where(c > 0, sizes, 0.0)))
            if rates is not None:
                chance = c * sizes * float(rates[index])
                (drawn,) = xp.nonzero(draws < chance)
                c, rows = c[drawn] / xp.clip(chance[drawn], max=1.0), block[drawn]
            weighted = xp.concat([rows * c[:, None], c[:, None]], axis=1)
            self.sums[index] += _transposed(xp, weighted, rows)

    def results(self) -> tuple[np.ndarray, float]:
        return to_host(self.sums), float(self.farthest)
