"""Data and implementations for the benchmarks that pytest runs."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.special import expit

import fastlogreg
from fastlogreg import reference

LIBRARIES = {"fastlogreg": fastlogreg, "reference": reference}


@lru_cache(maxsize=1)
def table(n_rows, n_columns, storage="float64"):
    """(X, y, true coefficients). Sparse rows hold 40 values."""
    rng = np.random.default_rng(0)
    if storage == "sparse":
        X = sparse.random_array((n_rows, n_columns), density=40 / n_columns, format="csr", rng=rng)
        w = rng.normal(size=n_columns) / 3
    else:
        dtype = np.float32 if storage == "float32" else np.float64
        X = rng.standard_normal((n_rows, n_columns), dtype=dtype)
        X = np.asfortranarray(X) if storage == "Fortran" else X
        w = rng.normal(size=n_columns) / np.sqrt(n_columns)
    return X, (rng.random(n_rows) < expit(X @ w)).astype(np.float64), w
