"""Time whole processes on CSV files, and --help: python -m benches.command_line [--small]

The rival reads the file with pandas and fits it with a peer, at the loosest tolerance that brings
it within 1e-6 of the optimum. The peer whose whole process is quickest counts.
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

LONG, SHORT, COLUMNS, DECIMALS = 5_300_000, 1_500, 20, 6  # the long file is a gigabyte
# No penalty to speak of, and a form that every peer takes.
WEAK_C = 1e8
CANDIDATES = "lbfgs", "newton-cholesky", "intelex", "glum"
TUNING_ROWS = 100_000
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


def rivals(problem, file, names):
    """A command for each of these peers that is installed and reaches the optimum."""
    problem = Problem(problem.X[:TUNING_ROWS], problem.y[:TUNING_ROWS], C=WEAK_C)
    for name in names:
        contest = Contest(problem, doors.ESTIMATOR, [PEERS[name]])
        result = method.hold(contest, method.Result(name, name), lambda ours: 60)
        if result.peer is not None:
            yield name, ["-c", RIVAL.format(C=WEAK_C), file, name, str(result.peer_tol)]


def gap(problem, output):
    intercept, *coef = json.loads(output)["coef"].values()
    return Judge(problem).gap(Answer(fitted(problem.C, coef, intercept)))


def race_on_file(n_rows, names, repeats):
    X, y = synthetic.gaussian(n_rows, COLUMNS)
    problem = Problem(X.round(DECIMALS, out=X), y, C=np.inf)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.csv"
        csv.write_csv(pa.table({f"x{j + 1}": X[:, j] for j in range(COLUMNS)} | {"y": y}), file)
        fit = ["-m", "fastlogreg", "fit", "--json", file]
        commands = dict(rivals(problem, file, names))
        _, *trials = best_of(1, fit, *commands.values())  # which also fills the JIT cache
        _, peer = min(zip(trials, commands, strict=True))
        (ours, our_output), (theirs, their_output) = best_of(repeats, fit, commands[peer])
        title = f"fit, {n_rows:,} rows, {file.stat().st_size / 1e6:,.1f} MB"
    our_gap, their_gap = gap(problem, our_output), gap(replace(problem, C=WEAK_C), their_output)
    print(f"{title}: {our_gap:.0e} and {their_gap:.0e} from the optimum", file=sys.stderr)
    if our_gap > method.OUR_GAP:
        sys.exit("The command did not reach the optimum.")
    return title, ours, f"pandas and {peer}", theirs, f"{theirs / ours:.2f}x"


def race_help(repeats):
    commands = ["-m", "fastlogreg", "--help"], ["-c", "import sklearn"]
    (ours, _), (theirs, _) = best_of(repeats, *commands)
    return "--help", ours, "import sklearn", theirs, f"{ours / theirs:.2f} of it"


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benches.command_line", description=__doc__)
    parser.add_argument("--small", action="store_true", help="the short file and one peer, once")
    small = parser.parse_args(argv).small
    repeats, names = (1, CANDIDATES[:1]) if small else (method.REPEATS, CANDIDATES)
    rows = [
        (*race_help(repeats), f"under {HELP_TARGET}"),
        (*race_on_file(SHORT, names, repeats), ""),
    ]
    if not small:
        rows.append((*race_on_file(LONG, names, repeats), f"{FIT_TARGET}x"))
    print(report.header(["command", "ours", "against", "time", "compared", "target"]))
    for name, taken, against, other, *notes in rows:
        print(report.line([name, report.duration(taken), against, report.duration(other), *notes]))
    print(f"\nOn {report.machine()}.")


if __name__ == "__main__":
    main()
