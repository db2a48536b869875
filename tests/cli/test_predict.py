import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file

import fastlogreg
from fastlogreg.tables.reading import scan


@pytest.fixture
def model(shell, data):
    shell.ok("fit", "t.csv", "--save", "m.json")
    return fastlogreg.load("m.json")


@pytest.mark.parametrize("flags", [[], ["--C", 1], ["--formula", "y ~ bs(age, df=4) + city"]])
def test_the_same_bits_as_from_python_in_any_batches(shell, data, flags, monkeypatch):
    shell.ok("fit", "t.csv", "--save", "m.json", *flags)
    long = pd.concat([data] * 13).sample(frac=1, random_state=0)
    long.to_csv("long.csv", index=False)
    monkeypatch.setattr(scan, "BATCH_CELLS", 1)
    expected = fastlogreg.load("m.json").predict(long)
    np.testing.assert_array_equal(shell.predict("m.json", "long.csv")["probability"], expected)


def test_scores_and_threshold(shell, data, model):
    found = shell.predict("m.json", "t.csv", "--threshold", 0.3)
    p = found["probability"]
    assert found["prediction"].tolist() == np.where(p >= 0.3, "yes", "no").tolist()
    assert shell.report["log_loss"] == pytest.approx(metrics.log_loss(data["y"], p))
    assert shell.report["auc"] == pytest.approx(metrics.roc_auc_score(data["y"], p))
    assert shell.report["accuracy"] == (found["prediction"] == data["y"]).mean()


def test_three_classes_with_ties_and_weights(shell, data):
    shell.ok("fit", "t.csv", "--formula", "city ~ y", "--weights", "age", "--save", "m.json")
    p = shell.predict("m.json", "t.csv").iloc[:, :3]
    assert list(p) == ["probability_Oslo", "probability_Pisa", "probability_Rome"]
    area = metrics.roc_auc_score(data["city"], p, multi_class="ovr", sample_weight=data["age"])
    assert shell.report["auc"] == pytest.approx(area)
    assert "two classes" in shell.error("predict", "m.json", "t.csv", "--threshold", 0.5)


def test_standard_output_holds_the_predictions_alone(shell, data, model):
    assert len(pd.read_csv(io.StringIO(shell.ok("predict", "m.json", "t.csv")))) == len(data)
    assert "AUC" in shell.err


def test_the_output_is_what_its_name_says(shell, model):
    shell.ok("predict", "m.json", "t.csv", "--output", "out.tsv")
    assert pd.read_table("out.tsv").equals(
        pd.read_csv(io.StringIO(shell.ok("predict", "m.json", "t.csv")))
    )
    assert "not .xlsx" in shell.error("predict", "m.json", "t.csv", "--output", "out.xlsx")


def test_a_row_for_every_row(shell, model):
    Path("new.csv").write_text("City,pay,age\nBonn,1,2\nRome,,3\n,,\nRome,9000,30\n")
    found = shell.predict("m.json", "new.csv")
    assert found.isna().all(axis=1).tolist() == [True, True, True, False]
    counts = [shell.report[key] for key in ("n_rows", "n_missing", "n_unseen", "n_scored")]
    assert counts == [4, 2, 1, 0]
    assert shell.report["unseen"] == {"city": "Bonn"}


def test_a_short_file_is_read_as_the_long_one_was(shell, data):
    data["city"] = data["city"].map({"Oslo": "007", "Pisa": "B", "Rome": "C"})
    data.loc[0] = [30, 1.234, "007", "no"]
    data.loc[1, "age"] = -1
    data.to_csv("t.csv", index=False, header=False, sep=";", decimal=",")
    shell.ok("fit", "t.csv", "--names", "a,b,c,y", "--na", "a=-1", "--save", "m.json")
    long = shell.predict("m.json", "t.csv")["probability"]
    Path("short.csv").write_text("30;1,234;007\n-1;5;007\n")
    np.testing.assert_array_equal(shell.predict("m.json", "short.csv")["probability"], long[:2])
    np.testing.assert_array_equal(fastlogreg.load("m.json").predict("short.csv"), long[:2])


def test_a_single_column(shell, data):
    data.replace("Rome", "San Remo").to_csv("t.csv", index=False)
    shell.ok("fit", "t.csv", "--formula", "y ~ city", "--save", "m.json")
    Path("new.csv").write_text("city\nSan Remo\nSan Remo\n")
    assert shell.predict("m.json", "new.csv")["probability"].notna().tolist() == [True, True]


def test_identifiers_are_copied_and_never_become_formulas(shell, data):
    ids = ["=1+1", "@x", "-1", "007", "NA", "a,b", "12345678901234567890", "+x"]
    data["y"] = data["y"].map({"no": "-1", "yes": "=y"})
    data.insert(0, "=id", ids * (len(data) // len(ids)))
    data.to_csv("t.csv", index=False)
    shell.ok("fit", "t.csv", "--id", "=id", "--save", "m.json")
    shell.ok("predict", "m.json", "t.csv", "--output", "out.csv")
    found = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert found["'=id"][:8].tolist() == ["'=1+1", "'@x", *ids[2:7], "'+x"]
    assert set(found["prediction"]) == {"-1", "'=y"}
    shell.ok("predict", "m.json", "t.csv", "--output", "out.parquet")
    assert pd.read_parquet("out.parquet")["=id"][:8].tolist() == ids


def test_other_labels_cost_only_the_scores(shell, data, model):
    data.assign(y=data["y"] + ".").to_csv("new.csv", index=False)
    assert len(shell.predict("m.json", "new.csv")) == len(data)
    assert "auc" not in shell.report
    assert "fitted labels" in shell.report["notes"][0]


def test_a_failure_leaves_the_old_output(shell, data, model):
    Path("out.csv").write_text("old")
    Path("bad.csv").write_text("age,pay,city\n1,2,Rome\nold,2,Rome\n")
    assert "'old'" in shell.error("predict", "m.json", "t.csv", "bad.csv", "--output", "out.csv")
    assert Path("out.csv").read_text() == "old"
    assert len(list(Path().iterdir())) == 4
    assert "inputs" in shell.error("predict", "m.json", "t.csv", "--output", "t.csv")
    assert "not a model file" in shell.error("predict", "t.csv", "t.csv")
    data.drop(columns="pay").to_csv("bad.csv", index=False)
    assert "no column 'pay'" in shell.error("predict", "m.json", "bad.csv")


def test_a_fit_from_python_with_other_column_types(shell, data):
    data = data.assign(y=data["y"] == "yes", old=data["age"] > 60, band=data["age"] // 30)
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.index % 50, "D")
    fit = fastlogreg.logit("y ~ old + C(band) + day + I(pay * old)", data)
    fastlogreg.save(fit, "m.json")
    data.to_csv("t.csv", index=False)
    data.to_parquet("t.parquet")
    for name in ("t.csv", "t.parquet"):
        np.testing.assert_array_equal(
            shell.predict("m.json", name)["probability"], fit.predict(data)
        )
        assert shell.report["n_scored"] == len(data)


@pytest.mark.parametrize("named", [True, False])
def test_an_estimator_from_python(shell, data, named):
    X = data[["age", "pay"]] if named else np.column_stack([data["age"], data["pay"]])
    estimator = fastlogreg.LogisticRegression().fit(X, data["y"] == "yes")
    fastlogreg.save(estimator, "m.json")
    data.assign(y=data["y"] == "yes").to_csv("t.csv", index=False)
    found = shell.predict("m.json", "t.csv", "--target", "y", "--id", "city")
    np.testing.assert_array_equal(found["probability"], estimator.predict_proba(X)[:, 1])
    assert shell.report["accuracy"] == estimator.score(X, data["y"] == "yes")
    if not named:
        assert "--target or --id" in shell.error("predict", "m.json", "t.csv")
        dump_svmlight_file(X * [0, 1], data["y"] == "yes", "t.svm")
        assert "--first-index" in shell.error("predict", "m.json", "t.svm")
        found = shell.predict("m.json", "t.svm", "--first-index", 0)
        np.testing.assert_allclose(found["probability"], estimator.predict_proba(X * [0, 1])[:, 1])
