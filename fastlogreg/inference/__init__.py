"""Statistics: `logit`, with the standard errors, tests and intervals of its result."""

from .fitting import logit
from .result import LogitFit

__all__ = ["LogitFit", "logit"]
