"""A fit on two Dask workers, beside ours in memory and dask-ml: python -m benches.scale_cluster

The data is on the workers before the clock starts. dask-ml gets the fewest iterations that bring
it within the peers' gap, which no tolerance could better.
"""

import argparse
import time
import warnings
from functools import partial
from importlib.util import find_spec

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from fastlogreg import LogisticRegression
from fastlogreg.estimators.inputs import training_set
from fastlogreg.sources.cluster import Blocks

from .method import OUR_GAP, PEER_GAP, REPEATS
from .scale_data import columns_of, labels_of, summed_loss

# Blocks, and the values in each: 125 MB, as Dask chooses.
SIZE, SMALL_SIZE = (32, 15_625_000), (2, 1_500_000)
PEER_TARGET, MEMORY_TARGET = 10, 2


def best_of(repeats, work):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def ours(X, y):
    LogisticRegression().fit(X, y)  # loads the kernels, in the workers too
    return best_of(REPEATS, lambda: LogisticRegression().fit(X, y))


def in_memory(n_blocks, height, width, dtype):
    X, y = np.empty((n_blocks, height, width), dtype), np.empty((n_blocks, height), np.int64)
    for index in range(n_blocks):
        X[index] = columns_of(index, height, width, dtype)
        y[index] = labels_of(index, X[index])
    return ours(X.reshape(-1, width), y.ravel())


def on_workers(n_blocks, height, width, dtype):
    def columns(block_id):
        return columns_of(block_id[0], height, width, dtype)

    def labels(block, block_id):
        return labels_of(block_id[0], block)

    X = da.map_blocks(
        columns, chunks=((height,) * n_blocks, (width,)), meta=np.empty((0, 0), dtype)
    )
    y = X.map_blocks(labels, drop_axis=1, meta=np.empty(0, np.int64))
    X, y = dask.persist(X, y)
    wait([X, y])
    return X, y


def objective(X, y, model):
    coef, intercept = np.ravel(model.coef_), np.ravel(model.intercept_)
    pairs = zip(X.to_delayed().ravel(), y.to_delayed(), strict=True)
    losses = [dask.delayed(summed_loss)(*pair, coef, intercept) for pair in pairs]
    return sum(dask.compute(*losses)) + coef @ coef / 2


def dask_ml(X, y, gap, fewest, repeats):
    from dask_ml.linear_model import LogisticRegression as Peer

    for iterations in range(fewest, 30):
        fit = partial(Peer(solver="lbfgs", max_iter=iterations, tol=0).fit, X, y)
        with warnings.catch_warnings(action="ignore"):
            seconds, model = best_of(1, fit)
            if gap(model) <= PEER_GAP:
                return min([seconds] + [best_of(1, fit)[0] for _ in range(repeats - 1)]), iterations
    raise SystemExit("dask-ml did not reach the optimum.")


def overheads(n_blocks):
    """Seconds for a read of one trivial block, and for each further block."""
    reads = (Blocks(da.arange(count, chunks=1)) for count in (1, 1 + n_blocks))
    one, many = (best_of(REPEATS, partial(blocks.total, len))[0] for blocks in reads)
    return one, (many - one) / n_blocks


def read_times(X, y):
    """Seconds for a read that gives the gradient, and for one that also gives the exact Hessian."""
    source, origin = training_set(X, y).source, np.zeros((1, X.shape[1] + 1))
    return [best_of(2, partial(read, origin))[0] for read in (source.evaluate, source.hessian)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=50, help="the bytes stay the same")
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--peer-iterations", type=int, default=3, help="the fewest to try")
    parser.add_argument("--peer-repeats", type=int, default=REPEATS, help="0 leaves it out")
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    n_blocks, values = SMALL_SIZE if options.small else SIZE
    height, width = values // options.columns, options.columns
    shape = n_blocks, height, width
    alone, reference = in_memory(*shape, options.dtype)
    print(f"{n_blocks * height:,} x {width:,} {options.dtype} in memory: {alone:.3f} s", flush=True)
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        X, y = on_workers(*shape, options.dtype)
        seconds, model = ours(X, y)
        optimum = objective(X, y, reference)

        def gap(model):
            return objective(X, y, model) / optimum - 1

        print(
            f"on two workers: {seconds:.3f} s, 1 + {model.n_passes_:.1f} reads, "
            f"{seconds / alone:.2f} times the time in memory (target {MEMORY_TARGET})",
            flush=True,
        )
        if not abs(gap(model)) <= OUR_GAP:
            raise SystemExit("The fit differs from that in memory.")
        print("a read: {:.3f} s, or {:.3f} s with the exact Hessian".format(*read_times(X, y)))
        read, block = overheads(20 if options.small else 500)
        print(f"overhead: {1e3 * read:.0f} ms a read, {1e3 * block:.2f} ms a block", flush=True)
        if options.peer_repeats and find_spec("dask_ml"):
            repeats = 1 if options.small else options.peer_repeats
            peer, iterations = dask_ml(X, y, gap, options.peer_iterations, repeats)
            print(
                f"dask-ml: {peer:.2f} s in {iterations} iterations, "
                f"{peer / seconds:.1f} times ours (target {PEER_TARGET})"
            )


if __name__ == "__main__":
    main()
