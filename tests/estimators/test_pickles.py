"""Pickles that version 0.1 wrote must keep opening. Add new ones; never rewrite these."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

import fastlogreg


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_a_stored_pickle_predicts_and_fits_again(name):
    """Each is `Class(penalty_factor=[1, 1, 2, 2]).fit(X, y)`, and its answer for `X[::30]`."""
    stored = Path(__file__).parent / "pickles" / f"{name}-0.1.pickle"
    model, probabilities = pickle.loads(stored.read_bytes())
    X, y = load_iris(return_X_y=True, as_frame=True)
    assert type(model) is getattr(fastlogreg, name)
    np.testing.assert_allclose(model.predict_proba(X[::30]), probabilities, rtol=1e-10)
    np.testing.assert_allclose(clone(model).fit(X, y).coef_, model.coef_, atol=1e-4)
    if name == "LogisticRegression":
        assert model.partial_fit(X, y).score(X, y) > 0.9
