"""Why a solver stopped."""

from enum import StrEnum


class Status(StrEnum):
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    TIME_LIMIT = "time limit"
    DIVERGED = "diverged"
    SEPARATED = "separated"  # the loss falls forever along some direction
    STALLED = "stalled"  # rounding stopped progress before the optimum was confirmed
