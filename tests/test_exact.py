"""The judge of the other tests must itself tell an optimum from a near miss."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.estimators.samples import sample
from tests.exact import PROMISED_GAP, Problem


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5])
def test_the_gap_tells_an_optimum_from_a_near_miss(n_classes, l1_ratio):
    X, y = sample(200, 5, n_classes)
    peer = LogisticRegression(
        alpha=10, l1_ratio=l1_ratio, solver="saga", tol=1e-12, max_iter=10_000
    )
    peer.set_params(random_state=0).fit(X, y)
    problem = Problem(X, y, l2=10 * (1 - l1_ratio), l1=10 * l1_ratio)
    assert problem.gap(peer.coef_, peer.intercept_) < 1e-12
    assert problem.gap(peer.coef_ * 1.002, peer.intercept_) > PROMISED_GAP
    assert problem.gap(np.zeros_like(peer.coef_), peer.intercept_) > PROMISED_GAP
