"""Seeded tables for the tests of `logit`."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def survey(seed=0, n=400):
    """Correlated numbers and two categories; a binary, a counted and a three-class target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    data = pd.DataFrame(
        {
            "x": x,
            "z": 50 + 10 * (0.5 * x + rng.normal(size=n)),
            "g": rng.choice(["a", "b", "c"], n),
            "h": rng.choice(["u", "v"], n),
            "f": rng.integers(1, 4, n),
            "s": rng.uniform(0.2, 3, n),
            "o": rng.normal(scale=0.5, size=n),
            "firm": rng.integers(0, 40, n),
            "n": rng.integers(1, 9, n),
        }
    )
    score = 0.8 * x - 0.04 * (data.z - 50) + 0.7 * (data.g == "b") - 0.3
    shares = softmax(np.column_stack([np.zeros(n), score, 0.3 - 0.5 * x]), axis=1)
    return data.assign(
        y=rng.binomial(1, expit(score)),
        k=rng.binomial(data.n, expit(score)),
        m=(rng.random((n, 1)) > shares.cumsum(axis=1)).sum(axis=1),
    )


def close(actual, expected, rtol=1e-6, atol=1e-9):
    """Compare by label where `expected` has labels."""
    if isinstance(expected, pd.Series):
        actual = actual[expected.index]
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol, atol)
