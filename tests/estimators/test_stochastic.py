"""`solver="sgd"` and `partial_fit`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastlogreg import LogisticRegression

STORAGES = {"C": np.asarray, "frame": pd.DataFrame, "csr": sparse.csr_array}
PENALTIES = {
    "L2": {"C": 0.1},
    "L1": {"C": 0.03, "l1_ratio": 1.0},
    "none": {"C": np.inf},
    "all terms": {
        "C": 0.05,
        "l1_ratio": 0.5,
        "penalty_factor": np.arange(9) / 4,
        "bounds": (-0.3, np.linspace(0.1, 1, 9)),
    },
}


def data(n_classes=2, n=600, d=9):
    """Half of the values are zero, and only the first four columns matter."""
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.5)
    scores = X[:, :4] @ rng.normal(size=(4, n_classes)) + rng.normal(size=n_classes) / 2
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def unscaled(X):
    units = np.logspace(-2, 6, X.shape[1])
    return (X + 1e3) * units


def stream(model, X, y, size, **per_row):
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        chunk = {name: values[rows] for name, values in per_row.items()}
        model.partial_fit(X[rows], y[rows], classes=np.unique(y), **chunk)
    return model


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([LogisticRegression(solver="sgd", tol=1e-10)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("n_classes", [2, 3, 10])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("extras", [False, True])
def test_sgd_reaches_the_default_solvers_optimum(storage, n_classes, penalty, extras):
    X, y = data(n_classes)
    rng, per_row = np.random.default_rng(0), {}
    if extras:
        offset = rng.normal(size=len(y) if n_classes == 2 else (len(y), n_classes))
        per_row = {"sample_weight": rng.integers(3, size=len(y)), "offset": offset}
    options = PENALTIES[penalty] | {"fit_intercept": not extras, "tol": 1e-7}
    exact = LogisticRegression(**options).fit(X, y, **per_row)
    model = LogisticRegression(solver="sgd", **options).fit(STORAGES[storage](X), y, **per_row)
    assert model.converged_
    assert_allclose(model.predict_proba(STORAGES[storage](X)), exact.predict_proba(X), atol=1e-5)
    if n_classes == 2:
        assert_array_equal(model.coef_ == 0, exact.coef_ == 0)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_sgd_needs_no_scaling(n_classes):
    X, y = data(n_classes, n=40_000)
    X = unscaled(X)
    model = LogisticRegression(solver="sgd").fit(X, y)
    assert model.n_iter_[0] < 20
    assert_allclose(
        model.predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X), atol=1e-3
    )


def test_sgd_admits_to_stopping_short():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(solver="sgd", max_iter=2).fit(X, y)
    assert not model.converged_
    assert model.score(X, y) > 0.93


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("form", [unscaled, sparse.csr_array])
@pytest.mark.parametrize("size", [50, 5000])
def test_one_pass_in_chunks_comes_near_the_optimum(n_classes, form, size):
    X, y = data(n_classes, n=20_000)
    X = form(X)
    model, exact = stream(LogisticRegression(), X, y, size), LogisticRegression().fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, exact.predict_proba(X)) + 0.005


def test_single_rows_and_a_column_that_starts_narrow():
    X, y = data(n=1500)
    X[:20, 0] *= 1e-7
    model, exact = stream(LogisticRegression(C=np.inf), X, y, 1), LogisticRegression().fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, exact.predict_proba(X)) + 0.02


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_partial_fit_has_the_objective_of_all_rows_so_far(form):
    X, y = data(n=40_000)
    rng = np.random.default_rng(0)
    per_row = {"sample_weight": 1 + 2 * y * rng.random(len(y)), "offset": X[:, 5]}
    options = {"C": 3e-4, "class_weight": {0: 2, 1: 1}, "bounds": (-0.2, None)}
    model = stream(LogisticRegression(**options), form(X), y, 2000, **per_row)
    exact = LogisticRegression(**options).fit(X, y, **per_row)
    assert model.coef_.min() >= -0.2
    assert_allclose(model.coef_, exact.coef_, atol=0.06)


def test_step_state_survives_pickling_as_plain_values():
    X, y = data()
    model = stream(LogisticRegression(random_state=1), X, y, 100)
    saved = pickle.dumps(model)
    assert saved.count(b"fastlogreg") == 1
    copy = pickle.loads(saved).partial_fit(X, y)
    assert_array_equal(copy.coef_, model.partial_fit(X, y).coef_)


def test_partial_fit_goes_on_gently_from_a_fit():
    X, y = data(n=50_000)
    model = LogisticRegression().fit(unscaled(X), y)
    before = model.predict_proba(unscaled(X))
    change = np.abs(model.partial_fit(unscaled(X)[:50], y[:50]).predict_proba(unscaled(X)) - before)
    assert 0 < change.mean() < 0.02


def test_chunks_may_lack_classes_and_labels_may_be_text():
    X, y = data(3)
    names = np.array(["cat", "dog", "emu"])
    model = LogisticRegression().partial_fit(
        X[y == 2], names[y[y == 2]], classes=["emu", "cat", "dog"]
    )
    assert_array_equal(model.classes_, names)
    assert set(model.predict(X)) == {"emu"}


def test_partial_fit_names_what_is_wrong_and_keeps_the_model():
    X, y = data()
    with pytest.raises(ValueError, match="classes must be passed"):
        LogisticRegression().partial_fit(X, y)
    with pytest.raises(ValueError, match="class_weight"):
        LogisticRegression(class_weight="balanced").partial_fit(X, y, [0, 1])
    model = LogisticRegression().partial_fit(X, y, [0, 1])
    before, holed = pickle.dumps(model), X.copy()
    holed[7, 2] = np.nan
    for arguments, words in [
        ((X, y + 1), r"\[2\], which is not among"),
        ((X, y, [0, 1, 2]), "not the same"),
        ((X[:, 1:], y), "8 features"),
        ((X, y[1:]), "600 rows"),
        ((holed, y), "NaN at row 7, column 2"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.partial_fit(*arguments)
    assert pickle.dumps(model) == before
