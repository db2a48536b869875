"""Look for where we are slow or wrong: python -m benches.sweep [WORD...] [--small]

Each cell changes one or two things of a base fit: 100k x 30, correlated, two classes, C=1. The
rules are the race's, but only the likeliest peers run and each fit has a cap, so some ratios are
lower bounds. The worst cells come first.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from scipy import sparse

from . import contests, datasets, report, synthetic
from .method import Result, hold
from .real import Missing

GOAL = 2
LIKELIEST_PEERS = 4
# A peer is stopped at this many times our time, which is enough to show that a cell is no worry.
CAP_RATIO = 20
MIN_CAP = 0.5
# With --small, sizes shrink to at most these.
SMALL_ROWS, SMALL_COLUMNS, SMALL_WORDS = 1_500, 8, 2_000
SMALL_LABELS = {"classes": 3, "shift": -4.0}
# Not the race's seed, so that these tables are not the ones the solver was tuned on.
SEED = 1

correlated = partial(synthetic.gaussian, correlation=0.7)


def cell(rows=100_000, columns=30, *, make=correlated, door=contests.fit, form=None, **options):
    """A function from `small` to a contest. `options` are the labels' and then the door's."""
    labels = {key: options.pop(key) for key in ("classes", "shift", "true_share") if key in options}
    most_columns = SMALL_WORDS if make is synthetic.tfidf else SMALL_COLUMNS

    def contest(small):
        size = (min(rows, SMALL_ROWS), min(columns, most_columns)) if small else (rows, columns)
        mild = {key: SMALL_LABELS[key] for key in labels.keys() & SMALL_LABELS if small}
        built = door(*make(*size, seed=SEED, **labels | mild), **options)
        return built if form is None else contests.given_as(lambda p: form(p.X), built)

    return contest


def real_cell(data, **objective):
    return lambda small: contests.fit(*data.load(small), **objective)


def stored_as(dtype, *size, **options):
    """Integers keep four steps to a standard deviation; booleans keep the sign."""
    X, y = correlated(*size, **options)
    return (X > 0 if dtype is bool else 4 * X).astype(dtype), y


def sorted_by_label(*size, **options):
    X, y = correlated(*size, **options)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def heavy_tailed(rows, columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1.5, (rows, columns))
    return X, synthetic.draw_labels(rng, np.arcsinh(X))


def weighted(X, y, **objective):
    weights = np.random.default_rng(SEED).lognormal(size=len(y))
    return contests.fit(X, y, weights=weights, **objective)


def polars_frame(X):
    import polars as pl

    return pl.from_numpy(X)


def arrow_table(X):
    import pyarrow as pa

    return pa.table({f"x{j}": column for j, column in enumerate(X.T)})


words = partial(cell, make=synthetic.tfidf)
FASHION_PART = replace(datasets.FASHION, name="fashion_10k", size=(10_000,))
US_FLIGHTS_PART = replace(datasets.US_FLIGHTS, name="us_flights_300k", size=(300_000,))

CELLS = {
    "base": cell(),
    "rows 100 x 3": cell(100, 3),
    "rows 1k": cell(1_000),
    "rows 10k": cell(10_000),
    "rows 1M": cell(1_000_000),
    "rows 20M x 2": cell(20_000_000, 2),
    "columns 2": cell(columns=2),
    "columns 8": cell(columns=8),
    "columns 200": cell(50_000, 200),
    "columns 10k x 1,000": cell(10_000, 1_000),
    "columns 500 x 5,000": cell(500, 5_000),
    "columns 5k x 5,000, C=0.01": cell(5_000, 5_000, C=0.01),
    "sparse 2k x 5k": words(2_000, 5_000),
    "sparse 100k x 1k": words(100_000, 1_000),
    "sparse 50k x 20k, C=100": words(50_000, 20_000, C=100.0),
    "sparse 20k x 5M": words(20_000, 5_000_000),
    "sparse CSC": words(50_000, 20_000, form=sparse.csc_matrix),
    "sparse weights": words(50_000, 20_000, door=weighted),
    "sparse 5 classes": words(20_000, 10_000, classes=5),
    "sparse L1": words(50_000, 20_000, l1_ratio=1.0),
    "sparse elastic net": words(50_000, 20_000, l1_ratio=0.5),
    "classes 3": cell(classes=3),
    "classes 3, 150 x 4": cell(150, 4, classes=3),
    "classes 20": cell(30_000, classes=20),
    "classes 200": cell(20_000, 20, classes=200),
    "classes 5, unscaled": cell(50_000, classes=5, make=synthetic.raw),
    "classes 5, L1": cell(20_000, classes=5, C=0.01, l1_ratio=1.0),
    "C=1e-4": cell(C=1e-4),
    "C=1e4, 2k x 200": cell(2_000, 200, C=1e4),
    "C=inf": cell(C=np.inf),
    "L1": cell(C=0.01, l1_ratio=1.0, true_share=0.2),
    "L1, 500 x 5,000": cell(500, 5_000, C=0.1, l1_ratio=1.0, true_share=0.002),
    "elastic net, unscaled": cell(C=0.01, l1_ratio=0.5, make=synthetic.raw),
    "dtype float32": cell(make=partial(stored_as, np.float32)),
    "dtype int64": cell(make=partial(stored_as, np.int64)),
    "dtype int8": cell(make=partial(stored_as, np.int8)),
    "dtype bool": cell(make=partial(stored_as, bool)),
    "layout Fortran": cell(form=np.asfortranarray),
    "layout strided": cell(form=lambda X: np.repeat(X, 2, axis=1)[:, ::2]),
    "table pandas": cell(form=contests.numbered_frame),
    "table Polars": cell(form=polars_frame),
    "table Arrow": cell(form=arrow_table),
    "data unscaled": cell(make=synthetic.raw),
    "data heavy tails": cell(make=heavy_tailed),
    "data weights": cell(door=weighted),
    "data sorted by label": cell(make=sorted_by_label),
    "data rare positives": cell(500_000, shift=-11.0),
    "search 1k x 10": cell(1_000, 10, door=contests.search),
    "search 20k x 30": cell(20_000, door=contests.search),
    "path 5k x 50": cell(5_000, 50, door=contests.path, true_share=0.2),
    "newton 1k x 10": cell(1_000, 10, door=contests.newton),
    "newton": cell(door=contests.newton),
    "logit 400 x 5": cell(400, 5, door=contests.logit),
    "logit": cell(door=contests.logit),
    "logit 50 levels": cell(
        columns=50, make=synthetic.with_category, door=contests.logit_with_category
    ),
    "command CSV": cell(door=contests.command),
    "command Parquet": cell(500_000, door=contests.command, suffix="parquet"),
    "real US flights, 300k": real_cell(US_FLIGHTS_PART),
    "real New York flights": real_cell(datasets.NY_FLIGHTS),
    "real IMDB": real_cell(datasets.IMDB),
    "real IMDB, L1, C=10": real_cell(datasets.IMDB, C=10.0, l1_ratio=1.0),
    "real Fashion-MNIST, 10k": real_cell(FASHION_PART),
    "real 20 newsgroups": real_cell(datasets.NEWSGROUPS, C=10.0),
}


def arguments(argv):
    parser = argparse.ArgumentParser(prog="python -m benches.sweep", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="only the cells whose names hold one of these")
    add("--small", action="store_true", help="small tables and one peer: a check of the code")
    add("--all-peers", action="store_true", help=f"not only the {LIKELIEST_PEERS} likeliest")
    add("--cap", type=float, default=6, help="the most seconds for one fit of a peer (6)")
    add("--json", type=Path, metavar="FILE", help="save the results")
    options = parser.parse_args(argv)
    wanted = [word.lower() for word in options.words or [""]]
    options.cells = [name for name in CELLS if any(word in name.lower() for word in wanted)]
    if not options.cells:
        parser.error(f"no cell matches. The cells: {'; '.join(CELLS)}")
    return options


def summary(results):
    timed = [result for result in results if result.ratio is not None]
    if not timed:
        return "No peer was timed."
    bounds = sum(result.peer is None for result in timed)
    slow = sum(result.ratio < GOAL for result in timed)
    return (
        f"Geometric mean of {len(timed)} cells: {geometric_mean(r.ratio for r in timed):.1f}x, "
        f"with {bounds} counted at a lower bound. Under {GOAL}x: {slow}."
    )


def main(argv=None):
    options = arguments(argv)
    most_peers = None if options.all_peers else 1 if options.small else LIKELIEST_PEERS
    results = []
    for name in options.cells:
        try:
            contest = CELLS[name](options.small)
        except Missing as reason:
            print(f"{name}: skipped, {reason}", file=sys.stderr)
            continue
        contest = replace(contest, peers=contest.peers[:most_peers])
        result = Result(name, name)
        hold(contest, result, lambda ours: min(max(CAP_RATIO * ours, MIN_CAP), options.cap))
        results.append(result)
        report.log(result)
        if options.json:
            report.save(results, options.json, options.small)
    results.sort(key=lambda result: (result.sound, result.ratio or np.inf))
    print(report.header(), *map(report.row, results), "", summary(results), sep="\n")
    report.conclude(results)


if __name__ == "__main__":
    main()
