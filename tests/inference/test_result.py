import json
import pickle
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastlogreg import logit
from fastlogreg.inference import LogitFit
from fastlogreg.inference.fitting import fit_source
from fastlogreg.inference.observations import Observations, Roles
from fastlogreg.sources.base import Source
from fastlogreg.tables.design import Design
from tests.inference.samples import close, survey


@pytest.fixture(scope="module")
def data():
    return survey()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_missing_rows_are_dropped_counted_and_still_get_a_prediction_row(convert, data):
    holed = data.assign(x=data.x.mask(data.g == "a"), f=data.f.mask(data.firm == 3))
    holed = holed.assign(y=data.y.mask(data.firm == 4), h=data.h.mask(data.firm == 5))
    fit = logit("y ~ x + g + h", convert(holed), weights="f")
    expected = logit("y ~ x + g + h", holed.dropna(), weights="f")
    pd.testing.assert_frame_equal(fit.table(), expected.table())
    assert f"{len(holed.dropna())} used, {400 - len(holed.dropna())} dropped" in fit.summary()
    assert fit.predict(convert(holed)).isna().equals(holed.x.isna() | holed.h.isna())
    close(fit.margins(), expected.margins())


def test_a_frame_as_x_and_the_callers_variables(data):
    power = 2
    fit = logit("y ~ g + I(x**power)", data)
    X = pd.DataFrame({"g": data.g, "y": data.x**power})
    close(logit(X, data.y).table(), fit.table())
    with pytest.raises(ValueError, match="another order"):
        logit(X, data.y[::-1])


def test_a_file_predicts_as_its_rows_do_in_a_longer_one(data, tmp_path):
    data = data.assign(g=data.g.map({"a": "01", "b": "1", "c": "x"}))
    data.to_csv(tmp_path / "long.csv", index=False)
    data[data.g != "x"].to_csv(tmp_path / "short.csv", index=False)
    fit = logit("y ~ x + C(g) + C(f) - z", tmp_path / "long.csv", offset="o")
    pd.testing.assert_series_equal(fit.coef, logit("y ~ x + C(g) + C(f)", data, offset="o").coef)
    close(fit.predict(tmp_path / "short.csv"), fit.predict(data)[data.g != "x"].to_numpy())


def test_unix_milliseconds_that_span_an_hour(data):
    data = data.assign(since=np.round(data.x * 5e5).astype(np.int64))
    data = data.assign(stamp=data.since + 1_700_000_000_000)
    fit, expected = logit("y ~ stamp + g", data), logit("y ~ since + g", data)
    close(fit.table()[1:], expected.table()[1:], atol=0)
    close(fit.predict(data, interval=True), expected.predict(data, interval=True))
    close(fit.conf_int(method="profile")[1:], expected.conf_int(method="profile")[1:], atol=0)


def test_a_thousand_levels_stay_sparse():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.tile(np.arange(1000), 20), "y": rng.random(20_000) < 0.2})
    fit = logit("y ~ 0 + C(g)", data)
    share = data.groupby("g").y.mean().to_numpy()
    with np.errstate(divide="ignore"):
        close(fit.coef, np.log(share / (1 - share)))
        close(fit.se, np.where(share > 0, (20 * share * (1 - share)) ** -0.5, np.nan))
    assert len(fit.diverging) == (share == 0).sum() > 0
    assert fit.design.encode(data).table.n_stored == 20_000


@pytest.mark.parametrize("target", ["y", "m"])
def test_margins_follow_a_variable_through_every_term(target, data):
    fit = logit(f"{target} ~ x * g + I(x**2) + log(z) + scale(z):x", data, weights="f")

    def effects(model):
        def mean(**changes):
            p = model.predict(data.assign(**changes)).to_numpy().reshape(400, -1)
            return np.average(p, axis=0, weights=data.f)

        slopes = [(mean(**{v: data[v] + 1e-4}) - mean(**{v: data[v] - 1e-4})) / 2e-4 for v in "xz"]
        return np.array(
            [slopes[0], mean(g="b") - mean(g="a"), mean(g="c") - mean(g="a"), slopes[1]]
        )

    def moved(step):
        saved = fit.to_dict()
        saved["estimate"]["theta"] = (fit.estimate.theta + step).tolist()
        return effects(LogitFit.from_dict(saved)).ravel("F")

    margins = fit.margins()
    assert list(margins.index.get_level_values("term")[:4]) == ["x", "g[T.b]", "g[T.c]", "z"]
    close(margins.effect, effects(fit).ravel("F"))
    # Along the columns of a root of the covariance, squared slopes add up to the variance.
    slopes = [
        (moved(step) - moved(-step)) / 2e-3
        for step in 1e-3 * np.linalg.cholesky(fit.estimate.cov).T
    ]
    close(margins.se, np.linalg.norm(slopes, axis=0), rtol=1e-5)


def test_multinomial_intervals_hold_their_probabilities(data):
    fit = logit("m ~ g", data)
    found = fit.predict(pd.DataFrame({"g": ["b"]}), interval=True)
    counts = data.m[data.g == "b"].value_counts().sort_index().to_numpy()
    rest = counts.sum() - counts
    odds = counts / rest * np.exp(1.959963984540054 * np.sqrt(1 / counts + 1 / rest))
    close(found["upper"].iloc[0].to_numpy(), odds / (1 + odds))
    close(
        fit.contrast("1:g[T.b] - 2:g[T.b]").estimate, fit.coef[1]["g[T.b]"] - fit.coef[2]["g[T.b]"]
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 2) + g + s + I(1 - s) + I(y * (firm == 1))", {"offset": "o"}),
        ("m ~ x + g", {"cluster": "firm"}),
        ("y ~ x", {"firth": True}),
        (None, {}),
    ],
)
def test_json_and_pickle_keep_predictions_and_summary(formula, options, data):
    new = data if formula else data[["x", "z"]].to_numpy()
    fit = logit(formula, data, **options) if formula else logit(new, data.y)
    loaded = LogitFit.from_dict(json.loads(json.dumps(fit.to_dict(), allow_nan=False)))
    unpickled = pickle.loads(pickle.dumps(fit))
    for copy in (loaded, unpickled):
        assert copy.predict(new).equals(fit.predict(new))
        assert copy.predict(new, interval=True).equals(fit.predict(new, interval=True))
        assert copy.summary() == fit.summary()
    assert unpickled.margins().equals(fit.margins())
    with pytest.raises(ValueError, match="saved model"):
        loaded.margins()


class Parts(Source):
    """The least that a source of several parts needs."""

    def __init__(self, parts):
        self.parts, first = parts, parts[-1]
        self.n_rows, self.n_stored = (
            sum(getattr(p, n) for p in parts) for n in ("n_rows", "n_stored")
        )
        self.n_columns, self.n_dense, self.n_classes = (
            first.n_columns,
            first.n_dense,
            first.n_classes,
        )

    def total(self, function, combine=add):
        return reduce(combine, map(function, self.parts))

    def sample(self, n_rows):
        return self.parts[-1].sample(n_rows)


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"firth": True}])
@pytest.mark.parametrize("target", ["y", "m"])
def test_parts_give_the_result_of_the_whole(target, options, data):
    data = data.assign(**{target: data[target].mask(data.g == "c", 1)}).sort_values(target)
    formula, chunks = f"{target} ~ scale(z) + x * h + g", [data[:0], data[:90], data[90:]]
    roles = Roles(weights="f", cluster=options.get("cluster"))
    design = Design.learn(formula, chunks, required=roles.columns)
    source = Parts([Observations(design, roles, chunk) for chunk in chunks])
    fit = fit_source(design, roles, source, firth="firth" in options)
    expected = logit(formula, data, weights="f", **options)
    close(fit.coef, expected.coef)
    close(fit.cov, expected.cov)
    close(fit.margins(), expected.margins(), atol=1e-8)
    close(fit.null_deviance, expected.null_deviance)


def test_the_summary_names_the_event_and_keeps_text_as_text(data):
    data = data.assign(y=data.y.map({1: "case", 0: "control"}), g=data.g.replace("c", "z<b>"))
    summary = logit("y ~ x + g", data).summary()
    assert "y = case counts as 1" in summary.splitlines()[1]
    assert "g = a" in summary
    assert list(summary.table) == ["coef", "se", "z", "p", "lower", "upper"]
    assert "z&lt;b&gt;" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()
    flipped = logit("y ~ x + g", data, positive="control")
    close(flipped.odds_ratios().odds_ratio, np.exp(-summary.table.coef))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("m ~ x", {"trials": 1}, "holds 2, more than the trials"),
        ("s ~ x", {"trials": "n"}, "whole counts"),
        ("s ~ x", {}, "looks continuous: it holds"),
        ("y ~ x", {"weights": "o"}, "not negative, but row"),
        ("y ~ x", {"weights": "y"}, "No row with any weight has the class 0"),
        ("y ~ x", {"weights": [1, 2]}, "each of the 400 rows"),
        ("y ~ I(1 / y)", {}, "infinite in row"),
        ("y ~ x", {"cov": "HC3"}, "cov must be"),
        ("y ~ x", {"cluster": 1}, "two clusters"),
        ("y ~ x", {"firth": True, "cov": "HC0"}, "does not combine"),
        ("m ~ x", {"offset": "o"}, "two classes"),
        ("y ~ x", {"positive": "yes"}, "'yes' is not one of 0, 1"),
        ("y ~ x", {"reference": {"x": 1}}, "reference names 'x'"),
        ("y ~ 0", {}, "no terms"),
    ],
)
def test_mistakes_are_named(formula, options, message, data):
    with pytest.raises(ValueError, match=message):
        logit(formula, data, **options)


def test_refusals_after_the_fit(data):
    fit = logit("y ~ x + g", data, offset=data.o.to_numpy())
    with pytest.raises(ValueError, match="had an offset"):
        fit.predict(data)
    with pytest.raises(ValueError, match="'g' has the level 'q'"):
        fit.predict(data.assign(g="q"), offset=0)
    with pytest.raises(ValueError, match="different rows"):
        logit("y ~ x + g", data[:200]).lr_test(logit("y ~ x", data[200:]))
    with pytest.raises(ValueError, match="not nested"):
        logit("y ~ x", data).lr_test(fit)
    with pytest.raises(ValueError, match="trusts the likelihood"):
        logit("y ~ x", data, cov="HC0").conf_int(method="profile")
    with pytest.raises(ValueError, match=r"Cannot find .*g\[T.q\]"):
        fit.contrast("x - g[T.q]")
    with pytest.raises(ValueError, match="not linear"):
        fit.contrast("x * x")
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.conf_int(95)


def test_a_hessian_that_cannot_fit_is_refused_at_once():
    data = pd.DataFrame({"id": np.arange(400_000), "y": np.arange(400_000) % 2})
    with pytest.raises(MemoryError, match="400,000 coefficients needs"):
        logit("y ~ C(id)", data)
