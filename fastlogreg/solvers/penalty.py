"""What is added to the summed loss: `l1 * |w| + l2 / 2 * w**2`, within bounds."""

from typing import Any, NamedTuple

import numpy as np


class Penalty(NamedTuple):
    """Each field is a number or has one value for each column. Intercepts are always free.

    Bounds may also have a row for each output.
    """

    l2: Any = 0.0
    l1: Any = 0.0
    lower: Any = None
    upper: Any = None


class Terms:
    """A penalty spelt out over flattened coefficients, intercepts included."""

    def __init__(self, penalty: Penalty, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.l2, self.l1 = self._spell(penalty.l2, 0.0), self._spell(penalty.l1, 0.0)
        self.bounded = penalty.lower is not None or penalty.upper is not None
        self.smooth = not (self.bounded or self.l1.any())
        if not self.smooth:
            self.lower = self._spell(-np.inf if penalty.lower is None else penalty.lower, -np.inf)
            self.upper = self._spell(np.inf if penalty.upper is None else penalty.upper, np.inf)

    def _spell(self, values: Any, for_intercept: float) -> np.ndarray:
        spelt = np.empty(self.shape)
        spelt[:, :-1] = values
        spelt[:, -1] = for_intercept
        return spelt.ravel()

    def kinks(self, w: np.ndarray) -> float:
        """The L1 part of the penalty."""
        return 0.0 if self.smooth else float(self.l1 @ np.abs(w))

    def clip(self, w: np.ndarray) -> np.ndarray:
        return np.clip(w, self.lower, self.upper) if self.bounded else w

    def level(self, w: np.ndarray) -> np.ndarray:
        """Shift each column's coefficients together to least penalty; no probability changes.

        The best shift is the median of the kinks and of the minima of the parabolas between them.
        """
        coef, (n_outputs, size) = w.reshape(self.shape), self.shape
        if n_outputs == 1:
            return w
        if self.smooth:
            return (coef - coef.mean(axis=0)).ravel()
        used = np.flatnonzero(coef.any(axis=0))
        part, l1, l2 = coef[:, used], self.l1[:size][used], self.l2[:size][used]
        with np.errstate(divide="ignore", invalid="ignore"):
            pulls = l1 * (n_outputs - 2 * np.arange(n_outputs + 1))[:, None] / (n_outputs * l2)
        pulls = np.where(np.isnan(pulls), np.where(l1 > 0, np.inf, 0), pulls)  # ties end on a kink
        shift = np.sort(np.vstack([part, part.mean(axis=0) + pulls]), axis=0)[n_outputs]
        if self.bounded:
            lower, upper = (a.reshape(self.shape)[:, used] for a in (self.lower, self.upper))
            shift = np.clip(shift, (part - upper).max(axis=0), (part - lower).min(axis=0))
        coef = coef.copy()
        coef[:, used] -= shift
        return self.clip(coef.ravel())

    def unpenalised(self) -> np.ndarray:
        """A mask of the coefficients that cost nothing, whatever their size."""
        return (self.l2 == 0) & (self.l1 == 0)

    def least_subgradient(self, w: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """From the gradient of the smooth part. It is zero at the optimum, and only there."""
        if self.smooth:
            return gradient
        rightward = np.where(w < self.upper, gradient + np.where(w < 0, -self.l1, self.l1), np.inf)
        leftward = np.where(w > self.lower, gradient + np.where(w > 0, self.l1, -self.l1), -np.inf)
        return np.minimum(rightward, 0) + np.maximum(leftward, 0)
