"""An accurate covariance where columns are nearly dependent, such as powers of a calendar year.

A Hessian loses twice the digits that the columns share. So one more read takes it again, with each
nearly dependent column replaced by what the others leave of it, computed row by row.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..solvers.likelihood import Likelihood, Parameters
from ..sources.memory import MemorySource
from ..sources.table import Table
from .estimation import Optimum, add_each, covariance
from .observations import Observations
from .sandwich import meat_of

_MOST_INFLATION = 1e7  # of a variance by collinearity; the covariance's error is 1e-15 times it
_MOST_REMAINDERS = 64  # each is a dense column, which a category's many levels must not become


@dataclass(frozen=True)
class Remainders:
    """The wide model has a leading column for each of `combinations`, then the fitted columns."""

    parameters: Parameters
    replaced: np.ndarray  # columns, with the intercept as the last
    combinations: np.ndarray  # a row for each of those, of the centred columns

    @classmethod
    def of(cls, optimum: Optimum) -> Remainders | None:
        """None if the fit's own covariance is accurate."""
        estimate, hessian = optimum.estimate, optimum.point.hessian
        if estimate.cov.diagonal() @ hessian.diagonal() < _MOST_INFLATION:
            return None
        n_outputs, width = estimate.parameters.shape
        columns = np.flatnonzero(np.bincount(estimate.free % width) == n_outputs)
        scale = np.sqrt(hessian.diagonal()[columns])
        unit = hessian[np.ix_(columns, columns)] / np.outer(scale, scale)
        upper, pivots, rank, _ = lapack.dpstrf(unit, tol=10 / _MOST_INFLATION)
        if not 0 < len(columns) - rank <= _MOST_REMAINDERS:
            return None
        columns, scale = columns[pivots - 1], scale[pivots - 1]
        shares = solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
        combinations = np.zeros((len(columns) - rank, width))
        combinations[:, columns] = np.hstack([-shares.T, np.eye(len(combinations))]) / scale
        return cls(estimate.parameters, columns[rank:], combinations)

    @property
    def _wide(self) -> Parameters:
        centre = np.append(np.zeros(len(self.replaced)), self.parameters.centre)
        return Parameters(centre, self.parameters.n_classes)

    def _widened(self, vector: np.ndarray, fill: Any) -> np.ndarray:
        padding = (0, 0), (len(self.replaced), 0)
        return np.pad(vector.reshape(self.parameters.shape), padding, constant_values=fill).ravel()

    def examine(self, optimum: Optimum, robust: bool) -> tuple[np.ndarray, Any]:
        """The wide model's inverse Hessian, and the meat of its sandwich."""
        view = optimum.objective.view if isinstance(optimum.objective, Likelihood) else None
        theta, finite = (self._widened(at.theta, 0) for at in (optimum.point, optimum.estimate))
        of_part = partial(self._examine_part, view, theta, finite if robust else None)
        sums, meat = optimum.likelihood.source.total(of_part, add_each)
        places = np.arange(self.parameters.size)
        kept = np.isin(places, optimum.estimate.free)
        kept &= ~np.isin(places % self.parameters.shape[1], self.replaced)
        free = np.flatnonzero(self._widened(kept, True))
        return covariance(self._wide.point(theta, sums), free), meat

    def _examine_part(
        self, view: Any, theta: np.ndarray, finite: np.ndarray | None, part: Observations
    ) -> tuple[Any, Any]:
        own, weights = part.table, self.combinations
        remainders = own.scores(weights[:, :-1], weights[:, -1], self.parameters.centre)
        dense = own.dense.T if isinstance(own.dense, np.ndarray) else own.dense
        table = Table([*remainders.T, *dense], own.sparse)
        seen = part if view is None else view(part)
        rows = MemorySource(table, seen.labels, seen.n_classes, seen.weights, seen.offsets)
        meat = 0 if finite is None else meat_of(self._wide, finite, part, table)
        return self._wide.sums(theta, True, rows), meat

    def narrowed(self, cov: np.ndarray) -> np.ndarray:
        """The covariance of the fitted parameters, from the wide model's."""
        count = len(self.replaced)
        for _ in range(2):  # rows, then columns
            blocks = cov.reshape(*self._wide.shape, -1)
            blocks = blocks[:, count:] + self.combinations.T @ blocks[:, :count]
            cov = blocks.reshape(self.parameters.size, -1).T
        return (cov + cov.T) / 2
