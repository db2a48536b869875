"""Beyond X, a tall fit takes at most a tenth of X's size plus 24 bytes a row."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from fastlogreg import LogisticRegression, LogisticRegressionCV, regularization_path
from fastlogreg.sources.table import as_table
from tests.estimators.samples import STORAGES, sample

N_ROWS, N_COLUMNS = 200_000, 30


@pytest.fixture(scope="module")
def data():
    return sample(N_ROWS, N_COLUMNS, 3)


def size_of(X):
    if sparse.issparse(X):
        return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return X.memory_usage().sum() if isinstance(X, pd.DataFrame) else X.nbytes


def peak_bytes(fit):
    fit()  # compiles and imports
    tracemalloc.start()
    try:
        fit()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [(2, {}), (2, {"C": np.inf, "class_weight": "balanced"}), (3, {"C": 0.01, "l1_ratio": 1.0})],
    ids=str,
)
def test_a_fit(data, storage, n_classes, settings):
    X, y = STORAGES[storage](data[0]), data[1] % n_classes
    model = LogisticRegression(n_jobs=2, **settings)
    assert peak_bytes(lambda: model.fit(X, y)) < size_of(X) / 10 + 24 * N_ROWS


@pytest.mark.parametrize("storage", ["C", "frame", "CSR"])
def test_folds_and_paths_do_not_copy_the_table(data, storage):
    X, y = STORAGES[storage](data[0]), data[1] % 2
    allowed, n_folds = size_of(X) / 10 + 24 * N_ROWS, 3
    search = LogisticRegressionCV(Cs=2, cv=n_folds, n_jobs=2)
    row_numbers = 8 * N_ROWS * n_folds
    assert peak_bytes(lambda: search.fit(X, y)) < allowed + row_numbers
    assert peak_bytes(lambda: regularization_path(X, y, Cs=3, n_jobs=2)) < allowed


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_polars_and_arrow_are_read_in_place(make):
    """They allocate where tracemalloc does not look."""
    frame = make({"a": np.arange(100.0), "b": np.arange(100, dtype=np.int32)})
    for name, column in zip("ab", as_table(frame).dense, strict=True):
        assert np.shares_memory(column, frame[name].to_numpy())
