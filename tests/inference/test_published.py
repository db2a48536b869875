"""The results that R, Stata and statsmodels give on classic data sets."""

import re

import pandas as pd
import pytest

from fastlogreg import logit

ENTRIES = [
    *("ucla_binary", "Default", "spector", "spector_robust", "menarche", "hsbdemo"),
    *("sex2_firth", "PetersenCL_cluster_cov", "PetersenCL_cluster", "stata_lbw"),
]


def fit_entry(entry, data):
    categories = entry.get("categorical", {})
    terms = [f"C({name})" if name in categories else name for name in entry["features"]]
    options = dict(entry.get("options", {}))
    reference = dict(categories)
    if "base_class" in options:
        reference[entry["target"]] = options.pop("base_class")
    formula = f"{entry['target']} ~ {' + '.join(terms)}"
    return logit(formula, data, reference=reference, trials=entry.get("trials"), **options)


def published_name(key):
    name = ":".join(key) if isinstance(key, tuple) else key
    return re.sub(r"C\((\w+)\)\[T\.", r"\1[", name)


@pytest.mark.parametrize("read", [pd.read_csv, str])
@pytest.mark.parametrize("name", ENTRIES)
def test_published_fit(name, read, answers, shared_data):
    entry = answers[name]
    fit = fit_entry(entry, read(shared_data / entry["file"]))
    table = fit.table().set_axis([published_name(key) for key in fit.cov.index])
    found = {
        "coef": table.coef,
        "se": table.se,
        "profile_ci": {term: [row.lower, row.upper] for term, row in table.iterrows()},
        "cov": {f"{a},{b}": value for (a, b), value in fit.cov.stack().items()}
        if "cov" in entry
        else {},
    }
    measures = ["deviance", "null_deviance", "aic", "log_likelihood", "penalized_log_likelihood"]
    for key in set(entry).intersection([*found, *measures]):
        stated = entry.get("other_tol", {}).get(key, entry)
        tolerance = {"abs": stated.get("abs_tol", 0), "rel": stated.get("rel_tol", 0)}
        if key in measures:
            assert getattr(fit, key) == pytest.approx(entry[key], **tolerance), key
        for term, value in entry[key].items() if key in found else ():
            assert found[key][term] == pytest.approx(value, **tolerance), (key, term)


def test_whole_term_and_firth_p_values(answers, shared_data):
    lbw = fit_entry(answers["stata_lbw"], shared_data / "classic/stata_lbw.csv")
    assert lbw.test_terms().p["C(race)"] == pytest.approx(0.0254, abs=5e-5)
    firth = fit_entry(answers["sex2_firth"], shared_data / "classic/sex2.csv")
    assert firth.p["dia"] == pytest.approx(0.00495, abs=5e-6)
    assert firth.test_terms().p["dia"] == pytest.approx(firth.p["dia"])


def test_real_separation(shared_data):
    fit = logit("case ~ .", shared_data / "classic/sex2.csv")
    assert fit.diverging == ["dia"]
    fit = logit("low ~ age + bwt", shared_data / "classic/stata_lbw.csv")
    assert (fit.coef["bwt"], fit.coef["Intercept"]) == (-float("inf"), float("inf"))
