"""`pytest --benchmark-only`: time each kernel and solver beside its rivals, then compare them."""

from collections import defaultdict
from time import perf_counter

import pytest

OURS = "fastlogreg"
# Each side runs for about this long, within these counts of rounds; its best round counts.
SECONDS, LEAST_ROUNDS, MOST_ROUNDS = 0.5, 3, 2000
SMALL_DIVISOR = 200

TIMES = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--small", action="store_true", help="run each benchmark once, on little data")


def pytest_configure(config):
    config.stash[TIMES] = defaultdict(dict)


@pytest.fixture
def sized(pytestconfig):
    """A count of rows or iterations, cut down under --small."""
    divisor = SMALL_DIVISOR if pytestconfig.getoption("small") else 1
    return lambda count: max(count // divisor, 100)


@pytest.fixture
def measure(benchmark, pytestconfig, side):
    """`measure(work, call, targets)` times one side of a comparison and returns its result.

    `targets` holds the speed-up wanted over each rival. A `slow` call is made only once, since
    more would not fit the two minutes of a whole run.
    """

    def run(work, call, targets=None, slow=False):
        benchmark.group = work
        small = pytestconfig.getoption("small")
        if side == OURS:
            call()  # compiles
        result = benchmark.pedantic(call, rounds=1 if small or slow else _rounds(call))
        if benchmark.stats is not None:
            target = None if small else (targets or {}).get(side)
            pytestconfig.stash[TIMES][work][side] = benchmark.stats.stats.min, target
        return result

    return run


def _rounds(call):
    began = perf_counter()
    call()
    seconds = perf_counter() - began
    return min(max(LEAST_ROUNDS, int(SECONDS / seconds)), MOST_ROUNDS)


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(terminalreporter, config):
    yield
    times = {work: sides for work, sides in config.stash[TIMES].items() if OURS in sides}
    if not times:
        return
    width = max(map(len, times))
    line = f"{{:<{width}}}  {{:>11}}  {{:<14}}{{:>12}}{{:>10}}  {{}}".format
    terminalreporter.section("speed-ups")
    terminalreporter.line(line("work", "ours, ms", "against", "theirs, ms", "speed-up", "target"))
    for work, sides in times.items():
        ours = sides[OURS][0]
        for rival, (theirs, target) in sides.items():
            if rival != OURS:
                ratio = theirs / ours
                verdict = (
                    f"{target:.2g}x {'met' if ratio >= target else 'MISSED'}" if target else ""
                )
                cells = f"{ours * 1e3:.3f}", rival, f"{theirs * 1e3:.3f}", f"{ratio:.2f}x"
                terminalreporter.line(line(work, *cells, verdict))
