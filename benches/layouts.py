"""Time fits in each dense layout: python -m benches.layouts [CASE...] [--small]"""

import argparse
from dataclasses import replace

import numpy as np

from . import contests, datasets, report
from .method import Result, hold

LAYOUTS = {"C order": np.asarray, "Fortran order": np.asfortranarray, "float32": np.float32}


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benches.layouts", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=["tall", "raw", "wide"])
    parser.add_argument("--small", action="store_true", help="small tables: a check of the code")
    options = parser.parse_args(argv)
    print(report.header(["case", *LAYOUTS]))
    results = []
    for name in options.cases:
        case, cells = datasets.CASES[name], []
        X, y = case.load(options.small)
        for layout, convert in LAYOUTS.items():
            alone = replace(contests.fit(convert(X), y, **case.params), peers=[])
            result = hold(alone, Result(f"{name}, {layout}", case.title), lambda _: None)
            results.append(result)
            cells.append(
                result.error or f"{report.duration(result.seconds)}, {result.memory / 1e6:.0f} MB"
            )
        print(report.line([case.title, *cells]), flush=True)
    report.conclude(results)


if __name__ == "__main__":
    main()
