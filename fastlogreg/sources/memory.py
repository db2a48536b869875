"""Rows in this process's memory. Every other source is a sum over these."""

from collections.abc import Callable
from functools import cached_property
from operator import add
from typing import Any

import numpy as np

from ..kernels.curvature import GOLDEN
from ..kernels.passes import sum_rows
from ..kernels.simd import aligned_zeros
from ..kernels.threads import Spans, map_pieces
from ..kernels.tiles import ONES, Rows, describe
from . import costs
from .base import PROFILE_ROWS, Movement, Profile, Request, Source, Sums, profile_of, wider
from .gathering import Gathering
from .margins import margin_movement
from .shifting import shifted
from .table import EVERY_ROW, Table, readable

_LONGEST_RUN = 64  # adjacent rows are cheaper to read, but in sorted data they are alike
_FEWEST_RUNS = 512
_BLOCK_VALUES = 2**17  # of per-row results that NumPy works on at a time


def spread_runs(n_rows: int, size: int) -> tuple[np.ndarray, int]:
    """About `size` rows, as one run of adjacent rows from each stretch: the starts and length."""
    if size >= n_rows:
        return np.arange(n_rows), 1
    run = 1 << min(max(size // _FEWEST_RUNS, 1), _LONGEST_RUN).bit_length() - 1
    slots, n_runs = n_rows // run, max(size // run, 1)
    stretch = np.arange(n_runs + 1)
    edges = stretch * slots // n_runs
    # Squares, so that the places follow no period in the data.
    places = (edges[1:] - edges[:-1]) * (stretch[1:] ** 2 * GOLDEN % 1)
    return (edges[:-1] + places.astype(np.int64)) * run, run


def spread_rows(n_rows: int, size: int) -> np.ndarray:
    """The ascending row numbers of those runs."""
    starts, run = spread_runs(n_rows, size)
    return starts if run == 1 else (starts[:, None] + np.arange(run)).ravel()


class MemorySource(Source):
    """A table with its targets, which the caller has checked for range and length.

    Labels are class numbers or, for two classes, the fraction of successes. `offsets` has a column
    for each output. `rows`, ascending and distinct, restricts the source without a copy.
    """

    def __init__(
        self,
        table: Table,
        labels: np.ndarray,
        n_classes: int = 2,
        weights: np.ndarray | None = None,
        offsets: np.ndarray | None = None,
        rows: np.ndarray | None = None,
    ) -> None:
        self.table, self.n_classes = table, n_classes
        self.labels = readable(labels, "y")
        self.weights = None if weights is None else readable(weights, "weights")
        self.offsets = None
        if offsets is not None:
            self.offsets = readable(offsets, "offset").reshape(len(offsets), self.n_outputs)
        for array in (self.labels, self.weights, self.offsets):
            if array is not None and len(array) != table.n_rows:
                raise ValueError(f"X has {table.n_rows} rows, but its targets have {len(array)}.")
        self.rows = None if rows is None else np.ascontiguousarray(rows, np.int64)
        self.n_rows = table.n_rows if rows is None else len(rows)
        self.n_columns, self.n_dense = table.n_columns, table.n_dense
        self.n_stored = table.n_stored * self.n_rows // max(table.n_rows, 1)
        targets = describe([self.labels])
        targets += [ONES] if self.weights is None else describe([self.weights])
        targets += [] if self.offsets is None else describe(self.offsets.T)
        chosen = EVERY_ROW if self.rows is None else self.rows
        self.layout = Rows(table.lines, table.n_dense, np.array(targets), chosen)
        self._row_cost = costs.row_cost(self)

    def __reduce__(self) -> Any:
        """Addresses do not travel between processes."""
        arguments = self.table, self.labels, self.n_classes, self.weights, self.offsets, self.rows
        return MemorySource, arguments

    def total[T](self, function: Callable[[Any], T], combine: Callable[[T, T], T] = add) -> T:
        return function(self)

    def subset(self, positions: np.ndarray) -> MemorySource:
        """The rows at these ascending, distinct positions, without a copy."""
        rows = positions if self.rows is None else self.rows[positions]
        return MemorySource(
            self.table, self.labels, self.n_classes, self.weights, self.offsets, rows
        )

    def with_table(self, table: Table) -> MemorySource:
        """The same rows and targets, with other columns."""
        targets = self.labels, self.n_classes, self.weights, self.offsets, self.rows
        return MemorySource(table, *targets)

    def sample(self, n_rows: int) -> MemorySource:
        return self.subset(spread_rows(self.n_rows, n_rows))

    def own(self, per_row: np.ndarray) -> np.ndarray:
        """This source's entries of an array that has one for each row of the table."""
        return per_row if self.rows is None else per_row[self.rows]

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.table.dense_rows(self._few_rows()), self.n_columns)

    def _few_rows(self) -> np.ndarray:
        positions = spread_rows(self.n_rows, PROFILE_ROWS)
        return positions if self.rows is None else self.rows[positions]

    def shifted(self) -> tuple[MemorySource, np.ndarray] | None:
        found = shifted(self.table, self._few_rows()) if self.n_stored else None
        return None if found is None else (self.with_table(found[0]), found[1])

    @cached_property
    def class_weights(self) -> np.ndarray:
        labels = self.own(self.labels)
        weights = None if self.weights is None else self.own(self.weights)
        if self.n_classes > 2:
            return np.bincount(labels.astype(np.intp), weights, self.n_classes).astype(np.float64)
        if weights is None:
            events = (
                labels.sum(dtype=float) if labels.dtype.kind == "f" else np.count_nonzero(labels)
            )
            return np.array([self.n_rows - events, events], np.float64)
        others = ~labels if labels.dtype == bool else 1 - labels
        return np.array([np.einsum("i,i", weights, y, dtype=float) for y in (others, labels)])

    def evaluate(
        self, coef: np.ndarray, centre: np.ndarray | None = None, request: Request | None = None
    ) -> Sums:
        table, n_outputs = self.table, self.n_outputs
        packed, centre = table.pack(coef[:, :-1], coef[:, -1]), table.pack_centre(centre)
        gathering = Gathering(self, table, request, packed.size)

        def add_up(spans: Spans) -> list[Any]:
            tile = table.tile(n_outputs)
            loss, gradient = 0.0, aligned_zeros(packed.size)
            moments, blocks = gathering.new_sums()
            for first, last in spans:
                loss += sum_rows(
                    self.layout, table.csr, tile, centre, packed, first, last,
                    gradient, moments, blocks,
                )  # fmt: skip
            return [loss, gradient, *gathering.results(moments, blocks)]

        totals, *others = map_pieces(
            add_up,
            self.n_rows,
            self._row_cost + gathering.row_cost,
            packed.nbytes + gathering.n_bytes,
        )
        for piece in others:
            for i, part in enumerate(piece):
                totals[i] += part
        loss, gradient, *curvature = totals
        return Sums(loss, table.unpack(gradient, n_outputs), *gathering.assemble(curvature))

    def scores(
        self, coef: np.ndarray, centre: np.ndarray | None = None, probabilities: bool = False
    ) -> np.ndarray:
        """Each row's scores, offsets included, or its probability of each class."""
        return self.table.scores(
            coef[:, :-1],
            coef[:, -1],
            centre,
            offsets=self.offsets,
            rows=self.rows,
            probabilities=probabilities,
        )

    def movement(self, coef: np.ndarray, step: np.ndarray, centre: np.ndarray | None) -> Movement:
        n_outputs, both = self.n_outputs, np.concatenate([coef, step])
        block, widest = _BLOCK_VALUES // n_outputs + 1, Movement()
        for first in range(0, self.n_rows, block):
            rows = np.arange(first, min(first + block, self.n_rows))
            rows = rows if self.rows is None else self.rows[rows]
            rows = rows if self.weights is None else rows[self.weights[rows] > 0]
            scores = self.table.scores(both[:, :-1], both[:, -1], centre, rows=rows)
            if self.offsets is not None:
                scores[:, :n_outputs] += self.offsets[rows]
            movement = margin_movement(
                scores[:, :n_outputs], scores[:, n_outputs:], self.labels[rows]
            )
            widest = wider(widest, movement)
        return widest

    def check_values(self) -> None:
        self.table.check_values()
