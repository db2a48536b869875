"""Some of a source's columns, as another source."""

import numpy as np
lazy from scipy.sparse import csr_array

from .memory import MemorySource
from .table import Table

_MANY_COLUMNS = 200_000  # with fewer, work on coefficients is a small part of a fit
_STORED_PER_COLUMN = 4  # at most, so that new indices take no more memory than the solver


def used_columns(source: MemorySource) -> np.ndarray | None:
    """The sparse columns that store anything, if most do not, as with hashed features."""
    table = source.table
    if table.csr is None or table.n_dense or table.n_columns < _MANY_COLUMNS:
        return None
    if not 0 < table.n_stored <= _STORED_PER_COLUMN * table.n_columns:
        return None
    used = np.zeros(table.n_columns, bool)
    used[table.csr.columns] = True
    return np.flatnonzero(used) if np.count_nonzero(used) < table.n_columns / 2 else None


def of_columns(source: MemorySource, columns: np.ndarray) -> MemorySource:
    """Rows of dense values are copied. For a sparse table, `columns` must hold all in use."""
    table = source.table
    if table.csr is not None:
        values, indices, starts = table.csr
        kind = f"i{indices.itemsize}"
        numbers = np.zeros(table.n_columns, kind)
        numbers[columns] = np.arange(len(columns))
        parts = values[: len(indices)], numbers.take(indices), starts.view(kind)
        table = Table(sparse=csr_array(parts, (table.n_rows, len(columns))))
    elif isinstance(table.dense, np.ndarray) and table.by_row:
        table = Table(table.dense[:, columns])
    else:
        lines = table.dense.T if isinstance(table.dense, np.ndarray) else table.dense
        table = Table([lines[j] for j in columns])
    return source.with_table(table)
