"""The same rows as every kind of source."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastlogreg.sources.chunked import ChunkedSource
from fastlogreg.sources.chunks import Stream
from fastlogreg.sources.cluster import Blocks
from fastlogreg.sources.device import DeviceSource, DeviceTable, to_host
from fastlogreg.sources.memory import MemorySource
from fastlogreg.sources.spill import Spill
from fastlogreg.sources.table import Table, as_table


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    n_classes: int = 2
    weights: np.ndarray | None = None
    offsets: np.ndarray | None = None

    def rows(self, chosen):
        X, y, n_classes, *rest = self
        return Data(X[chosen], y[chosen], n_classes, *(a if a is None else a[chosen] for a in rest))


def make_data(n_rows=3000, n_classes=2, extras=False, seed=0):
    """Sorted by label, so that most chunks hold one class. Every dtype holds X's small integers."""
    rng = np.random.default_rng(seed)
    X = np.rint(4 * rng.standard_normal((n_rows, 7))) * (rng.random((n_rows, 7)) < 0.6)
    X[:, 0] += 100
    scores = (X - X.mean(axis=0)) @ rng.normal(0, 0.15, (7, n_classes))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    data = Data(X, y, n_classes)
    if extras:
        offsets = rng.normal(0, 0.5, (n_rows, 1 if n_classes == 2 else n_classes))
        data = Data(X, y, n_classes, rng.integers(0, 4, n_rows) / 2, offsets)
    return data.rows(np.argsort(y, kind="stable"))


def assert_same_fit(found, expected):
    assert found.converged_
    assert_array_equal(to_host(found.classes_), expected.classes_)
    assert_allclose(to_host(found.coef_), expected.coef_, atol=2e-5)
    assert_allclose(to_host(found.intercept_), expected.intercept_, atol=2e-3)


def cuts(n_rows):
    """Edges of eleven unequal chunks: the first, last and one between are empty, one has a row."""
    inner = [int(n_rows * share) for share in (0.1, 0.3, 0.3, 0.35, 0.6, 0.7, 0.9)]
    return [0, 0, 1, *inner, n_rows, n_rows]


def in_memory(form, data, folder=None):
    return MemorySource(as_table(form(data.X)), *data[1:])


def mixed(X):
    return Table([X[:, 0].astype("f4"), X[:, 1].astype("i2"), X[:, 2]], sparse.csr_array(X[:, 3:]))


def frame(X):
    return pd.DataFrame(X).astype({1: "i1", 2: "f4"})


def wide_csr(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


def row_subset(data, folder):
    doubled = data.rows(np.repeat(np.arange(len(data.y)), 2))
    doubled.X[::2] = 5
    return in_memory(mixed, doubled).subset(np.arange(1, len(doubled.y), 2))


def memory_mapped(data, folder):
    np.save(folder / "X.npy", data.X)
    return in_memory(lambda X: np.load(folder / "X.npy", mmap_mode="r"), data)


def streamed(form, data, folder, once=False):
    def read():
        return (data.rows(slice(*edges)) for edges in pairwise(cuts(len(data.y))))

    return ChunkedSource.of_parts(
        Stream(Spill(read()).__iter__ if once else read).map(partial(in_memory, form))
    )


def dask_array(X, form=np.asarray, width=-1):
    da = pytest.importorskip("dask.array")
    blocks = da.from_array(X, chunks=(tuple(np.diff(cuts(len(X))).tolist()), width), name=False)
    return blocks if form is np.asarray else blocks.map_blocks(form, meta=form(X[:0]))


def dask_frame(table):
    dd = pytest.importorskip("dask.dataframe")
    parts = [table.iloc[a:b] for a, b in pairwise(cuts(len(table)))]
    return dd.from_map(lambda part: part, parts, meta=table.iloc[:0])


def on_dask(form, data, folder):
    blocks = Blocks(form(data.X))
    names = [name for name in ("y", "weights", "offsets") if getattr(data, name) is not None]
    for name in names:
        blocks = blocks.beside(getattr(data, name), name)
    n_classes = data.n_classes

    def part(chunk):
        given = dict(zip(names, chunk[1:], strict=True))
        return MemorySource(as_table(chunk[0]), given.pop("y"), n_classes, **given)

    return ChunkedSource.of_parts(blocks.map(part))


def to_device(library, X, dtype="f8"):
    """`library` is "cpu" or "cuda" for PyTorch, or "cupy"."""
    if library == "cupy":
        return pytest.importorskip("cupy").asarray(X.astype(dtype))
    torch = pytest.importorskip("torch")
    if library == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.asarray(X.astype(dtype), device=library)


def on_device(library, dtype, data, folder):
    return DeviceSource(DeviceTable(to_device(library, data.X, dtype)), *data[1:])


KINDS = {
    "C": partial(in_memory, np.ascontiguousarray),
    "Fortran": partial(in_memory, np.asfortranarray),
    "float32": partial(in_memory, lambda X: X.astype("f4")),
    "integer": partial(in_memory, lambda X: X.astype("i2")),
    "strided": partial(in_memory, lambda X: np.repeat(X, 2, axis=1)[:, ::2]),
    "frame": partial(in_memory, frame),
    "CSR": partial(in_memory, sparse.csr_array),
    "CSR64": partial(in_memory, wide_csr),
    "mixed": partial(in_memory, mixed),
    "subset": row_subset,
    "mapped": memory_mapped,
    "stream": partial(streamed, np.asarray),
    "stream-CSR": partial(streamed, sparse.csr_array),
    "spill-mixed": partial(streamed, mixed, once=True),
    "dask": partial(on_dask, partial(dask_array, width=4)),
    "dask-CSR": partial(on_dask, partial(dask_array, form=sparse.csr_array)),
    "dask-COO": partial(on_dask, partial(dask_array, form=sparse.coo_array)),
    "dask-frame": partial(on_dask, lambda X: dask_frame(frame(X))),
    "cluster": partial(on_dask, dask_array),
    "device-cpu": partial(on_device, "cpu", "f8"),
    "device-cpu-float32": partial(on_device, "cpu", "f4"),
    "device-cpu-integer": partial(on_device, "cpu", "i2"),
    "device-cuda": partial(on_device, "cuda", "f4"),
    "device-cupy": partial(on_device, "cupy", "f4"),
}
