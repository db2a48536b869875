"""Time a new process that imports a library and makes one small fit: python -m benches.startup"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from . import report

SCRIPT = """
import numpy as np
from {module} import LogisticRegression

rng = np.random.default_rng(0)
X = rng.standard_normal((1_000, 20))
y = X[:, 0] > rng.logistic(size=1_000)
assert LogisticRegression().fit(X, y).score(X, y) > 0.6
"""
# With a warm cache: times scikit-learn's time. With an empty one: seconds beyond the warm time.
WARM_TARGET, EMPTY_TARGET = 1.5, 10


def seconds(module, cache):
    start = time.perf_counter()
    command = [sys.executable, "-c", SCRIPT.format(module=module)]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - start


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benches.startup", description=__doc__)
    parser.add_argument("--small", action="store_true", help="one run of each, not the best of 5")
    repeats = 1 if parser.parse_args(argv).small else 5
    with tempfile.TemporaryDirectory() as cache:
        seconds("sklearn.linear_model", cache)  # so that nobody's time includes a cold disk
        empty = seconds("fastlogreg", cache)
        if not os.listdir(cache):
            sys.exit(
                "The kernels were not cached in NUMBA_CACHE_DIR, so no run had an empty cache."
            )
        modules = "sklearn.linear_model", "fastlogreg"
        rounds = [[seconds(module, cache) for module in modules] for _ in range(repeats)]
    peer, warm = map(min, zip(*rounds, strict=True))
    rows = [
        ("scikit-learn", peer, "", ""),
        ("fastlogreg", warm, f"{warm / peer:.2f} of scikit-learn's", f"{WARM_TARGET} at most"),
        (
            "the same, empty JIT cache",
            empty,
            f"{empty - warm:.1f} s more",
            f"{EMPTY_TARGET} s more",
        ),
    ]
    print(report.header(["import, fit and score", "time", "compared", "target"]))
    for name, taken, *notes in rows:
        print(report.line([name, report.duration(taken), *notes]))
    print(f"\nOn {report.machine()}.")


if __name__ == "__main__":
    main()
