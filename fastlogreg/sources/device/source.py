"""The source for a device's table. Its targets stay on the device too."""

from collections.abc import Callable
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ..base import PROFILE_ROWS, Movement, Profile, Request, Source, Sums, profile_of, wider
from ..excerpt import CopiedRows
from ..margins import margin_movement
from ..memory import MemorySource, spread_rows, spread_runs
from .arrays import to_host
from .fused import can_fuse, fused_pass
from .gathering import Gathering, transposed
from .table import DeviceTable

_SAMPLE_BYTES = 2**29  # a sample is a copy, in memory that X may have nearly filled
# Times one core's speed: of a fused pass, of one in array operations, and of a Hessian's rows.
_FUSED_SPEED, _ARRAY_SPEED, _BLOCK_SPEED = 150, 20, 40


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
    """The arguments are those of `MemorySource`, on the host or the device."""

    block_speed = _BLOCK_SPEED

    def __init__(
        self,
        table: DeviceTable,
        labels: Any,
        n_classes: int = 2,
        weights: Any = None,
        offsets: Any = None,
    ) -> None:
        self.table, self.n_classes = table, n_classes
        self.n_rows, self.n_columns = table.n_rows, table.n_columns
        self.n_dense, self.n_stored = table.n_columns, 0
        self.labels = table.put(labels)
        self.weights = None if weights is None else table.put(weights)
        self.offsets = None
        if offsets is not None:
            self.offsets = table.xp.reshape(table.put(offsets), (self.n_rows, self.n_outputs))
        self.fused = n_classes == 2 and can_fuse(table)
        self.speed = _FUSED_SPEED if self.fused else _ARRAY_SPEED

    def _targets(self, rows: Any) -> list[Any]:
        return [a if a is None else a[rows] for a in (self.labels, self.weights, self.offsets)]

    def _on_host(self, rows: slice) -> MemorySource:
        dense = self.table.dense_rows(rows)
        table = CopiedRows(dense, None, len(dense), self.table.check_values)
        labels, *rest = map(to_host, self._targets(rows))
        return MemorySource(table, labels, self.n_classes, *rest)

    def total[T](self, function: Callable[[Any], T], combine: Callable[[T, T], T] = add) -> T:
        """Over copies on the host, a block at a time. A fit needs none of them."""
        spans = self.table.spans(self.n_outputs)
        return reduce(combine, (function(self._on_host(rows)) for rows in spans))

    def sample(self, n_rows: int) -> DeviceSource:
        table, xp = self.table, self.table.xp
        most = _SAMPLE_BYTES // (table.X.itemsize * self.n_columns) + 1
        starts, run = spread_runs(self.n_rows, min(n_rows, most))
        places = xp.arange(run, device=table.device)
        rows = xp.reshape(xp.asarray(starts[:, None], device=table.device) + places, (-1,))
        labels, *rest = self._targets(rows)
        return DeviceSource(DeviceTable(table.X[rows], table), labels, self.n_classes, *rest)

    @cached_property
    def profile(self) -> Profile:
        rows = spread_rows(self.n_rows, PROFILE_ROWS)
        return profile_of(self.table.dense_rows(rows), self.n_columns)

    @cached_property
    def class_weights(self) -> np.ndarray:
        xp, labels, weights = self.table.xp, self.labels, self.weights
        if self.n_classes == 2 and weights is None:
            events = float(xp.sum(labels))
            return np.array([self.n_rows - events, events])
        seen: Any = (labels == k for k in range(self.n_classes))
        seen = (1 - labels, labels) if self.n_classes == 2 else seen
        totals = [xp.sum(each if weights is None else each * weights) for each in seen]
        return to_host(xp.stack(totals)).astype(np.float64)

    def reweighted(self, factors: np.ndarray) -> DeviceSource:
        """With each row's weight multiplied by the factor of its class."""
        table, xp = self.table, self.table.xp
        weights = table.put(factors)[xp.astype(self.labels, xp.int64)]
        weights = weights if self.weights is None else weights * self.weights
        return DeviceSource(table, self.labels, self.n_classes, weights, self.offsets)

    def check_values(self) -> None:
        self.table.check_values()

    def evaluate(
        self, coef: np.ndarray, centre: np.ndarray | None = None, request: Request | None = None
    ) -> Sums:
        table, xp = self.table, self.table.xp
        if self.fused:
            return fused_pass(self, coef, centre, request)
        gathering = None if request is None else Gathering(self, request)
        classes = table.put(np.arange(self.n_classes))
        loss, gradient = table.put(0.0), table.put(np.zeros(coef.shape))
        for rows, block, scores in table.blocks(coef, centre, self.offsets):
            labels = self.labels[rows][:, None]
            weights = 1.0 if self.weights is None else self.weights[rows][:, None]
            if self.n_classes == 2:
                seen = xp.concat([1 - labels, labels], axis=1)
            else:
                seen = xp.astype(labels == classes, xp.float64)
            logs = class_logs(xp, scores)
            loss -= xp.sum(weights * seen * logs)
            logs, seen = logs[:, -len(coef) :], seen[:, -len(coef) :]
            p, q = xp.exp(logs), -xp.expm1(logs)  # 1 - p would lose a small q
            gradient += transposed(xp, weights * ((1 - seen) * p - seen * q), block)
            if gathering is not None:
                gathering.add(rows.start, block, weights, xp.concat([p, q], axis=1))
        curvature = (None, 0.0) if gathering is None else gathering.results()
        return Sums(float(loss), to_host(gradient), *curvature)

    def movement(self, coef: np.ndarray, step: np.ndarray, centre: np.ndarray | None) -> Movement:
        n_outputs, widest = self.n_outputs, Movement()
        for rows, _, both in self.table.blocks(np.concatenate([coef, step]), centre, None):
            labels, weights, offsets = self._targets(rows)
            scores, changes = both[:, :n_outputs], both[:, n_outputs:]
            scores = scores if offsets is None else scores + offsets
            if weights is not None:
                changes = self.table.xp.where(weights[:, None] > 0, changes, 0.0)
            movement = margin_movement(scores, changes, labels, self.table.xp)
            widest = wider(widest, movement)
        return widest
