"""Time whole processes on a large CSV file, and --help: python -m benches.command_line

The rival reads the file with pandas and fits it with the fastest peer, at the loosest tolerance
that brings it within 1e-6 of the optimum. Both are found first, by the race's method, in memory.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from . import doors, method, report, synthetic
from .optimum import Judge
from .peers import PEERS
from .problem import Answer, Contest, Problem, fitted

ROWS, SMALL_ROWS, COLUMNS, DECIMALS = 5_300_000, 20_000, 20, 6  # a gigabyte
# No penalty to speak of, and a form that every peer takes.
WEAK_C = 1e8
CANDIDATES = "intelex", "lbfgs", "newton-cholesky", "glum"
TUNING_ROWS = 500_000
FIT_TARGET, HELP_TARGET = 4, 0.5

RIVAL = """
import json, sys
import numpy as np, pandas as pd
from benches.peers import PEERS
from benches.problem import Problem

file, peer, tol = sys.argv[1:]
X = pd.read_csv(file)
y = X.pop("y").to_numpy()
((coef, intercept),) = PEERS[peer].fit(X, Problem(X, y, C={C}), float(tol)).fits.values()
print(json.dumps({{"coef": dict(enumerate([*intercept, *coef[0]]))}}))
"""


def best_of(repeats, *commands):
    """Each command's best time and its output. They take turns, so drift falls on all alike."""
    times, outputs = [[] for _ in commands], {}
    for _ in range(repeats):
        for at, command in enumerate(commands):
            start = time.perf_counter()
            done = subprocess.run([sys.executable, *command], stdout=subprocess.PIPE, check=True)
            times[at].append(time.perf_counter() - start)
            outputs[at] = done.stdout
    return [(min(each), outputs[at]) for at, each in enumerate(times)]


def fastest_peer(X, y):
    problem = Problem(X[:TUNING_ROWS], y[:TUNING_ROWS], C=WEAK_C)
    contest = Contest(problem, doors.ESTIMATOR, [PEERS[name] for name in CANDIDATES])
    result = method.hold(contest, method.Result("peers", "peers"), lambda ours: 60)
    report.log(result)
    if result.peer is None:
        sys.exit("No peer reached the optimum.")
    return result.peer, result.peer_tol


def gap(problem, output):
    intercept, *coef = json.loads(output)["coef"].values()
    return Judge(problem).gap(Answer(fitted(problem.C, coef, intercept)))


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benches.command_line", description=__doc__)
    parser.add_argument("--small", action="store_true", help="a few megabytes, run once")
    small = parser.parse_args(argv).small
    repeats = 1 if small else method.REPEATS
    X, y = synthetic.gaussian(SMALL_ROWS if small else ROWS, COLUMNS)
    X.round(DECIMALS, out=X)
    peer, tol = fastest_peer(X, y)
    with tempfile.TemporaryDirectory() as folder:
        file, warm_up = Path(folder) / "table.csv", Path(folder) / "head.csv"
        table = pa.table({f"x{j + 1}": X[:, j] for j in range(COLUMNS)} | {"y": y})
        csv.write_csv(table, file)
        csv.write_csv(table[:SMALL_ROWS], warm_up)
        del table
        fit = "-m", "fastlogreg", "fit", "--json"
        best_of(1, [*fit, warm_up])  # fills the JIT cache
        rival = "-c", RIVAL.format(C=WEAK_C), file, peer, str(tol)
        (ours, our_output), (theirs, their_output) = best_of(repeats, [*fit, file], rival)
        megabytes = file.stat().st_size / 1e6
    (helped, _), (imported, _) = best_of(
        repeats, ["-m", "fastlogreg", "--help"], ["-c", "import sklearn"]
    )

    problem = Problem(X, y, C=np.inf)
    our_gap, their_gap = gap(problem, our_output), gap(replace(problem, C=WEAK_C), their_output)
    rows = [
        (
            f"fit, {megabytes:,.0f} MB of CSV",
            ours,
            f"pandas and {peer}",
            theirs,
            f"{theirs / ours:.2f}x",
            f"{FIT_TARGET}x",
        ),
        (
            "--help",
            helped,
            "import sklearn",
            imported,
            f"{helped / imported:.2f} of it",
            f"under {HELP_TARGET}",
        ),
    ]
    print(report.header(["command", "ours", "against", "time", "compared", "target"]))
    for name, taken, against, other, *notes in rows:
        print(report.line([name, report.duration(taken), against, report.duration(other), *notes]))
    print(f"\nFrom the optimum: {our_gap:.0e} and {their_gap:.0e}. On {report.machine()}.")
    if our_gap > method.OUR_GAP:
        sys.exit("The command did not reach the optimum.")


if __name__ == "__main__":
    main()
