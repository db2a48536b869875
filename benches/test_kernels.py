from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from benches.workloads import LIBRARIES, table
from fastlogreg.kernels.jit import kernel

sides = pytest.mark.parametrize("side", LIBRARIES)


@kernel
def total(values):
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@pytest.mark.parametrize("side", [*LIBRARIES, "expit"])
def test_sigmoid(measure, sized, side):
    z = 4 * np.random.default_rng(0).normal(size=sized(10_000_000))
    sigmoid = expit if side == "expit" else LIBRARIES[side].sigmoid
    p = measure(f"sigmoid, {len(z):,}", lambda: sigmoid(z), {"expit": 4})
    assert_allclose(p[:100], expit(z[:100]))


@pytest.mark.parametrize("side", [*LIBRARIES, "threaded sum"])
@pytest.mark.parametrize(
    ("n", "d", "target"), [(5_000_000, 10, 10), (1_000_000, 50, 4), (100_000, 500, 2)]
)
def test_one_pass(measure, sized, side, n, d, target):
    """The reference's pass is its loss and its gradient; our `gradient` computes both."""
    X, y, w = table(sized(n), d)
    library, threads = LIBRARIES.get(side), joblib.cpu_count()
    pieces = [*np.array_split(X.ravel(), threads), *np.array_split(y, threads)]
    with ThreadPoolExecutor(threads) as pool:
        call = {
            "fastlogreg": lambda: library.gradient(X, y, w),
            "reference": lambda: (library.loss(X, y, w), library.gradient(X, y, w))[1],
            "threaded sum": lambda: list(pool.map(total, pieces)),
        }[side]
        targets = {"reference": target, "threaded sum": 1 / 1.3}
        assert np.isfinite(measure(f"loss and gradient, {len(y):,} x {d}", call, targets)).all()


@sides
@pytest.mark.parametrize(
    ("name", "n", "d", "storage", "target"),
    [
        ("loss", 1_000_000, 50, "float64", None),
        ("sample_gradients", 1_000_000, 50, "float64", None),
        ("hessian", 1_000_000, 50, "float64", 3),
        ("hessian", 1_000_000, 20, "float64", None),
        ("hessian", 200_000, 200, "float64", 1.5),
        ("hessian", 10_000, 2000, "float64", 1),
        ("gradient", 1_000_000, 50, "float32", None),
        ("gradient", 1_000_000, 50, "Fortran", None),
        ("gradient", 200_000, 100_000, "sparse", None),
        ("sample_gradients", 200_000, 100_000, "sparse", None),
        ("gradient", 100, 3, "float64", None),
    ],
)
def test_function(measure, sized, side, name, n, d, storage, target):
    X, y, w = table(sized(n), d, storage)
    function = getattr(LIBRARIES[side], name)
    work = f"{name}, {len(y):,} x {d:,} {storage}"
    result = measure(work, lambda: function(X, y, w), {"reference": target})
    assert np.isfinite(np.sum(result))
