"""A term's model columns: how its categories are coded, and the products of its factors."""

import copy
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


def joint_coding(terms: Sequence[Term]) -> sp.csr_array:
    """From the cells of all these terms, end to end, to their model columns."""
    if len(terms) == 1:
        return terms[0].coding
    return sp.block_diag([term.coding for term in terms], format="csr")


def sparse_block(
    terms: Sequence[Term], coding: sp.csr_array, parts: Parts, n_rows: int
) -> sp.csr_array:
    """The columns of terms with a category: each row joins the rows of `coding` for its cells."""
    entries, n_cells = [], 0
    for term in terms:
        entries += [(n_cells + cell, value) for cell, value in term.entries(parts)]
        n_cells += term.coding.shape[0]
    # SciPy counts the values in the type of these indices, and does not check that they fit.
    most = n_rows * len(entries) * int(np.diff(coding.indptr).max())
    coding, index = copy.copy(coding), sp.get_index_dtype(maxval=max(most, coding.nnz, n_cells))
    coding.indices, coding.indptr = coding.indices.astype(index), coding.indptr.astype(index)
    picked = coding[np.column_stack([cell for cell, _ in entries]).ravel()]
    if any(value is not None for _, value in entries):
        values = np.column_stack([np.ones(n_rows) if x is None else x for _, x in entries])
        picked.data *= np.repeat(values.ravel(), np.diff(picked.indptr))
    starts = np.ascontiguousarray(picked.indptr[:: len(entries)])
    block = sp.csr_array((picked.data, picked.indices, starts), (n_rows, coding.shape[1]))
    block.sort_indices()
    return block
