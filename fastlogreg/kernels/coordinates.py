"""Coordinate descent on a quadratic model with an L1 term and bounds."""

from typing import Any, NamedTuple

import numpy as np

from .jit import inlined, kernel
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


class Columns(NamedTuple):
    """CSC arrays, with a last column of ones."""

    values: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


class RowTerms(NamedTuple):
    """A row's Hessian over its scores is `diag(weighted) - outer(weighted, shares)`."""

    weighted: np.ndarray  # (n_outputs, n_rows)
    shares: np.ndarray  # likewise
    moves: np.ndarray  # likewise: how far the step so far moves each score
    mean_moves: np.ndarray  # (n_rows,): `shares . moves`


@inlined
def _settle(costs: Costs, w: np.ndarray, j: int, slope: float, curvature: float) -> Any:
    """Move `w[j]` to its best value. Return the change, and how much the model fell."""
    old, l1 = w[j], costs.l1[j]
    if old * curvature > slope + l1:
        new = old - (slope + l1) / curvature
    elif old * curvature < slope - l1:
        new = old - (slope - l1) / curvature
    else:
        new = 0.0
    w[j] = new = min(max(new, costs.lower[j]), costs.upper[j])
    change = new - old
    return change, l1 * (abs(old) - abs(new)) - change * (slope + 0.5 * curvature * change)


@kernel
def sweep_columns(
    columns: Columns,
    terms: RowTerms,
    places: np.ndarray,
    order: np.ndarray,
    added: np.ndarray,
    costs: Costs,
    w: np.ndarray,
) -> None:
    """Minimise over each of `w[order]` in turn, on the Hessian that the data's columns imply."""
    values, rows, starts = columns
    size, several = len(starts) - 1, len(terms.moves) > 1
    for j in order:
        k = places[j] // size
        start, end = starts[places[j] - k * size], starts[places[j] - k * size + 1]
        weighted, shares, moves = terms.weighted[k], terms.shares[k], terms.moves[k]
        slope, curvature = costs.gradient[j] + added[j] * (w[j] - costs.origin[j]), added[j]
        for at in range(start, end):
            i = rows[at]
            move, value = moves[i], values[at]
            scaled = weighted[i] * value
            if several:
                move, value = move - terms.mean_moves[i], value * (1 - shares[i])
            slope += scaled * move
            curvature += scaled * value
        change, _ = _settle(costs, w, j, slope, curvature)
        if change == 0:
            continue
        for at in range(start, end):
            moves[rows[at]] += change * values[at]
            if several:
                terms.mean_moves[rows[at]] += change * values[at] * shares[rows[at]]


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
        place, old = quadratic.places[j], w[j]
        sums = splat(0.0)
        for r in range(0, rank, LANES):
            sums += load(low_rank, j * rank + r) * load(by_low_rank, r)
        slope = costs.gradient[j] + quadratic.added[j] * (old - costs.origin[j]) + total(sums)
        if size:
            slope += by_blocks[place]
        change, fell = _settle(costs, w, j, slope, quadratic.diagonal[j])
        if change == 0:
            continue
        fall += fell
        for r in range(0, rank, LANES):
            moved = change * load(low_rank, j * rank + r) * load(quadratic.signs, r)
            store(by_low_rank, r, load(by_low_rank, r) + moved)
        if size:
            block = place // size
            line, out = blocks[block, place - block * size], by_blocks[block * size :]
            for i in range(size):
                out[i] += change * line[i]
    return fall
