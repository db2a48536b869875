import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from benches import optimum, synthetic
from benches.optimum import Judge, Objective
from benches.problem import Answer, Problem, fitted


def by_bounded_lbfgs(objective, shape):
    """The minimum by another route: w = u - v with u, v >= 0, and numerical gradients."""

    def value(parts):
        u, v = parts.reshape(2, *shape)
        return objective.value(u - v) + np.sum(objective.l1 * (u + v - np.abs(u - v)))

    start = np.zeros(2 * np.prod(shape))
    options = {"ftol": 1e-15, "gtol": 1e-9}
    return minimize(value, start, bounds=[(0, None)] * len(start), options=options).fun


@pytest.mark.parametrize("classes", [2, 4])
def test_objective_is_scikit_learns(classes):
    X, y = synthetic.gaussian(60, 3, classes=classes)
    rng = np.random.default_rng(0)
    w, weights = rng.normal(size=(1 if classes == 2 else classes, 4)), rng.random(60)
    z = X @ w[:, :3].T + w[:, 3]
    p = expit(z[:, 0]) if classes == 2 else softmax(z, axis=1)
    loss = log_loss(y, p, sample_weight=weights, normalize=False)
    expected = 5 * loss + 0.3 * np.abs(w[:, :3]).sum() + 0.35 * np.sum(w[:, :3] ** 2)
    assert 5 * Objective(X, y, weights, 5, 0.3).value(w) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("most_factored", [0, 100])
@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize(("C", "l1_ratio"), [(np.inf, 0), (0.1, 0), (0.1, 0.5), (0.1, 1)])
def test_minimum_is_found_from_zero(classes, C, l1_ratio, most_factored, monkeypatch):
    monkeypatch.setattr(optimum, "MAX_FACTORED", most_factored)
    X, y = synthetic.gaussian(150, 3, correlation=0.5, classes=classes)
    objective = Objective(X, y, np.linspace(0.5, 2, 150), C, l1_ratio)
    shape = (1 if classes == 2 else classes, 4)
    expected = by_bounded_lbfgs(objective, shape)
    assert objective.minimum(np.zeros(shape)) == pytest.approx(expected, rel=1e-9)


def test_sparse_minimum_is_the_dense_one():
    X, y = synthetic.tfidf(200, 40)
    found = [Objective(t, y, None, 10, 1.0).minimum(np.zeros((1, 41))) for t in (X, X.toarray())]
    assert found[0] == pytest.approx(found[1], rel=1e-10)


def test_gap_does_not_trust_the_first_answer():
    y = np.array([1] * 7 + [0] * 3)
    judge = Judge(Problem(np.zeros((10, 1)), y))
    best = -(7 * np.log(0.7) + 3 * np.log(0.3))
    assert judge.gap(Answer(fitted(1, [0], [0]))) == pytest.approx(10 * np.log(2) / best - 1)
    assert judge.gap(Answer(fitted(1, [0], [np.log(7 / 3)]))) < 1e-14
    assert judge.gap(Answer(fitted(1, [np.nan], [0]))) == np.inf
