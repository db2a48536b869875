"""Seeded blocks of one endless table, so that any process can make any part of it."""

import numpy as np


def true_coef(columns):
    coef = np.random.default_rng(0).standard_normal(columns)
    return 2 * coef / np.linalg.norm(coef)


def columns_of(index, rows, columns, dtype):
    """Independent standardised columns: the easiest case for the peers' L-BFGS."""
    return np.random.default_rng([1, index]).standard_normal((rows, columns), dtype)


def labels_of(index, X):
    noise = np.random.default_rng([2, index]).logistic(size=len(X))
    return (X @ true_coef(X.shape[1]).astype(X.dtype) > noise).astype(np.int64)


def summed_loss(X, y, coef, intercept):
    scores = X.astype(np.float64, copy=False) @ coef + intercept
    return np.logaddexp(0, np.where(y, -scores, scores)).sum()
