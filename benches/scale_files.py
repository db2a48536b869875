"""Peak memory and reads of `logit` on files beyond memory: python -m benches.scale_files

Linux only. The full size writes 8 GB of Parquet.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from .scale_data import columns_of, labels_of, true_coef
from .stopwatch import memory

COLUMNS = 20
FILE_ROWS, GROUP_ROWS = 1_000_000, 125_000
MEMORY_TARGET, READS_TARGET = 1.5e9, 6  # five to fit, and one for standard errors


def write(folder, rows, suffix):
    """Files that are already there are kept."""
    height = min(rows, FILE_ROWS)
    paths = [folder / f"{height}-{index:04}.{suffix}" for index in range(rows // height)]
    for index, path in enumerate(paths):
        if not path.exists():
            X = columns_of(index, height, COLUMNS, np.float32)
            table = pa.table(
                {f"x{j}": X[:, j] for j in range(COLUMNS)} | {"y": labels_of(index, X)}
            )
            if suffix == "csv":
                csv.write_csv(table, path)
            else:
                parquet.write_table(table, path, GROUP_ROWS, use_dictionary=["y"])
    return paths


def measure(paths, small):
    """In a process of its own, so that the peak is this fit's, imports included."""
    from fastlogreg import logit
    from fastlogreg.tables import streams
    from fastlogreg.tables.files import FileTable

    if small:
        streams.HELD_BYTES = 0
    reads, batches = [], FileTable.batches
    FileTable.batches = lambda *arguments: reads.append(1) or batches(*arguments)
    start = time.perf_counter()
    fit = logit("y ~ " + " + ".join(f"x{j}" for j in range(COLUMNS)), paths)
    seconds = time.perf_counter() - start
    errors = (fit.coef - np.append(0, true_coef(COLUMNS))) / fit.se
    return fit.n_rows, len(reads), memory("VmHWM"), seconds, errors.abs().max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, nargs="+", default=[1e7, 1e8])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--folder", type=Path, help="keep the files here, for another run")
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    print(f"targets: {READS_TARGET} reads, {MEMORY_TARGET / 1e9} GB")
    with tempfile.TemporaryDirectory() as scratch:
        for rows in [50_000] if options.small else options.rows:
            paths = write(options.folder or Path(scratch), int(rows), options.format)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                n, reads, peak, seconds, error = child.submit(
                    measure, paths, options.small
                ).result()
            print(
                f"{n:,} x {COLUMNS} from {options.format}: {reads} reads, "
                f"peak {peak / 1e9:.2f} GB, {seconds:.1f} s, "
                f"within {error:.1f} standard errors of the truth",
                flush=True,
            )
            if n != rows or not error < 5:
                raise SystemExit("The fit is wrong.")


if __name__ == "__main__":
    main()
