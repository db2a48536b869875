"""Every kind of table gives one result, and bad input gets a message that names its cause."""

import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import linear_model

import fastlogreg
from fastlogreg import LogisticRegression, LogisticRegressionCV, regularization_path
from fastlogreg.sources.table import as_table
from tests.estimators.samples import STORAGES, sample, weights_of

X, y = sample(200, 4)
COLUMNS = {
    "size": X[:, 0],
    "ratio": X[:, 1].astype(np.float32),
    "count": (X[:, 2] * 10).astype(np.int16),
    "flag": X[:, 3] > 0,
}
FRAMES = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "Arrow-backed pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow in chunks": lambda columns: pa.Table.from_batches(pa.table(columns).to_batches(64)),
}
FITS = {
    "one": lambda X, y, **given: LogisticRegression().fit(X, y, **given),
    "search": lambda X, y, **given: LogisticRegressionCV(Cs=2).fit(X, y, **given),
    "path": lambda X, y, **given: regularization_path(X, y, Cs=2, **given),
}


def changed(array, place, value):
    array = np.array(array, np.float64)
    array[place] = value
    return array


def assert_same_fit(table, plain):
    model, expected = (LogisticRegression().fit(each, y) for each in (table, plain))
    assert model.coef_.dtype == np.float64
    np.testing.assert_allclose(weights_of(model), weights_of(expected), atol=1e-10)
    np.testing.assert_allclose(model.predict_proba(table), expected.predict_proba(plain))
    return model


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
class TestFrames:
    def test_result_and_names(self, make):
        model = assert_same_fit(make(COLUMNS), np.column_stack(list(COLUMNS.values())))
        assert list(model.feature_names_in_) == list(COLUMNS)
        assert list(regularization_path(make(COLUMNS), y, Cs=2).feature_names) == list(COLUMNS)
        with pytest.raises(ValueError, match="same order"):
            model.predict(make(dict(reversed(COLUMNS.items()))))

    def test_search_with_a_scorer(self, make):
        tables = make(COLUMNS), np.column_stack(list(COLUMNS.values()))
        searches = (LogisticRegressionCV(Cs=2, scoring="roc_auc").fit(each, y) for each in tables)
        np.testing.assert_allclose(*(search.scores_ for search in searches))

    @pytest.mark.parametrize("value", [1, 1.5, True])
    def test_a_missing_value_is_named(self, make, value):
        holed = make(COLUMNS | {"holed": [value] * 7 + [None] + [value] * 192})
        with pytest.raises(ValueError, match="NaN at row 7, column 'holed'"):
            LogisticRegression().fit(holed, y)

    def test_a_text_column_is_named(self, make):
        with pytest.raises(ValueError, match="'town' must hold numbers"):
            LogisticRegression().fit(make(COLUMNS | {"town": ["Oslo", "Rome"] * 100}), y)

    def test_a_date_column_is_named(self, make):
        with pytest.raises(ValueError, match="'day'"):
            LogisticRegression().fit(make(COLUMNS | {"day": np.arange(200).astype("M8[ms]")}), y)

    @pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [-1, 1]])
    def test_labels_from_a_column(self, make, classes):
        model = LogisticRegression().fit(X, make({"y": [classes[code] for code in y]})["y"])
        assert model.classes_.tolist() == classes
        np.testing.assert_array_equal(model.coef_, LogisticRegression().fit(X, y).coef_)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u4", "i8", "f2", "f4", ">f8", "O"])
def test_any_dtype(dtype, order):
    table = np.abs(X * 10).astype(dtype, order)
    assert_same_fit(table, table.astype(np.float64))


@pytest.mark.parametrize("dtype", ["?", "i8", "f4"])
def test_a_small_sparse_matrix_needs_no_kernels_of_its_own(dtype):
    matrix = sparse.csr_array(np.abs(X * 10).astype(dtype))
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    assert numba.typeof(as_table(matrix).csr) == numba.typeof(as_table(sparse.csr_array(X)).csr)
    assert_same_fit(matrix, sparse.csr_array(matrix.toarray().astype(np.float64)))


def test_a_large_sparse_matrix_is_read_in_its_own_dtypes():
    tall, labels = sample(50_000, 12)
    plain = sparse.csr_array(np.rint(tall * 10))
    matrix = plain.astype(np.int16)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    values, columns, _ = as_table(matrix).csr
    assert np.shares_memory(values, matrix.data)
    assert np.shares_memory(columns, matrix.indices)
    fits = (LogisticRegression().fit(each, labels) for each in (matrix, plain))
    np.testing.assert_array_equal(*map(weights_of, fits))


@pytest.mark.parametrize("intercept", [0.5, np.array([0.5])], ids=["number", "array"])
def test_coefficients_set_by_hand(intercept):
    ours, theirs = LogisticRegression(), linear_model.LogisticRegression()
    for model in ours, theirs:
        model.coef_, model.intercept_, model.classes_ = np.arange(4), intercept, np.array([3, 7])
    for method in "decision_function", "predict_proba", "predict":
        np.testing.assert_allclose(
            getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-12, strict=True
        )


def test_views_lists_and_mapped_files(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for table in X.repeat(2, axis=1)[:, ::2], X[::-1, ::-1].copy()[::-1, ::-1], X.tolist(), mapped:
        assert_same_fit(table, X)


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": np.ones(200)}, "only one class"),
        ({"X": X[:0], "y": y[:0]}, "0 sample"),
        ({"X": X[:, :0]}, "0 feature"),
        ({"X": X[:, 0]}, "Expected 2D array"),
        ({"y": y[1:]}, "200 rows and y has 199"),
        ({"y": changed(y, 5, np.nan)}, "y contains NaN at row 5"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": np.array(["a", None] * 100)}, "None at row 1"),
        ({"sample_weight": changed(y, 5, -1)}, "not negative, but is -1.0 at row 5"),
        ({"sample_weight": changed(y, 5, np.nan)}, "nan at row 5"),
        ({"sample_weight": y[1:]}, "sample_weight has shape"),
        ({"sample_weight": y}, "weights leave only one class"),
        ({"offset": changed(y, 5, np.inf)}, "offset is NaN or infinite at row 5"),
        ({"offset": X}, "offset has shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(fit, given, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "y": y} | given)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_one_bad_cell_among_many_rows_is_named(storage, value, word):
    tall, labels = sample(30_000, 12)
    model = LogisticRegression(C=1e-6, l1_ratio=1.0).fit(tall, labels)
    bad = STORAGES[storage](changed(tall, (23_456, 7), value))
    with pytest.raises(ValueError, match=f"{word} at row 23456, column 7"):
        model.predict(bad)
    for fit in FITS.values():
        with pytest.raises(ValueError, match=f"{word} at row 23456, column 7"):
            fit(bad, labels)


@pytest.mark.parametrize("index", [-1, 10**6])
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_a_sparse_index_out_of_range(form, index):
    matrix = sparse.csr_array(X).asformat(form)
    (matrix.col if form == "coo" else matrix.indices)[3] = index
    model = LogisticRegression().fit(X, y)
    for call in model.predict, lambda table: model.fit(table, y):
        with pytest.raises(ValueError, match="out of range"):
            call(matrix)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (LogisticRegression, "C", 0),
        (LogisticRegression, "C", np.nan),
        (LogisticRegression, "l1_ratio", 1.5),
        (LogisticRegression, "penalty", "lasso"),
        (LogisticRegression, "solver", "magic"),
        (LogisticRegression, "tol", -1),
        (LogisticRegression, "max_iter", 1.5),
        (LogisticRegression, "n_jobs", 0),
        (LogisticRegression, "class_weight", {"yes": 2}),
        (LogisticRegression, "class_weight", {0: -1}),
        (LogisticRegression, "penalty_factor", [1, 1]),
        (LogisticRegression, "penalty_factor", [1, 1, -1, 1]),
        (LogisticRegression, "bounds", (1, 0)),
        (LogisticRegression, "bounds", [(0, 1)] * 4),
        (LogisticRegressionCV, "Cs", 0),
        (LogisticRegressionCV, "Cs", [1, -1]),
        (LogisticRegressionCV, "l1_ratios", 0.5),
        (LogisticRegressionCV, "solver", "sgd"),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(X, y)


def test_a_refused_fit_leaves_the_model_as_it_was():
    frame = pd.DataFrame(COLUMNS)
    for model in LogisticRegression(), LogisticRegressionCV(Cs=2):
        before = model.fit(frame, y).predict(frame)
        with pytest.raises(ValueError, match="NaN"):
            model.fit(pd.DataFrame({"other": changed(y, 5, np.nan)}), y + 5)
        np.testing.assert_array_equal(model.predict(frame), before)


@pytest.mark.parametrize("request_", ["hessian", "newton", "logit"])
def test_an_oversized_hessian_is_refused_with_its_size(request_):
    wide = sparse.eye_array(200, 2_000_000, format="csr")
    coef = [np.zeros(wide.shape[1])] if request_ == "hessian" else []
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB"):
        getattr(fastlogreg, request_)(wide, y, *coef)
