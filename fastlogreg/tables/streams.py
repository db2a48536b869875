"""Tables too large to hold: chunks read again for each pass, or left on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ..sources.chunks import Chunks
from ..sources.spill import Spill
from .frame import Frame

Reader = Callable[[], Iterable[Any]]

# Files whose columns are expected to take up to this are held, which is quicker.
HELD_BYTES = 2**30
_CELL_BYTES = {"number": 8, "text": 24}


def is_large(n_rows: int, types: Mapping[str, str]) -> bool:
    """Whether a file's columns of these types are better read anew for each pass."""
    return n_rows * sum(_CELL_BYTES[type] for type in types.values()) > HELD_BYTES


class Started:
    """A reader whose `first` chunk is at hand. Its next read goes on from there.

    With `once`, for text and iterators, that read is the only one: later ones use a spill.
    """

    def __init__(self, read: Reader, *, once: bool = False) -> None:
        rest = iter(read())
        self.first: Any = next(rest, None)
        if self.first is None:
            raise ValueError("The data has no rows.")
        resumed = chain([self.first], rest)
        self._read: Reader = Spill(resumed).__iter__ if once else read
        self._next: Iterator[Any] | None = None if once else resumed

    def __call__(self) -> Iterable[Any]:
        resumed, self._next = self._next, None
        return self._read() if resumed is None else resumed


@dataclass(frozen=True)
class Remote:
    """Frames that stay on a cluster. Iterating gives only `head`, a copy of their first rows."""

    frames: Chunks
    head: Frame

    def __iter__(self) -> Iterator[Frame]:
        yield self.head
