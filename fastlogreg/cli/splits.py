"""Seeded splits of rows, for a holdout and for folds."""

import numpy as np


def deal(strata: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Each row's turn, when rows are shuffled and then dealt a stratum at a time.

    Any evenly spaced choice of turns has each stratum in proportion. The rows of a group share a
    turn, so that no group lies on both sides of a split.
    """
    rng = np.random.default_rng(seed)
    if groups is not None:
        distinct, codes = np.unique(groups, return_inverse=True)
        return rng.permutation(len(distinct))[codes]
    shuffled = rng.permutation(len(strata))
    turns = np.empty(len(strata), np.int64)
    turns[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata))
    return turns


def held_out(turns: np.ndarray, fraction: float) -> np.ndarray:
    mask = np.floor((turns + 1) * fraction + 0.5) > np.floor(turns * fraction + 0.5)
    if mask.all() or not mask.any():
        raise ValueError(f"--holdout {fraction:g} leaves no rows on one side.")
    return mask


def folds(turns: np.ndarray, count: int) -> np.ndarray:
    if count > turns.max() + 1:
        raise ValueError(
            f"--cv {count} needs as many rows or clusters; there are {turns.max() + 1}."
        )
    return turns % count
