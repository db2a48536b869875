"""Coordinate descent on a quadratic model with an L1 term and bounds. It never reads the data."""

from typing import NamedTuple

import numpy as np

from .jit import kernel
from .simd import LANES, load, splat, store, total


class Quadratic(NamedTuple):
    """`blocks[places][:, places] + diag(added) + U @ diag(signs) @ U.T`, over `n` coordinates."""

    blocks: np.ndarray  # (n_blocks, size, size) along the diagonal; may be empty
    places: np.ndarray  # (n,)
    added: np.ndarray  # (n,)
    low_rank: np.ndarray  # U: (n, a whole number of vectors)
    signs: np.ndarray
    diagonal: np.ndarray  # (n,), of the whole


class Costs(NamedTuple):
    """The linear and non-smooth terms, about the point `origin`."""

    origin: np.ndarray
    gradient: np.ndarray
    l1: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@kernel
def sweep(
    quadratic: Quadratic,
    costs: Costs,
    w: np.ndarray,
    by_blocks: np.ndarray,
    by_low_rank: np.ndarray,
) -> float:
    """Minimise over each coordinate of `w` in turn, and return how much the model fell.

    With `s = w - origin`, it keeps `by_blocks = blocks @ s` and `by_low_rank = signs * (U.T @ s)`.
    """
    blocks, low_rank = quadratic.blocks, quadratic.low_rank
    size, rank = blocks.shape[1], low_rank.shape[1]
    fall = 0.0
    for j in range(len(w)):
        place, curvature, l1, old = quadratic.places[j], quadratic.diagonal[j], costs.l1[j], w[j]
        sums = splat(0.0)
        for r in range(0, rank, LANES):
            sums += load(low_rank, j * rank + r) * load(by_low_rank, r)
        slope = costs.gradient[j] + quadratic.added[j] * (old - costs.origin[j]) + total(sums)
        if size:
            slope += by_blocks[place]
        if old * curvature > slope + l1:
            new = old - (slope + l1) / curvature
        elif old * curvature < slope - l1:
            new = old - (slope - l1) / curvature
        else:
            new = 0.0
        new = min(max(new, costs.lower[j]), costs.upper[j])
        change = new - old
        if change == 0:
            continue
        w[j] = new
        fall -= change * (slope + 0.5 * curvature * change) + l1 * (abs(new) - abs(old))
        for r in range(0, rank, LANES):
            moved = change * load(low_rank, j * rank + r) * load(quadratic.signs, r)
            store(by_low_rank, r, load(by_low_rank, r) + moved)
        if size:
            block = place // size
            line, out = blocks[block, place - block * size], by_blocks[block * size :]
            for i in range(size):
                out[i] += change * line[i]
    return fall
