"""A temporary binary copy of chunks that are slow, or impossible, to produce twice."""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_ALIGNMENT = 64


class _Record(NamedTuple):
    start: int  # in the file
    pieces: list[slice]  # from there: each of the chunk's arrays, then a pickle of all the rest


class Spill:
    """Yields `chunks` as often as asked, taking each from them only once.

    The file has no name, so it goes when this object or the process does, however that ends.
    """

    def __init__(self, chunks: Iterable[Any]) -> None:
        self._fresh = iter(chunks)
        self._failure: BaseException | None = None
        self._records: list[_Record] = []
        self._file = tempfile.TemporaryFile(prefix="fastlogreg-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __iter__(self) -> Iterator[Any]:
        index = 0
        while index < len(self._records) or self._extend():
            yield self._load(self._records[index])
            index += 1

    def _extend(self) -> bool:
        """Store the next chunk, if there is one."""
        if self._failure is not None:  # a generator that has failed would seem to have ended
            raise self._failure
        try:
            for chunk in self._fresh:
                self._records.append(self._store(chunk))
                return True
        except BaseException as error:
            self._failure = error
            raise
        return False

    def _store(self, chunk: Any) -> _Record:
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(chunk, 5, buffer_callback=buffers.append)
        pieces = []
        try:
            start = self._pad(mmap.ALLOCATIONGRANULARITY)
            for buffer in [*buffers, pickle.PickleBuffer(rest)]:
                at = self._pad(_ALIGNMENT) - start
                pieces.append(slice(at, at + self._file.write(buffer.raw())))
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"Cannot keep a temporary copy of the data in {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        return _Record(start, pieces)

    def _pad(self, multiple: int) -> int:
        self._file.write(bytes(-self._file.tell() % multiple))
        return self._file.tell()

    def _load(self, record: _Record) -> Any:
        """Its arrays are views of a mapping of their own, which leaves memory with them."""
        start, pieces = record
        mapping = mmap.mmap(
            self._file.fileno(), pieces[-1].stop, access=mmap.ACCESS_READ, offset=start
        )
        if hasattr(mapping, "madvise"):  # not on Windows
            mapping.madvise(mmap.MADV_WILLNEED)
        *arrays, rest = (memoryview(mapping)[piece] for piece in pieces)
        return pickle.loads(rest, buffers=arrays)
