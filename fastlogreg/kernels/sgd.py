"""The loop of stochastic gradient descent."""

from typing import NamedTuple

import numpy as np

from .jit import inlined, kernel
from .linear import Csr
from .link import exp_negative, logistic
from .proximal_steps import Proximal, settle_row
from .rules import Pace, Rule, apply_rule, record, step_size
from .simd import LANES, lane, load, splat, store, total
from .single_rows import (
    add_dense,
    prefetch_row,
    read_cell,
    read_row,
    score,
    score_and_catch_up,
    sparse_score,
    stored,
)
from .tiles import LABELS, OFFSETS, WEIGHTS, Rows

_AHEAD = 12  # rows between a prefetch and its use: enough to cover a trip to memory


class Walk(NamedTuple):
    """How rows are read and grouped, and the memory for one batch."""

    by_row: bool
    n_outputs: int
    batch_size: int
    last_size: int  # of the last batch of an epoch
    centre: np.ndarray  # (width,)
    x: np.ndarray  # (width,): the present row's dense columns
    # The dense part of a single-row plain update is made one row late: `coef` lacks this product.
    owed: np.ndarray  # (1,)
    previous: np.ndarray  # (width,)
    shares: np.ndarray  # whole vectors, for the outputs of one row; spare lanes hold -inf
    residuals: np.ndarray  # (batch_size, n_outputs)
    gradient: np.ndarray  # packed; zero between updates


@inlined
def _softmax_residuals(
    rows: Rows, sparse: Csr | None, walk: Walk, row: int, coef: np.ndarray, weight: float
) -> None:
    """Add `weight * (p - y)` to the first line of residuals."""
    n, shares, top = walk.n_outputs, walk.shares, -np.inf
    store(shares, len(shares) - LANES, splat(-np.inf))
    for k in range(n):
        shares[k] = score(walk.x, sparse, row, coef, k, n)
        if len(rows.targets) > OFFSETS:
            shares[k] += read_cell(rows.targets, OFFSETS + k, row)
        top = shares[k] if top < shares[k] else top
    sums = splat(0.0)
    for k in range(0, n, LANES):
        e = exp_negative(load(shares, k) - top)
        store(shares, k, e)
        sums += e
    scale = weight / total(sums)
    for k in range(n):
        walk.residuals[0, k] += scale * shares[k]
    walk.residuals[0, int(read_cell(rows.targets, LABELS, row))] -= weight


@inlined
def _residual(rows: Rows, row: int, z: float) -> float:
    """`p - y` for two classes."""
    if len(rows.targets) > OFFSETS:
        z += read_cell(rows.targets, OFFSETS, row)
    y = read_cell(rows.targets, LABELS, row)
    p, q, _ = logistic(splat(z))
    return lane(p * (1.0 - y) - q * y, 0)


@inlined
def _penalised_update(
    rows: Rows,
    sparse: Csr | None,
    terms: Proximal,
    walk: Walk,
    row: int,
    step: float,
    coef: np.ndarray,
) -> None:
    """An update from one weighted row, for any number of classes."""
    n, x, residuals, rates = walk.n_outputs, walk.x, walk.residuals, terms.rates
    width = len(x)
    settle_row(terms, sparse, row, coef, width, n)
    terms.clock[0] += step
    weight = -step * terms.per_weight * read_cell(rows.targets, WEIGHTS, row)
    for k in range(n):
        residuals[0, k] = 0.0
    for turn in range(2 if terms.anchor.size else 1):
        point = terms.anchor if turn else coef
        if n == 1:
            residuals[0, 0] += weight * _residual(rows, row, score(x, sparse, row, point, 0, 1))
        else:
            _softmax_residuals(rows, sparse, walk, row, point, weight)
        weight = -weight
    for j in range(0, width, LANES):
        store(x, j, load(x, j) * load(rates, j))
    for k in range(n):
        add_dense(x, residuals[0, k], coef, k)
    if sparse is not None:
        for at in stored(sparse, row):
            first = np.uint64(n * (width + np.int64(sparse.columns[at])))
            value = sparse.values[at] * rates[first]
            coef[first] += residuals[0, 0] * value  # apart, since a loop of one turn is slow
            for k in range(1, n):
                coef[first + np.uint64(k)] += residuals[0, k] * value


@kernel
def take_steps(
    rows: Rows,
    sparse: Csr | None,
    terms: Proximal | None,
    walk: Walk,
    pace: Pace,
    rule: Rule,
    order: np.ndarray,
    first: int,
    count: int,
    coef: np.ndarray,
    every: int,
    trace: np.ndarray,
) -> None:
    """Make updates `first` to `first + count`, with the rows of `order` from its beginning.

    After each multiple of `every`, and after the last update, the coefficients go to the next line
    of `trace`, if it has one. With `terms`, batches are single rows and the rule is plain.
    """
    x, width, last = walk.x, len(walk.x), len(order) - 1
    epoch, position = divmod(first, pace.per_epoch)
    place, line, wait = 0, 0, every - first % every
    direct = walk.batch_size == 1 and not rule.adaptive  # the gradient need not be kept
    owed = walk.owed[0]
    for done in range(count):
        step = step_size(pace, epoch, position)
        size = walk.batch_size if position + 1 < pace.per_epoch else walk.last_size
        for i in range(place, place + size):
            row = order[i]
            soon, later = i + _AHEAD, i + 2 * _AHEAD
            soon, later = (
                order[soon if soon < last else last],
                order[later if later < last else last],
            )
            prefetch_row(rows, walk.by_row, sparse, soon, later)
            read_row(rows, walk.by_row, walk.centre, row, x)
            if terms is not None:
                _penalised_update(rows, sparse, terms, walk, row, step, coef)
            elif direct:
                z = score_and_catch_up(x, owed, walk.previous, coef)
                residual = _residual(rows, row, z + sparse_score(sparse, row, coef[width:], 1))
                walk.residuals[0, 0], owed = residual, -step * residual
            else:
                residual = _residual(rows, row, score(x, sparse, row, coef, 0, 1))
                walk.residuals[i - place, 0] = residual
                add_dense(x, residual, walk.gradient, 0)
        if terms is None:
            share = 1 / size if pace.averaged else 1.0
            if sparse is not None:
                # The plain rule moves only the columns of the batch; the others move them all.
                out = (walk.gradient if rule.adaptive else coef)[width:]
                for i in range(size):
                    factor = walk.residuals[i, 0] * (1.0 if rule.adaptive else -step * share)
                    for at in stored(sparse, order[place + i]):
                        out[sparse.columns[at]] += factor * sparse.values[at]
            if not direct:
                moving = len(coef) - LANES if rule.adaptive else width
                apply_rule(rule, step, share, walk.gradient, coef, moving)
        place, position, wait = place + size, position + 1, wait - 1
        if position == pace.per_epoch:
            epoch, position = epoch + 1, 0
        if (wait == 0 or done + 1 == count) and line < len(trace):
            record(coef, trace, line)
            add_dense(walk.previous, owed, trace[line], 0)
            line, wait = line + 1, every
    walk.owed[0] = owed
