"""Rows in chunks, of which only a few are in any one memory at a time."""

from collections.abc import Callable
from functools import partial
from operator import add, attrgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np

from .base import Request, Source, Sums
from .chunks import Chunks
from .excerpt import Chunk, Excerpt
from .memory import MemorySource

# A part draws a Hessian's rows by their places in it, so a few draws would be the same in each.
_FEWEST_DRAWS = 32


class Layout(NamedTuple):
    """What all chunks must have in common."""

    n_columns: int
    n_dense: int
    names: tuple[Any, ...] | None
    weighted: bool
    has_offsets: bool

    @classmethod
    def of(cls, chunk: Chunk | MemorySource) -> Layout:
        table, targets = chunk.table, (chunk.weights is not None, chunk.offsets is not None)
        names = None if table.names is None else tuple(table.names)
        return cls(table.n_columns, table.n_dense, names, *targets)

    def check(self, other: Layout) -> None:
        differences = (
            f"one has {self.n_columns} columns and another {other.n_columns}",
            "one is dense and another sparse",
            f"one has the columns {self.names} and another {other.names}",
            "only some have weights",
            "only some have offsets",
        )
        for difference, ours, theirs in zip(differences, self, other, strict=True):
            if ours != theirs:
                raise ValueError(f"The chunks differ: {difference}.")


class Census(NamedTuple):
    """What the first read learns. `tally` is any sum over the labels."""

    layout: Layout
    n_chunks: int
    n_rows: int
    n_stored: int
    tally: Any
    excerpt: Excerpt

    def __add__(self, other: Any) -> Census:
        self.layout.check(other.layout)
        return Census(self.layout, *map(add, self[1:], other[1:], strict=True))


def take_census(chunks: Chunks, tally: Callable[[Any], Any]) -> Census:
    """One read of `Chunk`s or of parts. `tally` is given each of them that has rows."""
    census = chunks.fold(partial(_count, chunks.n_chunks, tally), partial(_join, add))
    if census is None:
        raise ValueError("The data has no rows: every chunk is empty.")
    return census


def _count(
    n_chunks: int | None, tally: Callable[[Any], Any], index: int, chunk: Any
) -> Census | None:
    table = chunk.table
    if not table.n_rows:
        return None
    rows = Chunk(table, chunk.labels, chunk.weights, chunk.offsets)
    excerpt = Excerpt.draw(rows, n_chunks or index + 1, seed=index)
    return Census(Layout.of(rows), 1, table.n_rows, table.n_stored, tally(chunk), excerpt)


def _join[T](combine: Callable[[T, T], T], a: T | None, b: T | None) -> T | None:
    """None is the result of a chunk without rows."""
    return b if a is None else a if b is None else combine(a, b)


class ChunkedSource(Source):
    """A sum over `parts`, which are `MemorySource`s of whole tables.

    `census` has counted them, with their class weights as its tally. `encode` makes a part of the
    rows that it drew.
    """

    def __init__(
        self, parts: Chunks, census: Census, encode: Callable[[Chunk], MemorySource]
    ) -> None:
        self._parts, self._layout, self._n_chunks = parts, census.layout, census.n_chunks
        self.n_columns, self.n_dense, *_ = census.layout
        self.n_rows, self.n_stored = census.n_rows, census.n_stored
        self.n_classes, self.class_weights = len(census.tally), census.tally
        n_values = self.n_rows * (self.n_dense + 1) + self.n_stored
        self.read_cost = parts.read_cost(census.n_chunks, n_values) / self.n_rows
        # Not through `self`: a cycle would keep a spill on disk until the collector runs.
        check = partial(parts.total, methodcaller("check_values"), partial(_join, add))
        self._sample = encode(census.excerpt.rows(check))

    @classmethod
    def of_parts(cls, parts: Chunks) -> ChunkedSource:
        """Take the census too, where the classes are already known."""
        census = take_census(parts, attrgetter("class_weights"))

        def encode(rows: Chunk) -> MemorySource:
            table, labels, weights, offsets = rows
            return MemorySource(table, labels, len(census.tally), weights, offsets)

        return cls(parts, census, encode)

    def total[T](self, function: Callable[[Any], T], combine: Callable[[T, T], T] = add) -> T:
        """Parts without rows are passed over. Any change in the data is an error."""
        visit = partial(_visit, self._layout, function)
        found: Any = self._parts.total(visit, partial(_join, partial(_add_visits, combine)))
        _, n_rows, class_weights = found or (None, 0, 0.0)
        if n_rows != self.n_rows or not np.allclose(class_weights, self.class_weights, 1e-9, 0):
            change = f"{n_rows:,}" if n_rows != self.n_rows else "other labels or weights"
            raise ValueError(
                f"The data changed during the fit: the first read gave {self.n_rows:,} rows, and "
                f"a later one {change}. Every read must give the same rows."
            )
        return found[0]

    def sample(self, n_rows: int) -> MemorySource:
        return self._sample.sample(n_rows)

    def evaluate(
        self, coef: np.ndarray, centre: np.ndarray | None = None, request: Request | None = None
    ) -> Sums:
        if request is not None and request.rates is not None:
            draws = request.share_drawn * self.n_rows / self._n_chunks
            more = max(_FEWEST_DRAWS / draws, 1.0)
            share = min(more * request.share_drawn, 1.0)
            request = request._replace(rates=more * request.rates, share_drawn=share)
        return super().evaluate(coef, centre, request)


def _visit(layout: Layout, function: Callable[[Any], Any], part: MemorySource) -> Any:
    if not part.n_rows:
        return None
    layout.check(Layout.of(part))
    return function(part), part.n_rows, part.class_weights


def _add_visits(combine: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    return combine(a[0], b[0]), a[1] + b[1], a[2] + b[2]
