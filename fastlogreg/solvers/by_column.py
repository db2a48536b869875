"""Proximal Newton steps for sparse data whose Hessian is too large to form.

Under a weak L1 term, many rare columns are nearly parallel. A diagonal model cannot tell them
apart, but coordinate descent on the data's own columns can.
"""

import numpy as np

from ..kernels.coordinates import Costs
from ..sources.by_column import ColumnHessian
from ..sources.memory import MemorySource
from .curvature import unseen_curvature
from .objective import Objective, Point

_LEAST_CURVATURE = 1e-9  # of `unseen_curvature`, for columns whose rows are all decided
_FAR, _NEAR = 6e-2, 2e-3  # the last two sweeps' share of the fall
_CAUTION, _FAR_SLOPE = 0.25, 0.02  # while a step's slope exceeds that share of the objective
_MOST_SWEEPS = 500
_ROUNDING = 1e-16  # of the objective
_SWEEPS = 10  # over the coefficients in use, for each over all that may enter


class ColumnSteps:
    def __init__(self, objective: Objective) -> None:
        assert isinstance(objective.source, MemorySource)
        self.objective, self.hessian = objective, ColumnHessian(objective.source)
        self.least = _LEAST_CURVATURE * unseen_curvature(objective)
        self.far = True
        self.rng = np.random.default_rng(0)

    def target(self, point: Point) -> np.ndarray:
        """The coefficients that minimise the model about `point`."""
        objective, terms = self.objective, self.objective.terms
        considered = ((point.w != 0) | (np.abs(point.gradient) >= terms.l1)).reshape(terms.shape)
        considered[:, -1] = objective.intercept
        places = np.flatnonzero(considered)
        parts = point.w, point.gradient, terms.l1, terms.lower, terms.upper
        costs = Costs(*(part[places] for part in parts))
        added = terms.l2[places] + self.least[places % terms.shape[1]]
        self.hessian.begin(point.w.reshape(terms.shape), _CAUTION if self.far else 0.0)
        objective.passes += 1
        whole = point.w.copy()
        whole[places] = self._minimum(places, added, costs, point.value)
        slope = point.gradient @ (whole - point.w) + terms.kinks(whole) - terms.kinks(point.w)
        self.far = -slope > _FAR_SLOPE * point.value
        return terms.level(whole)

    def _minimum(
        self, places: np.ndarray, added: np.ndarray, costs: Costs, value: float
    ) -> np.ndarray:
        """Sweeps with Nesterov's momentum, which starts afresh, in a new order, after a rise."""
        w, before, falls, run = costs.origin.copy(), costs.origin, [0.0], 0
        best = w.copy()
        for age in range(_MOST_SWEEPS):
            if not run:  # in their own order, descent on like columns crawls
                order = self.rng.permutation(len(w))
            in_use = order[w[order] != 0] if age % _SWEEPS else order
            self.hessian.sweep(places, in_use, added, costs, w)
            step = w - costs.origin
            fallen = costs.l1 @ (np.abs(costs.origin) - np.abs(w)) - step @ costs.gradient
            fallen -= (added @ step**2 + self.hessian.quadratic_term()) / 2
            run = run + 1 if fallen > falls[-1] else 0
            falls.append(fallen)
            if fallen >= max(falls):
                best = w.copy()
                share = min(max(fallen / value, _NEAR), _FAR)
                if age > 1 and fallen - falls[-3] <= share * fallen:
                    break
            if age > 1 and max(falls) < _ROUNDING * value:
                break
            momentum = max(run - 1, 0) / (run + 2)
            self.hessian.extrapolate(momentum)
            w, before = w + momentum * (w - before), w
        return best
