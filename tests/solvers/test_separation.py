"""The estimator's warning. tests/inference holds the search itself to a linear program."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from fastlogreg import LogisticRegression, logit
from tests.inference.samples import close, survey


@pytest.mark.parametrize("target", ["y", "m"])
def test_the_warning_names_what_logit_names(target):
    data = survey()
    X = pd.DataFrame({"x": data.x, "none": data.firm == 0, "z": data.z, "all": data.firm == 1})
    y = data[target].mask(X["none"], 0).mask(X["all"], 1)
    with pytest.warns(ConvergenceWarning, match="separated by none, all, so"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    fit = logit(X, y)
    assert {name.split(":")[-1] for name in fit.diverging} == {"none", "all"}
    close(model.predict_proba(X)[:, 1], np.c_[fit.predict(X)][:, int(target == "m")], atol=1e-6)


def test_penalised_columns_are_not_named():
    data = survey()
    X = np.column_stack([data.x, data.firm == 0, data.firm == 1])
    y = data.y.mask(data.firm < 2, 0)
    with pytest.warns(ConvergenceWarning, match="separated by x2, so"):
        LogisticRegression(penalty_factor=[1, 1, 0]).fit(sp.csr_array(X), y)
