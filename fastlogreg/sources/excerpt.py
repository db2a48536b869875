"""A uniform sample of rows, of bounded size, drawn from chunks in one read.

Each drawn row has a key, uniform between 0 and 1. An excerpt holds every row whose key is under
its rate, so two excerpts join into one at the lower rate, whatever the order of the rows.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .table import Table

# A larger sample gives a better start, which can save a read, but it must be moved and solved.
_USUAL_BYTES = 2**24
_MOST_BYTES = 2**28
_ROWS_PER_COLUMN = 200

_SLACK = 1.5  # times the rows that its rate calls for, before an excerpt drops the others
_MOST_PIECES = 256


class Chunk(NamedTuple):
    """Rows as they come. Unlike a source's, the labels can be of any type."""

    table: Table
    labels: np.ndarray
    weights: np.ndarray | None = None
    offsets: np.ndarray | None = None


class _Piece(NamedTuple):
    keys: np.ndarray
    dense: np.ndarray | None
    sparse: Any
    labels: np.ndarray
    weights: np.ndarray | None
    offsets: np.ndarray | None

    def under(self, rate: float) -> _Piece:
        rows = np.flatnonzero(self.keys < rate)
        if len(rows) == len(self.keys):
            return self
        return _Piece._make(_take(field, rows) for field in self)


def _take(values: Any, rows: np.ndarray) -> Any:
    if isinstance(values, list):
        return np.array([column[rows] for column in values]).T if values else None
    return None if values is None else values[rows]


def _stack(blocks: Sequence[Any]) -> Any:
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, format="csr")
    return None if blocks[0] is None else np.concatenate(blocks)


def sample_rows(n_columns: int, row_bytes: float) -> float:
    """How many rows a sample may hold."""
    wanted = max(_USUAL_BYTES / row_bytes, _ROWS_PER_COLUMN * (n_columns + 1))
    return min(wanted, _MOST_BYTES / row_bytes)


class Excerpt(NamedTuple):
    pieces: tuple[_Piece, ...] = ()
    rate: float = 1.0
    n_seen: int = 0

    @classmethod
    def draw(cls, chunk: Chunk, n_chunks: int, seed: int) -> Excerpt:
        """From one of `n_chunks` chunks, which are taken to be of its size."""
        table = chunk.table
        row_bytes = 16 + 8 * table.n_dense + 12 * table.n_stored / table.n_rows
        size = min(int(sample_rows(table.n_columns, row_bytes) / n_chunks) + 1, table.n_rows)
        random = np.random.default_rng(seed)
        ranks = random.permutation(size)
        rows = np.sort(random.choice(table.n_rows, size, replace=False, shuffle=False))
        keys = (ranks + random.random()) / table.n_rows
        fields = table.dense, table.sparse, *chunk[1:]
        piece = _Piece(keys, *(_take(field, rows) for field in fields))
        return cls((piece,), size / table.n_rows, table.n_rows)

    def __add__(self, other: Any) -> Excerpt:
        pieces = self.pieces + other.pieces
        rate, n_seen = min(self.rate, other.rate), self.n_seen + other.n_seen
        n_held = sum(len(piece.keys) for piece in pieces)
        if len(pieces) > _MOST_PIECES or n_held > _SLACK * rate * n_seen:
            pieces = (_joined(pieces, rate),)
        return Excerpt(pieces, rate, n_seen)

    def rows(self, check_origin: Callable[[], None]) -> Chunk:
        _, dense, stored, labels, weights, offsets = _joined(self.pieces, self.rate)
        return Chunk(CopiedRows(dense, stored, len(labels), check_origin), labels, weights, offsets)


class CopiedRows(Table):
    """Rows from other data, which is asked to name any bad cell: it knows where the row was."""

    def __init__(self, dense: Any, stored: Any, n_rows: int, check_origin: Callable[[], None]):
        super().__init__(dense, stored, n_rows=n_rows)
        self._check_origin = check_origin

    def check_values(self) -> None:
        self._check_origin()


def _joined(pieces: Sequence[_Piece], rate: float) -> _Piece:
    return _Piece._make(map(_stack, zip(*(piece.under(rate) for piece in pieces), strict=True)))
