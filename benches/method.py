"""The rules of a contest.

We run with default settings and must end within `OUR_GAP` of the optimal objective. Each peer gets
the loosest tolerance that brings it within `PEER_GAP`. The fastest peer counts, best of three.
"""

from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from threadpoolctl import ThreadpoolController

from .optimum import Judge, Undecided
from .stopwatch import Failed, Stopwatch

OUR_GAP = 1e-8
PEER_GAP = 1e-6
REPEATS = 3
LOOSEST, TIGHTEST = 1.0, 1e-13
# A library's first call in a process starts its threads; it is not killed for these seconds.
GRACE = 0.2
# Below this tolerance, a peer that ends at the same place three times running is stuck there.
STUCK_TOL = 5e-7


class Finish(NamedTuple):
    """A peer's accurate run."""

    seconds: float
    tol: float | None
    memory: int


@dataclass
class Result:
    """Seconds and bytes. With no `peer`, `peer_seconds` is the cap that stopped one, if any did."""

    name: str
    title: str
    target: float | None = None
    error: str | None = None
    seconds: float | None = None
    passes: float | None = None
    memory: int | None = None
    gap: float | None = None
    peer: str | None = None
    peer_seconds: float | None = None
    peer_tol: float | None = None
    peer_memory: int | None = None
    verdicts: dict = field(default_factory=dict)

    @property
    def ratio(self):
        return self.peer_seconds and self.peer_seconds / self.seconds

    @property
    def sound(self):
        return self.error is None and self.gap <= OUR_GAP


class TooSlow(Exception):
    """The peer passed the cap before it was accurate."""


def hold(contest, result, first_cap, *, search=True):
    """Fill in `result`. `first_cap(our seconds)` limits each fit until a peer has set a time.

    Without `search`, each peer starts from its `tol` and is not tried at a looser one.
    """
    problem, judge = contest.problem, Judge(contest.problem)
    try:
        with Stopwatch(contest.ours, problem) as watch:
            run = watch.run(None, repeats=REPEATS)
        result.seconds, result.memory, result.passes = run.seconds, run.memory, run.answer.passes
        result.gap = judge.gap(run.answer)
        race_peers(contest, result, judge, first_cap(run.seconds), search)
    except (Failed, Undecided) as error:
        result.error = str(error)
    return result


def race_peers(contest, result, judge, cap, search):
    problem, winner, best = contest.problem, None, None
    for peer in contest.peers:
        if find_spec(peer.module.partition(".")[0]) is None:
            result.verdicts[peer.name] = "not installed"
            continue
        try:
            finish = loosest_finish(peer, problem, judge, cap, search)
        except TooSlow:
            result.verdicts[peer.name] = f"over {cap:.3g} s"
            result.peer_seconds = cap
        except Failed as error:
            result.verdicts[peer.name] = str(error).splitlines()[0]
        else:
            result.verdicts[peer.name] = f"{finish.seconds:.3g} s"
            if best is None or finish.seconds < best.seconds:
                cap, winner, best = finish.seconds, peer, finish
    if winner is not None:
        best = final_time(winner, problem, judge, best, search)
        result.peer = winner.name
        result.peer_seconds, result.peer_tol, result.peer_memory = best


def loosest_finish(peer, problem, judge, cap, search):
    """Step the tolerance by tens, down until the peer is accurate or up while it stays so."""
    with Stopwatch(peer, problem) as watch:
        tol, gaps = peer.tol, []
        while True:
            run = watch.run(tol, cap=cap + GRACE)
            if run is None:
                raise TooSlow
            gaps.append(quiet_gap(judge, run))
            if gaps[-1] <= PEER_GAP:
                break
            if run.seconds > cap and len(gaps) > 1:
                raise TooSlow
            stuck = len(gaps) > 2 and gaps[-1] > 0.99 * gaps[-3] and tol < STUCK_TOL
            if stuck or tol is None or tol <= TIGHTEST:
                raise Failed(f"ends {min(gaps):.0e} from the optimum")
            tol /= 10
        while search and len(gaps) == 1 and tol is not None and tol < LOOSEST:
            looser = watch.run(10 * tol)
            if quiet_gap(judge, looser) > PEER_GAP:
                break
            run, tol = looser, 10 * tol
        if run.seconds < 2 * GRACE:
            run = watch.run(tol, repeats=REPEATS)
        return Finish(run.seconds, tol, run.memory)


def final_time(peer, problem, judge, finish, search):
    """The winner's best of three, at a tolerance three times looser if that is accurate too."""
    with Stopwatch(peer, problem) as watch:
        if search and finish.tol is not None:
            run = watch.run(3 * finish.tol)
            if quiet_gap(judge, run) <= PEER_GAP:
                finish = Finish(min(run.seconds, finish.seconds), 3 * finish.tol, run.memory)
        run = watch.run(finish.tol, repeats=REPEATS - 1)
    return Finish(min(run.seconds, finish.seconds), finish.tol, run.memory)


def quiet_gap(judge, run):
    """The gap, on one thread: BLAS threads spin after a call and would slow the next fit."""
    with controller().limit(limits=1):
        return judge.gap(run.answer)


controller = cache(ThreadpoolController)
