"""Data for the textbook functions' tests, and the two implementations that they all run on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

import fastlogreg
from fastlogreg import reference

both = pytest.mark.parametrize("lib", [fastlogreg, reference], ids=["compiled", "reference"])


def problem(n=200, d=4, seed=0):
    """A column of ones, then standard normal columns; labels that are not separated."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, d - 1))])
    w = rng.normal(size=d) * 1.5 / np.sqrt(d)
    return X, (rng.random(n) < expit(X @ w)).astype(int), w


def exam_scores(n=100, seed=0):
    """Unscaled columns near 65, beside the ones."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.uniform(30, 100, size=(n, 2))])
    return X, (rng.random(n) < expit(X @ [-12, 0.1, 0.1])).astype(int)


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def _repeated_entries(X):
    """CSR whose rows list each column twice, in falling order."""
    rows, columns = np.nonzero(X[:, ::-1])
    columns = X.shape[1] - 1 - columns
    starts = 2 * np.searchsorted(rows, np.arange(len(X) + 1))
    halves = np.repeat(X[rows, columns] / 2, 2)
    structure = np.repeat(columns, 2).astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array((halves, *structure), shape=X.shape)


SPARSE = {
    "csr": sparse.csr_array,
    "csc matrix": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "repeated entries": _repeated_entries,
}
STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": _read_only,
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    **SPARSE,
}
DTYPES = [np.float64, np.float32, np.int64, np.int16, np.uint8, np.bool_]


@st.composite
def tables(draw):
    """(X in some dtype and storage, y, w), with about a third of X zero."""
    n = draw(st.sampled_from([1, 2, 7, 8, 9, 31, 100, 257, 1030]))
    d = draw(st.sampled_from([1, 2, 3, 7, 8, 9, 17, 70]))
    dtype, storage = draw(st.sampled_from(DTYPES)), draw(st.sampled_from(sorted(STORAGES)))
    if storage in SPARSE and dtype is not np.int64:
        dtype = np.float64  # each sparse dtype compiles the kernels anew
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X = 2 * rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.7)
    X = (np.abs(X) if dtype is np.uint8 else X).astype(dtype)
    y = rng.integers(2, size=n).astype(draw(st.sampled_from([int, float, bool, np.float32])))
    return STORAGES[storage](X), y, rng.normal(size=d) / np.sqrt(d)


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)
