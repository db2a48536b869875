"""From a gradient to a move of the coefficients: step sizes and update rules."""

import math
from typing import NamedTuple

import numpy as np

from .jit import inlined, kernel, routine
from .simd import LANES, load, splat, store


class Pace(NamedTuple):
    """The step is `a / (1 + epoch + position) + floor / sqrt(1 + fade * update)`."""

    a: float
    floor: float
    fade: float
    per_epoch: int
    averaged: bool  # a batch's gradient is its mean, not its sum


class Rule(NamedTuple):
    """An update rule and its state. The adaptive rules are one formula with different constants:

        mean = keep_mean * mean + (1 - keep_mean) * g
        square = keep_square * square + gain * g**2
        coef -= step * (mean / filled[0]) / (sqrt(square / filled[1]) + eps)

    `filled` rises from 0 to 1 as the averages fill up; it starts at 1 where that bias is left in.
    """

    adaptive: bool
    keep_mean: float
    keep_square: float
    gain: float
    eps: float
    filled: np.ndarray
    mean: np.ndarray
    square: np.ndarray


@inlined
def step_size(pace: Pace, epoch: int, position: int) -> float:
    update = epoch * pace.per_epoch + position
    return pace.a / (1 + epoch + position) + pace.floor / math.sqrt(1 + pace.fade * update)


@routine
def apply_rule(
    rule: Rule, step: float, share: float, gradient: np.ndarray, coef: np.ndarray, size: int
) -> None:
    """Move the first `size` coefficients against `share * gradient`, and clear the gradient."""
    filled = rule.filled
    if rule.adaptive:
        filled[0] += (1 - rule.keep_mean) * (1 - filled[0])
        filled[1] += (1 - rule.keep_square) * (1 - filled[1])
    step, unbias = step / filled[0], 1 / filled[1]
    for j in range(0, size, LANES):
        direction = g = share * load(gradient, j)
        if rule.adaptive:
            mean = rule.keep_mean * load(rule.mean, j) + (1 - rule.keep_mean) * g
            square = rule.keep_square * load(rule.square, j) + rule.gain * (g * g)
            store(rule.mean, j, mean)
            store(rule.square, j, square)
            direction = mean / (math.sqrt(square * unbias) + rule.eps)
        store(coef, j, load(coef, j) - step * direction)
        store(gradient, j, splat(0.0))


@inlined
def record(coef: np.ndarray, trace: np.ndarray, line: int) -> None:
    for j in range(len(coef)):
        trace[line, j] = coef[j]


@kernel
def descend_once(
    pace: Pace, rule: Rule, iteration: int, n_rows: int, gradient: np.ndarray, coef: np.ndarray
) -> None:
    """One iteration of gradient descent, from the summed gradient of all rows."""
    share = 1 / n_rows if pace.averaged else 1.0
    apply_rule(rule, step_size(pace, iteration, 0), share, gradient, coef, len(coef) - LANES)
