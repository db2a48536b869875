"""Firth's penalised likelihood: the log-likelihood plus half of log det(Hessian)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from ..solvers.likelihood import Likelihood, Parameters, Point
from ..solvers.rank import safe_inverse
from ..sources.base import Sums
from ..sources.memory import MemorySource
from ..sources.products import quadratic_forms, weighted_sum
from ..sources.table import Table


def score_variances(
    parameters: Parameters, cov: np.ndarray, table: Table, slopes: Iterable[np.ndarray]
) -> np.ndarray:
    """For each of `slopes`, each row's variance of that combination of its scores.

    A slope is (classes - 1, rows), since the first class's score is fixed.
    """
    blocks, n_scores = cov.reshape(parameters.shape * 2), parameters.shape[0]
    forms = np.empty((n_scores, n_scores, table.n_rows))
    for k, m in combinations_with_replacement(range(n_scores), 2):
        forms[k, m] = forms[m, k] = quadratic_forms(table, parameters.centre, blocks[k, :, m])
    variances = np.array([np.einsum("ki,kmi,mi->i", each, forms, each) for each in slopes])
    return np.maximum(variances, 0, out=variances)


@dataclass(frozen=True)
class FirthLikelihood:
    """The determinant is over `estimable`, also in fits that hold some of them fixed.

    The penalty's gradient is that of extra observations: for two classes, half of each row's
    leverage as successes and half as failures. The curvature returned is that of the rows with
    their leverages added to their weights, which is exact for a row of leverage one.
    """

    plain: Likelihood
    estimable: np.ndarray

    @property
    def unit(self) -> float:
        return min(self.plain.unit, 1.0)

    def loss(self, theta: np.ndarray) -> float:
        """Alone, it needs no leverages."""
        return self._penalised(self.plain(theta))[0]

    def _penalised(self, point: Point) -> tuple[float, np.ndarray]:
        """The loss, infinite where the Hessian is singular; and the inverse of that Hessian."""
        within, cov = np.ix_(self.estimable, self.estimable), np.zeros_like(point.hessian)
        inverse = safe_inverse(point.hessian[within], tolerance=1e-16)
        if inverse is None:
            return np.inf, cov
        cov[within] = inverse
        return point.loss - np.linalg.slogdet(point.hessian[within]).logabsdet / 2, cov

    def __call__(self, theta: np.ndarray, hessian: bool = True) -> Point:
        parameters, point = self.plain.parameters, self.plain(theta)
        loss, cov = self._penalised(point)
        if loss == np.inf:
            return point._replace(loss=loss)
        sums = self.plain.source.total(partial(_penalty_sums, parameters, theta, cov, hessian))
        extra = parameters.point(theta, sums)
        curvature = point.hessian + extra.hessian if hessian else extra.hessian
        return Point(theta, loss, point.gradient + extra.gradient, curvature)


def _log_slope(p: np.ndarray, k: int) -> np.ndarray:
    """How `log p_k` moves with each score."""
    slope = -p[1:]
    if k:  # 1 - p_k, also where p_k rounds to 1
        slope[k - 1] = p[:k].sum(axis=0) + p[k + 1 :].sum(axis=0)
    return slope


def _penalty_sums(
    parameters: Parameters, theta: np.ndarray, cov: np.ndarray, hessian: bool, part: MemorySource
) -> Sums:
    """Class k gets `weight * p_k * var(log p_k) / 2` extra observations."""
    p = np.ascontiguousarray(parameters.probabilities(part.table, theta, part.offsets).T)
    slopes = (_log_slope(p, k) for k in range(parameters.n_classes))
    counts = score_variances(parameters, cov, part.table, slopes)
    counts *= p * (0.5 if part.weights is None else part.weights / 2)
    total = counts.sum(axis=0)
    residuals = total * p[-part.n_outputs :] - counts[-part.n_outputs :]
    gradient = np.stack([weighted_sum(part.table, parameters.centre, each) for each in residuals])
    if not hessian:
        return Sums(0.0, gradient)
    leveraged = MemorySource(part.table, part.labels, part.n_classes, 2 * total, part.offsets)
    return Sums(0.0, gradient, parameters.sums(theta, True, leveraged).curvature)
