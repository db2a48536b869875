"""The vector exponential and logarithm, against decimal arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

import fastlogreg

MOST_ULPS = 4
_rng = np.random.default_rng(0)
SCORES = np.concatenate(
    [
        _rng.uniform(-3, 3, 300),
        _rng.uniform(-40, 40, 300),
        _rng.uniform(-700, 700, 100),
        np.log(2) * (np.arange(-20, 20) + 0.5),  # where the exponential's series is weakest
        [0.0, 1e-300, -1e-17],
    ]
)


def ulps(found, formula):
    with localcontext(prec=350):  # 1 + exp(-700) must keep its digits
        exact = np.array([float(formula(Decimal(z))) for z in SCORES])
    return (np.abs(found - exact) / np.spacing(np.abs(exact))).max()


def test_sigmoid():
    assert ulps(fastlogreg.sigmoid(SCORES), lambda z: 1 / (1 + (-z).exp())) <= MOST_ULPS


def test_loss_and_residual_survive_a_confident_score():
    one, label = np.ones((1, 1)), np.ones(1)
    losses = [fastlogreg.loss(one, label, [z]) for z in SCORES]
    residuals = [fastlogreg.gradient(one, label, [z])[0] for z in SCORES]
    assert ulps(losses, lambda z: (1 + (-z).exp()).ln()) <= MOST_ULPS
    assert ulps(residuals, lambda z: -1 / (1 + z.exp())) <= MOST_ULPS


@pytest.mark.parametrize("n_classes", [2, 5])
def test_both_tails_of_the_probabilities(n_classes):
    model = fastlogreg.LogisticRegression()
    model.coef_ = np.ones((1, 1)) if n_classes == 2 else np.eye(n_classes)[:, -1:]
    model.intercept_ = np.zeros(len(model.coef_))
    found, others = model.predict_proba(SCORES[:, None]), n_classes - 1
    assert ulps(found[:, 0], lambda z: 1 / (others + z.exp())) <= MOST_ULPS
    assert ulps(found[:, -1], lambda z: z.exp() / (others + z.exp())) <= MOST_ULPS


def test_the_ends_of_the_range():
    found = fastlogreg.sigmoid(np.array([-np.inf, -1e300, -800, 800, 1e300, np.inf, np.nan]))
    np.testing.assert_array_equal(found, [0, 0, 0, 1, 1, 1, np.nan])
