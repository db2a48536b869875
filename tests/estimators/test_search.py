"""Cross-validation and paths, against scikit-learn and against single fits."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import KFold

from fastlogreg import LogisticRegression, LogisticRegressionCV, regularization_path
from tests.estimators.samples import STORAGES, sample, weights_of
from tests.exact import PROMISED_GAP, Problem

CS = [0.003, 0.1, 3.0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scoring": "roc_auc_ovr"},
        {"refit": False},
        {"fit_intercept": False},
        {"class_weight": {0: 3.0}},
        {"class_weight": {0: 3.0}, "scoring": "accuracy"},
        {"alphas": [300, 10, 0.3]},
        {"alphas": [300, 30, 10, 3, 0.3], "refit": False},
        {"alphas": 4},
    ],
    ids=str,
)
def test_search_agrees_with_scikit_learn(settings, n_classes, legacy):
    X, y = sample(240, 6, n_classes)
    settings = settings | {"cv": 3} | ({} if "alphas" in settings else {"Cs": CS})
    settings |= {"use_legacy_attributes": True, "l1_ratios": [0.0]} if legacy else {}
    ours = LogisticRegressionCV(**settings).fit(X, y)
    exact = {"scoring": "neg_log_loss", "solver": "newton-cholesky", "tol": 1e-12}
    theirs = linear_model.LogisticRegressionCV(**exact | settings).fit(X, y)
    np.testing.assert_allclose(weights_of(ours), weights_of(theirs), atol=1e-6)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.alpha_ == pytest.approx(np.ravel(theirs.alpha_)[0])
    for name in "C_", "Cs_", "alphas_", "scores_", "coefs_paths_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        np.testing.assert_allclose(found, expected, atol=1e-6, strict=True, err_msg=name)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("storage", ["C", "frame", "CSR"])
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_search_is_a_loop_over_single_fits(scoring, storage, n_classes):
    X, y = sample(240, 6, n_classes)
    rng = np.random.default_rng(0)
    weights, offset = rng.random(240), rng.normal(size=240 if n_classes == 2 else (240, 3))
    shared = {"penalty_factor": [0, 1, 1, 2, 1, 1], "bounds": (-0.4, None)}
    folds, ratios = list(KFold(3, shuffle=True, random_state=0).split(X)), [0.2, 1.0]
    search = LogisticRegressionCV(Cs=CS, l1_ratios=ratios, cv=folds, scoring=scoring, **shared).fit(
        STORAGES[storage](X), y, weights, offset
    )

    def single(C, ratio, rows):
        model = LogisticRegression(C=C, l1_ratio=ratio, **shared)
        return model.fit(X[rows], y[rows], weights[rows], offset[rows])

    expected = np.empty((3, 2, 3))
    for fold, ratio, C in np.ndindex(expected.shape):
        train, test = folds[fold]
        predicted = single(CS[C], ratios[ratio], train).predict_proba(X[test], offset[test])
        expected[fold, ratio, C] = -log_loss(y[test], predicted, sample_weight=weights[test])
    np.testing.assert_allclose(search.scores_, expected, rtol=1e-6)
    ratio, C = np.divmod(expected.mean(axis=0).argmax(), len(CS))
    assert (search.l1_ratio_, search.C_) == (ratios[ratio], CS[C])
    final = single(search.C_, search.l1_ratio_, slice(None))
    np.testing.assert_allclose(weights_of(search), weights_of(final), atol=1e-6)


def test_a_function_scores_the_folds_and_the_model():
    def scorer(model, X, y):
        return -brier_score_loss(y, model.predict_proba(X)[:, 1])

    X, y = sample(240, 6)
    search = LogisticRegressionCV(Cs=CS, cv=KFold(3), scoring=scorer).fit(X, y)
    first_fold = LogisticRegression(C=CS[1]).fit(X[80:], y[80:])
    assert search.scores_[0, 0, 1] == pytest.approx(scorer(first_fold, X[:80], y[:80]))
    assert search.score(X, y) == scorer(search, X, y)
    by_class = search.set_params(use_legacy_attributes=True).fit(X, y).scores_
    assert by_class[1][0, 1] == pytest.approx(scorer(first_fold, X[:80], y[:80]))


@pytest.mark.parametrize("scoring", ["f1", "neg_brier_score", "average_precision"])
def test_a_scorer_takes_the_second_class_as_the_event(scoring):
    X, y = sample(240, 6)
    search = LogisticRegressionCV(Cs=CS, cv=3, scoring=scoring)
    expected = search.fit(X, y).scores_
    np.testing.assert_array_equal(search.fit(X, np.array(["no", "yes"])[y]).scores_, expected)


def test_a_row_drawn_twice_counts_twice():
    X, y = sample(240, 6)
    train = np.random.default_rng(0).integers(200, size=200)
    search = LogisticRegressionCV(Cs=[1.0], cv=[(train, np.arange(200, 240))], refit=False)
    single = LogisticRegression().fit(X[train], y[train])
    np.testing.assert_allclose(weights_of(search.fit(X, y)), weights_of(single), atol=1e-9)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("scoring", [None, "accuracy", "neg_log_loss", "neg_brier_score"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_that_is_missing_from_a_fold(n_classes, scoring):
    X, y = sample(120, 4)
    y = y * (n_classes - 2)
    y[50] = n_classes - 1
    search = LogisticRegressionCV(Cs=CS, scoring=scoring).fit(X, y)
    assert np.isfinite(search.scores_).all()
    assert search.predict_proba(X).shape == (120, n_classes)
    single = LogisticRegression(C=search.C_).fit(X, y)
    np.testing.assert_allclose(weights_of(search), weights_of(single), atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("storage", ["C", "CSR"])
@pytest.mark.parametrize("shape", [(300, 6), (8_000, 30)])
def test_every_point_of_a_path_is_an_optimum(shape, storage, n_classes, l1_ratio):
    X, y = sample(*shape, n_classes)
    path = regularization_path(STORAGES[storage](X), y, Cs=6, l1_ratio=l1_ratio)
    assert path.converged.all()
    assert path.Cs[-1] / path.Cs[0] == pytest.approx(1e3)
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        assert Problem(X, y, (1 - l1_ratio) / C, l1_ratio / C).gap(coef, intercept) < PROMISED_GAP


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [{}, {"l1_ratio": 0.5}, {"fit_intercept": False}, {"penalty_factor": [1, 0, 2, 1, 1, 1]}],
    ids=str,
)
def test_a_path_starts_where_the_first_coefficient_enters(settings, n_classes):
    X, y = sample(300, 6, n_classes)
    path = regularization_path(X, y, Cs=2, span=1.01, **settings)
    penalised = np.delete(path.coefs, 1, axis=2) if "penalty_factor" in settings else path.coefs
    assert penalised.any(axis=(1, 2)).tolist() == [False, True]


def test_a_path_keeps_the_order_given_and_takes_the_estimators_options():
    X, y = sample(300, 6)
    rows = {"sample_weight": np.arange(300) % 3, "offset": X[:, 0] ** 2}
    settings = {"l1_ratio": 0.5, "class_weight": "balanced", "bounds": (None, 0.2)}
    path = regularization_path(X, y, Cs=[1.0, np.inf, 0.01], **rows, **settings)
    assert path.Cs.tolist() == [1.0, np.inf, 0.01]
    for C, coef in zip(path.Cs, path.coefs, strict=True):
        single = LogisticRegression(C=C, **settings).fit(X, y, **rows)
        np.testing.assert_allclose(coef, single.coef_, atol=1e-7)


@pytest.mark.parametrize("verbose", [0, 1])
def test_progress_is_shown_on_request(verbose, capsys):
    X, y = sample(300, 6)
    for fit, last_words in [
        (lambda: LogisticRegression(verbose=verbose).fit(X, y), "cost"),
        (lambda: LogisticRegressionCV(Cs=3, cv=2, verbose=verbose).fit(X, y), "6/6"),
        (lambda: regularization_path(X, y, Cs=4, verbose=verbose), "4/4"),
    ]:
        fit()
        printed = capsys.readouterr()
        assert not printed.out
        assert last_words in printed.err if verbose else not printed.err
