"""What is raced: a problem, the entrants that solve it, and their answers."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

FOLDS = 5


def unchanged(problem):
    return problem.X


@dataclass(frozen=True, eq=False)
class Problem:
    """scikit-learn's objective on an array or CSR matrix `X` and class codes `y`.

    A search or a path has its values of C in `Cs`, in rising order.
    """

    X: Any
    y: np.ndarray
    C: float = 1.0
    l1_ratio: float = 0.0
    weights: np.ndarray | None = None
    Cs: np.ndarray | None = None

    @cached_property
    def classes(self):
        return int(self.y.max()) + 1

    @cached_property
    def total_weight(self):
        return len(self.y) if self.weights is None else self.weights.sum()

    @property
    def is_sparse(self):
        return sparse.issparse(self.X)


class Answer(NamedTuple):
    """`fits` maps each C to (coef, intercept): (K, d) and (K,), where K is 1 for two classes.

    A search also shows its fits on the first fold, so that it cannot win by scoring rough ones.
    """

    fits: dict
    passes: float | None = None
    standard_errors: np.ndarray | None = None
    first_fold: Answer | None = None


def fitted(C, coef, intercept):
    """One entry of `Answer.fits`, from any library's shapes."""
    intercept = np.ravel(intercept).astype(float)
    return {float(C): (np.asarray(coef, dtype=float).reshape(len(intercept), -1), intercept)}


def along(Cs, coefs, intercepts):
    """The answer of a path."""
    return Answer(ChainMap(*map(fitted, Cs, coefs, intercepts, strict=True)))


def searched(model):
    """The answer of a fitted search with scikit-learn's attributes, for one `l1_ratio`."""
    path = model.coefs_paths_[0, 0]
    first_fold = along(model.Cs_, path[..., :-1], path[..., -1])
    return Answer(fitted(model.C_, model.coef_, model.intercept_), first_fold=first_fold)


@dataclass(frozen=True)
class Entrant:
    """A way to solve problems. Only `fit(table, problem, tol) -> Answer` is timed.

    `module` is imported beforehand, and `compile` called. `table` is `form(problem)`. The search
    for a tolerance starts at `tol`, one that is usually too loose; None means default settings.
    """

    name: str
    module: str
    fit: Callable
    tol: float | None = None
    accepts: Callable = lambda problem: True
    form: Callable = unchanged
    compile: Callable = lambda: None


@dataclass(frozen=True)
class Contest:
    """Our entrant against peers, the likely winner first."""

    problem: Problem
    ours: Entrant
    peers: list[Entrant] = field(default_factory=list)
