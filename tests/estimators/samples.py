"""Seeded data for the estimators' tests, and the ways to store it."""

import numpy as np
import pandas as pd
from scipy import sparse

STORAGES = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "float32": np.float32,
    "frame": lambda X: pd.DataFrame(X).astype({0: np.float32}),
    "CSR": sparse.csr_array,
}


def labels(rng, X, n_classes=2):
    """Drawn from a model in which every other column matters."""
    coef = rng.normal(size=(X.shape[1], n_classes)) * 2 / np.sqrt(X.shape[1])
    coef[1::2] = 0
    y = (X @ coef + rng.gumbel(size=(X.shape[0], n_classes))).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    return y


def sample(n_rows, n_columns, n_classes=2, seed=0):
    """Correlated columns with many zeros, whose values float32 holds exactly."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(0.3, size=(n_rows, 1))
    X = (X * (rng.random(X.shape) < 0.6)).astype(np.float32).astype(np.float64)
    return X, labels(rng, X, n_classes)


def words(n_rows, n_columns, per_row, n_classes=2):
    """Sparse counts, in which a few columns are common and most are rare."""
    rng = np.random.default_rng(0)
    columns = (n_columns ** rng.random(n_rows * per_row)).astype(np.int32) - 1
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), per_row)
    X = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n_rows, n_columns))
    return X, labels(rng, X * np.sqrt(n_columns / per_row), n_classes)


def weights_of(model):
    return np.column_stack([model.coef_, model.intercept_])
