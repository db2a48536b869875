"""All that needs a GPU, in one command: python -m benches.scale_device

It runs the tests of the device source, races PyTorch's L-BFGS on the same card, and times one pass
beside the card's bandwidth. With --small it runs the last two on CPU tensors.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pytest

from fastlogreg import LogisticRegression
from fastlogreg.extras import require
from fastlogreg.sources import device

from .method import OUR_GAP, PEER_GAP, REPEATS
from .scale_data import columns_of, labels_of, summed_loss

COLUMNS = 50
SPEED_TARGET, BANDWIDTH_TARGET = 5, 0.7


def timed(torch, work):
    """The best time after a first call, and the result."""
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        result = work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times[1:]), result


def lbfgs(torch, X, y, iterations):
    w = torch.zeros(COLUMNS + 1, dtype=X.dtype, device=X.device, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [w], 1, iterations, 10 * iterations, 0, 0, line_search_fn="strong_wolfe"
    )

    def objective():
        optimiser.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(X @ w[:-1] + w[-1], y)
        value = loss + w[:-1] @ w[:-1] / (2 * len(y))
        value.backward()
        return value

    optimiser.step(objective)
    return w[:-1], w[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    small = parser.parse_args().small
    torch = require("torch", "device")
    if small:
        device.arrays._HOST = None  # CPU tensors then take a GPU's way
    elif not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    elif pytest.main([str(Path(__file__).parents[1] / "tests/sources"), "-k", "cuda or cupy"]):
        raise SystemExit("The tests failed.")
    host_X = columns_of(0, 30_000 if small else 10_000_000, COLUMNS, np.float64)
    host_y = labels_of(0, host_X)
    X, y = (torch.asarray(a, device="cpu" if small else "cuda") for a in (host_X, host_y))

    def objective(*fit):
        coef, intercept = (np.ravel(device.to_host(each)) for each in fit)
        return summed_loss(host_X, host_y, coef, intercept) + coef @ coef / 2

    exact = LogisticRegression(tol=1e-7).fit(host_X, host_y)
    optimum = objective(exact.coef_, exact.intercept_)
    seconds, model = timed(torch, lambda: LogisticRegression().fit(X, y))
    if not objective(model.coef_, model.intercept_) / optimum - 1 <= OUR_GAP:
        raise SystemExit("The fit differs from that in memory.")
    targets = y.to(X.dtype)
    fits = ((count, lbfgs(torch, X, targets, count)) for count in range(1, 200))
    fewest = next(count for count, fit in fits if objective(*fit) / optimum - 1 <= PEER_GAP)
    peer, _ = timed(torch, lambda: lbfgs(torch, X, targets, fewest))
    print(f"{len(y):,} x {COLUMNS} on {X.device}: {seconds:.4f} s, {model.n_passes_:.1f} passes")
    print(f"L-BFGS: {peer:.4f} s, {peer / seconds:.1f} times ours (target {SPEED_TARGET})")
    source = device.DeviceSource(device.DeviceTable(X), host_y)
    origin = np.zeros((1, COLUMNS + 1)), np.zeros(COLUMNS)
    (one_pass, _), (plain, _) = timed(torch, lambda: source.evaluate(*origin)), timed(torch, X.sum)
    rate, kind = host_X.nbytes / one_pass, "fused" if source.fused else "array API"
    print(f"a pass ({kind}): {rate / 1e9:.0f} GB/s, {plain / one_pass:.0%} of a plain sum's")
    if not small:
        card = torch.cuda.get_device_properties(X.device)
        # The clock is in kHz and the bus in bits, with two transfers a cycle.
        peak = 2 * 1000 * card.memory_clock_rate * card.memory_bus_width / 8
        print(f"{rate / peak:.0%} of the card's bandwidth (target {BANDWIDTH_TARGET:.0%})")


if __name__ == "__main__":
    main()
