"""Fits with one linear combination held fixed: likelihood-ratio tests and profile intervals."""

import warnings

import numpy as np
import scipy.sparse as sp
from scipy.special import chdtrc, ndtri

from ..solvers.likelihood import Objective, Point, maximise, selection

TOLERANCE = 1e-12  # of each fit, in log-likelihood
ROOT_TOLERANCE = 1e-7  # of an interval's end, in units of z; one more Newton step follows
MAX_ROOT_STEPS = 100
HIGHER_PEAK = 1e-8  # relative; a constrained fit that gains less than this shows only rounding
FARTHEST = 1e6  # standard errors from the estimate, past which an end counts as infinite


class Profile:
    """The best value of `objective` for each value of `weights @ theta`.

    Only the parameters listed in `free` move. `cov` is the inverse Hessian at `best`.
    """

    def __init__(
        self,
        objective: Objective,
        best: Point,
        cov: np.ndarray,
        free: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self._objective, self._best, self._weights = objective, best, weights
        self._estimate = weights @ best.theta
        self._se = np.sqrt(weights @ cov @ weights)
        self._tangent = cov @ weights / self._se**2
        # One parameter is solved for, and makes up for every move of the others.
        self._pivot = free[np.argmax(abs(weights[free]) * np.sqrt(cov.diagonal()[free]))]
        others = selection(free[free != self._pivot], len(weights))
        make_up = sp.csr_array(-(weights @ others)[None, :] / weights[self._pivot])
        self._basis = others + selection(np.array([self._pivot]), len(weights)) @ make_up

    def _fit(self, value: float, near: np.ndarray) -> Point:
        start = near + (value - self._weights @ near) * self._tangent
        return maximise(self._objective, start, self._basis, TOLERANCE).point

    def _root_statistic(self, point: Point) -> float:
        if point.loss < self._best.loss - HIGHER_PEAK * (1 + abs(self._best.loss)):
            warnings.warn(
                "The penalised likelihood has a higher peak far from the estimate, as can happen "
                "with extreme values, so some intervals and p-values are NaN.",
                RuntimeWarning,
                stacklevel=2,
            )
            return np.nan
        return float(np.sqrt(2 * max(point.loss - self._best.loss, 0.0)))

    def p_value(self, value: float = 0.0) -> float:
        return float(chdtrc(1, self._root_statistic(self._fit(value, self._best.theta)) ** 2))

    def interval(self, level: float) -> tuple[float, float]:
        z = float(ndtri((1 + level) / 2))
        return self._end(z, -1), self._end(z, 1)

    def _end(self, z: float, side: int) -> float:
        """Bracketed Newton's method on the root of the statistic, which is nearly linear."""
        inside, outside, distance = 0.0, np.inf, z * self._se
        # Firth's likelihood can have several peaks, so each fit follows on from the last inside.
        near = self._best.theta
        for _ in range(MAX_ROOT_STEPS):
            point = self._fit(self._estimate + side * distance, near)
            root = self._root_statistic(point)
            if np.isnan(root):
                break
            if root < z:
                inside, near = distance, point.theta
            else:
                outside = distance
            slope = side * (point.gradient @ self._tangent)
            guess = distance + (z - root) * root / slope if slope > 0 and root > 0 else np.inf
            if abs(root - z) < ROOT_TOLERANCE:
                return self._estimate + side * min(guess, 2 * distance)
            if inside < outside < min(1.001 * inside, guess):
                outside = np.inf  # the fit there had found a lower peak
            if np.isfinite(outside) and not inside < guess < outside:
                guess = (inside + outside) / 2
            distance = min(guess, 3 * distance)
            if distance > FARTHEST * self._se:
                return side * np.inf
        return np.nan
