"""L-BFGS: correcting a curvature model by how the gradient changed over recent steps."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from .curvature import Curvature

_MOST_PAIRS, _FEWEST_PAIRS = 30, 5
_PASS_SHARE = 0.25  # of a pass's time, which applying the pairs may take
_ASYMMETRY = 0.01  # between two pairs, which a quadratic loss would make symmetric
_PAIR_COST = 4.0  # nanoseconds for each coefficient


class Secant(NamedTuple):
    step: np.ndarray
    change: np.ndarray  # in the gradient
    curvature: float  # their product


def _conjugated(new: Secant, old: Secant) -> Secant:
    """`new` less what `old` already tells, if the loss is nearly quadratic along both.

    Conjugate pairs do not undo each other, so unit steps gain as much as conjugate gradients.
    """
    across, back = ddot(new.step, old.change), ddot(old.step, new.change)
    left = new.curvature - across * back / old.curvature
    skew = across - back
    if not (skew * skew < _ASYMMETRY * left * old.curvature and across * back > 0):
        return new
    step = daxpy(old.step, new.step, a=-across / old.curvature)
    return Secant(step, daxpy(old.change, new.change, a=-back / old.curvature), left)


class Secants:
    def __init__(self, size: int, pass_cost: float) -> None:
        affordable = int(_PASS_SHARE * pass_cost / (_PAIR_COST * size))
        self.pairs: deque[Secant] = deque(maxlen=min(max(affordable, _FEWEST_PAIRS), _MOST_PAIRS))

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        """It takes over both arrays."""
        curvature = ddot(step, change)
        if curvature > 1e-200:  # else the loss is flat there, or the change is rounding
            new = Secant(step, change, curvature)
            self.pairs.append(_conjugated(new, self.pairs[-1]) if self.pairs else new)

    def shift_penalty(self, l2_change: np.ndarray) -> None:
        pairs = list(self.pairs)
        self.pairs.clear()
        for step, change, _ in pairs:
            self.add(step, change + l2_change * step)


def quasi_newton_step(
    model: Curvature, pairs: Sequence[Secant], gradient: np.ndarray
) -> np.ndarray:
    """By the two-loop recursion."""
    work, weights = -gradient, []
    for step, change, curvature in reversed(pairs):
        weights.append(ddot(step, work) / curvature)
        work = daxpy(change, work, a=-weights[-1])
    work = model.solve(work)
    if pairs and model.scalable:
        _, change, curvature = pairs[-1]
        work *= model.limit_scale(curvature / model.inverse_form(change))
    elif model.noise:
        work *= 1 - model.noise  # the inverse of a sampled matrix is too large
    for step, change, curvature in pairs:
        work = daxpy(step, work, a=weights.pop() - ddot(change, work) / curvature)
    return work
