"""The columns of X, as the caller holds them: a dense block, then a sparse one."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels.linear import Csr
from ..kernels.passes import score_rows
from ..kernels.raw import KINDS
from ..kernels.simd import LANES, padded
from ..kernels.threads import Spans, map_pieces
from ..kernels.tiles import ONES, Rows, Tile, describe, thread_tile
from .base import LARGEST_VALUE
lazy from .frames import frame_table

EVERY_ROW = np.empty(0, np.int64)
_NO_TARGETS = np.array([ONES, ONES])
_SCAN_VALUES = 2**20  # looked at together in the search for a bad cell
# Each dtype of a sparse matrix's values and indices costs seconds of compilation. Up to this many
# rows and stored values, it is copied to the usual dtypes instead, for at most 4 MB.
_SMALL_SPARSE = 2**18


def readable(array: Any, name: str = "X") -> np.ndarray:
    """`array` itself if kernels can read its dtype, else a float copy."""
    array = np.asarray(array)
    if array.dtype in KINDS:
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations ({array.dtype}); make them numbers.")
    try:
        return array.astype(np.float32 if array.dtype == np.float16 else np.float64)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def _frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A read-only view, so that kernels are compiled for one kind of array."""
    view = np.ascontiguousarray(array).view(dtype or array.dtype)
    view.flags.writeable = False
    return view


def _checked_csr(matrix: Any) -> Csr:
    """Kernels check no bounds, so the structure is checked here."""
    n_rows, n_columns = matrix.shape
    starts, n_stored = matrix.indptr, min(len(matrix.indices), len(matrix.data))
    if len(starts) != n_rows + 1 or starts[0] < 0 or starts[-1] > n_stored:
        raise ValueError("X is a damaged sparse matrix: indptr does not match its data.")
    if (starts[1:] < starts[:-1]).any():
        raise ValueError("X is a damaged sparse matrix: indptr decreases.")
    unsigned = f"u{matrix.indices.itemsize}"
    columns = _frozen(matrix.indices[: starts[-1]], unsigned)

    def highest(spans: Spans) -> int:
        return max((int(columns[a:b].max()) for a, b in spans if a < b), default=-1)

    if max(map_pieces(highest, len(columns), 0.2)) >= n_columns:
        raise ValueError(
            f"X is a damaged sparse matrix: index {matrix.indices[columns.argmax()]} "
            f"is out of range for {n_columns} columns."
        )
    values, starts = readable(matrix.data), starts.astype(matrix.indices.dtype, copy=False)
    arrays = values, columns, _frozen(starts, unsigned)
    if max(n_rows, len(values)) <= _SMALL_SPARSE and n_columns <= 2**32:
        return Csr(*map(_frozen, map(np.asarray, arrays, ("f8", "u4", "u4"), strict=True)))
    return Csr(*map(_frozen, arrays))


class Table:
    """Columns that are read in place and never changed.

    `dense` is a 2-D array or a list of 1-D columns, and `sparse` a SciPy CSR matrix. `names` are
    for messages.
    """

    def __init__(
        self,
        dense: np.ndarray | Sequence[np.ndarray] | None = None,
        sparse: Any = None,
        names: Sequence[Any] | None = None,
        n_rows: int | None = None,
    ) -> None:
        self.dense: Any
        if isinstance(dense, np.ndarray):
            self.dense = dense = readable(dense)
            lengths, self.n_dense = {len(dense)}, dense.shape[1]
            self.by_row = self.n_dense > 1 and dense.strides[1] == dense.itemsize
            ((address, *layout),) = describe([dense])
            n_lines = 1 if self.by_row else self.n_dense
            lines = [(address + j * dense.strides[1], *layout) for j in range(n_lines)]
        else:
            self.dense = [readable(column) for column in dense or ()]
            lengths, self.n_dense = {len(column) for column in self.dense}, len(self.dense)
            self.by_row, lines = False, describe(self.dense)
        self.lines = np.array(lines or [ONES], np.int64)
        self.sparse, self.names = sparse, names
        self.csr: Csr | None = None
        self.n_sparse = self.n_stored = 0
        if sparse is not None:
            self.csr = _checked_csr(sparse)
            self.n_sparse, self.n_stored = sparse.shape[1], len(self.csr.columns)
            lengths.add(sparse.shape[0])
        if n_rows is not None:
            lengths.add(n_rows)
        if len(lengths) != 1:
            raise ValueError(f"Columns must have one length, not {sorted(lengths)}.")
        self.n_rows: int = lengths.pop()
        self.n_columns = self.n_dense + self.n_sparse
        self.width = padded(self.n_dense + 1)

    def __reduce__(self) -> Any:
        """Addresses do not travel between processes."""
        return Table, (self.dense, self.sparse, self.names, self.n_rows)

    def tile(self, n_outputs: int) -> Tile:
        stored = self.n_stored // max(self.n_rows, 1)
        return thread_tile(self.by_row, self.width, n_outputs, stored)

    def pack(self, coef: np.ndarray, intercept: Any) -> np.ndarray:
        """Lay out `(n_outputs, n_columns)` values and their intercepts as the kernels do."""
        n_outputs, n_dense = len(coef), self.n_dense
        packed = np.zeros(n_outputs * (self.width + self.n_sparse) + LANES)
        dense = packed[: n_outputs * self.width].reshape(n_outputs, -1)
        dense[:, :n_dense] = coef[:, :n_dense]
        dense[:, n_dense] = intercept
        if self.n_sparse:
            packed[dense.size : -LANES].reshape(-1, n_outputs)[:] = coef[:, n_dense:].T
        return packed

    def unpack(self, packed: np.ndarray, n_outputs: int) -> np.ndarray:
        """The inverse of `pack`, with the intercepts as a last column."""
        n_dense = self.n_dense
        dense = packed[: n_outputs * self.width].reshape(n_outputs, -1)
        if not self.n_sparse:
            return dense[:, : n_dense + 1].copy()
        sparse = packed[dense.size : -LANES].reshape(-1, n_outputs).T
        out = np.empty((n_outputs, self.n_columns + 1))
        return np.concatenate([dense[:, :n_dense], sparse, dense[:, n_dense, None]], 1, out=out)

    def pack_centre(self, centre: np.ndarray | None) -> np.ndarray:
        packed = np.zeros(self.width)
        if centre is not None:
            packed[: self.n_dense] = centre[: self.n_dense]
        packed[self.n_dense] = -1
        return packed

    def scores(
        self,
        coef: np.ndarray,
        intercept: Any,
        centre: np.ndarray | None = None,
        *,
        offsets: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        probabilities: bool = False,
    ) -> np.ndarray:
        """`(X[rows] - centre) @ coef.T + intercept + offsets`, or each class's probability.

        `offsets` is `(n_rows, n_outputs)`; `rows` are ascending and distinct.
        """
        n_outputs, n_rows = len(coef), self.n_rows if rows is None else len(rows)
        targets = _NO_TARGETS if offsets is None else np.array([ONES, ONES, *describe(offsets.T)])
        layout = Rows(self.lines, self.n_dense, targets, EVERY_ROW if rows is None else rows)
        packed, centre = self.pack(coef, intercept), self.pack_centre(centre)
        out = np.empty((n_rows, max(n_outputs, 2) if probabilities else n_outputs))

        def score(spans: Spans) -> bool:
            tile = self.tile(n_outputs)
            finite = True
            for first, last in spans:
                finite &= score_rows(
                    layout, self.csr, tile, centre, packed, first, last, probabilities, out
                )
            return finite

        values = self.n_dense + self.n_stored / max(self.n_rows, 1)
        if not all(map_pieces(score, n_rows, (0.3 + 0.03 * n_outputs) * values + 3 * n_outputs)):
            self.check_values()
        return out

    def dense_rows(self, rows: np.ndarray | slice) -> np.ndarray:
        """A float64 copy of some rows of the dense block."""
        if isinstance(self.dense, np.ndarray):
            return self.dense[rows].astype(np.float64)
        columns = [column[rows] for column in self.dense]
        return np.array(columns, np.float64).T if columns else np.empty((0, 0))

    def check_values(self) -> None:
        """Name a cell that is not finite or is too large. Passes call it on suspicion."""
        step = _SCAN_VALUES // max(self.n_dense, 1) + 1
        for first in range(0, self.n_rows if self.n_dense else 0, step):
            block = self.dense_rows(slice(first, first + step))
            for row, column in np.argwhere(~(np.abs(block) <= LARGEST_VALUE))[:1]:
                raise self._bad_cell(block[row, column], first + row, column)
        if self.csr is not None:
            values, columns, starts = self.csr
            for at in np.flatnonzero(~(np.abs(values[: len(columns)]) <= LARGEST_VALUE))[:1]:
                row = starts.searchsorted(at, "right") - 1
                raise self._bad_cell(values[at], row, self.n_dense + int(columns[at]))

    def _bad_cell(self, value: float, row: Any, column: int) -> ValueError:
        name = column if self.names is None else repr(self.names[column])
        place = f"at row {row}, column {name} (counted from 0)"
        if np.isnan(value):
            return ValueError(f"X contains NaN {place}. Drop or impute missing values.")
        if np.isinf(value):
            return ValueError(f"X contains infinity {place}.")
        return ValueError(f"X contains {value:g} {place}; the limit is {LARGEST_VALUE:g} in size.")


def _as_csr(matrix: Any) -> Any:
    if matrix.format in ("csc", "coo"):  # SciPy's conversions trust the indices
        limits = matrix.shape if matrix.format == "coo" else matrix.shape[:1]
        indices = matrix.coords if matrix.format == "coo" else [matrix.indices]
        for index, limit in zip(indices, limits, strict=True):
            if index.size and not 0 <= index.min() <= index.max() < limit:
                raise ValueError("X is a damaged sparse matrix: an index is out of range.")
    return matrix.tocsr()


def as_table(X: Any) -> Table:
    """View an array, a SciPy sparse matrix or a data frame as a table."""
    if isinstance(X, Table):
        return X
    is_sparse = False
    if not isinstance(X, np.ndarray):
        is_sparse = "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)
        if not is_sparse:
            if (table := frame_table(X)) is not None:
                return table
            X = np.asarray(X)
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if X.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {X.ndim}D array instead. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    return Table(sparse=_as_csr(X)) if is_sparse else Table(X)
