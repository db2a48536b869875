"""Chunks that can be read again and again, in one order: from a stream here, or on a cluster."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, reduce
from operator import add
from typing import Any, Self

# Nanoseconds, as in `costs`.
_CHUNK_COST = 2e5  # of Python, to make a chunk into a part and hand it over
_VALUE_COST = 4.0  # to decode it from Parquet


class Chunks(ABC):
    """`noun` is what a message calls a chunk; None if rows know their place in the whole."""

    noun: str | None = None
    n_chunks: int | None = None  # if it is known without a read
    _steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, function: Callable[[Any], Any]) -> Self:
        """The chunks as `function` changes them. It is applied anew in every read."""
        mapped = copy.copy(self)
        mapped._steps = (*self._steps, function)
        return mapped

    def total[T](self, function: Callable[[Any], T], combine: Callable[[T, T], T] = add) -> T:
        """One read: combine `function(chunk)` over the chunks, in a fixed order."""
        return self.fold(partial(without_index, function), combine)

    def fold[T](self, function: Callable[[int, Any], T], combine: Callable[[T, T], T] = add) -> T:
        """As `total`, for a function of a chunk's number and the chunk."""
        return self._fold(self._on_chunk(function), combine)

    def _on_chunk[T](self, function: Callable[[int, Any], T]) -> Callable[[int, Any], T]:
        return partial(_apply, self.noun, self._steps, function)

    @abstractmethod
    def _fold[T](self, function: Callable[[int, Any], T], combine: Callable[[T, T], T]) -> T: ...

    @abstractmethod
    def read_cost(self, n_chunks: int, n_values: int) -> float:
        """Nanoseconds that a read takes, beyond the work on the chunks."""


def without_index[T](function: Callable[[Any], T], index: int, chunk: Any) -> T:
    return function(chunk)


def _apply[T](
    noun: str | None,
    steps: Iterable[Callable[[Any], Any]],
    function: Callable[[int, Any], T],
    index: int,
    chunk: Any,
) -> T:
    try:
        for step in steps:
            chunk = step(chunk)
        return function(index, chunk)
    except ValueError as error:
        if noun is None:
            raise
        raise ValueError(f"In {noun} {index} (counted from 0): {error}") from None


class Stream(Chunks):
    """What `read()` yields. It is called once for each read."""

    def __init__(self, read: Callable[[], Iterable[Any]], noun: str | None = None) -> None:
        self._read, self.noun = read, noun

    def __iter__(self) -> Iterator[Any]:
        return while_reading(self._on_chunk(lambda index, chunk: chunk), self._read())

    def _fold[T](self, function: Callable[[int, Any], T], combine: Callable[[T, T], T]) -> T:
        results = while_reading(function, self._read())
        for first in results:
            return reduce(combine, results, first)
        raise ValueError("There was no chunk to read. A function must yield them afresh each time.")

    def read_cost(self, n_chunks: int, n_values: int) -> float:
        return _CHUNK_COST * n_chunks + _VALUE_COST * n_values


def detached(values: Iterable[Any]) -> list[Any]:
    """Copies: a user's reader may refill its buffers while the last chunk is still in use."""
    return [
        dict(zip(each, detached(each.values()), strict=True))
        if isinstance(each, dict)
        else (each.copy() if hasattr(each, "copy") else each)
        for each in values
    ]


def while_reading[T](function: Callable[[int, Any], T], chunks: Iterable[Any]) -> Iterator[T]:
    """`function(index, chunk)` for each chunk, computed while the next one is read.

    It is the work that moves to another thread: readers, such as database cursors, often may not.
    """
    worker = ThreadPoolExecutor(1, "fastlogreg-chunks")
    context = copy_context()  # holds the thread count, and NumPy's error state
    running: Future[T] | None = None
    try:
        for index, chunk in enumerate(chunks):
            finished = [] if running is None else [running.result()]
            running = worker.submit(context.run, function, index, chunk)
            yield from finished
        if running is not None:
            yield running.result()
    finally:
        worker.shutdown(wait=False)
