import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastlogreg
from fastlogreg import Decay, reference
from fastlogreg.runs.steps import RULES
from tests.textbook.problems import STORAGES, both, exam_scores, problem, tables

LIBS = (fastlogreg, reference)

pytestmark = pytest.mark.filterwarnings("ignore:Diverged")
solvers = pytest.mark.parametrize("solver", ["gradient_descent", "sgd"])


@st.composite
def settings(draw):
    """Steps small enough that rounding is not amplified."""
    return {
        "rule": draw(st.sampled_from(RULES)),
        "step": draw(st.sampled_from([None, 1e-4, Decay(1e-3, 1e-5)])),
        "reduction": draw(st.sampled_from(["mean", "sum"])),
        "record_every": draw(st.sampled_from([None, 1, 7])),
    }


def assert_same_run(ours, expected, atol=1e-9):
    assert (ours.status, ours.iterations) == (expected.status, expected.iterations)
    assert_allclose(ours.coef, expected.coef, atol=atol)
    assert_array_equal(ours.history.updates, expected.history.updates)
    assert_allclose(ours.history.coef, expected.history.coef, atol=atol)
    assert_allclose(ours.history.cost, expected.history.cost, atol=atol)


@given(tables(), settings())
def test_descent_matches_the_reference(table, options):
    X, y, w = table
    options |= {"iterations": 20, "start": w}
    assert_same_run(
        fastlogreg.gradient_descent(X, y, **options), reference.gradient_descent(X, y, **options)
    )


@given(tables(), settings(), st.sampled_from([1, 1, 3, 32, 5000]), st.booleans(), st.integers(0, 9))
def test_sgd_matches_the_reference(table, options, batch_size, replace, seed):
    X, y, w = table
    options |= {
        "updates": 45,
        "start": w,
        "batch_size": batch_size,
        "replace": replace,
        "seed": seed,
    }
    assert_same_run(fastlogreg.sgd(X, y, **options), reference.sgd(X, y, **options))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("storage", ["C", "F", "csr"])
def test_large_tables_match_the_reference(rule, storage):
    X, y, _ = problem(40_001, 12)
    X = STORAGES[storage](X)
    for solver, options in [
        ("gradient_descent", {"iterations": 5}),
        ("sgd", {"epochs": 3, "batch_size": 300}),
    ]:
        ours, expected = (getattr(lib, solver)(X, y, rule=rule, **options) for lib in LIBS)
        assert_same_run(ours, expected)


@solvers
def test_long_runs_thin_their_history_alike(solver):
    X, y, _ = problem(6, 2, seed=3)
    options = {"iterations" if solver == "gradient_descent" else "epochs": 4321, "step": 0.01}
    ours, expected = (getattr(lib, solver)(X, y, **options) for lib in LIBS)
    assert_same_run(ours, expected)
    assert_array_equal(ours.history.passes, [*range(0, 4321, 8), 4321])


@both
@pytest.mark.parametrize("rule", RULES)
def test_rules_are_those_of_pytorch(lib, rule):
    torch = pytest.importorskip("torch")
    X, y, start = problem()
    w = torch.tensor(start, requires_grad=True)
    optimiser = {
        "plain": lambda: torch.optim.SGD([w], lr=0.1),
        "adam": lambda: torch.optim.Adam([w]),
        "rmsprop": lambda: torch.optim.RMSprop([w]),
        "adagrad": lambda: torch.optim.Adagrad([w]),
    }[rule]()
    for _ in range(12):
        optimiser.zero_grad()
        scores, labels = torch.tensor(X) @ w, torch.tensor(y, dtype=torch.float64)
        torch.nn.functional.binary_cross_entropy_with_logits(scores, labels).backward()
        optimiser.step()
    options = {"rule": rule, "start": start, "step": 0.1 if rule == "plain" else None}
    expected = w.detach().numpy()
    assert_allclose(lib.gradient_descent(X, y, iterations=12, **options).coef, expected, rtol=1e-10)
    assert_allclose(lib.sgd(X, y, epochs=12, batch_size=200, **options).coef, expected, rtol=1e-10)


@both
@pytest.mark.parametrize(
    ("step", "expected", "tolerance"),
    [
        (0.001, [4.12414349, 0.48007329, -0.6168482], 1e-8),
        (0.01, [12.78439, 1.11821, -1.74083], 1e-5),
    ],
)
def test_the_published_gradient_ascent(lib, shared_data, step, expected, tolerance):
    data = np.loadtxt(shared_data / "tutorials" / "testSet.txt")
    X = np.column_stack([np.ones(100), data[:, :2]])
    result = lib.gradient_descent(X, data[:, 2], step=step, reduction="sum", start=np.ones(3))
    assert_allclose(result.coef, expected, rtol=0, atol=tolerance)


def rows_seen(lib, n, **options):
    """With an identity for X, an update changes just the coefficients of its rows."""
    history = lib.sgd(np.eye(n), np.ones(n), step=0.1, record_every=1, **options).history
    return np.diff(history.coef, axis=0) != 0


@both
@pytest.mark.parametrize("batch_size", [1, 4])
def test_each_row_is_used_once_an_epoch(lib, batch_size):
    epochs = rows_seen(lib, 10, epochs=3, batch_size=batch_size).reshape(3, -1, 10)
    assert (epochs.sum(axis=1) == 1).all()
    assert not np.array_equal(epochs[0], epochs[1])


@both
@pytest.mark.parametrize("batch_size", [1, 5, 15])
def test_fresh_batches_hold_distinct_rows_drawn_evenly(lib, batch_size):
    seen = rows_seen(lib, 20, updates=2000, batch_size=batch_size, replace=True)
    assert (seen.sum(axis=1) == batch_size).all()
    assert_allclose(seen.mean(axis=0), batch_size / 20, atol=0.035)
    assert (seen[0::2] & seen[1::2]).any()


@both
def test_decay_counts_epoch_and_position_from_zero(lib):
    history = lib.sgd(
        np.ones((3, 1)), np.ones(3), epochs=2, step=Decay(4, 0.01), record_every=1
    ).history
    w = history.coef[:, 0]
    steps = np.diff(w) / reference.sigmoid(-w[:-1])
    assert_allclose(steps, 4 / np.array([1, 2, 3, 2, 3, 4]) + 0.01)


@both
@pytest.mark.parametrize("replace", [False, True])
def test_the_seed_fixes_the_run_whatever_its_length(lib, replace):
    X, y, _ = problem()
    short, long, other = (
        lib.sgd(X, y, updates=updates, seed=seed, batch_size=3, replace=replace, record_every=1)
        for updates, seed in [(90, 1), (400, 1), (90, 2)]
    )
    assert_array_equal(short.coef, long.history.coef[90])
    assert not np.array_equal(short.coef, other.coef)


@solvers
def test_watching_a_run_does_not_change_its_bits(solver):
    X, y, _ = problem(20)
    solve = getattr(fastlogreg, solver)
    for options in [{"record_every": 1}, {"record_every": 77}, {"tol": 0}, {"time_limit": 1e6}]:
        assert_array_equal(solve(X, y, **options).coef, solve(X, y).coef)


def awkward_problems():
    X, y, _ = problem(150)
    rng = np.random.default_rng(1)
    yield "exam scores", *exam_scores()
    yield "huge", X * 1e12, y
    yield "tiny", X * 1e-12, y
    yield "Unix time", np.column_stack([X, 1.7e9 + 1e6 * X[:, 1]]), y
    yield "heavy tails", X * rng.standard_cauchy((150, 1)), y
    yield "pure noise", X[:, :2], rng.permutation(np.arange(150) % 2)


@both
@solvers
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_the_default_step_lowers_the_loss_on_any_data(lib, solver, reduction):
    options = {"epochs": 10} if solver == "sgd" else {}
    for name, X, y in awkward_problems():
        result = getattr(lib, solver)(X, y, reduction=reduction, **options)
        assert result.status == "iteration limit", name
        assert reference.loss(X, y, result.coef) < np.log(2), name


@solvers
def test_defaults_come_near_the_optimum_on_scaled_data(solver):
    X, y, _ = problem(1000, 10)
    assert getattr(fastlogreg, solver)(X, y).cost < reference.newton(X, y).cost + 2e-3


@both
def test_the_default_step_never_leaves_an_optimum_for_something_worse(lib):
    X, y, _ = problem()
    best = reference.newton(X, y).coef
    result = lib.sgd(X, y, epochs=2, replace=True, start=best)
    assert result.status == "stalled"
    assert_array_equal(result.coef, best)


@both
@solvers
def test_a_given_step_is_used_even_if_it_diverges(lib, solver):
    X, y = exam_scores()
    with pytest.warns(RuntimeWarning, match="loss rose"):
        result = getattr(lib, solver)(X, y, step=1.0)
    assert result.status == "diverged"
    assert result.cost > np.log(2)


@both
@solvers
@pytest.mark.parametrize("step", [1e305, 1e308])
def test_overflow_gives_a_message_and_finite_numbers(lib, solver, step):
    X, y = exam_scores()
    result = getattr(lib, solver)(X, y, step=step, reduction="sum")
    assert result.status == "diverged"
    assert "overflowed" in result.message
    assert np.isfinite(result.coef).all()
    assert np.isfinite(result.history.cost).all()


@pytest.mark.parametrize(
    ("solver", "n", "tol"),
    [("gradient_descent", 200, 1e-6), ("gradient_descent", 50_000, 1e-4), ("sgd", 200, 0.02)],
)
def test_tol_stops_at_a_small_gradient(solver, n, tol):
    X, y, _ = problem(n)
    ours, expected = (getattr(lib, solver)(X, y, tol=tol) for lib in LIBS)
    assert ours.status == "converged"
    assert np.abs(reference.gradient(X, y, ours.coef)).max() <= tol
    assert np.abs(reference.gradient(X, y, ours.history.coef[-2])).max() > tol
    assert_same_run(ours, expected)


def test_sparse_sgd_does_not_visit_every_column():
    """These million updates would take an hour at a cost per column."""
    n, d = 1000, 3_000_000
    rng = np.random.default_rng(0)
    columns = rng.choice(d, n, replace=False)
    X = sparse.csr_matrix((np.ones(n), columns, np.arange(n + 1)), (n, d))
    y = rng.integers(2, size=n)
    for batch_size in (1, 4):
        result = fastlogreg.sgd(X, y, epochs=1000, batch_size=batch_size)
        assert_array_equal(X @ result.coef > 0, y)
        assert len(result.history) <= 4
