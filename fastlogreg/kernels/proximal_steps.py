"""Penalties and bounds for SGD, at a cost that follows a row's values and not the column count.

A coefficient is brought up to date only when a row needs it: one proximal step, as long as all the
steps that it has missed. The optimum is a fixed point of such a step, whatever its length.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import inlined, kernel
from .linear import Csr
from .simd import LANES, lane, load, splat, store, where_less
from .single_rows import stored


class Proximal(NamedTuple):
    """What the estimators add to textbook SGD. Arrays are packed, and are for the mean loss."""

    rates: np.ndarray  # a factor on each coefficient's step; `l2`, `l1` and `drift` include it
    l2: np.ndarray
    smooth: bool  # no L1 and no bounds
    l1: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    # Variance reduction: a row's gradient at `anchor` is taken off its own, and `drift`, the mean
    # of those gradients, is added back. Without it both are empty.
    anchor: np.ndarray
    drift: np.ndarray
    clock: np.ndarray  # (1,): the sum of the steps so far
    settled: np.ndarray  # the clock when each was last brought up to date: all dense, each sparse
    per_weight: float  # one over the mean weight


@inlined
def _clip(a: Any, low: Any, high: Any) -> Any:
    return where_less(a, low, low, where_less(high, a, high, a))


@inlined
def _fetch(array: np.ndarray, at: int, alone: bool) -> Any:
    """A vector from `at`, or just that value, which touches fewer cache lines."""
    return splat(array[np.uint64(at)]) if alone else load(array, at)


@inlined
def _settled(terms: Proximal, coef: np.ndarray, at: int, step: float, alone: bool) -> Any:
    """The coefficients at `at`, after a proximal step."""
    w = _fetch(coef, at, alone)
    if terms.anchor.size:
        w -= step * _fetch(terms.drift, at, alone)
    shrink = 1.0 / (1.0 + step * _fetch(terms.l2, at, alone))
    if terms.smooth:
        return w * shrink
    threshold = step * _fetch(terms.l1, at, alone)
    w = (w - _clip(w, -threshold, threshold)) * shrink
    return _clip(w, _fetch(terms.lower, at, alone), _fetch(terms.upper, at, alone))


@inlined
def _settle_dense(terms: Proximal, coef: np.ndarray, n_dense: int) -> None:
    step, terms.settled[0] = terms.clock[0] - terms.settled[0], terms.clock[0]
    for at in range(0, n_dense, LANES):
        store(coef, at, _settled(terms, coef, at, step, False))


@inlined
def _settle_column(terms: Proximal, coef: np.ndarray, n_dense: int, n: int, column: int) -> None:
    place = np.uint64(1 + column)
    step, terms.settled[place] = terms.clock[0] - terms.settled[place], terms.clock[0]
    first = n_dense + column * n
    if n == 1:
        coef[np.uint64(first)] = lane(_settled(terms, coef, first, step, True), 0)
        return
    for k in range(0, n, LANES):
        values = _settled(terms, coef, first + k, step, False)
        for i in range(min(LANES, n - k)):
            coef[first + k + i] = lane(values, i)


@inlined
def settle_row(
    terms: Proximal, sparse: Csr | None, row: int, coef: np.ndarray, width: int, n_outputs: int
) -> None:
    """Bring up to date the coefficients that `row` meets."""
    _settle_dense(terms, coef, n_outputs * width)
    if sparse is not None:
        for at in stored(sparse, row):
            _settle_column(terms, coef, n_outputs * width, n_outputs, np.int64(sparse.columns[at]))


@kernel
def settle_all(terms: Proximal, coef: np.ndarray, width: int, n_outputs: int) -> None:
    _settle_dense(terms, coef, n_outputs * width)
    for column in range(len(terms.settled) - 1):
        _settle_column(terms, coef, n_outputs * width, n_outputs, column)
