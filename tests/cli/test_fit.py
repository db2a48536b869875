import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

import fastlogreg
from fastlogreg import logit
from fastlogreg.cli import splits

ROOT = Path(__file__).parents[2]
FORMULA = "y ~ age + pay + city"


def assert_same_fit(report, fit):
    assert report["coef"] == pytest.approx(fit.coef.to_dict(), rel=1e-8)
    assert report["se"] == pytest.approx(fit.se.to_dict(), rel=1e-8)
    assert report["n_rows"] == fit.n_rows


def test_it_prints_what_logit_would(shell, data):
    first, _, rest = shell.ok("fit", "t.csv").partition("\n")
    assert first.startswith("Target: y, the last column")
    assert rest.strip() == logit(FORMULA, data).summary()
    assert shell.err == ""


@pytest.mark.parametrize(
    ("flags", "formula", "options"),
    [
        ("--firth", "", {"firth": True}),
        ("--robust", "", {"cov": "HC1"}),
        ("--cov HC0", "", {"cov": "HC0"}),
        ("--positive no", "", {"positive": "no"}),
        ("--reference city=Rome", "", {"reference": {"city": "Rome"}}),
        ("--weights age", "y ~ pay + city", {"weights": "age"}),
        ("--sampling-weights age", "y ~ pay + city", {"sampling_weights": "age"}),
        ("--cluster age", "y ~ pay + city", {"cluster": "age"}),
        ("--drop pay,city", "y ~ age", {}),
        ("--formula y~log(pay)*city", "y ~ log(pay)*city", {}),
        ("--formula y~.-pay", "y ~ age + city", {}),
        ("--formula y~. --id pay", "y ~ age + city", {}),
    ],
)
def test_flags_reach_logit(shell, data, flags, formula, options):
    report = shell.json("fit", "t.csv", *flags.split())
    assert_same_fit(report, logit(formula or FORMULA, data, **options))


def test_trials_and_offset(shell):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "k": [1, 3, 4, 8], "n": 9, "o": [0.1, 0, 0.3, 0]})
    table.to_csv("t.csv", index=False)
    report = shell.json("fit", "t.csv", "--trials", "n", "--offset", "o", "--save", "m.json")
    fit = logit("k ~ x", table, trials="n", offset="o")
    assert_same_fit(report, fit)
    p = shell.predict("m.json", "t.csv")["probability"]
    np.testing.assert_allclose(p, fit.predict(table))
    loss = -(table["k"] * np.log(p) + (9 - table["k"]) * np.log1p(-p)).sum() / 36
    assert shell.report["log_loss"] == pytest.approx(loss)


def test_three_classes(shell, data):
    report = shell.json("fit", "t.csv", "--target", "city")
    fit = logit("city ~ age + pay + y", data)
    assert report["coef"]["Rome:age"] == pytest.approx(fit.coef["Rome"]["age"])
    assert report["upper"]["Pisa:pay"] == pytest.approx(fit.conf_int()["upper"]["Pisa", "pay"])


def test_separation_and_aliasing_stay_valid_json(shell, data):
    data = data.assign(twice=2 * data["age"], tell=(data["y"] == "yes") & (data["age"] > 70))
    data.to_csv("t.csv", index=False)
    report = shell.json("fit", "t.csv", "--target", "y")
    assert (report["aliased"], report["diverging"]) == (["twice"], {"tell[T.True]": "+inf"})
    assert report["coef"]["twice"] is None
    assert "--firth" in shell.ok("fit", "t.csv", "--target", "y")


def test_labels_keep_their_spelling_and_merge_across_files(shell):
    Path("a.csv").write_text("1,2,+1\n2,10,-1\n3,2,+1\n")
    Path("b.csv").write_text("4,2.0,-1.0\n0,10,1.0\n2.5,10,1\n1,2,-1\n")
    report = shell.json("fit", "a.csv", "b.csv", "--categorical", "x2", "--positive", "1")
    assert report["classes"] == ["-1", "+1"]
    assert list(report["coef"]) == ["Intercept", "x1", "x2[T.10]"]


def test_missing_values_row_names_and_empty_columns(shell, data):
    damaged = data.assign(blank=np.nan)
    damaged.loc[:9, "age"] = -200
    damaged.to_csv("t.csv")
    report = shell.json("fit", "t.csv", "--target", "y", "--na", "age=-200")
    assert_same_fit(report, logit(FORMULA, data[10:]))
    assert report["n_dropped"] == 10
    assert "'blank'" in report["notes"][-1]


@pytest.mark.parametrize(("target", "ratio"), [("y", 0), ("y", 0.5), ("city", 0)])
def test_a_penalty_is_on_standardised_numbers_and_every_level(shell, data, target, ratio):
    report = shell.json("fit", "t.csv", "--target", target, "--C", 0.1, "--l1-ratio", ratio)
    numbers = data[["age", "pay"]]
    scale = numbers.std(ddof=0)
    other = "city" if target == "y" else "y"
    X = pd.concat([(numbers - numbers.mean()) / scale, pd.get_dummies(data[other])], axis=1)
    peer = LogisticRegression(alpha=10, l1_ratio=ratio, solver="saga", tol=1e-10, max_iter=10_000)
    peer.fit(X, data[target])
    prefix = "" if target == "y" else "Rome:"
    coef = peer.coef_[-1, :2] / scale
    expected = coef.to_dict() | {"Intercept": peer.intercept_[-1] - coef @ numbers.mean()}
    expected |= {
        f"{other}[{level}]": c for level, c in zip(X.columns[2:], peer.coef_[-1, 2:], strict=True)
    }
    found = {term: report["coef"][prefix + term] for term in expected}
    assert found == pytest.approx(expected, rel=2e-3, abs=1e-9)
    assert "se" not in report
    assert "original units" in shell.ok("fit", "t.csv", "--target", target, "--C", 0.1)


@pytest.mark.parametrize("flags", ["--cv 5", "--holdout 0.5 --C 100", "--cv 4 --C 100"])
def test_scores_are_honest_on_noise(shell, flags):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(300, 120))).add_prefix("v")
    table.assign(y=rng.integers(0, 2, 300)).to_csv("t.csv", index=False)
    report = shell.json("fit", "t.csv", *flags.split())
    scores = report.get("cv") or report["holdout"]
    assert scores["log_loss"] > 0.68
    assert scores["auc"] < 0.6
    assert report["n_rows"] == (150 if "holdout" in report else 300)


def test_cross_validation_finds_a_signal(shell, data):
    report = shell.json("fit", "t.csv", "--cv", 5)
    assert 1e-3 < report["C"] < 1e4
    fitted = -logit(FORMULA, data).log_likelihood / len(data)
    assert fitted < report["cv"]["log_loss"] < fitted + 0.03
    assert report["coef"] == shell.json("fit", "t.csv", "--C", report["C"])["coef"]
    assert "se" in shell.json("fit", "t.csv", "--cv", 5, "--C", "inf")


def test_splits_keep_classes_in_proportion_and_clusters_whole():
    strata = np.repeat([0, 1], [90, 10])
    assert np.bincount(strata[splits.held_out(splits.deal(strata, None, 0), 0.2)]).tolist() == [
        18,
        2,
    ]
    groups = np.arange(100) % 20
    folds = splits.folds(splits.deal(strata, groups, 0), 4)
    assert (folds.reshape(5, 20) == folds[:20]).all()
    assert np.bincount(folds).tolist() == [25] * 4


@pytest.mark.parametrize("solver", ["newton", "gd", "sgd", "adam", "rmsprop", "adagrad"])
def test_each_solver_nears_the_optimum_by_default(shell, data, solver):
    report = shell.json("fit", "t.csv", "--solver", solver, "--save", "m.json")
    best = -logit(FORMULA, data).log_likelihood / len(data)
    shell.predict("m.json", "t.csv")
    assert shell.report["log_loss"] == pytest.approx(report["log_loss"])
    assert report["log_loss"] == pytest.approx(best, abs=0.02)


def test_sgd_under_a_penalty_reaches_the_same_optimum(shell, data):
    flags = "fit", "t.csv", "--target", "city", "--weights", "age", "--C", 0.01, "--tol", 1e-14
    found = shell.json(*flags, "--solver", "sgd")["coef"]
    assert found == pytest.approx(shell.json(*flags)["coef"], rel=1e-3)
    assert "own steps" in shell.error(*flags, "--solver", "sgd", "--step", 1)


def test_a_given_step_acts_on_the_columns_as_they_are(shell, data):
    flags = "--drop pay,city --solver sgd --step 1e-4 --decay 1e-3 --epochs 3 --batch-size 7"
    report = shell.json("fit", "t.csv", *flags.split(), "--seed", 4, "--start", 0.1)
    run = fastlogreg.reference.sgd(
        np.column_stack([np.ones(len(data)), data["age"]]),
        (data["y"] == "yes").to_numpy(),
        step=fastlogreg.Decay(1e-3, 1e-4),
        epochs=3,
        batch_size=7,
        seed=4,
        start=[0.1, 0.1],
    )
    np.testing.assert_allclose(list(report["coef"].values()), run.coef)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm(shell, data, zero_based):
    X, y = data[["age", "pay"]].to_numpy(), np.where(data["y"] == "yes", 1, -1)
    dump_svmlight_file(X, y, "t.svm", zero_based=zero_based)
    assert_same_fit(shell.json("fit", "t.svm", "--save", "m.json"), logit(X, y))
    Path("short").write_text(f"1 {1 + (not zero_based)}:30000 9:1\n")
    found = shell.predict("m.json", "short")["probability"]
    np.testing.assert_allclose(found, logit(X, y).predict([[0, 30000]]))
    assert "Ignored 1 value" in shell.report["notes"][0]
    sparse = shell.json("fit", "t.svm", "--C", 0.01, "--holdout", 0.2)
    dense = shell.json("fit", "t.csv", "--drop", "city", "--C", 0.01, "--holdout", 0.2)
    assert sparse["holdout"]["n_rows"] == dense["holdout"]["n_rows"] == 80
    sparse, dense = (
        shell.json("fit", *each, "--C", 0.01) for each in (["t.svm"], ["t.csv", "--drop", "city"])
    )
    assert sparse["coef"]["x2"] == pytest.approx(dense["coef"]["pay"], rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--drop city --solver gd", {"boundary", "cost", "coefficients"}),
        ("--target city --cv 3 --weights age", {"path"}),
    ],
)
def test_pictures(shell, data, flags, names):
    shell.ok("fit", "t.csv", "--plot", "pictures", *flags.split())
    drawn = {path.stem for path in Path("pictures").glob("*.png")}
    assert drawn == names | {"odds_ratios", "roc", "calibration"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target agee", "Did you mean 'age'"),
        ("--target pay", "Or pass --target"),
        ("--positive maybe", "'maybe'"),
        ("--reference city=Bonn", "'Bonn'"),
        ("--na agee=1", "'agee'"),
        ("--formula y~age+", "formula"),
        ("--formula y~I(age.round()) --save m.json", "round"),
        ("--C 0", "--C"),
        ("--C 1 --firth", "--firth"),
        ("--l1-ratio 1", "--C or --cv"),
        ("--step 0.1", "--solver auto"),
        ("--solver gd --step 100", "Diverged"),
        ("--solver gd --target city", "two classes"),
        ("--holdout 0.0001", "no rows"),
        ("--cv 500", "--cv 500"),
        ("--save t.csv", "one of the inputs"),
        ("--save nowhere/m.json", "no folder"),
        ("--encoding klingon", "klingon"),
        ("--names a,,b,c", "empty name"),
        ("--skip 500", "below line 500"),
        ("--bogus", "--bogus"),
        ("absent.csv", "absent.csv"),
    ],
)
def test_a_mistake_gives_one_line(shell, data, flags, message):
    assert message in shell.error("fit", "t.csv", *flags.split())
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


@pytest.mark.parametrize("spelling", ["ROME", "Rome.", "\uff32ome"])
def test_levels_that_look_alike_are_refused(shell, data, spelling):
    data.loc[9, "city"] = spelling
    data.to_csv("t.csv", index=False)
    assert f"'Rome' and '{spelling}'" in shell.error("fit", "t.csv")
    assert f"city[{spelling}]" in shell.ok("fit", "t.csv", "--categorical", "city", "--C", 1)


def test_a_level_cannot_steer_the_terminal(shell, data):
    data.replace("Rome", "Rome\x1b[2J").to_csv("t.csv", index=False)
    assert r"city[T.Rome\x1b[2J]" in shell.ok("fit", "t.csv")


def test_too_many_columns_for_standard_errors(shell):
    Path("wide").write_text("1 1:1 1000000:1\n-1 2:1\n")
    assert "--C" in shell.error("fit", "wide")


def test_nearly_unique_text_is_refused(shell, data):
    data.insert(0, "name", [f"n{i}" for i in range(len(data))])
    data.to_csv("t.csv", index=False)
    assert "--id" in shell.error("fit", "t.csv")
    assert_same_fit(shell.json("fit", "t.csv", "--id", "name"), logit(FORMULA, data))


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["fit", "--help"], {"numpy", "pandas", "duckdb", "numba", "sklearn"}),
        (["fit", "data/flights.csv"], {"sklearn", "matplotlib"}),
    ],
)
def test_nothing_needless_is_imported(arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "fastlogreg", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    imported = {
        line.split("|")[-1].strip().partition(".")[0] for line in result.stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & absent


@pytest.mark.parametrize(
    ("name", "flags", "n_rows"),
    [
        ("tutorials/testSet.txt", [], 100),
        ("tutorials/ex2data1.txt", [], 100),
        ("tutorials/ex2data2.txt", [], 118),
        ("tutorials/horseColicTraining.txt", [], 299),
        ("tutorials/horseColicTest.txt", [], 67),
        ("as_saved/adult.data", [], 30162),
        ("as_saved/bank-additional.csv", [], 4119),
        ("as_saved/AirQualityUCI.csv", ["--formula", "I(`CO(GT)`>2)~T+AH", "--na", -200], 7344),
        ("as_saved/AirQualityUCI_cr.csv", ["--formula", "I(`CO(GT)`>2)~T+AH", "--na", -200], 7344),
        ("as_saved/heart_scale", [], 270),
        ("as_saved/a1a", [], 1605),
        ("as_saved/MQ2008_head.txt", ["--C", 1], 371),
    ],
)
def test_files_as_people_saved_them(shell, shared_data, name, flags, n_rows):
    report = shell.json("fit", shared_data / name, *flags, "--save", "m.json")
    assert report["n_rows"] == n_rows
    shell.predict("m.json", shared_data / name)
    assert shell.report["n_scored"] == n_rows
    if "log_likelihood" in report:
        assert shell.report["log_loss"] == pytest.approx(
            -report["log_likelihood"] / n_rows, abs=1e-6
        )
