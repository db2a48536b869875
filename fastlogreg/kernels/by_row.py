"""Row-by-row loops behind leverages and clustered errors."""

import numpy as np

from .jit import kernel
from .linear import Csr


@kernel
def add_sparse_forms(sparse: Csr, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out[i] += x_i @ matrix @ x_i`, over the stored values of each row alone."""
    for row in range(len(out)):
        start, end = sparse.starts[row], sparse.starts[row + 1]
        total = 0.0
        for a in range(start, end):
            for b in range(start, end):
                entry = matrix[sparse.columns[a], sparse.columns[b]]
                total += entry * sparse.values[a] * sparse.values[b]
        out[row] += total


@kernel
def add_to_groups(
    block: np.ndarray, factors: np.ndarray, groups: np.ndarray, out: np.ndarray
) -> None:
    """`out[groups[i], k] += factors[i, k] * block[i]`, with `out` (groups, outputs, columns)."""
    for row in range(len(block)):
        for k in range(factors.shape[1]):
            for j in range(block.shape[1]):
                out[groups[row], k, j] += factors[row, k] * block[row, j]
