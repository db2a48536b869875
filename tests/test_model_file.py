import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

from fastlogreg import LogisticRegression, LogisticRegressionCV, load, logit, save
from fastlogreg.cli import main

# Written by the release that introduced the format. Never make them anew: users have such files.
VERSION_1 = Path(__file__).parent / "model_files" / "version_1"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 200
    table = pd.DataFrame({"a": rng.normal(5, 2, n), "b": rng.lognormal(size=n)})
    table["c"] = rng.choice(["u", "v", "w"], n)
    table["y"] = rng.logistic(size=n) < table["a"] - 5
    return table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ scale(a) + np.log(b) * c + I(a > 6)", {}),
        ("y ~ a + I(2 * a) + I(a > 9)", {}),
        ("y ~ a + c", {"firth": True, "offset": "b"}),
        ("c ~ poly(a, 2)", {"cov": "HC1"}),
    ],
)
def test_logit_predicts_the_same_bits(data, path, formula, options):
    fit = logit(formula, data, **options)
    save(fit, path)
    loaded = load(path)
    assert loaded.predict(data[:9], interval=0.9).equals(fit.predict(data[:9], interval=0.9))
    assert loaded.summary() == fit.summary()


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (LogisticRegression(C=np.inf), "y"),
        (LogisticRegression(class_weight={"u": 2}, bounds=(np.array([-np.inf, 0]), None)), "c"),
        (LogisticRegressionCV(Cs=3, cv=2, use_legacy_attributes=True), "y"),
        (LogisticRegressionCV(Cs=[0.1, 1], l1_ratios=(0.5,)), "c"),
    ],
)
def test_estimators_predict_the_same_bits(data, path, estimator, target):
    X = data[["a", "b"]]
    save(estimator.fit(X, data[target]), path)
    loaded = load(path)
    assert type(loaded) is type(estimator)
    np.testing.assert_equal(loaded.get_params(), estimator.get_params())
    np.testing.assert_array_equal(loaded.predict_proba(X), estimator.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), estimator.predict(X), strict=True)
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(X[["b", "a"]])


@pytest.mark.parametrize("name", ["logit", "estimator", "penalised"])
def test_a_version_1_file_predicts_what_it_did(name, tmp_path):
    file, rows, output = VERSION_1 / f"{name}.json", VERSION_1 / "rows.csv", tmp_path / "out.csv"
    assert json.loads(file.read_text())["version"] == 1
    model, table = load(file), pd.read_csv(rows)
    if name == "estimator":
        found = model.predict_proba(table[model.feature_names_in_])[:, 1]
    else:
        found = model.predict(table)
    assert main(["predict", str(file), str(rows), "--output", str(output)]) == 0
    # Another processor may round the last bit otherwise.
    np.testing.assert_allclose(found, table[f"p_{name}"], rtol=1e-12)
    np.testing.assert_allclose(pd.read_csv(output)["probability"], table[f"p_{name}"], rtol=1e-12)


def test_a_parameter_that_json_cannot_hold_is_named(data, path):
    search = LogisticRegressionCV(Cs=2, cv=KFold(2)).fit(data[["a"]], data["y"])
    with pytest.warns(UserWarning, match="parameter cv"):
        save(search, path)
    assert load(path).C_ == search.C_


def test_what_cannot_be_saved_leaves_the_old_file(data, path, monkeypatch):
    path.write_text("old")
    with pytest.raises(ValueError, match="cumsum"):
        save(logit("y ~ np.cumsum(a)", data), path)
    with pytest.raises(NotFittedError):
        save(LogisticRegression(), path)
    with pytest.raises(TypeError, match=r"not builtins\.dict"):
        save({}, path)

    def full_disk(descriptor):
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(logit("y ~ a", data), path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_loading_runs_no_code(data, path):
    save(logit("y ~ np.log(b)", data), path)
    witness = path.with_name("witness")
    path.write_text(path.read_text().replace("np.log(b)", f"open('{witness.as_posix()}', 'w')"))
    with pytest.raises(ValueError, match="cannot hold open"):
        load(path)
    assert not witness.exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: "[]", "not a fastlogreg model"),
        (lambda text: text.replace('"version":1', '"version":2'), "version 2, which is newer"),
        (lambda text: text.replace('"kind":"logit"', '"kind":"os.system"'), "os.system"),
        (lambda text: text.replace('"theta":[', '"theta":[1,'), "theta"),
        (lambda text: text.replace('"theta":[', '"theta":[NaN,'), "NaN"),
    ],
)
def test_a_damaged_or_newer_file(data, path, damage, message):
    save(logit("y ~ a + c", data), path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        load(path)


def places(value):
    """Every container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("kind", ["logit", "estimator"])
def test_no_lost_field_gives_another_error_or_another_prediction(data, path, kind):
    if kind == "logit":
        X, model, method = data[:5], logit("y ~ scale(a) + c", data), "predict"
    else:
        X, method = data[["a"]].to_numpy(), "predict_proba"
        model = LogisticRegression().fit(X, data["y"])
    save(model, path)
    document, refused = json.loads(path.read_text()), 0
    for container, key in list(places(document)):
        kept, container[key] = container[key], None
        path.write_text(json.dumps(document))
        container[key] = kept
        try:
            found = getattr(load(path), method)(X)
        except ValueError:
            refused += 1
        else:
            np.testing.assert_array_equal(found, getattr(model, method)(X), str(key))
    assert refused > 10
