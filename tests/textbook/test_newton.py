import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlogreg
from fastlogreg import reference
from tests.textbook.problems import STORAGES, both, exam_scores, problem


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("damped", [True, False])
def test_matches_the_reference(storage, damped):
    X, y, w = problem(300, 9)
    ours, expected = (
        lib.newton(STORAGES[storage](X), y, damped=damped, start=w)
        for lib in (fastlogreg, reference)
    )
    assert ours.status == expected.status == "converged"
    assert_allclose(ours.history.coef, expected.history.coef, atol=1e-11)
    assert_allclose(ours.history.cost, expected.history.cost, rtol=1e-12)
    assert np.abs(reference.gradient(X, y, ours.coef)).max() < 1e-14


@both
def test_undamped_is_the_pseudo_inverse_step(lib):
    X, y, w = problem()
    X[:, 3], w = X[:, 2], w / 4
    step = np.linalg.pinv(reference.hessian(X, y, w)) @ reference.gradient(X, y, w)
    assert_allclose(lib.newton(X, y, damped=False, start=w, iterations=1).coef, w - step)


@both
@pytest.mark.parametrize("start", [5, -5, 1.4, 800, -1e300])
def test_intercept_only_from_afar(lib, start):
    result = lib.newton(np.ones((15, 1)), [1] * 10 + [0] * 5, start=[start])
    assert result.status == "converged"
    assert_allclose(result.coef, [np.log(2)], rtol=1e-12)


@both
def test_undamped_admits_to_diverging(lib):
    with pytest.warns(RuntimeWarning, match="Diverged"):
        result = lib.newton(np.ones((15, 1)), [1] * 10 + [0] * 5, start=[5], damped=False)
    assert result.status == "diverged"


@both
def test_recovers_a_coefficient_whose_curvature_has_underflowed(lib):
    X, y, _ = problem(20_000)
    X[:, 3] = np.arange(len(y)) < 10
    y[:10] = [0] + [1] * 9
    best = reference.newton(X, y).coef
    start = np.append(best[:3], 900)
    assert reference.loss(X, y, start) < np.log(2)
    assert reference.hessian(X, y, start)[3, 3] == 0
    result = lib.newton(X, y, start=start)
    assert result.status == "converged"
    assert_allclose(result.coef, best, rtol=1e-9)


@both
@pytest.mark.parametrize(("shift", "scale"), [(1e4, 1e4), (1e4, 1e-1), (1.7e9, 1e6), (1.7e12, 1e6)])
def test_units_do_not_change_the_probabilities(lib, shift, scale):
    X, y, _ = problem(500)
    moved = X * [1, scale, 1, 1 / scale] + [0, shift, 0, 0]
    result = lib.newton(moved, y)
    assert result.status == "converged"
    assert_allclose(moved @ result.coef, X @ reference.newton(X, y).coef, atol=1e-6)


@both
@pytest.mark.parametrize("value", [1e9, -1e9, 1e15, 1e25])
def test_an_outlier_does_not_fake_convergence(lib, value):
    X, y, w = problem(500)
    without = reference.newton(X[1:], y[1:]).coef
    X[0, 2], y[0] = value, value * w[2] > 0
    result = lib.newton(X, y)
    assert result.status == "converged"
    assert_allclose(result.coef, without, atol=1e-8)


@both
def test_aliased_and_empty_columns(lib):
    X, y, _ = problem()
    wide = np.column_stack([X, X[:, 1] - 2 * X[:, 2], 1 - X[:, 3], np.zeros(len(y))])
    result = lib.newton(wide, y)
    assert result.status == "converged"
    assert np.abs(result.coef).max() < 10
    assert_allclose(wide @ result.coef, X @ reference.newton(X, y).coef, atol=1e-9)


@both
def test_separation_is_never_called_convergence(lib):
    X, y, _ = problem()
    complete = lib.newton(X, X[:, 1] > 0)
    assert complete.status == "separated"
    assert ((X @ complete.coef > 0) == (X[:, 1] > 0)).all()
    X[:, 3] = y * (np.arange(len(y)) < 20)
    assert lib.newton(X, y).status == "iteration limit"


@both
def test_the_loss_never_rises_from_any_start(lib):
    X, y = exam_scores()
    best = reference.newton(X, y)
    rng = np.random.default_rng(0)
    for start in [
        np.ones(3),
        3 * best.coef,
        *(rng.normal(size=(20, 3)) * np.logspace(-3, 9, 20)[:, None]),
    ]:
        result = lib.newton(X, y, start=start)
        assert result.status == "converged"
        assert_allclose(result.coef, best.coef, rtol=1e-9)
        assert (np.diff(result.history.cost) < 1e-12).all()


@both
@pytest.mark.parametrize("name", ["testSet_mle", "horseColic_mle", "ex2data1"])
def test_tutorial_answers(lib, shared_data, answers, name):
    answer = answers[name]
    data = np.loadtxt(shared_data / answer["file"], delimiter=answer["sep"])
    X, y = np.column_stack([np.ones(len(data)), data[:, :-1]]), data[:, -1]
    for start in (None, np.ones(X.shape[1])):
        assert_allclose(
            lib.newton(X, y, start=start).coef,
            list(answer["coef"].values()),
            rtol=answer.get("rel_tol", 0),
            atol=answer.get("abs_tol", 0),
        )
    assert lib.gradient_descent(X, y).cost < np.log(2)
    assert lib.sgd(X, y).cost < np.log(2)
