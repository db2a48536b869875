"""Tests that several coefficients are zero together."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..solvers.likelihood import maximise, selection
from ..solvers.rank import safe_inverse
from ..solvers.separation import estimable_parameters
from ..tables.arrays import ArrayDesign
from ..tables.design import Design
from .estimation import Estimate, Optimum
from .firth import FirthLikelihood

TOLERANCE = 1e-10  # of each refit, in log-likelihood


class ChiSquare(NamedTuple):
    statistic: float
    df: int
    p: float

    @classmethod
    def of(cls, statistic: float, df: int) -> ChiSquare:
        statistic = float(np.maximum(statistic, 0.0))
        return cls(statistic, df, float(chdtrc(df, statistic)) if df else np.nan)


def without(optimum: Optimum, dropped: np.ndarray, listed: np.ndarray) -> tuple[float, int]:
    """Twice the log-likelihood that is lost by dropping these parameters, and the rank lost."""
    estimate, parameters = optimum.estimate, optimum.estimate.parameters
    if not dropped.size:
        return 0.0, 0
    kept = estimate.estimable[~np.isin(estimate.estimable, dropped)]
    is_firth = isinstance(optimum.objective, FirthLikelihood)
    objective = optimum.objective if is_firth else optimum.likelihood
    if len(estimate.estimable) < len(listed):  # an aliased column may stand in for a dropped one
        kept = estimable_parameters(
            optimum.likelihood, listed[~np.isin(listed, dropped)]
        ).independent
    basis = selection(kept, parameters.size)
    starts = basis @ (estimate.theta @ basis), np.zeros(parameters.size)
    start = min(starts, key=lambda theta: objective(theta, hessian=False).loss)
    point, converged = maximise(objective, start, basis, TOLERANCE)
    lost = 2 * (point.loss - optimum.point.loss) if converged else np.nan
    return lost, len(estimate.estimable) - len(kept)


def _wald(estimate: Estimate, dropped: np.ndarray) -> tuple[float, int]:
    """NaN where a coefficient diverges, or where there are too few clusters to test so many."""
    tested = dropped[np.isin(dropped, estimate.estimable)]
    inverse = safe_inverse(estimate.cov[np.ix_(tested, tested)])
    if inverse is None or estimate.signs[tested].any():
        return np.nan, len(tested)
    return estimate.theta[tested] @ inverse @ estimate.theta[tested], len(tested)


def term_tests(
    design: Design | ArrayDesign, estimate: Estimate, optimum: Optimum | None
) -> dict[str, ChiSquare]:
    """Each term against the model of all that do not contain it; Wald's test without `optimum`."""
    listed = estimate.parameters.places(design.order, design.intercept)

    @cache
    def cost(columns: tuple[int, ...]) -> tuple[float, int]:
        dropped = estimate.parameters.places(columns)
        return _wald(estimate, dropped) if optimum is None else without(optimum, dropped, listed)

    tests = {}
    for name, own, containing in _hierarchy(design):
        (both, df_both), (rest, df_rest) = cost((*own, *containing)), cost(containing)
        tests[name] = ChiSquare.of(both - rest, df_both - df_rest)
    return tests


def _hierarchy(design: Design | ArrayDesign) -> Iterator[tuple[str, Any, tuple[int, ...]]]:
    """Each term's name, its columns, and the columns of the interactions that contain it."""
    if isinstance(design, ArrayDesign):
        yield from ((name, [column], ()) for column, name in enumerate(design.names))
    factors = [{factor.name for factor in term.factors} for term in design.terms]
    for term, own in zip(design.terms, factors, strict=True):
        above = (each for each, its in zip(design.terms, factors, strict=True) if own < its)
        yield term.name, term.columns, tuple(j for each in above for j in each.columns)
