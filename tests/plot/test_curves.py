from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fastlogreg import plot, reference, regularization_path

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 3))
y = (X[:, 0] > rng.logistic(size=50)).astype(int)
RUN = reference.sgd(X, y, epochs=2, record_every=1)


@pytest.mark.parametrize(
    ("by", "end"),
    [("pass", 2), ("update", 100), ("time", RUN.history.seconds[-1])],
    ids=["pass", "update", "time"],
)
def test_costs_on_each_clock(by, end, legend):
    ax = plot.costs({"$sgd_$": RUN, "newton": reference.newton(X, y)}, by=by)
    assert tuple(ax.lines[0].get_xydata()[-1]) == (end, RUN.cost)
    assert legend(ax) == [r"\$sgd_\$", "newton"]


def test_a_long_curve_is_thinned_but_keeps_its_spikes():
    cost = np.ones(1_000_000)
    cost[[123_457, 765_431]] = 9, 0.1
    run = SimpleNamespace(history=SimpleNamespace(cost=cost, passes=np.arange(1_000_000)))
    across, up = plot.costs(run).lines[0].get_data()
    assert len(up) <= 4_000
    assert (up.min(), up.max(), across[0], across[-1]) == (0.1, 9, 0, 999_999)
    assert across[up.argmax()] == pytest.approx(123_457, abs=1_001)


def test_chosen_coefficients(legend):
    ax = plot.coefficients(RUN, names="abc", columns=[2])
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [range(101), RUN.history.coef[:, 2]])
    assert legend(ax) == ["c"]


def test_path_names_its_largest_coefficients(legend):
    frame = pd.DataFrame(rng.normal(size=(300, 14))).add_prefix("c")
    path = regularization_path(frame, frame.c13 > rng.logistic(size=300), Cs=[0.01, 0.1, 100])
    ax = plot.regularization_path(path)
    assert legend(ax)[-2:] == ["c13", "next 4"]
    np.testing.assert_array_equal(ax.lines[-1].get_xydata().T, [path.Cs, path.coefs[:, 0, 13]])
    assert ax.get_xscale() == "log"


def test_path_of_one_class_or_all(legend):
    path = regularization_path(X, np.array(["a", "b", "c"])[X.argmax(axis=1)], Cs=5)
    assert legend(plot.regularization_path(path))[2:4] == ["a: x3", "b: x1"]
    line = plot.regularization_path(path, label="b").lines[-1]
    np.testing.assert_array_equal(line.get_ydata(), path.coefs[:, 1, 2])
    with pytest.raises(ValueError, match="not for 'd'"):
        plot.regularization_path(path, label="d")


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="not 'epoch'"):
        plot.costs(RUN, by="epoch")
    with pytest.raises(TypeError, match="no history"):
        plot.costs([RUN])
    with pytest.raises(ValueError, match="3 coefficients but 2 names"):
        plot.coefficients(RUN, names=["a", "b"])
