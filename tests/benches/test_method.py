import os
import signal
import sys

import numpy as np
import pytest

from benches import report
from benches.method import Result, hold
from benches.problem import Answer, Contest, Entrant, Problem, fitted

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the race reads /proc")

# Only the intercept matters, and an error of e in it is a relative gap of 0.17 * e**2.
PROBLEM = Problem(np.zeros((10, 1)), np.array([1] * 7 + [0] * 3))


def off_by(error):
    return Answer(fitted(1, [0], [np.log(7 / 3) + error]), passes=2.5)


def entrant(fit, tol=None, name="peer", module="numpy"):
    return Entrant(name, module, lambda table, problem, tol: fit(tol), tol)


def race(*peers, ours=lambda _: off_by(0), cap=60):
    contest = Contest(PROBLEM, entrant(ours), list(peers))
    return hold(contest, Result("case", "A case", 2), lambda _: cap)


@pytest.mark.parametrize("first_tol", [0.1, 1e-3, 1e-7])
@pytest.mark.parametrize(("sloppiness", "loosest"), [(1, 1e-3), (0.5, 3e-3)])
def test_a_peer_gets_its_loosest_accurate_tolerance(first_tol, sloppiness, loosest):
    result = race(entrant(lambda tol: off_by(sloppiness * tol), first_tol))
    assert result.peer_tol == pytest.approx(loosest)
    assert (result.sound, result.passes) == (True, 2.5)


def test_peers_that_do_not_finish_do_not_count():
    result = race(
        entrant(off_by, name="absent", module="no_such_library.models"),
        entrant(lambda _: off_by(0.01), 0.1, "biased"),
        entrant(lambda _: 1 / 0, name="broken"),
        entrant(lambda _: os._exit(1), name="crashing"),
        entrant(off_by, 0.1, "good"),
        entrant(lambda _: signal.pause(), name="endless"),
    )
    assert result.peer == "good"
    assert result.verdicts["absent"] == "not installed"
    assert result.verdicts["biased"] == "ends 2e-05 from the optimum"
    assert result.verdicts["broken"].startswith("ZeroDivisionError")
    assert result.verdicts["crashing"] == "its process died"
    assert result.verdicts["endless"].startswith("over")


def test_a_capped_peer_gives_a_lower_bound():
    result = race(entrant(lambda _: signal.pause()), cap=0.01)
    assert (result.peer, result.peer_seconds) == (None, 0.01)
    assert "none within 10 ms | over " in report.row(result)


@pytest.mark.parametrize("ours", [lambda _: off_by(1e-3), lambda _: 1 / 0])
def test_our_own_miss_fails_the_command(ours):
    result = race(ours=ours)
    assert "**" in report.row(result)
    with pytest.raises(SystemExit, match="from the optimum: case"):
        report.conclude([result])


def test_memory_is_the_peak_of_the_fit_alone():
    result = race(ours=lambda _: off_by(0 * np.ones(10_000_000).sum()))
    assert result.memory == pytest.approx(80e6, rel=0.1)
