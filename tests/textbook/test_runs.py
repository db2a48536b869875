"""What the three solvers have in common."""

from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import fastlogreg
from fastlogreg import Decay, reference
from tests.textbook.problems import STORAGES, both, problem

COUNTS = {"gradient_descent": "iterations", "sgd": "updates", "newton": "iterations"}
solvers = pytest.mark.parametrize("solver", COUNTS)


@both
@solvers
def test_history_runs_from_the_start_to_the_result(lib, solver):
    X, y, w = problem()
    start = -w
    result = getattr(lib, solver)(X, y, start=start, record_every=2, **{COUNTS[solver]: 3})
    history = result.history
    assert (result.status, result.iterations) == ("iteration limit", 3)
    assert_array_equal(start, -w)
    assert_array_equal(history.updates, [0, 2, 3])
    assert_array_equal(history.coef[[0, -1]], [start, result.coef])
    assert_allclose(history.cost, [reference.loss(X, y, coef) for coef in history.coef])
    assert_allclose(history.passes, history.updates / (200 if solver == "sgd" else 1))
    assert (np.diff(history.seconds) >= 0).all()


@both
@solvers
def test_no_updates_give_the_start(lib, solver):
    X, y, w = problem()
    result = getattr(lib, solver)(X, y, start=w, **{COUNTS[solver]: 0})
    assert_array_equal(result.coef, w)
    assert result.cost == pytest.approx(reference.loss(X, y, w))


@both
@solvers
def test_a_time_limit_ends_an_endless_run(lib, solver):
    X, y, _ = problem()
    limit = 0 if solver == "newton" else 0.05
    result = getattr(lib, solver)(X, y, time_limit=limit, **{COUNTS[solver]: 10**15})
    assert result.status == "time limit"
    assert len(result.history) <= 1002


@pytest.mark.parametrize("solver", ["gradient_descent", "sgd"])
@pytest.mark.parametrize("n", [200, 100_000])
def test_ctrl_c_ends_an_endless_run(solver, n):
    X, y, _ = problem(n)
    solve = getattr(fastlogreg, solver)
    solve(X, y, **{COUNTS[solver]: 1})  # so that the interrupt does not land in the compiler

    def run_until_interrupted():
        Timer(0.05, interrupt_main).start()
        solve(X, y, **{COUNTS[solver]: 10**15})

    with pytest.raises(KeyboardInterrupt):
        run_until_interrupted()


@both
@solvers
def test_progress_goes_to_stderr_only_when_asked(lib, solver, capsys):
    X, y, _ = problem()
    quiet = getattr(lib, solver)(X, y, **{COUNTS[solver]: 3})
    assert capsys.readouterr() == ("", "")
    shown = getattr(lib, solver)(X, y, progress=True, **{COUNTS[solver]: 3})
    assert "3/3" in capsys.readouterr().err
    assert_array_equal(shown.coef, quiet.coef)


@both
@solvers
@pytest.mark.parametrize("storage", ["C", "csr"])
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e100, "1e.100")]
)
def test_a_bad_cell_is_named(lib, solver, storage, value, word):
    X, y, _ = problem()
    X[17, 2] = value
    given_step = [{"step": 0.1}] if solver != "newton" and not np.isfinite(value) else []
    for options in [{}, *given_step]:
        with pytest.raises(ValueError, match=f"{word}.*row 17, column 2"):
            getattr(lib, solver)(STORAGES[storage](X), y, **options)


@both
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("step", 0),
        ("step", -1),
        ("step", np.nan),
        ("step", "fast"),
        ("rule", "momentum"),
        ("reduction", "none"),
        ("epochs", -1),
        ("updates", 2.5),
        ("batch_size", 0),
        ("record_every", 0),
        ("tol", -1),
        ("time_limit", -1),
        ("start", [1, 2]),
    ],
)
def test_a_bad_setting_is_named(lib, name, value):
    X, y, _ = problem()
    with pytest.raises(ValueError, match=name):
        lib.sgd(X, y, **{name: value})


def test_decay_must_give_a_step():
    for a, floor in [(0, 0), (-1, 1), (1, np.inf)]:
        with pytest.raises(ValueError, match=r"floor|^a "):
            Decay(a, floor)


@solvers
def test_the_bits_do_not_depend_on_threads(solver):
    X, y, _ = problem(60_000, 20)

    def fit(_=None):
        result = getattr(fastlogreg, solver)(
            X, y, **{COUNTS[solver]: 150_000 if solver == "sgd" else 3}
        )
        return np.append(result.coef, result.history.cost)

    with threadpool_limits(1):
        alone = fit()
    with ThreadPoolExecutor(4) as pool:
        for together in pool.map(fit, range(4)):
            assert_array_equal(together, alone)
