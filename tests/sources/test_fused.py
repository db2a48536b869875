"""The fused GPU pass against the pass in memory: on a card if there is one, and in an emulator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlogreg.kernels import gpu
from fastlogreg.sources.base import Form, Request
from fastlogreg.sources.device import DeviceSource, DeviceTable
from fastlogreg.sources.memory import MemorySource
from fastlogreg.sources.table import Table
from tests.sources.emulator import emulate
from tests.sources.kinds import to_device

LAYOUTS = {
    "C": lambda put, X: put(X),
    "Fortran": lambda put, X: put(np.ascontiguousarray(X.T)).T,
    "strided": lambda put, X: put(np.repeat(np.repeat(X, 2, 0), 3, 1))[::2, ::3],
}


@pytest.fixture(params=["emulated", "cuda", "cupy"])
def library(request, monkeypatch):
    if request.param == "emulated":
        emulate(monkeypatch)
        return "cpu"
    pytest.importorskip("numba_cuda_mlir")
    return request.param


def sources(library, n_rows, n_columns, layout="C", dtype="f8", extras=True):
    rng = np.random.default_rng(n_columns)
    X = (5 + rng.standard_normal((n_rows, n_columns))).astype(dtype)
    targets = [rng.integers(0, 5, n_rows) / 4]
    if extras:
        targets += [rng.integers(0, 4, n_rows) / 2, 20 * rng.standard_normal(n_rows) ** 3]

    def put(array):
        return to_device(library, array, array.dtype)

    labels, *rest = (put(np.repeat(each, 2))[::2] for each in targets)
    found = DeviceSource(DeviceTable(LAYOUTS[layout](put, X)), labels, 2, *rest)
    assert found.fused
    return found, MemorySource(Table(X), targets[0], 2, *targets[1:])


def assert_same_pass(found, expected, request):
    rng, n_columns = np.random.default_rng(0), found.n_columns
    coef, centre = rng.normal(0, n_columns**-0.5, (1, n_columns + 1)), 4 + rng.random(n_columns)
    ours, theirs = (each.evaluate(coef, centre, request) for each in (found, expected))
    for name in ["loss", "gradient", "farthest"] + ["curvature"] * (request is not None):
        value = getattr(theirs, name)
        assert_allclose(getattr(ours, name), value, rtol=0, atol=1e-12 * np.abs(value).max())


@pytest.mark.parametrize(
    ("n_columns", "layout", "dtype"),
    [
        (1, "C", "f8"),
        (9, "Fortran", "f4"),
        (31, "strided", "f8"),
        (50, "C", "f4"),
        (64, "Fortran", "f8"),
        (256, "C", "f8"),
        (257, "strided", "f4"),
        (1001, "Fortran", "f8"),
        (2049, "C", "f8"),
    ],
)
def test_every_tiling_and_form(library, n_columns, layout, dtype):
    height = gpu.Tiling.of(n_columns).height
    n_tiles = 2 if library == "cpu" else 1700  # so that some block takes several
    pair = sources(library, n_tiles * height + height // 3 + 1, n_columns, layout, dtype)
    importance = np.random.default_rng(1).random(n_columns + 1) / n_columns
    assert_same_pass(*pair, Request(Form.DIAGONAL))
    assert_same_pass(*pair, Request(Form.CLASSES, importance, np.array([5.0])))


@pytest.mark.parametrize("form", [None, Request(Form.CLASSES)])
def test_one_tile_without_weights(library, form):
    assert_same_pass(*sources(library, gpu.Tiling.of(20).height, 20, extras=False), form)


def test_every_width_fits_the_shared_memory():
    for n_columns in range(1, gpu.MOST_COLUMNS + 1):
        tiling = gpu.Tiling.of(n_columns)
        n_threads = tiling.lines * tiling.width
        assert n_threads <= gpu.THREADS
        assert tiling.share * tiling.width >= n_columns
        assert tiling.width * (tiling.height | 1) <= gpu.PRODUCTS
        assert tiling.folds == 1 or tiling.folds * tiling.height <= n_threads


@pytest.mark.parametrize("options", [("float64", 1, False, True), ("float32", 16, True, False)])
def test_the_kernel_compiles(options):
    pytest.importorskip("numba_cuda_mlir")
    assert len(gpu.compiled_pass(*options, chip="sm_90").signatures) == 1
