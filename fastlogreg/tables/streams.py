"""Tables too large to hold: chunks read again for each pass, or left on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..sources.chunks import Chunks
from ..sources.spill import Spill
from .frame import Frame

Reader = Callable[[], Iterable[Any]]

# Files whose columns take up to this are held, which is quicker; it peaks at twice the memory.
HELD_BYTES = 2**29


class Started:
    """A reader whose first chunks, up to `n_bytes`, are at hand. Its next read goes on from them.

    With `once`, for text and iterators, that read is the only one: later ones use a spill.
    """

    def __init__(self, read: Reader, n_bytes: float = 0, *, once: bool = False) -> None:
        rest, self.head, self.is_whole = iter(read()), deque[Any](), True
        for chunk in rest:
            self.head.append(chunk)
            n_bytes -= getattr(chunk, "nbytes", 1)
            if n_bytes < 0:
                self.is_whole = False
                break
        resumed = _resumed(self.head, rest)
        self._read: Reader = read
        self._next: Iterator[Any] | None = resumed
        if once and not self.is_whole:
            self._read, self._next = Spill(resumed).__iter__, None

    def __call__(self) -> Iterable[Any]:
        resumed, self._next = self._next, None
        return self._read() if resumed is None else resumed


def _resumed(head: deque[Any], rest: Iterator[Any]) -> Iterator[Any]:
    while head:
        yield head.popleft()
    yield from rest


def start_files(read: Reader, is_text: bool) -> Started:
    """`read` gives Arrow batches."""
    return Started(read, HELD_BYTES, once=is_text)


@dataclass(frozen=True)
class Remote:
    """Frames that stay on a cluster. Iterating gives only `head`, a copy of their first rows."""

    frames: Chunks
    head: Frame

    def __iter__(self) -> Iterator[Frame]:
        yield self.head
