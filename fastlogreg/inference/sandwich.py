"""The middle of the sandwich covariance: outer products of rows' or clusters' gradients."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..solvers.likelihood import Parameters, selection
from ..sources.products import group_gram, group_sums, weighted_gram
from ..sources.table import Table
from ..tables.frame import pd
from .observations import Observations


@dataclass(frozen=True)
class ClusterSums:
    """The summed gradient of each cluster. Parts add by label, since a cluster may span several."""

    labels: Any
    dense: np.ndarray
    sparse: Any

    def __add__(self, other: ClusterSums) -> ClusterSums:
        places, labels = pd.factorize(self.labels.append(other.labels))
        merge = selection(places, len(labels)).tocsr()
        dense, sparse = np.vstack([self.dense, other.dense]), sp.vstack([self.sparse, other.sparse])
        return ClusterSums(labels, merge @ dense, merge @ sparse)


def meat_of(parameters: Parameters, theta: np.ndarray, part: Observations, table: Table) -> Any:
    """One part's share, for its columns in `table`: a matrix, or with clusters their sums."""
    p = parameters.probabilities(table, theta, part.offsets)[:, 1:]
    is_binary = part.n_classes == 2
    observed = (
        part.labels[:, None] if is_binary else part.labels[:, None] == np.arange(1, part.n_classes)
    )
    residuals = p - observed
    weights = np.ones(part.n_rows) if part.weights is None else part.weights
    residuals *= weights[:, None]
    if part.clusters is not None:
        codes, levels = part.clusters.codes, part.clusters.levels
        dense, sparse = group_sums(table, parameters.centre, residuals, codes, len(levels))
        present = np.bincount(codes, weights, len(levels)) > 0
        return ClusterSums(pd.Index(levels)[present], dense[present], sparse[present])
    if part.frequencies is not None:  # f equal rows add f squares, not the square of their sum
        residuals /= np.sqrt(np.where(part.frequencies > 0, part.frequencies, 1))[:, None]
    meat = np.zeros(parameters.shape * 2)
    for k, m in combinations_with_replacement(range(parameters.shape[0]), 2):
        products = residuals[:, k] * residuals[:, m]
        meat[k, :, m] = meat[m, :, k] = weighted_gram(table, parameters.centre, products)
    return meat.reshape(parameters.size, -1)


def sandwich(
    bread: np.ndarray, meat: Any, n_outputs: int, kind: str, n_observations: float, rank: int
) -> tuple[np.ndarray, int]:
    """The covariance, and the number of clusters or else 0."""
    n_clusters, factor = 0, 1.0
    if isinstance(meat, ClusterSums):
        n_clusters = len(meat.labels)
        if n_clusters < 2:
            raise ValueError("Cluster-robust errors need at least two clusters, but there is one.")
        meat, factor = group_gram(meat.dense, meat.sparse, n_outputs), n_clusters / (n_clusters - 1)
    if kind == "HC1":
        if n_observations <= rank:
            raise ValueError(f"cov='HC1' needs more rows than the {rank} coefficients.")
        factor *= (n_observations - bool(n_clusters)) / (n_observations - rank)
    cov = bread @ meat @ bread
    return (cov + cov.T) * (factor / 2), n_clusters
