"""Aliased columns, separation, and Firth's remedy."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from fastlogreg import logit
from fastlogreg.inference.profile import Profile
from fastlogreg.solvers.likelihood import Point
from tests.inference.samples import close, survey


@pytest.fixture(scope="module")
def data():
    return survey()


@pytest.mark.parametrize("target", ["y", "m"])
@pytest.mark.parametrize(
    ("before", "extra"),
    [
        ("s", "I(1 - s)"),
        ("x", "I(0 * x + 7)"),
        ("x", "I(z / 3 + (0.1 - z / 3))"),
        ("g", "I(g == 'b')"),
        ("I(10000 * x) + I(10000 * x + s)", "s"),
    ],
)
def test_the_later_of_dependent_columns_is_aliased(before, extra, target, data):
    fit = logit(f"{target} ~ {before} + {extra} + h", data)
    expected = logit(f"{target} ~ {before} + h", data)
    assert np.isnan([fit.coef.loc[extra], fit.se.loc[extra]]).all()
    close(fit.coef.drop(extra), expected.coef)
    close(fit.se.drop(extra), expected.se, rtol=1e-5)
    close([fit.aic, fit.rank], [expected.aic, expected.rank])
    close(fit.predict(data), expected.predict(data))
    assert "Aliased" in fit.summary()
    assert not fit.diverging


def test_more_columns_than_rows_and_empty_cells(data):
    rng = np.random.default_rng(0)
    fit = logit(rng.normal(size=(70, 150)), rng.integers(0, 2, 70))
    assert fit.aliased == fit.terms[70:]
    assert fit.diverging == fit.terms[:70]
    holed = data[(data.g != "c") | (data.h != "v")]
    fit = logit("y ~ g * h", holed)
    assert fit.aliased == ["g[T.c]:h[T.v]"]
    assert fit.test_terms().df["g:h"] == 1


def test_an_aliased_column_stands_in_for_a_dropped_one(data):
    assert list(logit("y ~ x + s + I(1 - s)", data).test_terms().df) == [1, 0, 0]


@pytest.mark.parametrize("options", [{}, {"cov": "HC0"}, {"weights": "f", "offset": "o"}])
@pytest.mark.parametrize("label", [0, 1])
def test_a_level_with_one_label(label, options, data):
    data = data.assign(y=data.y.mask(data.g == "c", label))
    fit = logit("y ~ x + g + z", data, **options)
    expected = logit("y ~ x + g + z", data[data.g != "c"], **options)
    assert fit.coef["g[T.c]"] == (np.inf if label else -np.inf)
    assert fit.table().loc["g[T.c]"].isna().tolist() == [False, *[True] * 5]
    close(fit.table().drop("g[T.c]"), expected.table())
    close(fit.deviance, expected.deviance)
    found = fit.predict(data, interval=True)
    close(found.probability[data.g == "c"], np.full((data.g == "c").sum(), label), atol=1e-12)
    close(found[data.g != "c"], expected.predict(data[data.g != "c"], interval=True))
    assert found.lower[data.g == "c"].isna().all()
    assert "g[T.c]" in fit.summary().split("Separation")[1]
    assert "firth=True" in fit.summary()
    if "cov" not in options:
        ends = fit.conf_int(method="profile").drop("g[T.c]")
        close(ends, expected.conf_int(method="profile"))
        smaller = logit("y ~ x + z", data, **options)
        close(fit.test_terms().loc["g"], fit.lr_test(smaller))


def test_a_separated_reference_level_leaves_the_slopes(data):
    data = data.assign(y=data.y.mask(data.g == "a", 0))
    fit = logit("y ~ z + g", data)
    assert fit.coef.drop("z").tolist() == [-np.inf, np.inf, np.inf]
    close(fit.table().loc["z"], logit("y ~ z + g", data[data.g != "a"]).table().loc["z"])


def test_a_class_that_one_level_never_has(data):
    data = data.assign(m=data.m.mask((data.g == "c") & (data.m == 2), 1))
    fit = logit("m ~ x + g", data)
    assert fit.diverging == ["2:g[T.c]"]
    X = np.column_stack([np.ones(400), data.x, data.g == "b", data.g == "c"])

    def loss(theta):
        scores = X @ np.column_stack([np.zeros(4), theta[:4], [*theta[4:], -200]])
        return -log_softmax(scores, axis=1)[np.arange(400), data.m].sum()

    expected = minimize(loss, np.zeros(7), jac="3-point", tol=1e-9).x
    close(fit.coef.unstack()[:7], expected, atol=1e-5)


@pytest.mark.parametrize("gap", [1, 1e-3, 1e-7])
def test_complete_separation_and_the_least_overlap(gap):
    x = np.r_[np.linspace(-5, -gap, 30), np.linspace(gap, 5, 30)] + 3
    y = np.repeat([0, 1], 30)
    fit = logit(x, y)
    assert fit.coef.tolist() == [-np.inf, np.inf]
    close(fit.predict(x), y)
    y[[29, 30]] = 1, 0
    overlapping = logit(x, y)
    assert np.isfinite(overlapping.table()).all(axis=None) or gap < 1e-6


def test_large_finite_effects_are_not_separation(data):
    outlier = data.assign(x=data.x.mask(data.index == data.y.idxmax(), 1e9))
    close(logit("y ~ x", outlier).table(), logit("y ~ x", data.drop(data.y.idxmax())).table())
    # The rare level is known only from two rows that x already predicts to 1e-9.
    rare = pd.DataFrame({"x": [-40.0, 30.0], "y": [0, 1], "rare": 1})
    fit = logit("y ~ x + rare + I(2 * x)", pd.concat([data.assign(rare=0), rare]))
    assert not fit.diverging
    close(fit.coef["rare"], 5 * fit.coef["x"] - fit.coef["Intercept"], rtol=1e-4)


def separated_rows(X, y):
    """The most rows that one direction can predict perfectly, by linear programming."""
    n, d = X.shape
    signed = X * (2 * y - 1)[:, None]
    limits = [(None, None)] * d + [(0, 1)] * n
    best = linprog(
        np.r_[np.zeros(d), -np.ones(n)], np.c_[-signed, np.eye(n)], np.zeros(n), bounds=limits
    )
    return best.x[d:] > 0.5


@pytest.mark.parametrize("seed", range(40))
def test_separation_agrees_with_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(10, 60), rng.integers(2, 8)
    X = rng.integers(-2, 3, (n, d)) * (rng.random((n, d)) < rng.uniform(0.05, 1, d))
    y = (X @ rng.normal(size=d) + rng.logistic(size=n) > 0).astype(int)
    y[:2] = 0, 1
    fit = logit(X * 10.0 ** rng.integers(-3, 4, d), y)
    full = np.c_[np.ones(n), X][:, ~np.isin(fit.terms, fit.aliased)]
    separated = separated_rows(full, y)
    assert fit.facts.n_separated == separated.sum()
    known = np.diag(np.linalg.pinv(full[~separated]) @ full[~separated]) > 1 - 1e-9
    assert np.isfinite(fit.coef.dropna()).tolist() == known.tolist()


def test_firth_on_a_table_adds_a_half_to_each_cell():
    cells = pd.DataFrame({"x": [0, 0, 1], "y": [0, 1, 1], "count": [7, 3, 5]})
    fit = logit("y ~ x + I(2 * x)", cells, weights="count", firth=True)
    close(fit.coef[:2], [np.log(3.5 / 7.5), np.log(5.5 / 0.5 * 7.5 / 3.5)])
    assert fit.aliased == ["I(2 * x)"]
    # The interval and the p-value come from one likelihood.
    close(fit.conf_int(1 - fit.p["x"]).lower["x"], 0, atol=1e-6)
    close(fit.contrast("x"), fit.table().loc["x"].to_numpy())
    smaller = logit("y ~ 1", cells, weights="count", firth=True)
    close(fit.lr_test(smaller).p, fit.p["x"])


def test_a_profile_that_meets_a_higher_peak_gives_no_p_value():
    def two_peaks(theta, hessian=True):
        (t,) = theta
        return Point(theta, t**4 - 2 * t**2 + t / 2, 4 * theta**3 - 4 * theta + 0.5, np.eye(1))

    two_peaks.unit = 1.0
    profile = Profile(two_peaks, two_peaks(np.array([0.93])), np.eye(1), np.arange(1), np.ones(1))
    assert 0 < profile.p_value(0.0) < 1
    with pytest.warns(RuntimeWarning, match="higher peak"):
        assert np.isnan(profile.p_value(-1.0))


@pytest.mark.parametrize("target", ["y", "m"])
def test_firth_maximises_the_penalised_likelihood(target, data):
    data = data[:40].assign(**{target: data[target].mask(data.g == "c", 1)})
    X = np.column_stack([np.ones(40), data.x, data.g == "b", data.g == "c"])

    def loss(theta):
        logs = log_softmax(X @ np.c_[np.zeros(4), theta.reshape(-1, 4).T], axis=1)
        p = np.exp(logs[:, 1:])
        rows = (
            np.kron(np.diag(q) - np.outer(q, q), np.outer(x, x)) for q, x in zip(p, X, strict=True)
        )
        return -logs[np.arange(40), data[target]].sum() - np.linalg.slogdet(sum(rows))[1] / 2

    fit = logit(f"{target} ~ x + g", data, firth=True)
    theta = fit.coef.to_numpy().ravel("F")
    close(-loss(theta), fit.penalized_log_likelihood)
    slopes = [
        (loss(theta + step) - loss(theta - step)) / 2e-5 for step in 1e-5 * np.eye(len(theta))
    ]
    close(slopes, 0 * theta, atol=1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"cov": "HC1", "weights": "f"}, {"cluster": "firm"}], ids=str
)
@pytest.mark.parametrize("target", ["y", "m", "separated"])
@pytest.mark.parametrize(
    ("far", "near"),
    [
        ("0 + g + {}", ("ms", "I(ms - 1.7e12)")),
        ("g + year + I(year**2) + {}", ("I(year**3)", "I((year - 2000)**3)")),
        ("g * {}", ("I(1.7e12 + 4 * (ms - 1.7e12))", "I(4 * (ms - 1.7e12))")),
    ],
)
def test_nearly_dependent_columns_keep_their_errors(far, near, target, options, data):
    """The last coefficient is the same whether or not its column is centred."""
    rng = np.random.default_rng(1)
    data = data.assign(
        ms=1.7e12 + rng.integers(0, 3_600_000, len(data)),
        year=rng.integers(1960, 2040, len(data)).astype(float),
        separated=data.y.mask(data.firm == 0, 1),
        rare=(data.firm == 0) * 1.0,
    )
    rare = "rare + " * (target == "separated")
    found, expected = (logit(f"{target} ~ {rare}{far.format(c)}", data, **options) for c in near)
    assert not found.aliased
    close(found.coef.to_numpy()[-1], expected.coef.to_numpy()[-1], atol=0)
    close(found.se.to_numpy()[-1], expected.se.to_numpy()[-1], atol=0)


def test_unix_milliseconds_in_a_sparse_matrix(data):
    X = np.column_stack([np.linspace(0, 3.6e6, len(data)).round(), data.x])
    found = logit(csr_array(X + np.array([1.7e12, 0])), data.y)
    close(found.table()[1:], logit(X, data.y).table()[1:], atol=0)
