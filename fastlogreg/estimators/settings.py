"""From scikit-learn's parameters to the solver's, with the checks on each."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..solvers.penalty import Penalty
from ..solvers.solve import DEFAULT_TOL
from ..sources.base import Source

# scikit-learn's names all mean "auto".
EXACT_SOLVERS = (
    *("auto", "lbfgs", "liblinear", "sag", "saga"),
    *("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"),
)
UNSET = "deprecated"  # scikit-learn's default for `penalty`


def require(holds: Any, name: str, value: Any, wanted: str) -> None:
    if not holds:
        raise ValueError(f"The {name!r} parameter must be {wanted}. Got {value!r} instead.")


def check_common(estimator: Any, solvers: tuple[str, ...]) -> None:
    solver, n_jobs = estimator.solver, estimator.n_jobs
    require(solver in solvers, "solver", solver, f"one of {solvers}")
    valid_jobs = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    require(valid_jobs, "n_jobs", n_jobs, "None or an integer other than 0")


def solver_options(fit_intercept: Any, tol: Any, max_iter: Any) -> dict[str, Any]:
    """scikit-learn's `tol` bounds a gradient, so its square bounds a gap. None loosens ours."""
    require(fit_intercept in (True, False), "fit_intercept", fit_intercept, "True or False")
    require(isinstance(tol, Real) and not tol < 0 and tol == tol, "tol", tol, "at least 0")
    whole = isinstance(max_iter, Integral) and not max_iter < 0
    require(whole, "max_iter", max_iter, "an integer, at least 0")
    return {
        "intercept": bool(fit_intercept),
        "tol": min(DEFAULT_TOL, float(tol) ** 2),
        "max_iterations": max_iter,
    }


def mixing(penalty: Any, l1_ratio: Any) -> float:
    """The share of L1. `penalty`, where it is set, overrides `l1_ratio`."""
    known = penalty in (UNSET, "l1", "l2", "elasticnet", None)
    require(known, "penalty", penalty, "'l1', 'l2', 'elasticnet' or None")
    if penalty in ("l1", "l2", None) or (penalty == UNSET and l1_ratio is None):
        return float(penalty == "l1")
    valid = isinstance(l1_ratio, Real) and 0 <= float(l1_ratio) <= 1
    require(valid, "l1_ratio", l1_ratio, "from 0 to 1")
    return float(l1_ratio)


def checked_strengths(Cs: Any) -> np.ndarray:
    values = np.array(Cs, np.float64)
    valid = values.ndim == 1 and values.size and (values > 0).all()
    require(valid, "Cs", Cs, "a positive integer or a list of positive numbers")
    return values


def inverse(strengths: Any) -> Any:
    """From `alpha` to `C`, or back."""
    with np.errstate(divide="ignore"):
        return 1 / np.abs(strengths, dtype=np.float64)  # -0.0 is no penalty, too


def chosen_C(C: Any, alpha: Any) -> Any:
    if alpha is None:
        return C
    require(isinstance(C, Real) and C == 1, "C", C, "left at its default when 'alpha' is set")
    valid = isinstance(alpha, Real) and 0 <= float(alpha) < math.inf
    require(valid, "alpha", alpha, "finite and at least 0")
    return inverse(alpha)


def searched_Cs(Cs: Any, alphas: Any) -> np.ndarray:
    given = Cs if alphas is None else alphas
    if alphas is not None:
        is_default = isinstance(Cs, Integral) and Cs == 10
        require(is_default, "Cs", Cs, "left at its default when 'alphas' is set")
    if isinstance(given, Integral) and int(given) > 0:
        return np.logspace(-4, 4, int(given))
    if alphas is None:
        return checked_strengths(Cs)
    values = np.array(alphas, np.float64)
    valid = values.ndim == 1 and values.size and ((values >= 0) & np.isfinite(values)).all()
    require(valid, "alphas", alphas, "a positive integer, or finite numbers, none negative")
    return inverse(values)


class PenaltyFamily:
    """The penalties of one problem, for any `C` and share of L1."""

    def __init__(self, source: Source, penalty_factor: Any, bounds: Any) -> None:
        self.factors: Any = 1.0
        self.lower = self.upper = None
        if penalty_factor is not None:
            self.factors = factors = np.asarray(penalty_factor, np.float64)
            valid = factors.shape == (source.n_columns,) and (factors >= 0).all()
            wanted = f"{source.n_columns} finite numbers, none negative"
            require(valid and np.isfinite(factors).all(), "penalty_factor", penalty_factor, wanted)
        if bounds is not None:
            self.lower, self.upper = _checked_bounds(bounds, source)

    def at(self, C: Any, l1_ratio: float) -> Penalty:
        require(isinstance(C, Real) and float(C) > 0, "C", C, "positive, or np.inf for no penalty")
        strength = self.factors / float(C)
        return Penalty((1 - l1_ratio) * strength, l1_ratio * strength, self.lower, self.upper)


def _checked_bounds(bounds: Any, source: Source) -> tuple[Any, Any]:
    shape = source.n_outputs, source.n_columns
    wanted = f"(lower, upper), each None, a number, or an array of shape {shape[1:]} or {shape}"
    pair = isinstance(bounds, tuple | list | np.ndarray) and len(bounds) == 2
    require(pair, "bounds", bounds, wanted)
    sides = []
    for side, unbounded in zip(bounds, (-math.inf, math.inf), strict=True):
        given = np.asarray(side)
        require(given.shape in ((), shape[1:], shape), "bounds", bounds, wanted)
        if given.dtype == object:
            given = np.where(np.equal(given, np.array(None)), unbounded, given)
        sides.append(given.astype(np.float64))
    lower, upper = sides
    ordered = ((lower <= upper) & (lower < math.inf) & (upper > -math.inf)).all()
    require(ordered, "bounds", bounds, "(lower, upper) with lower <= upper")
    return (None, None) if np.isinf(lower).all() and np.isinf(upper).all() else (lower, upper)
