"""How much of a fit more cores cannot shorten: python -m benches.serial [CASE...] [--small]

Each fit runs on one thread. Its serial part is all that lies outside the passes that threads share.
"""

import argparse
import time
from unittest import mock

from fastlogreg import LogisticRegression
from fastlogreg.kernels import threads

from . import datasets, report

CORES = 16


def timed_fit(X, y, params):
    """Seconds in all; outside threaded passes; and on `CORES` cores, were memory to keep up."""
    map_tasks, passes = threads.map_tasks, []

    def recording(task, n_tasks, abandoned=None):
        start = time.perf_counter()
        results = map_tasks(task, n_tasks, abandoned)
        if n_tasks > 1:
            passes.append((time.perf_counter() - start, n_tasks))
        return results

    with mock.patch.object(threads, "map_tasks", recording):
        start = time.perf_counter()
        LogisticRegression(n_jobs=1, **params).fit(X, y)
        total = time.perf_counter() - start
    serial = total - sum(seconds for seconds, _ in passes)
    return total, serial, serial + sum(seconds / min(n, CORES) for seconds, n in passes)


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benches.serial", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=["tall", "raw", "classes"])
    parser.add_argument("--small", action="store_true", help="small tables: a check of the code")
    options = parser.parse_args(argv)
    print(report.header(["case", "one thread", "serial", f"most gain from {CORES} cores"]))
    for name in options.cases:
        case = datasets.CASES[name]
        X, y = case.load(options.small)
        total, serial, shared = min(timed_fit(X, y, case.params) for _ in range(4))
        shares = f"{serial / total:.1%}", f"{total / shared:.1f}x"
        print(report.line([case.title, report.duration(total), *shares]))
    print(f"\nOn {report.machine()}.")


if __name__ == "__main__":
    main()
