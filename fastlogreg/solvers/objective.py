"""The function that is minimised: a source's loss plus a penalty."""

import math
from typing import NamedTuple

import numpy as np

from ..sources.base import LARGEST_VALUE, Request, Source, Sums
from .penalty import Penalty, Terms

_NEVER = -1000.0  # the intercept of a class with no rows; its probability underflows to zero


class Point(NamedTuple):
    w: np.ndarray  # flattened coefficients of centred columns
    sums: Sums
    request: Request | None
    smooth: float  # the loss and the L2 term
    gradient: np.ndarray  # of `smooth`
    value: float


class Objective:
    """Counts its passes. Without an intercept, nothing is centred and the intercepts stay at 0."""

    def __init__(
        self, source: Source, intercept: bool, centre: np.ndarray, spread: np.ndarray
    ) -> None:
        self.source, self.intercept, self.centre, self.spread = source, intercept, centre, spread
        self.shape = source.n_outputs, source.n_columns + 1
        self.weight = float(source.class_weights.sum())
        self.mean_weight = self.weight / source.n_rows
        self.passes = 0.0
        self.terms: Terms

    def set_penalty(self, penalty: Penalty) -> None:
        self.terms = Terms(penalty, self.shape)

    def at(self, w: np.ndarray, request: Request | None) -> Point:
        sums = self.source.evaluate(w.reshape(self.shape), self.centre, request)
        if not self.intercept:
            sums.gradient[:, -1] = 0
        if not self.passes and not _plausible(sums, self.weight):
            self.source.check_values()
        self.passes += 1
        return self.penalise(w, sums, request)

    def penalise(self, w: np.ndarray, sums: Sums, request: Request | None) -> Point:
        gradient = self.terms.l2 * w
        smooth = sums.loss + float(gradient @ w) / 2
        gradient += sums.gradient.ravel()
        return Point(w, sums, request, smooth, gradient, smooth + self.terms.kinks(w))

    def null_model(self) -> tuple[np.ndarray, float]:
        """The intercept-only coefficients, and their loss were there no offsets."""
        w, counts = np.zeros(self.shape), self.source.class_weights
        if not self.intercept:
            return self.terms.clip(w.ravel()), self.weight * math.log(len(counts))
        logs = np.log(counts / self.weight, out=np.full(len(counts), _NEVER), where=counts > 0)
        w[:, -1] = logs[1] - logs[0] if len(w) == 1 else logs - logs.mean()
        return self.terms.clip(w.ravel()), -float(counts @ logs)

    def feasible(self, w: np.ndarray) -> np.ndarray:
        """A start that obeys the bounds, and has no intercept if the model has none."""
        coef = w.reshape(self.shape).copy()
        coef[:, -1] *= self.intercept
        return self.terms.level(self.terms.clip(coef.ravel()))


def _plausible(sums: Sums, weight: float) -> bool:
    """False if a cell may be NaN, infinite or enormous. The first pass shows it for free."""
    least_residual = 1e-12  # a row with less is already fitted, however large its values
    return math.isfinite(sums.loss) and bool(
        np.abs(sums.gradient).max() < LARGEST_VALUE * min(weight, 1.0) * least_residual
    )
