"""Fits along a sequence of penalties, each started from the last."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..kernels.threads import use_threads
from ..progress import progress_bar
from ..solvers.solution import Solution
from ..solvers.solve import solve, solve_path
from ..sources.base import Source
from ..status import Status
from .inputs import training_set
from .outcome import warn_unless_converged
from .settings import UNSET, PenaltyFamily, checked_strengths, mixing, require, solver_options

_LEAST_L1_RATIO = 1e-3  # L2 never zeroes a coefficient, so its path starts as if it had this much
_OVERWHELMING_C = 1e-60


class RegularizationPath(NamedTuple):
    """One entry for each C. There is one output for two classes, else one for each class."""

    Cs: np.ndarray
    coefs: np.ndarray  # (n_Cs, n_outputs, n_features)
    intercepts: np.ndarray  # (n_Cs, n_outputs)
    classes: np.ndarray
    feature_names: np.ndarray | None
    converged: np.ndarray
    n_passes: np.ndarray


def regularization_path(
    X: Any,
    y: Any = None,
    *,
    Cs: Any = 100,
    l1_ratio: float = 1.0,
    span: float = 1e3,
    sample_weight: Any = None,
    offset: Any = None,
    class_weight: Any = None,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    bounds: Any = None,
    tol: float = 1e-4,
    max_iter: int = 100,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> RegularizationPath:
    """The optimum of `LogisticRegression` for each of `Cs`.

    A whole number of `Cs` spaces that many on a log scale, from the largest C at which every
    penalised coefficient is zero to `span` times that.
    """
    options = solver_options(fit_intercept, tol, max_iter)
    l1_ratio = mixing(UNSET, l1_ratio)
    with use_threads(n_jobs):
        source, classes = training_set(X, y, sample_weight, offset, class_weight)
        family = PenaltyFamily(source, penalty_factor, bounds)
        if isinstance(Cs, Integral) and int(Cs) > 0:
            require(1 < span < np.inf, "span", span, "above 1")
            Cs = _first_strength(source, family, l1_ratio, options) * np.geomspace(1, span, int(Cs))
        Cs = checked_strengths(Cs)
        with progress_bar(bool(verbose), "fits", len(Cs)) as advance:
            fits = fit_each(source, family, Cs, l1_ratio, options, advance)
    columns = getattr(X, "column_names", getattr(X, "columns", None))
    names = None if columns is None else np.array(list(columns), object)
    warn_unless_converged(fits, source, names)
    return RegularizationPath(
        Cs,
        np.array([fit.coef for fit in fits]),
        np.array([fit.intercept for fit in fits]),
        classes,
        names,
        np.array([fit.status is Status.CONVERGED for fit in fits]),
        np.array([fit.passes for fit in fits]),
    )


def fit_each(
    source: Source,
    family: PenaltyFamily,
    Cs: np.ndarray,
    l1_ratio: float,
    options: dict[str, Any],
    advance: Callable[[int, None], None],
) -> list[Solution]:
    """Solutions in the order of `Cs`, found from the strongest penalty to the weakest."""
    order = np.argsort(Cs, kind="stable")
    path = solve_path(source, (family.at(C, l1_ratio) for C in Cs[order]), **options)
    fits = {}
    for place, fit in zip(order, path, strict=True):
        fits[place] = fit
        advance(1, None)
    return [fits[place] for place in range(len(Cs))]


def _first_strength(
    source: Source, family: PenaltyFamily, l1_ratio: float, options: dict[str, Any]
) -> float:
    """The C at which the first penalised coefficient is about to leave zero."""
    options = options | {"tol": 1e-16}
    empty = solve(source, family.at(_OVERWHELMING_C, 1.0), **options)
    pull = np.abs(source.evaluate(empty.centred, empty.centre).gradient[:, :-1]).max(axis=0)
    factors = np.broadcast_to(family.factors, pull.shape)
    steepest = (pull[factors > 0] / factors[factors > 0]).max(initial=0.0)
    # Slightly less, so that rounding cannot let that coefficient in.
    return max(l1_ratio, _LEAST_L1_RATIO) / steepest * (1 - 1e-6) if steepest else 1.0
