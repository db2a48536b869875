"""Every feature with every other, held to the independent optimum and to published fits."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastlogreg import LogisticRegression
from tests.estimators.samples import STORAGES, sample, weights_of, words
from tests.exact import PROMISED_GAP, Problem, assert_optimal, problem_of

PENALTIES = {
    "none": {"C": np.inf},
    "L2": {"C": 0.5},
    "L1": {"C": 0.02, "l1_ratio": 1.0},
    "net": {"C": 0.02, "l1_ratio": 0.5},
}
# The solver takes exact steps on a small table, and works from samples of a tall one.
SIZES = {"small": (300, 6), "tall": (30_000, 12)}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("storage", STORAGES)
def test_storage_classes_penalty_weights_and_intercept(storage, n_classes, penalty):
    X, y = sample(*SIZES["small"], n_classes)
    uneven = np.random.default_rng(0).lognormal(size=len(y))
    for weights, intercept in product([None, uneven], [True, False]):
        model = LogisticRegression(fit_intercept=intercept, **PENALTIES[penalty])
        assert_optimal(model.fit(STORAGES[storage](X), y, weights), X, y, weights)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("storage", ["C", "frame", "CSR"])
@pytest.mark.parametrize("size", SIZES)
def test_options_alone_and_together(size, storage, n_classes, penalty):
    X, y = sample(*SIZES[size], n_classes)
    rng = np.random.default_rng(1)
    options = {
        "penalty_factor": np.resize([1, 0, 30, 0.2], X.shape[1]),
        "bounds": (np.resize([0, -np.inf, -0.1], X.shape[1]), 0.3),
        "class_weight": {0: 3.0, 1: 0.5},
        "offset": rng.normal(size=len(y) if n_classes == 2 else (len(y), n_classes)),
        "sample_weight": rng.integers(3, size=len(y)),
    }
    alone = [[name] for name in options] if size == "small" else [[]]
    for names in [*alone, options]:
        chosen = {name: options[name] for name in names}
        offset, weights = chosen.pop("offset", None), chosen.pop("sample_weight", np.ones(len(y)))
        model = LogisticRegression(**PENALTIES[penalty], **chosen)
        model.fit(STORAGES[storage](X), y, weights, offset)
        by_class = np.array([3, 0.5, 1])[y] if "class_weight" in names else 1
        assert_optimal(model, X, y, weights * by_class, offset)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 4.0}])
def test_scikit_learn_states_the_same_problem(class_weight, n_classes):
    X, y = sample(300, 6, n_classes)
    y, weights = np.array(["c", "a", "b"])[y], np.arange(300) % 3
    class_weight = {"a": 4.0} if isinstance(class_weight, dict) else class_weight
    ours = LogisticRegression(class_weight=class_weight).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(class_weight=class_weight, solver="newton-cholesky")
    theirs.set_params(tol=1e-12).fit(X, y, weights)
    np.testing.assert_allclose(weights_of(ours), weights_of(theirs), atol=1e-7)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in "decision_function", "predict_proba", "predict_log_proba":
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1", "solver": "liblinear"}, {"l1_ratio": 1.0}),
        ({"penalty": "l2", "l1_ratio": 0.5, "solver": "saga"}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.5}, {"l1_ratio": 0.5}),
        ({"penalty": None, "C": 0.01}, {"C": np.inf}),
        ({"tol": 0.1, "dual": True, "intercept_scaling": 5}, {}),
    ],
)
def test_the_settings_of_existing_scripts(old, new):
    X, y = sample(300, 6)
    fits = [weights_of(LogisticRegression(**settings).fit(X, y)) for settings in (old, new)]
    np.testing.assert_array_equal(*fits)


@pytest.mark.parametrize("storage", ["C", "CSR"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_l1_zeros_are_exact(storage, n_classes):
    X, y = sample(*SIZES["tall"], n_classes)
    model = LogisticRegression(C=0.001, l1_ratio=1.0).fit(STORAGES[storage](X), y)
    problem = problem_of(model, X, y)
    gradient = problem.at(problem.centred(model.coef_, model.intercept_))[1][:, :-1]
    held_at_zero = np.abs(gradient) < 0.99 / model.C
    assert held_at_zero.any()
    assert not model.coef_[held_at_zero].any()


def test_each_class_may_have_its_own_bounds():
    X, y = sample(300, 6, 3)
    lower = np.where(np.eye(3, 6), 0.5, -np.inf)
    assert_optimal(LogisticRegression(bounds=(lower, np.inf)).fit(X, y), X, y)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_warm_start_saves_passes_and_cannot_mislead(n_classes, penalty):
    X, y = sample(*SIZES["tall"], n_classes)
    model = LogisticRegression(warm_start=True, **PENALTIES[penalty])
    cold_passes = model.fit(X, y).n_passes_
    assert model.fit(X, y).n_passes_ < cold_passes
    model.coef_ *= -1e3
    assert_optimal(model.fit(X, y), X, y)
    assert_optimal(model.fit(X[:300, :4], y[:300]), X[:300, :4], y[:300])


def test_an_unfinished_fit_says_so():
    X, y = sample(300, 6)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(max_iter=1).fit(X, y)
    assert not model.converged_
    assert model.n_iter_.tolist() == [1]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("storage", ["dense", "sparse"])
class TestMoreColumnsThanRows:
    @pytest.fixture
    def data(self, storage, n_classes):
        if storage == "dense":
            return sample(100, 2_000, n_classes)
        return words(200, 10_000, 40, n_classes)

    @pytest.mark.parametrize("C", [1.0, 100.0])
    def test_l2(self, data, C):
        """The optimum lies in the span of the rows, where Newton's method is cheap."""
        X, y = data
        model = LogisticRegression(C=C).fit(X, y)
        whole = problem_of(model, X, y)
        basis = np.linalg.qr(whole.design[:, :-1].T)[0]
        narrow = Problem(X @ basis, y, l2=1 / C)
        best = narrow.at(narrow.newton(narrow.centred(model.coef_ @ basis, model.intercept_)))[0]
        assert model.converged_
        assert whole.at(whole.centred(model.coef_, model.intercept_))[0] / best < 1 + PROMISED_GAP

    @pytest.mark.parametrize("l1_ratio", [0.8, 1.0])
    def test_l1(self, data, l1_ratio):
        assert_optimal(LogisticRegression(l1_ratio=l1_ratio).fit(*data), *data)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_millions_of_sparse_columns(l1_ratio):
    narrow, y = words(3_000, 200, 8)
    places = np.arange(200) * 10_000
    X = sparse.csr_array((narrow.data, places[narrow.indices], narrow.indptr), (3_000, 2_000_000))
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert not np.delete(model.coef_, places, axis=1).any()
    scores, model.coef_ = model.decision_function(X), model.coef_[:, places]
    assert_optimal(model, narrow, y)
    np.testing.assert_allclose(scores, narrow @ model.coef_[0] + model.intercept_, atol=1e-12)


def test_two_hundred_classes():
    X, y = sample(2_000, 2, 200)
    model = LogisticRegression().fit(X, y)
    assert_optimal(model, X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("number", range(9))
def test_glmnet(number, answers, shared_data):
    answer = answers[f"enet_binomial_{number}"]
    table, options = pd.read_csv(shared_data / answer["file"]), answer["options"]
    X = table[answer["features"]]
    model = LogisticRegression(
        C=1 / (len(X) * options["lambda"]), l1_ratio=options["l1_ratio"], fit_intercept=False
    ).fit((X - X.mean()) / X.std(), table["y"])
    expected = [answer["coef"][name] for name in model.feature_names_in_]
    np.testing.assert_allclose(model.coef_[0], expected, rtol=0, atol=answer["abs_tol"])
    np.testing.assert_array_equal(model.coef_[0] == 0, np.equal(expected, 0))


@pytest.mark.parametrize(
    "name", ["testSet_mle", "horseColic_mle", "ex2data1", "ex2data2_coef", "ex2data2_accuracy"]
)
def test_tutorial_optima(name, answers, shared_data):
    answer, C = answers[name], np.inf
    X = pd.read_csv(shared_data / answer["file"], sep=answer["sep"], names=answer["columns"])
    y = X.pop("y")
    if name.startswith("ex2data2"):
        powers = [(i, j) for i in range(7) for j in range(7 - i) if i + j]
        X, C = pd.DataFrame({f"x1^{i}*x2^{j}": X.x1**i * X.x2**j for i, j in powers}), 1.0
    model = LogisticRegression(C=C).fit(X, y)
    found = dict(zip([*X, "Intercept"], weights_of(model)[0], strict=True))
    found["accuracy"] = model.score(X, y)
    expected = answer["coef"] | {key: answer[key] for key in ["accuracy"] if key in answer}
    close = pytest.approx(expected, rel=answer.get("rel_tol"), abs=answer.get("abs_tol"))
    assert {term: found[term] for term in expected} == close


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_weak_l1_on_many_rare_words(n_classes, intercept):
    """Words that share their few rows are nearly parallel, which a diagonal model cannot see."""
    X, y = words(300, 20_000, 30, n_classes)
    X.data *= np.random.default_rng(0).uniform(0.5, 1, X.nnz)
    weights, offset = np.arange(300) % 3, np.cos(np.arange(300 * n_classes)).reshape(300, -1)
    offset = offset if n_classes > 2 else offset[:, 0]
    model = LogisticRegression(C=100, l1_ratio=1.0, fit_intercept=intercept, bounds=(-3, np.inf))
    assert_optimal(model.fit(X, y, weights, offset), X, y, weights, offset)
    assert model.n_passes_ < 200
