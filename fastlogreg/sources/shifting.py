"""Centring the rare sparse column that needs it, such as a Unix time, at the price of a copy."""

from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from .table import Table

_FAR_FROM_ZERO = 1e3  # spreads; a Hessian loses the square of this from its 16 digits


def shifted(table: Table, rows: np.ndarray) -> tuple[Table, np.ndarray] | None:
    """The table less a shift for each column, or None if `rows` show that none needs one."""
    if table.csr is None:
        return None
    values, columns, starts = table.csr
    stored = np.concatenate([np.arange(starts[row], starts[row + 1], dtype=int) for row in rows])
    seen, counts = np.unique(columns[stored], return_counts=True)
    full = seen[counts >= len(rows)]
    if not full.size:
        return None
    stored = stored[np.isin(columns[stored], full)]
    owners = starts[rows].searchsorted(stored, "right") - 1
    sample = np.zeros((len(rows), len(full)))
    np.add.at(sample, (owners, full.searchsorted(columns[stored])), values[stored])
    low, middle, high = np.sort(sample, axis=0)[np.arange(1, 4) * len(rows) // 4]
    far = (high > low) & (np.abs(middle) > _FAR_FROM_ZERO * (high - low))
    if not far.any():
        return None
    shift = np.zeros(table.n_columns)
    shift[table.n_dense + full[far].astype(int)] = middle[far]
    return Table(table.dense, _less(table.sparse, shift[table.n_dense :]), table.names), shift


def _less(matrix: Any, row: np.ndarray) -> Any:
    return csr_array(matrix) - csr_array(np.ones((matrix.shape[0], 1))) @ csr_array(row[None])
