"""Inputs on which other libraries miss the optimum, all under default settings."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning

from fastlogreg import LogisticRegression
from tests.estimators.samples import STORAGES, sample, weights_of
from tests.exact import PROMISED_GAP, assert_optimal, gap_of, problem_of
from tests.hostile import hostile_case, hostile_counts, hostile_outliers

HOSTILE_CASES = int(os.environ.get("FASTLOGREG_HOSTILE_CASES", 60))
FEW_PASSES = 25

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("C", "l1_ratio"), [(1.0, 0.0), (1e4, 0.0), (1.0, 0.5), (1.0, 1.0)])
@pytest.mark.parametrize("name", ["breast_cancer", "iris", "wine", "digits"])
def test_bundled_sets_unscaled(name, C, l1_ratio):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert_optimal(LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y), X, y)


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "digits"])
def test_bundled_sets_are_separable(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="separated"):
        assert LogisticRegression(C=np.inf).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("storage", ["C", "CSR"])
@pytest.mark.parametrize("n_rows", [500, 50_000])
def test_shifted_and_scaled_columns_and_a_unix_time(n_rows, storage):
    X, y = sample(n_rows, 6)
    raw = X * [1e4, 1e-4, 1e4, 1, 3600, 1] + [1e4, 0, -1e4, 1e4, 1.7e9, 0]
    stored = STORAGES[storage](raw)
    assert_optimal(LogisticRegression().fit(stored, y), raw, y)
    standard = (raw - raw.mean(axis=0)) / raw.std(axis=0)
    ours, expected = (
        LogisticRegression(C=np.inf).fit(table, y).predict_proba(table)
        for table in (stored, standard)
    )
    np.testing.assert_allclose(ours, expected, atol=1e-7 if n_rows == 500 else 1e-3)


def test_an_overwhelming_penalty_leaves_the_intercept():
    model = LogisticRegression(C=1e-12).fit(sample(10, 3)[0], np.arange(10) < 7)
    np.testing.assert_allclose(weights_of(model), [[0, 0, 0, np.log(7 / 3)]], atol=1e-10)


@pytest.mark.parametrize("storage", ["C", "CSR"])
def test_a_column_of_ones_gets_nothing(storage):
    X, y = sample(300, 4)
    X[:, 2] = 1
    model = LogisticRegression().fit(STORAGES[storage](X), y)
    assert model.coef_[0, 2] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("storage", ["C", "CSR"])
def test_one_enormous_value_is_named(storage):
    X, y = sample(3_000, 4)
    X[1234, 2] = 1e100
    with pytest.raises(ValueError, match=r"1e\+100 at row 1234, column 2"):
        LogisticRegression().fit(STORAGES[storage](X), y)


def awkward_rows(kind):
    rng = np.random.default_rng(0)
    X, y = sample(100_000, 12)
    if kind == "sorted by label":
        return X[np.argsort(y)], np.sort(y)
    if kind == "sorted by time":
        X[:, 0] = 1.7e9 + 60.0 * np.arange(len(y))
        return X, rng.random(len(y)) < expit(np.linspace(-6, 4, len(y)) + X[:, 1])
    if kind == "rare positives":
        return X, np.isin(np.arange(len(y)), np.argsort(X[:, 0] + rng.gumbel(size=len(y)))[-10:])
    if kind == "rare dummy":
        X[:, 0], rows = 0, rng.choice(len(y), 5, replace=False)
        X[rows, 0], y[rows] = 1, [1, 1, 1, 1, 0]
        return X, y
    X = rng.standard_t(1.5, X.shape)
    return X, X[:, :3].sum(axis=1) > rng.logistic(size=len(y))


@pytest.mark.parametrize(
    "kind", ["sorted by label", "sorted by time", "rare positives", "rare dummy", "heavy tails"]
)
def test_awkward_rows_take_few_passes(kind):
    X, y = awkward_rows(kind)
    model = LogisticRegression().fit(X, y)
    assert_optimal(model, X, y)
    problem = problem_of(model, X, y)
    found = problem.centred(model.coef_, model.intercept_)
    np.testing.assert_allclose(found, problem.newton(found), atol=2e-3)
    assert model.n_passes_ < FEW_PASSES


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("storage", ["C", "CSR"])
def test_integer_weights_are_repeated_rows_and_nothing_is_changed(storage, n_classes):
    X, y = sample(200, 5, n_classes)
    weights = np.arange(200) % 4
    stored, given_y, given_weights = STORAGES[storage](X.copy()), y.copy(), weights.astype(float)
    model = LogisticRegression(class_weight="balanced")
    weighted = weights_of(model.fit(stored, given_y, given_weights))
    repeated = weights_of(model.fit(X.repeat(weights, axis=0), y.repeat(weights)))
    np.testing.assert_allclose(weighted, repeated, atol=1e-10)
    for given, original in (stored @ np.eye(5), X), (given_y, y), (given_weights, weights):
        np.testing.assert_array_equal(given, original)


def untidy_csr(X):
    """Each value is stored as two halves, and each row's indices fall."""
    tidy = sparse.csr_array(X[:, ::-1])
    columns = (X.shape[1] - 1 - tidy.indices).repeat(2)
    return sparse.csr_array((tidy.data.repeat(2) / 2, columns, 2 * tidy.indptr), X.shape)


def csr_with_long_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize("n_rows", [300, 30_000])
@pytest.mark.parametrize(
    "store",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.lil_array,
        untidy_csr,
        csr_with_long_indices,
        pytest.param(lambda X: untidy_csr(X).tocoo(), id="repeated coo"),
    ],
)
def test_sparse_formats_give_the_dense_result(store, n_rows):
    X, y = sample(n_rows, 8)
    matrix = store(X)
    n_stored = matrix.nnz
    model = LogisticRegression().fit(matrix, y)
    assert_optimal(model, X, y)
    np.testing.assert_allclose(model.predict_proba(matrix), model.predict_proba(X), atol=1e-14)
    assert matrix.nnz == n_stored


@pytest.mark.parametrize("n_classes", [2, 4])
def test_extreme_scores(n_classes):
    X, y = sample(200, 3, n_classes)
    model = LogisticRegression().fit(X, y)
    X *= 1e4 / np.abs(model.decision_function(X)).max()
    probabilities, logs = model.predict_proba(X), model.predict_log_proba(X)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-15)
    assert -np.inf < logs.min() < -5e3
    np.testing.assert_allclose(np.exp(logs), probabilities, atol=1e-12)


def test_separation_is_named_and_still_predicts():
    X, y = sample(300, 2)
    frame = pd.DataFrame({"age": X[:, 0], "leak": (y == 1) & (X[:, 1] > 1)})
    with pytest.warns(ConvergenceWarning, match="separated by leak,"):
        model = LogisticRegression(C=np.inf).fit(frame, y)
    assert not model.converged_
    rest = LogisticRegression(C=np.inf).fit(frame[["age"]][~frame.leak], y[~frame.leak])
    limits = np.where(frame.leak, 1, rest.predict_proba(frame[["age"]])[:, 1])
    np.testing.assert_allclose(model.predict_proba(frame)[:, 1], limits, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "seed"),
    [(hostile_case, seed) for seed in range(HOSTILE_CASES)]
    + [
        (make, seed)
        for make in (hostile_counts, hostile_outliers)
        for seed in range(HOSTILE_CASES // 4)
    ],
)
def test_convergence_is_never_claimed_falsely(make, seed):
    X, y, weights, parameters = make(seed)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", ConvergenceWarning)
        model = LogisticRegression(**parameters).fit(X, y, weights)
    assert np.isfinite(weights_of(model)).all()
    assert model.converged_ == (not said)
    if model.converged_:
        with np.errstate(all="ignore"):
            assert gap_of(model, X, y, weights) < PROMISED_GAP
    else:
        assert np.isinf(model.C), "a penalised problem has an optimum, so the fit should find it"
