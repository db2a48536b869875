import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.contour import ContourSet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastlogreg import LogisticRegression, logit, plot, reference

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 2))
y = (1 + 2 * X[:, 0] - X[:, 1] > rng.logistic(size=200)).astype(int)
WITH_ONES = np.c_[np.ones(200), X]
BEST = reference.newton(WITH_ONES, y)
FRAME = pd.DataFrame(X, columns=["a", "b"])


def traced(ax):
    lines = [each for each in ax.collections if isinstance(each, ContourSet)]
    return np.vstack([path.vertices for line in lines for path in line.get_paths()])


def exact():
    return LogisticRegression(C=np.inf)


@pytest.mark.parametrize(
    ("fit", "table"),
    [
        (lambda: BEST, WITH_ONES),
        (lambda: BEST, X),
        (lambda: list(BEST.coef), FRAME),
        (lambda: exact().fit(X, y), X),
        (lambda: exact().fit(FRAME, y), FRAME),
        (lambda: exact().fit(FRAME, y), pl.DataFrame({"a": X[:, 0], "b": X[:, 1]})),
        (lambda: make_pipeline(StandardScaler(), exact()).fit(X, y), X),
        (lambda: logit("y ~ a + b", FRAME.assign(y=y)), FRAME),
        (lambda: logit(X, y), X),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_boundary_is_where_the_score_is_zero(fit, table):
    _, given = plt.subplots()
    assert plot.boundaries(fit(), table, y, ax=given) is given
    np.testing.assert_allclose(traced(given) @ BEST.coef[1:], -BEST.coef[0], atol=1e-3)


def test_derived_columns_curve_the_boundary():
    ax = plot.boundaries([-1, 1, 1], X, y, expand=np.square)
    np.testing.assert_allclose(np.hypot(*traced(ax).T), 1, atol=1e-3)


def test_three_classes_meet_where_the_two_best_tie():
    labels = (X @ [[2, -2, 0], [0, 0, 2]] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    model = exact().fit(X, labels)
    for fit in model, logit(X, labels):
        scores = np.sort(model.decision_function(traced(plot.boundaries(fit, X, labels))))
        np.testing.assert_allclose(scores[:, 2], scores[:, 1], atol=0.1)


def test_a_boundary_beyond_the_points_is_named(legend):
    ax = plot.boundaries({"near": BEST, "far": [100, 1, 1]}, X, y)
    assert legend(ax) == ["0", "1", "near", "far (out of view)"]


def test_a_long_table_is_sampled_without_losing_a_rare_class(legend):
    labels = np.where(np.arange(100_000) < 7, "fraud", "fine")
    ax = plot.points(rng.normal(size=(100_000, 2)), labels)
    assert [len(each.get_offsets()) for each in ax.collections] == [3_999, 7]
    assert legend(ax) == ["fine (3,999 of 99,993 drawn)", "fraud"]


def test_rows_with_a_missing_value_are_counted(legend):
    holed, labels = WITH_ONES.copy(), np.array(["no", "yes"], dtype=object)[y]
    holed[0, 1], labels[1] = np.nan, None
    ax = plot.boundaries(BEST, holed, labels)
    assert sum(len(each.get_offsets()) for each in ax.collections[:2]) == 198
    assert ax.get_title("right") == "rows left out for a missing value: 2"


def test_names_are_text(legend):
    # As a formula, each of these would fail to draw.
    ax = plot.points(FRAME.set_axis(["$a_$", r"$\no$"], axis=1), np.where(y, "$^$", "_low"))
    assert ax.get_xlabel() == r"\$a_\$"
    assert [label.lstrip("\N{ZERO WIDTH SPACE}") for label in legend(ax)] == [r"\$^\$", "_low"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.points(np.c_[X, X], y), "two columns that vary, but X has 4"),
        (lambda: plot.points(X, y[:5]), "5 labels"),
        (lambda: plot.points(X, X[:, 0]), "200 different labels"),
        (lambda: plot.points(X, y, names=["a"]), "two names"),
        (lambda: plot.boundaries(np.ones(6), X, y), "expand="),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
