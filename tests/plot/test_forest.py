import numpy as np
import pandas as pd
import pytest

from fastlogreg import LogisticRegression, logit, plot

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
y = (X.a - 2 * X.c > rng.logistic(size=400)).astype(int)


def terms(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def intervals(ax):
    return np.array([segment[:, 0] for segment in ax.collections[0].get_segments()])


def test_ratios_and_intervals_are_the_fits():
    fit = logit(X, y)
    ax = plot.odds_ratios(fit, level=0.9)
    assert terms(ax) == ["a", "b", "c"]
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), np.exp(fit.coef.iloc[1:]))
    np.testing.assert_allclose(intervals(ax), np.exp(fit.conf_int(0.9).iloc[1:]))


def test_classes_are_against_the_first():
    labels = np.array(["x", "y", "z"])[(X + rng.gumbel(size=(400, 3))).to_numpy().argmax(axis=1)]
    of_logit = plot.odds_ratios(logit(X, labels))
    of_estimator = plot.odds_ratios(LogisticRegression(C=np.inf).fit(X, labels))
    assert terms(of_logit) == terms(of_estimator) == [f"{k}: {t}" for k in "yz" for t in "abc"]
    ratios = of_logit.lines[-1].get_xdata()
    np.testing.assert_allclose(ratios, of_estimator.lines[-1].get_xdata(), rtol=1e-3)
    np.testing.assert_allclose(np.sqrt(intervals(of_logit).prod(axis=1)), ratios)


@pytest.mark.filterwarnings("ignore")
def test_terms_without_a_ratio_say_why():
    odd = X.assign(twin=X.a, sure=y * (X.b > 1), never=(1 - y) * (X.b < -1))
    ax = plot.odds_ratios(logit(odd, y))
    notes = {terms(ax)[text.get_position()[1]]: text.get_text() for text in ax.texts}
    assert notes.keys() == {"twin", "sure", "never"}
    assert notes["twin"] == "aliased"
    assert "infinite" in notes["sure"]
    assert "zero" in notes["never"]


def test_many_terms_keep_the_strongest():
    ax = plot.odds_ratios(logit(X.rename(columns={"c": "$c_$"}), y), max_terms=2)
    assert terms(ax) == ["a", r"\$c_\$"]
    assert "2 strongest of 3" in ax.get_xlabel()


def test_a_huge_ratio_can_be_drawn():
    ax = plot.odds_ratios(logit(X * 1e-6, y))
    assert np.isfinite(ax.get_xlim()).all()
