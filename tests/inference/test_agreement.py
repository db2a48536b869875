"""Agreement with statsmodels on seeded designs, for each option that both have."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from formulaic import model_matrix

from fastlogreg import logit
from tests.inference.samples import close, survey

TERMS = "x + z + g * h + x:h"


@pytest.fixture(scope="module", params=range(3))
def data(request):
    return survey(request.param)


def columns(terms, data):
    return pd.DataFrame(model_matrix(terms, data)).astype(float)


def glm(data, terms=TERMS, y=None, fit=None, **options):
    model = sm.GLM(
        data.y if y is None else y, columns(terms, data), sm.families.Binomial(), **options
    )
    return model.fit(tol=1e-14, **fit or {})


def assert_same(fit, expected):
    close(fit.coef, expected.params)
    close(fit.se, expected.bse)
    close(fit.z, expected.tvalues)
    close(fit.p, expected.pvalues, rtol=1e-5)
    close(fit.cov, expected.cov_params())
    close(fit.conf_int(0.9), expected.conf_int(0.1), atol=1e-7)


@pytest.mark.parametrize("option", ["none", "weights", "offset", "trials"])
@pytest.mark.parametrize("terms", [TERMS, "0 + x + g", "1"])
def test_estimates_and_measures(option, terms, data):
    ours, theirs = {
        "none": ({}, {}),
        "weights": ({"weights": "f"}, {"freq_weights": data.f}),
        "offset": ({"offset": data.o.to_numpy()}, {"offset": data.o}),
        "trials": ({"trials": "n"}, {"y": np.column_stack([data.k, data.n - data.k])}),
    }[option]
    fit = logit(f"{'k' if option == 'trials' else 'y'} ~ {terms}", data, **ours)
    expected = glm(data, terms, **theirs)
    assert_same(fit, expected)
    close([fit.log_likelihood, fit.deviance], [expected.llf, expected.deviance])
    close([fit.aic, fit.bic], [expected.aic, expected.bic_llf])
    if not terms.startswith("0"):  # there, R's null model has no intercept, and statsmodels' has
        close(fit.null_deviance, expected.null_deviance)
        close(fit.pseudo_r2, expected.pseudo_rsquared("mcf"))


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning")
def test_robust_errors(data):
    formula, hc0 = f"y ~ {TERMS}", {"cov_type": "HC0"}
    plain = logit(formula, data, cov="HC0")
    assert_same(plain, glm(data, fit=hc0))
    close(logit(formula, data, cov="HC1").cov, plain.cov * 400 / (400 - 9))
    assert_same(logit(formula, data, sampling_weights="s"), glm(data, fit=hc0, var_weights=data.s))
    expected = glm(data, fit={"cov_type": "cluster", "cov_kwds": {"groups": data.firm}})
    assert_same(logit(formula, data, cluster="firm", cov="HC1"), expected)
    named = logit(formula, data, cluster=data.firm.astype(str))
    close(named.cov, expected.cov_params() * (400 - 9) / 399)


@pytest.mark.parametrize("options", [{}, {"cov": "HC1"}, {"cluster": "firm"}, {"firth": True}])
@pytest.mark.parametrize("target", ["y", "m"])
def test_frequencies_are_repeated_rows(target, options, data):
    data = data.assign(f=(data.f - 1) * (data.firm > 0))
    fit = logit(f"{target} ~ x + g", data, weights="f", **options)
    expected = logit(f"{target} ~ x + g", data.loc[data.index.repeat(data.f)], **options)
    close(fit.coef, expected.coef)
    close(fit.cov, expected.cov)
    close([fit.bic, fit.null_deviance], [expected.bic, expected.null_deviance])


@pytest.mark.parametrize("cov", ["classic", "HC0", "cluster"])
def test_multinomial(cov, data):
    X = columns(TERMS, data)
    model = sm.MNLogit(data.m, X)
    expected = model.fit(tol=1e-13, disp=False)
    fit = logit(f"m ~ {TERMS}", data, **{"cluster": "firm"} if cov == "cluster" else {"cov": cov})
    assert list(fit.coef) == [1, 2]
    close(fit.coef, expected.params)
    bread = expected.cov_params().to_numpy()
    scores = pd.DataFrame(model.score_obs(expected.params.to_numpy().ravel("F")))
    if cov == "cluster":
        scores = scores.groupby(data.firm).sum() * np.sqrt(40 / 39)
    close(fit.cov, bread if cov == "classic" else bread @ (scores.T @ scores).to_numpy() @ bread)
    close([fit.aic, fit.pseudo_r2], [expected.aic, expected.prsquared])
    close(fit.predict(data), expected.predict(X))
    if cov == "classic":
        margins, theirs = fit.margins(by="column"), expected.get_margeff()
        close(margins.effect, theirs.margeff.ravel("F"))
        close(margins.se, theirs.margeff_se.ravel("F"))


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, sp.csr_array, sp.coo_matrix])
def test_matrices(convert, data):
    X = columns(TERMS, data).to_numpy()[:, 1:].copy()
    X[3, 0] = np.nan
    fit = logit(convert(X), np.where(data.y, "yes", "no"), weights=data.f, cov="HC0")
    expected = logit(f"y ~ {TERMS}", data.drop(index=3), weights="f", cov="HC0")
    assert (fit.n_rows, fit.n_dropped, fit.terms[:2]) == (399, 1, ["Intercept", "x1"])
    close(fit.table(), expected.table())
    close(fit.margins(), expected.margins(by="column"))
    close(fit.predict(convert(X)), expected.predict(data).mask(data.index == 3))
    assert list(fit.test_terms().df) == [1] * 8


def test_predictions_and_their_intervals(data):
    new = survey(9, 30).set_axis(range(100, 130))
    fit, expected = logit(f"y ~ {TERMS}", data, offset="o"), glm(data, offset=data.o)
    frame = expected.get_prediction(columns(TERMS, new), offset=new.o).summary_frame(0.2)
    found = fit.predict(new, interval=0.8)
    assert found.index.equals(new.index)
    close(found, frame[["mean", "mean_ci_lower", "mean_ci_upper"]])


def test_margins(data):
    expected = sm.Logit(data.y, columns("x + z + h", data)).fit(tol=1e-13, disp=False)
    fit = logit("y ~ x + z + h", data)
    for by, dummy in (("variable", True), ("column", False)):
        theirs = expected.get_margeff(dummy=dummy)
        close(fit.margins(by=by).effect, theirs.margeff)
        close(fit.margins(by=by).se, theirs.margeff_se)


def test_contrasts_and_wald_tests(data):
    fit, expected = logit("y ~ x + z + g", data), glm(data, "x + z + g")
    theirs = expected.t_test(([2, -0.5, 0, 1, -1], [0.25]))
    for text in (
        "2*Intercept - x/2 + g[T.b] = 0.25 + g[T.c]",
        "-(x - 4*Intercept)*.5 + `g[T.b]` - g[T.c] == 1/4",
    ):
        row = fit.contrast(text)
        close(
            [row.estimate + 0.25, row.se, row.p], [theirs.effect[0], theirs.sd[0, 0], theirs.pvalue]
        )
    close(fit.contrast([{"x": 1}, "z"]), fit.table().loc[["x", "z"]])
    wald = expected.wald_test(np.eye(5)[3:], scalar=True)
    close(fit.test_terms("wald").loc["g"], [wald.statistic, 2, wald.pvalue])


def test_likelihood_ratio_tests_respect_interactions(data):
    def deviance(terms):
        return glm(data, terms).deviance

    fit = logit("y ~ z + x * g", data)
    tests = fit.test_terms()
    close(tests.loc["z", "statistic"], deviance("x * g") - deviance("z + x * g"))
    close(tests.loc["g", "statistic"], deviance("z + x") - deviance("z + x + g"))
    close(tests.loc["x:g"], fit.lr_test(logit("y ~ z + x + g", data)))
    assert list(tests.df) == [1, 1, 2, 2]


def test_profile_ends_lose_the_critical_deviance(data):
    fit, X = logit("y ~ x + z + g", data[:60]), columns("x + z + g", data[:60])
    for term, ends in fit.conf_int(method="profile").iterrows():
        assert ends.lower < fit.coef[term] < ends.upper
        for end in ends:
            held = sm.GLM(data.y[:60], X.drop(columns=term), sm.families.Binomial(), end * X[term])
            close(held.fit(tol=1e-13).deviance - fit.deviance, 3.841458820694124)


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_a_table_large_enough_for_sampled_curvature(convert):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(60_000, 30)) @ (np.eye(30) + 0.2)
    y = rng.random(60_000) < 1 / (1 + np.exp(0.3 * (X[:, 1] - X[:, 2])))
    X[:, -1] = 0
    X[:5, -1], y[:5] = 1000, [1, 0, 0, 1, 0]
    expected = sm.Logit(y, sm.add_constant(X)).fit(tol=1e-12, disp=False)
    fit = logit(convert(X), y)
    close(fit.coef, expected.params)
    close(fit.se, expected.bse, atol=0)
    y[:5] = 1
    assert logit(convert(X), y).diverging == ["x30"]
