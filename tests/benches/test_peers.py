"""A peer that was given the wrong objective would miss the optimum, and we would win by default."""

from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context

import numpy as np
import pytest

from benches import contests, peers, synthetic
from benches.method import PEER_GAP
from benches.optimum import Judge

X, y = synthetic.gaussian(1_000, 4, correlation=0.5)
# With its mirror image the table needs no intercept, which liblinear and snapml would penalise.
MIRRORED = np.vstack([X, -X]), np.r_[y, 1 - y]
CONTESTS = {
    "l2": contests.fit(*MIRRORED, C=0.02),
    "l1": contests.fit(*MIRRORED, C=0.02, l1_ratio=1.0),
    "elastic": contests.fit(X, y, C=0.02, l1_ratio=0.3),
    "weights": contests.fit(*MIRRORED, C=0.02, weights=np.tile(np.linspace(0, 5, 1_000), 2)),
    "classes": contests.fit(*synthetic.gaussian(500, 4, classes=3), C=0.02),
    "search": contests.search(X[:200], y[:200]),
    "path": contests.path(X[:200], y[:200]),
    "logit": contests.logit(X, y),
    "category": contests.logit_with_category(*synthetic.with_category(1_000, 4)),
}


@pytest.fixture(scope="module")
def elsewhere():
    """Peers bring their own thread pools, which the other tests should not meet."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    ("problem", "peer"),
    [
        pytest.param(contest.problem, peer, id=f"{name}-{peer.name}")
        for name, contest in CONTESTS.items()
        for peer in contest.peers
    ],
)
def test_adapter_states_our_objective(problem, peer, elsewhere):
    if find_spec(peer.module.partition(".")[0]) is None:
        pytest.skip(f"{peer.name} is not installed")
    answer = elsewhere.submit(peer.fit, peer.form(problem), problem, 1e-7).result()
    assert Judge(problem).gap(answer) <= PEER_GAP
    if np.inf == problem.C:
        design = np.c_[np.ones(1_000), problem.X.toarray() if problem.is_sparse else problem.X]
        coef, intercept = answer.fits[np.inf]
        p = 1 / (1 + np.exp(-design @ np.r_[intercept, coef[0]]))
        errors = np.sqrt(np.linalg.inv(design.T * (p * (1 - p)) @ design).diagonal())
        np.testing.assert_allclose(answer.standard_errors, errors, rtol=1e-2)


def test_likely_peers_come_first_and_none_is_lost():
    problem = CONTESTS["l2"].problem
    names = [peer.name for peer in peers.peers_for(problem, ["saga"])]
    assert names[0] == "saga"
    assert sorted(names) == sorted(peers.PEERS)
