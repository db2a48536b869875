"""Fits that the solver makes on some of the columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastlogreg import LogisticRegression, regularization_path
from tests.estimators.samples import sample
from tests.exact import PROMISED_GAP, Problem, assert_optimal


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_l1_on_a_wide_table_reads_it_only_a_few_times(storage, n_classes):
    X, y = sample(150, 3_000, n_classes)
    X[:, 7] += 1.7e9
    factors, weights = np.arange(3_000) != 5, np.arange(150) % 3
    model = LogisticRegression(C=0.1, l1_ratio=1.0, penalty_factor=factors)
    assert_optimal(model.fit(storage(X), y, weights), X, y, weights)
    assert model.coef_[:, 5].all()
    assert model.n_passes_ < 20


def test_a_wide_path_goes_on_once_most_columns_have_entered():
    X, y = sample(100, 1_000)
    path = regularization_path(X, y, Cs=6, l1_ratio=0.02)
    assert path.converged.all()
    assert np.count_nonzero(path.coefs[1]) < 400 < np.count_nonzero(path.coefs[-1])
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        assert Problem(X, y, 0.98 / C, 0.02 / C).gap(coef, intercept) < PROMISED_GAP


def test_a_bad_cell_is_named_by_the_callers_column():
    X, y = sample(50, 1_000)
    X[3, 900] = np.nan
    hashed = sparse.hstack([sparse.csr_array((50, 300_000)), X], format="csr")
    for table, column in (X, 900), (hashed, 300_900):
        with pytest.raises(ValueError, match=f"row 3, column {column} "):
            LogisticRegression(l1_ratio=1.0).fit(table, y)
