"""Telling the user when a fit is not the optimum."""

import warnings
from collections.abc import Iterable
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from ..solvers.solution import Solution
from ..sources.base import Source
from ..status import Status
lazy from ..solvers.separation import diverging_columns

_ADVICE = {
    Status.ITERATION_LIMIT: "it reached max_iter. Raise max_iter, or lower C.",
    Status.STALLED: (
        "rounding stopped it before the optimum was confirmed. Look for columns that are nearly "
        "equal and for extreme values, or lower C."
    ),
}


def warn_unless_converged(solutions: Iterable[Solution], source: Source, names: Any) -> None:
    """One warning for each way in which these fits fell short."""
    for status, solution in {solution.status: solution for solution in solutions}.items():
        if status is Status.SEPARATED:
            warnings.warn(_separation(solution, source, names), ConvergenceWarning, stacklevel=3)
        elif status is not Status.CONVERGED:
            message = f"The fit did not converge: {_ADVICE[status]}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _separation(solution: Solution, source: Source, names: Any) -> str:
    columns = diverging_columns(source, solution)
    if not columns.size:
        return f"The fit did not converge: {_ADVICE[Status.STALLED]}"
    listed = ", ".join(f"x{j}" if names is None else str(names[j]) for j in columns[:10])
    return (
        f"The classes are separated by {listed}, so without a penalty those coefficients have no "
        "finite optimum. Predictions are at their limits. Use a finite C, or logit(firth=True)."
    )
