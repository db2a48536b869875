"""Race fastlogreg against its peers: python -m benches.race [CASE...] [--small]

The rules are in benches/method.py. Real data sets are looked for under $FASTLOGREG_DATA.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import contests, datasets, peers, report
from .method import Result, hold
from .real import Missing


class Entry(NamedTuple):
    """`contest(*load(small))` sets up the race."""

    title: str
    target: float
    load: Callable
    contest: Callable


def fit_entry(case):
    if case.target is None:
        return Entry(case.title, 1, case.load, contests.against_float64)
    contest = partial(contests.fit, likely=case.likely, **case.params)
    return Entry(case.title, case.target, case.load, contest)


ENTRIES = {name: fit_entry(case) for name, case in datasets.CASES.items()} | {
    "search": Entry(
        "5 folds x 10 values of C, 200k x 50", 10, datasets.SEARCH.load, contests.search
    ),
    "path": Entry("L1 path of 100, 20k x 200", 5, datasets.PATH.load, contests.path),
    "logit_statsmodels": Entry(
        "logit with standard errors, 1M x 100, against statsmodels",
        20,
        datasets.RAW.load,
        partial(contests.logit, rivals=[peers.STATSMODELS_LOGIT]),
    ),
    "logit_glum": Entry(
        "logit with standard errors, 1M x 100, against glum",
        8,
        datasets.RAW.load,
        partial(contests.logit, rivals=[peers.GLUM_LOGIT]),
    ),
    "logit_category": Entry(
        "logit, 1M rows, a category of 1,000 levels",
        4,
        datasets.CATEGORY.load,
        contests.logit_with_category,
    ),
}


def arguments(argv):
    parser = argparse.ArgumentParser(prog="python -m benches.race", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(ENTRIES)}; default: all")
    add("--small", action="store_true", help="small tables: a check of the code, not of speed")
    add("--peers", nargs="*", metavar="PEER", help="only these; with no names, time only us")
    add("--cap", type=float, default=60, help="seconds for one fit of the first peer (60)")
    add("--json", type=Path, metavar="FILE", help="save the results, for benches.chart")
    add("--rematch", type=Path, metavar="FILE", help="race only the winners of these saved results")
    options = parser.parse_args(argv)
    known_peers = [*peers.PEERS, peers.STATSMODELS_LOGIT.name]
    for given, known in (options.cases, ENTRIES), (options.peers or [], known_peers):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{', '.join(unknown)}: not among {', '.join(known)}")
    return options


def main(argv=None):
    options = arguments(argv)
    saved = json.loads(options.rematch.read_text())["results"] if options.rematch else []
    winners = {each["name"]: each for each in saved if each["peer"] is not None}
    results = []
    print(report.header(), flush=True)
    for name in options.cases or ENTRIES:
        entry = ENTRIES[name]
        try:
            contest = entry.contest(*entry.load(options.small))
        except Missing as reason:
            print(f"{name}: skipped, {reason}", file=sys.stderr)
            continue
        rivals = contest.peers
        if options.peers is not None:
            rivals = [p for p in rivals if p.name.removesuffix("+jobs") in options.peers]
        if won := winners.get(name):
            rivals = [replace(p, tol=won["peer_tol"]) for p in rivals if p.name == won["peer"]]
        title = f"{name}, small" if options.small else entry.title
        result = Result(name, title, None if options.small else entry.target)
        hold(replace(contest, peers=rivals), result, lambda _: options.cap, search=not won)
        del contest, rivals  # before the next table is loaded
        results.append(result)
        report.log(result)
        print(report.row(result), flush=True)
        if options.json:
            report.save(results, options.json, options.small)
    report.conclude(results)


if __name__ == "__main__":
    main()
