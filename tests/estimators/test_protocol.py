"""scikit-learn's own checks, and its meta-estimators."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from fastlogreg import LogisticRegression, LogisticRegressionCV

ESTIMATORS = [LogisticRegression, LogisticRegressionCV]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    return X, (X[:, :3] @ [2, -2, 1] > rng.logistic(size=400)).astype(int)


@parametrize_with_checks([LogisticRegression(), LogisticRegressionCV()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_column_names_are_held_to(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_parameter_of_scikit_learn_is_accepted(kind):
    theirs = getattr(linear_model, kind.__name__)().get_params()
    dropped = {"penalty", "n_jobs"}  # scikit-learn 1.9 had these
    assert set(kind().get_params()) == {*theirs, *dropped, "penalty_factor", "bounds"}


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_solver_name_of_scikit_learn_is_accepted(kind, data):
    (names,) = getattr(linear_model, kind.__name__)._parameter_constraints["solver"]
    expected = kind().fit(*data).coef_
    for name in names.options:
        np.testing.assert_array_equal(kind(solver=name).fit(*data).coef_, expected)


@pytest.mark.parametrize("alpha", [0, 0.25, 40])
def test_alpha_is_that_of_scikit_learn(alpha, data):
    theirs = linear_model.LogisticRegression(alpha=alpha, solver="newton-cholesky", tol=1e-12)
    ours = LogisticRegression(alpha=alpha, tol=1e-8).fit(*data)
    np.testing.assert_allclose(ours.coef_, theirs.fit(*data).coef_, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LogisticRegression(alpha=2, C=3), "'C' .* when 'alpha' is set"),
        (LogisticRegression(alpha=-1), "'alpha' .* at least 0"),
        (LogisticRegression(alpha=np.inf), "'alpha' .* finite"),
        (LogisticRegressionCV(alphas=3, Cs=[1, 2]), "'Cs' .* when 'alphas' is set"),
        (LogisticRegressionCV(alphas=[1, -1]), "'alphas' .* none negative"),
        (LogisticRegressionCV(alphas=0), "'alphas' .* positive integer"),
    ],
)
def test_a_strength_is_given_once_and_in_range(model, cause, data):
    with pytest.raises(ValueError, match=cause):
        model.fit(*data)


def test_grid_search_over_a_pipeline_agrees_with_scikit_learn(data):
    def search(model):
        grid = {"logisticregression__alpha": [0.001, 0.1, 10]}
        pipeline = make_pipeline(StandardScaler(), model)
        return GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(*data).cv_results_

    ours, theirs = search(LogisticRegression()), search(linear_model.LogisticRegression(tol=1e-10))
    np.testing.assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], rtol=1e-6)


def test_calibration_and_selection(data):
    X, y = data
    assert CalibratedClassifierCV(LogisticRegression()).fit(X, y).score(X, y) > 0.7
    selector = SelectFromModel(LogisticRegression(C=0.03, l1_ratio=1.0)).fit(X, y)
    kept = set(selector.get_support(indices=True))
    assert kept
    assert kept <= {0, 1, 2}


def test_metadata_is_routed(data):
    X, y = data
    rng = np.random.default_rng(0)
    offset, groups = rng.normal(size=len(y)), np.arange(len(y)) % 4
    folds = list(GroupKFold(4).split(X, y, groups))
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(offset=True).set_score_request(offset=True)
        routed = cross_validate(model, X, y, cv=folds, params={"offset": offset})
        search = LogisticRegressionCV(Cs=3, cv=GroupKFold(4)).fit(X, y, groups=groups)
    train, test = folds[0]
    direct = LogisticRegression().fit(X[train], y[train], offset=offset[train])
    assert routed["test_score"][0] == direct.score(X[test], y[test], offset=offset[test])
    explicit = LogisticRegressionCV(Cs=3, cv=folds).fit(X, y)
    np.testing.assert_array_equal(search.scores_, explicit.scores_)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_names_only_the_public_class(kind):
    X, y = load_iris(return_X_y=True)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = kind(bounds=(-5, 5)).fit(X, y)
    stored = pickle.dumps(model, protocol=2)
    names = {name for op, name, _ in pickletools.genops(stored) if op.name == "GLOBAL"}
    foreign = {name for name in names if not name.startswith(("numpy", "_codecs", "__builtin__"))}
    assert foreign == {f"fastlogreg {kind.__name__}"}
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))
    assert not hasattr(clone(model), "coef_")
