"""How far to go along a step. The whole of it nearly always serves, and costs one pass."""

import math
from typing import NamedTuple

import numpy as np

from ..sources.base import Request
from .objective import Objective, Point

_ARMIJO = 1e-4
_STILL_STEEP = 0.9  # of the first slope: a shortened step that ends so steep was cut too far
_ROUNDING = 1e-14  # of the objective
_MOST_TRIALS = 40
_LONGEST = 64.0


class Step(NamedTuple):
    direction: np.ndarray
    target: np.ndarray  # where it ends, with exact zeros
    kinks: float  # the change in the L1 term, which is at most linear along the step
    slope: float  # of the objective at the start

    def slope_at(self, point: Point) -> float:
        return float(point.gradient @ self.direction) + self.kinks


def backtrack(
    objective: Objective, point: Point, step: Step, request: Request | None, repeat: bool
) -> tuple[Point, float] | None:
    """A lower point and the share of `step` that led there, or None if rounding hides any.

    The first trial gathers `request`, and so do the others if `repeat`.
    """
    length, too_long, w = 1.0, 1.0, step.target
    found: tuple[Point, float] | None = None
    for _ in range(_MOST_TRIALS):
        trial = objective.at(w, request)
        rise = trial.smooth - point.smooth + length * step.kinks
        slope = step.slope_at(trial)
        # The loss is convex, so a slope that still points down proves a fall too small to see.
        fell = slope <= 0 or rise <= _ARMIJO * length * step.slope + _ROUNDING * point.value
        if fell and (found is None or slope <= 0 or trial.value < found[0].value):
            found = trial, length
            if slope > _STILL_STEEP * step.slope:
                break
        else:
            too_long = length
        if found is None:
            length *= _shrinkage(rise / length, step.slope, slope)
        elif too_long > 3 * found[1]:  # a kink halfway along had looked like a parabola
            length = math.sqrt(too_long * found[1])
        else:
            break
        w = objective.terms.clip(point.w + length * step.direction)
        request = request if repeat else None
        if (w == point.w).all():
            break
    return found


def _shrinkage(mean_slope: float, first: float, last: float) -> float:
    """Where the minimum lies in a step that overshot, from its slopes.

    Far from the optimum the loss looks like two lines that meet at a kink, and near it a parabola.
    """
    after_kink = (mean_slope - first) / (last - first)  # 1/2 for a parabola
    if not 0 < after_kink < 1:  # overflow or rounding
        return 1e-3
    if after_kink > 0.75:
        return max(1 - after_kink, 1e-12)
    if after_kink < 0.25:  # stop just short, where the rows behind the kink show in the Hessian
        return max(1 - 10 * after_kink, 0.5)
    return max(-first / (2 * (mean_slope - first)), 1e-12)


def stride(objective: Objective, point: Point, step: Step) -> np.ndarray:
    """Coefficients far along a step on which the loss keeps falling, as it does past an outlier.

    Newton's steps add only about 1 to such a row's margin.
    """
    length = 1.0
    while length < _LONGEST:
        w = point.w + 2 * length * step.direction
        same_face = objective.terms.smooth or (
            (objective.terms.clip(w) == w).all() and (np.sign(w) == np.sign(point.w)).all()
        )
        if not (same_face and step.slope_at(objective.at(w, None)) < 0):
            break
        length *= 2
    return step.target if length == 1 else point.w + length * step.direction
