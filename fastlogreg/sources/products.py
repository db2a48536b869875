"""Products of a table with per-row values. A row x is its centred columns, then a 1."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..kernels.by_row import add_sparse_forms, add_to_groups
from ..kernels.threads import Spans, map_pieces
from .memory import MemorySource
from .table import Table

_BLOCK_VALUES = 2**16  # copied at a time: enough to amortise Python, few enough to stay in cache


def _at_even_odds(table: Table, weights: np.ndarray) -> tuple[MemorySource, np.ndarray]:
    """With p = 1/2 and y = 0, a pass gives `weights @ X / 2` and `X.T diag(weights) X / 4`."""
    source = MemorySource(table, np.zeros(table.n_rows, dtype=bool), weights=weights)
    return source, np.zeros((1, table.n_columns + 1))


def weighted_sum(table: Table, centre: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
    """The sum of `weights[i] * x_i`."""
    source, origin = _at_even_odds(table, weights)
    return 2 * source.evaluate(origin, centre).gradient[0]


def weighted_gram(table: Table, centre: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
    """The sum of `weights[i] * outer(x_i, x_i)`, for weights of any sign."""
    if weights.min(initial=0) < 0:
        positive, negative = np.maximum(weights, 0), np.maximum(-weights, 0)
        return weighted_gram(table, centre, positive) - weighted_gram(table, centre, negative)
    source, origin = _at_even_odds(table, weights)
    return 4 * source.hessian(origin, centre)


def _dense_blocks(
    table: Table, centre: np.ndarray, spans: Spans
) -> Iterator[tuple[slice, np.ndarray]]:
    """The centred dense columns and the 1, a few rows at a time."""
    height = max(_BLOCK_VALUES // (table.n_dense + 1), 256)
    for first, last in spans:
        for start in range(first, last, height):
            rows = slice(start, min(start + height, last))
            block = np.ones((rows.stop - start, table.n_dense + 1))
            if table.n_dense:
                np.subtract(table.dense_rows(rows), centre[: table.n_dense], out=block[:, :-1])
            yield rows, block


def _places(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Where a dense block's columns, and the sparse ones, lie in x."""
    return np.r_[: table.n_dense, table.n_columns], np.arange(table.n_dense, table.n_columns)


def quadratic_forms(table: Table, centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`x_i @ matrix @ x_i` for each row."""
    dense, sparse = _places(table)
    square = matrix[np.ix_(dense, dense)]
    mixed = matrix[np.ix_(sparse, dense)] + matrix[np.ix_(dense, sparse)].T
    out = np.empty(table.n_rows)

    def fill(spans: Spans) -> None:
        for rows, block in _dense_blocks(table, centre, spans):
            product = block @ square
            if table.n_sparse:
                product += table.sparse[rows] @ mixed
            out[rows] = np.einsum("ij,ij->i", product, block)

    map_pieces(fill, table.n_rows, len(dense) * (2 + 0.05 * len(dense)))
    if table.csr is not None:
        add_sparse_forms(table.csr, matrix[np.ix_(sparse, sparse)], out)
    return out


def group_sums(
    table: Table, centre: np.ndarray, factors: np.ndarray, groups: np.ndarray, n_groups: int
) -> tuple[np.ndarray, Any]:
    """For each group and each column k of `factors`, the sum of `factors[i, k] * x_i`.

    Sparse columns stay sparse. `group_gram` takes the two matrices, which have a row a group.
    """
    factors, groups = np.ascontiguousarray(factors), groups.astype(np.intp)
    dense = np.zeros((n_groups, factors.shape[1], table.n_dense + 1))
    for rows, block in _dense_blocks(table, centre, [(0, table.n_rows)]):
        add_to_groups(block, factors[rows], groups[rows], dense)
    sparse = sp.csr_array((n_groups, 0))
    if table.n_sparse:
        starts, shape = np.arange(table.n_rows + 1), (n_groups, table.n_rows)
        members = (sp.csc_array((each, groups, starts), shape=shape) for each in factors.T)
        sparse = sp.hstack([each.tocsr() @ table.sparse for each in members], format="csr")
    return dense.reshape(n_groups, factors.shape[1] * (table.n_dense + 1)), sparse


def group_gram(dense: np.ndarray, sparse: Any, n_outputs: int) -> np.ndarray:
    """The sum over groups of each one's outer product, with the outputs' x end to end."""
    gram = weighted_gram(Table(dense, sparse), None, np.ones(len(dense)))
    of_dense = np.arange(dense.shape[1]).reshape(n_outputs, -1)
    of_sparse = dense.shape[1] + np.arange(sparse.shape[1]).reshape(n_outputs, -1)
    order = np.hstack([of_dense[:, :-1], of_sparse, of_dense[:, -1:]]).ravel()
    return gram[np.ix_(order, order)]
