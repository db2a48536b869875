"""Seeded tables that are hard to fit, in the ways that real ones are."""

import numpy as np
from scipy import sparse


def _distort(rng, X):
    """Apply one trouble to one column."""
    n, d = X.shape
    j, other = rng.integers(d, size=2)
    trouble = rng.choice(
        ["scale", "time", "ties", "copy", "near", "rare", "tail", "outlier", "same"]
    )
    if trouble == "scale":
        X[:, j] = (X[:, j] + rng.normal() * 10) * 10 ** rng.uniform(-5, 5)
    elif trouble == "time":
        X[:, j] = 1.7e9 + np.sort(rng.random(n)) * 10 ** rng.uniform(3, 8)
    elif trouble == "ties":
        X[:, j] = X[:, j] > np.quantile(X[:, j], rng.random())
    elif trouble == "copy":
        X[:, j] = X[:, other]
    elif trouble == "near":
        X[:, j] = X[:, other] + X[:, other].std() * 10 ** rng.uniform(-5, -2) * rng.normal(size=n)
    elif trouble == "rare":
        X[:, j] = 0
        X[rng.integers(n, size=5), j] = 1
    elif trouble == "tail":
        X[:, j] = rng.standard_t(1.5, n)
    elif trouble == "outlier":
        X[rng.integers(n), j] = 10 ** rng.uniform(3, 12) * rng.choice([-1, 1])
    else:
        X[:, j] = rng.choice([0, 1, 7.3])


def hostile_case(seed, most_rows=30_000):
    """(X, y, sample weights or None, estimator parameters)."""
    rng = np.random.default_rng(seed)
    n = int(10 ** rng.uniform(1.3, np.log10(most_rows)))
    d = int(10 ** rng.uniform(0, 1.8))
    n_classes = rng.choice([2, 2, 2, 3, 5])
    X = rng.normal(size=(n, d)) + rng.choice([0, 1, 4]) * rng.normal(size=(n, 1))
    strength = 10 ** rng.uniform(-1, 1.3) / np.sqrt(d)
    scores = X @ rng.normal(size=(d, n_classes)) * strength + rng.gumbel(size=(n, n_classes))
    y = (scores + rng.normal(size=n_classes) * rng.choice([0, 1, 4])).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    return _posed(rng, X, y)


def hostile_counts(seed):
    """Like pixels or words: hundreds of coefficients, and columns from common to very rare.

    The solver then starts from rough curvature, whose stopping rule is the hardest to trust.
    """
    rng = np.random.default_rng(seed)
    n_classes = rng.choice([2, 2, 4, 10])
    n, d = rng.integers(300, 2_000), rng.integers(200, 600) // n_classes
    y = np.append(np.arange(n_classes), rng.integers(n_classes, size=n - n_classes))
    effects = rng.normal(size=(n_classes, d)) * rng.choice([0.1, 0.5, 2])
    shared = rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) / 2
    X = rng.poisson(np.exp(np.minimum(rng.uniform(-7, 1, d) + effects[y] + shared, 4)))
    return _posed(rng, X.astype(np.float64), y)


def _posed(rng, X, y):
    """Distort and store a table whose first rows hold each class, and choose settings for it."""
    n, n_classes = len(y), y.max() + 1
    for _ in range(rng.integers(5)):
        _distort(rng, X)
    weights = None
    if rng.random() < 0.3:
        weights = rng.integers(4, size=n) if rng.random() < 0.5 else rng.lognormal(0, 2, n)
        weights[:n_classes] = 1
    if rng.random() < 0.3:
        order = np.argsort(y, kind="stable")
        X, y, weights = X[order], y[order], None if weights is None else weights[order]
    layout = rng.choice([np.asarray, np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
    parameters = {
        "C": rng.choice([1e-4, 0.01, 1.0, 1.0, 100.0, 1e4, np.inf]),
        "l1_ratio": rng.choice([0.0, 0.0, 0.0, 0.5, 1.0]),
        "fit_intercept": bool(rng.random() < 0.85),
    }
    return layout(X), y, weights, parameters


def hostile_outliers(seed):
    """A few huge cells, whose curvature can hide all that their columns have to gain."""
    rng = np.random.default_rng([seed, 1])
    n_classes = rng.choice([2, 2, 3, 5])
    n, d = int(10 ** rng.uniform(3, 4.5)), int(10 ** rng.uniform(0.5, 2.4)) // (n_classes - 1) + 1
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < rng.choice([0.1, 1]))
    scores = X @ rng.normal(size=(d, n_classes)) * 10 ** rng.uniform(-1, 0.5) / np.sqrt(d)
    y = (scores + rng.gumbel(size=(n, n_classes))).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)
    for _ in range(rng.integers(1, 4)):
        X[rng.integers(n), rng.integers(d)] = 10 ** rng.uniform(3, 12) * rng.choice([-1, 1])
    return _posed(rng, X, y)
