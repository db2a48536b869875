import numpy as np
import pandas as pd
import pytest

from fastlogreg import plot

Y = np.array(["no", "no", "yes", "yes"])
P = np.array([0.1, 0.4, 0.35, 0.8])  # three of the four pairs are in order


@pytest.mark.parametrize(
    ("probability", "options", "label"),
    [
        (P, {"positive": "yes"}, "yes"),
        (np.c_[1 - P, P], {}, "yes"),
        (pd.DataFrame({"yes": P, "no": 1 - P}), {}, "yes"),
        (1 - P, {"positive": "no"}, "no"),
        (P, {"positive": "yes", "name": "$_$"}, r"\$_\$"),
    ],
)
def test_area_under_the_curve(probability, options, label, legend):
    assert legend(plot.roc(Y, probability, **options))[0] == f"{label} (AUC = 0.75)"


def test_models_share_axes_and_one_chance_line(legend):
    ax = plot.roc(Y == "yes", P, name="first")
    assert plot.roc(Y == "yes", 1 - P, name="second", ax=ax) is ax
    assert len(ax.lines) == 3
    assert legend(ax)[-1] == "second (AUC = 0.25)"


def test_each_class_is_against_the_rest(legend):
    labels = legend(plot.roc(["c", "a", "b"], np.eye(3)[[2, 0, 1]]))
    assert [each for each in labels if "AUC = 1.00" in each] == [f"{k} (AUC = 1.00)" for k in "abc"]


def test_rows_with_a_missing_value_are_counted(legend):
    y = pd.Series([*Y, None, "no"], dtype="string")
    ax = plot.roc(y, [*P, 0.5, np.nan], positive="yes")
    assert legend(ax)[0] == "yes (AUC = 0.75)"
    assert ax.get_title("right").endswith(": 2")


def test_calibration_compares_shares():
    ax = plot.calibration([0, 0, 0, 1, 1, 1, 1, 0], [0.2] * 4 + [0.9] * 4, bins=2)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.2, 0.25], [0.9, 0.75]])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y[:3], {}, "3 labels"),
        (Y, {}, "Say with positive="),
        (["no"] * 4, {}, "two classes"),
        (Y, {"positive": "Yes"}, "not among"),
        (list("abca"), {}, "3 classes"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        plot.roc(y, P, **options)
