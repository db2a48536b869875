"""A term's model columns: how its categories are coded, and the products of its factors."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import scipy.sparse as sp

from .factor import Factor

MAX_TERM_COLUMNS = 5_000_000  # each column has a name, so this bounds memory and time

# Each factor's arrays by its name: numeric columns, or one array of level codes.
Parts = Mapping[str, Sequence[np.ndarray]]


class Term:
    """A product of factors. Its columns vary the first factor fastest, as in R and formulaic.

    A cell is one combination of its factors' levels (or numeric columns), and `coding` is the
    matrix from cells to model columns.
    """

    def __init__(self, factors: Sequence[Factor], reduced: Sequence[bool]) -> None:
        self.factors, self.reduced = tuple(factors), tuple(reduced)
        self.name = ":".join(factor.name for factor in factors)
        self.is_sparse = any(factor.categorical for factor in factors)
        self.columns = range(0)  # its place in the table, which the design sets
        n_cells = math.prod(_width(factor) for factor in factors)
        if n_cells > MAX_TERM_COLUMNS:
            raise ValueError(
                f"The term {self.name} has {n_cells:,} columns; the limit is {MAX_TERM_COLUMNS:,}."
            )
        slowest_first = list(zip(factors, reduced, strict=True))[::-1]
        names = itertools.product(*(factor.names(short) for factor, short in slowest_first))
        self.names = [":".join(reversed(parts)) for parts in names]
        if self.is_sparse:
            codings = [factor.coding(short) for factor, short in slowest_first]
            self.coding = reduce(lambda a, b: sp.kron(a, b, format="csr"), codings)

    def entries(self, parts: Parts) -> list[tuple[np.ndarray | int, np.ndarray | None]]:
        """Each row's non-zero cells, as pairs of cell index and value; None stands for ones."""
        entries: list[tuple[np.ndarray | int, np.ndarray | None]] = [(0, None)]
        stride = 1
        for factor in self.factors:
            columns = parts[factor.name]
            if factor.categorical:
                entries = [(cell + stride * columns[0], value) for cell, value in entries]
            else:
                entries = [
                    (cell + stride * k, x if value is None else np.multiply(value, x, dtype=float))
                    for k, x in enumerate(columns)
                    for cell, value in entries
                ]
            stride *= _width(factor)
        return entries


def _width(factor: Factor) -> int:
    return len(factor.levels or factor.suffixes or ())


def code_terms(
    products: Sequence[Sequence[Factor]], intercept: bool, all_levels: bool
) -> list[Term]:
    """R's rule: a category has contrasts where earlier terms span the rest of its term."""
    # A term spans its numeric factors times any subset of its categories.
    spans: dict[frozenset[str], list[set[str]]] = {frozenset(): [set()]} if intercept else {}
    terms = []
    for factors in products:
        categories = {factor.name for factor in factors if factor.categorical}
        earlier = spans.setdefault(frozenset(f.name for f in factors) - categories, [])
        reduced = [
            not all_levels and any(categories - {factor.name} <= span for span in earlier)
            for factor in factors
        ]
        earlier.append(categories)
        terms.append(Term(factors, reduced))
    return terms


def dense_columns(terms: Sequence[Term], parts: Parts) -> list[np.ndarray]:
    """The columns of numeric terms. A plain column is passed on, not copied."""
    return [x for term in terms for _, x in term.entries(parts) if x is not None]


def sparse_block(terms: Sequence[Term], parts: Parts, n_rows: int) -> sp.csr_array:
    """The columns of terms with a category: every row's cells, times the codings."""
    entries = []
    n_cells = 0
    for term in terms:
        entries += [(n_cells, *entry) for entry in term.entries(parts)]
        n_cells += term.coding.shape[0]
    index = sp.get_index_dtype(maxval=max(n_rows * len(entries), n_cells))
    cells = np.empty((n_rows, len(entries)), dtype=index)
    values = np.empty((n_rows, len(entries)))
    for k, (first_cell, cell, value) in enumerate(entries):
        cells[:, k] = first_cell + cell
        values[:, k] = 1.0 if value is None else value
    starts = np.arange(n_rows + 1, dtype=index) * len(entries)
    indicators = sp.csr_array((values.ravel(), cells.ravel(), starts), shape=(n_rows, n_cells))
    coding = sp.block_diag([term.coding for term in terms], format="csr")
    coding.indices, coding.indptr = coding.indices.astype(index), coding.indptr.astype(index)
    block = indicators @ coding
    block.sort_indices()
    return block
