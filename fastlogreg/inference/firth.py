"""Firth's penalised likelihood: the log-likelihood plus half of log det(Hessian)."""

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


def score_covariances(parameters: Parameters, cov: np.ndarray, table: Table) -> np.ndarray:
    """Each row's covariance of its class scores, as (rows, classes, classes)."""
    blocks = cov.reshape(parameters.shape * 2)
    out = np.zeros((table.n_rows, parameters.n_classes, parameters.n_classes))
    for k, m in combinations_with_replacement(range(parameters.shape[0]), 2):
        forms = quadratic_forms(table, parameters.centre, blocks[k, :, m])
        out[:, k + 1, m + 1] = out[:, m + 1, k + 1] = forms
    return out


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

    def __call__(self, theta: np.ndarray, hessian: bool = True) -> Point:
        parameters, point = self.plain.parameters, self.plain(theta)
        within = np.ix_(self.estimable, self.estimable)
        inverse = safe_inverse(point.hessian[within], tolerance=1e-16)
        if inverse is None:
            return point._replace(loss=np.inf)
        cov = np.zeros_like(point.hessian)
        cov[within] = inverse
        sums = self.plain.source.total(partial(_penalty_sums, parameters, theta, cov, hessian))
        extra = parameters.point(theta, sums)
        loss = point.loss - np.linalg.slogdet(point.hessian[within]).logabsdet / 2
        curvature = point.hessian + extra.hessian if hessian else extra.hessian
        return Point(theta, loss, point.gradient + extra.gradient, curvature)


def _penalty_sums(
    parameters: Parameters, theta: np.ndarray, cov: np.ndarray, hessian: bool, part: MemorySource
) -> Sums:
    """Class k gets `weight * p_k * var(log p_k) / 2` extra observations."""
    p = parameters.probabilities(part.table, theta, part.offsets)
    covariances = score_covariances(parameters, cov, part.table)
    counts = np.empty_like(p)
    for k in range(parameters.n_classes):
        slope = -p
        slope[:, k] = np.delete(p, k, axis=1).sum(axis=1)  # 1 - p_k, also where p_k rounds to 1
        counts[:, k] = p[:, k] * np.einsum("ik,ikm,im->i", slope, covariances, slope).clip(0) / 2
    if part.weights is not None:
        counts *= part.weights[:, None]
    total = counts.sum(axis=1)
    residuals = (total[:, None] * p - counts).T[-part.n_outputs :]
    gradient = np.stack([weighted_sum(part.table, parameters.centre, each) for each in residuals])
    if not hessian:
        return Sums(0.0, gradient)
    leveraged = MemorySource(part.table, part.labels, part.n_classes, 2 * total, part.offsets)
    return Sums(0.0, gradient, parameters.sums(theta, True, leveraged).curvature)
