"""One suite for every source, against plain NumPy."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlogreg.solvers.penalty import Penalty
from fastlogreg.solvers.solve import solve
from fastlogreg.sources import device
from fastlogreg.sources.base import Form, Request
from fastlogreg.status import Status
from tests.exact import Problem, loss_and_residuals
from tests.sources.kinds import KINDS, make_data

MODELS = {"plain": (2, False), "weights-offsets": (2, True), "softmax": (4, True)}


@pytest.fixture(params=KINDS)
def kind(request, monkeypatch):
    if request.param == "cluster":
        request.getfixturevalue("cluster")
    monkeypatch.setattr(
        device.table, "_FEWEST_VALUES", 10_000
    )  # several blocks, even of a small table
    return request.param


@pytest.fixture
def as_source(kind, tmp_path):
    return lambda data: KINDS[kind](data, tmp_path)


@pytest.fixture(params=MODELS)
def data(request):
    return make_data(3000, *MODELS[request.param])


class Truth:
    """Every row's quantities at seeded coefficients. Only dense columns can be centred."""

    def __init__(self, data, source, size=0.01):
        self.centre = np.where(np.arange(7) < source.n_dense, data.X.mean(axis=0), 0.0)
        self.coef = np.random.default_rng(1).normal(0, size, (source.n_outputs, 8))
        self.x = np.column_stack([data.X - self.centre, np.ones(len(data.y))])
        self.weights = np.ones(len(data.y)) if data.weights is None else data.weights
        self.scores = self.x @ self.coef.T + (0 if data.offsets is None else data.offsets)
        self.loss, residuals, self.p = loss_and_residuals(self.scores, data.y, self.weights)
        self.gradient = residuals.T @ self.x
        self.curvatures = self.weights * (self.p * (1 - self.p)).T

    def blocks(self, form):
        pairs = [self.weights * p * q for p, q in combinations(self.p.T, 2)]
        return np.array(
            [self.x.T * c @ self.x for c in (pairs if form is Form.PAIRS else self.curvatures)]
        )


def assert_close(found, expected, tolerance=1e-12):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def test_counts_loss_and_gradient(as_source, data):
    source = as_source(data)
    assert (source.n_rows, source.n_columns, source.n_classes) == (3000, 7, data.n_classes)
    assert_allclose(source.class_weights, np.bincount(data.y, data.weights))
    assert source.total(lambda part: part.n_rows) == 3000
    truth = Truth(data, source)
    sums = source.evaluate(truth.coef, truth.centre)
    assert_close(sums.loss, truth.loss)
    assert_close(sums.gradient, truth.gradient)
    again = source.evaluate(truth.coef, truth.centre)
    assert (again.loss, again.gradient.tobytes()) == (sums.loss, sums.gradient.tobytes())


def test_every_form_of_curvature(as_source, data):
    source = as_source(data)
    truth = Truth(data, source)
    sums = source.evaluate(truth.coef, truth.centre, Request(Form.DIAGONAL))
    assert_close(sums.curvature, [truth.curvatures @ truth.x, truth.curvatures @ truth.x**2])
    importance = 1 / (truth.x**2).mean(axis=0)
    for form in {Form.CLASSES, source.exact_form}:
        sums = source.evaluate(truth.coef, truth.centre, Request(form, importance))
        assert_close(sums.gradient, truth.gradient)
        assert_close(sums.curvature, truth.blocks(form))
        assert_close(sums.farthest, (truth.x**2 @ importance)[truth.weights > 0].max())


def test_a_drawn_hessian_is_near_the_exact_one(as_source):
    data = make_data(20_000, 3, extras=True)
    source = as_source(data)
    truth = Truth(data, source, size=0.002)
    importance = 1 / (truth.x**2).mean(axis=0)
    request = Request(Form.PAIRS, importance, np.array([0.2, 0.3, 0.4]), 0.25)
    drawn, exact = source.evaluate(truth.coef, truth.centre, request), truth.blocks(Form.PAIRS)
    assert_close(drawn.gradient, truth.gradient)
    scale = np.sqrt(exact.diagonal(0, 1, 2))
    assert 1e-6 < np.abs((drawn.curvature - exact) / scale[:, None] / scale[..., None]).max() < 0.1


def test_fractional_labels_are_both_classes(as_source):
    data = make_data(extras=True)
    shares = np.random.default_rng(2).integers(0, 5, 3000) / 4
    source = as_source(data._replace(y=shares))
    ones, zeros = (
        Truth(data._replace(y=np.full(3000, label), weights=data.weights * share), source)
        for label, share in ((1, shares), (0, 1 - shares))
    )
    sums = source.evaluate(ones.coef, ones.centre)
    assert_close(sums.loss, ones.loss + zeros.loss)
    assert_close(sums.gradient, ones.gradient + zeros.gradient)
    assert_allclose(source.class_weights, [zeros.weights.sum(), ones.weights.sum()])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("margin", [40, -1e4])
def test_extreme_scores_keep_their_precision(as_source, n_classes, margin):
    data = make_data(300, n_classes)
    own = 2.0 * data.y[:, None] - 1 if n_classes == 2 else np.eye(3)[data.y]
    data = data._replace(offsets=margin * own)
    source = as_source(data)
    truth = Truth(data, source)
    sums = source.evaluate(truth.coef, truth.centre)
    assert_close(sums.loss, truth.loss, 1e-11)
    assert_close(sums.gradient, truth.gradient, 1e-11)


def test_movement(as_source, data):
    source = as_source(data)
    truth = Truth(data, source, size=1.5)
    step = np.random.default_rng(3).normal(0, 0.1, truth.coef.shape)

    def margins(scores):
        scores = np.column_stack([0 * scores, scores]) if data.n_classes == 2 else scores
        return (scores[np.arange(3000), data.y, None] - scores)[truth.weights > 0]

    now, rises = margins(truth.scores), margins(truth.x @ step.T)
    expected = np.abs(rises[now < 700]).max(), rises.max(), -rises.min(), -rises[now < 12].min()
    assert_close(source.movement(truth.coef, step, truth.centre), expected)


def test_a_sample_is_seeded_and_from_all_over(as_source):
    data = make_data(20_000)
    data = data._replace(weights=np.arange(20_000.0))  # each row's weight names it
    source = as_source(data)
    sample = source.sample(2000)
    rows = sample.total(lambda part: part.own(part.weights).astype(int), np.append)
    assert len(set(rows)) == sample.n_rows == pytest.approx(2000, rel=0.05)
    assert_allclose(np.bincount(rows // 4000), 400, rtol=0.15)
    truth = Truth(data.rows(rows), source)
    assert_close(sample.evaluate(truth.coef, truth.centre).gradient, truth.gradient)
    assert (as_source(data).sample(2000).class_weights == sample.class_weights).all()
    assert source.n_dense == 0 or abs(source.profile.centre[0] - 100) < 3


@pytest.mark.parametrize(("l2", "l1"), [(0.0, 0.0), (1.0, 200.0)], ids=["plain", "elastic"])
def test_the_solver_reaches_the_optimum(as_source, data, l2, l1):
    solution = solve(as_source(data), Penalty(l2, l1))
    assert solution.status is Status.CONVERGED
    problem = Problem(data.X, data.y, l2, l1, data.weights, data.offsets)
    assert problem.gap(solution.coef, solution.intercept) < 1e-8


def test_a_tall_sorted_table_takes_few_passes(as_source):
    data = make_data(150_000)
    source = as_source(data)
    solution = solve(source, Penalty(1.0))
    assert Problem(data.X, data.y, 1.0).gap(solution.coef, solution.intercept) < 1e-8
    assert solution.passes < (6 if source.speed == 1 else 8)  # on a GPU, so few rows need no sample


def test_separation_is_found(as_source):
    data = make_data(600)
    data.X[:, 6] = (data.y == 1) & (np.arange(600) % 50 == 0)
    solution = solve(as_source(data))
    assert solution.status is Status.SEPARATED
    assert np.abs(solution.direction[0]).argmax() == 6


def test_a_bad_cell_is_named(as_source, kind):
    if "integer" in kind:
        pytest.skip("integers hold no NaN")
    data = make_data(100_000)
    data.X[60_000:, 4] = np.nan  # so many that a sample holds some
    in_chunks = kind.startswith(("stream", "spill", "dask", "cluster"))
    row = 120_001 if kind == "subset" else r"\d+" if in_chunks else 60_000
    with pytest.raises(ValueError, match=f"NaN at row {row}, column 4"):
        solve(as_source(data), Penalty(1.0))
