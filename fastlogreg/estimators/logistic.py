"""The estimator for one penalty."""

import math
from functools import partial
from typing import Any, Self

import numpy as np

from ..kernels.threads import use_threads
from ..progress import progress_bar
from ..solvers.penalty import Penalty
from ..solvers.solve import solve
from ..solvers.stochastic import LEARN_PASSES, learn, new_state
from ..sources.base import Source
from ..sources.device import to_host
from ..status import Status
from . import stochastic
from .classifier import LinearClassifier
from .elsewhere import place_results
from .inputs import dense_coef, training_set
from .outcome import warn_unless_converged
from .settings import (
    EXACT_SOLVERS,
    UNSET,
    PenaltyFamily,
    check_common,
    chosen_C,
    mixing,
    solver_options,
)

SOLVERS = (*EXACT_SOLVERS, "sgd")


class LogisticRegression(LinearClassifier):
    """Logistic or softmax regression, solved to the optimum.

    It minimises `C * sum(weight * loss) + l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2`, with
    the intercept unpenalised. The parameters are scikit-learn's, and two more.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet"} or None, optional
        If set, it overrides `l1_ratio`; None overrides `C` and `alpha` too.
    C : float, default=1.0
        The inverse strength of the penalty; `np.inf` for none.
    alpha : float, optional
        The strength of the penalty, `1 / C`. Give one of the two.
    l1_ratio : float, default=0.0
        The share of L1 in the penalty.
    tol : float, default=1e-4
        The fit ends within a relative `min(1e-8, tol**2)` of the optimal objective.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    random_state : int or RandomState, optional
        Only for `solver="sgd"` and `partial_fit`: the default solver is deterministic.
    solver : str, default="auto"
        "auto" or "sgd". scikit-learn's solver names all mean "auto".
    max_iter : int, default=100
    verbose : int, default=0
        Show a progress bar.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    n_jobs : int, optional
        Threads. None uses every core that the process may use.
    penalty_factor : array of shape (n_features,), optional
        Multiplies each column's penalty; 0 leaves a column unpenalised.
    bounds : (lower, upper), optional
        Limits on the coefficients. Each is None, a number, or an array by column.
    dual, intercept_scaling
        Accepted from scikit-learn's scripts, and without effect.

    Attributes
    ----------
    coef_, intercept_, classes_, n_features_in_, feature_names_in_, n_iter_, solver_
        As in scikit-learn.
    n_passes_ : float
        Reads of the data, with samples counted by their share.
    converged_ : bool
        Whether the optimum was reached and confirmed.
    """

    def __init__(
        self,
        penalty: str | None = UNSET,
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to `X` and `y`. `offset` is added to each row's scores, with no coefficient."""
        check_common(self, SOLVERS)
        options = solver_options(self.fit_intercept, self.tol, self.max_iter)
        method: Any = solve
        if self.solver == "sgd":
            method = partial(stochastic.solve_stochastic, random_state=self.random_state)
        with (
            self._all_or_nothing(),
            use_threads(self.n_jobs),
            progress_bar(bool(self.verbose), "steps") as advance,
        ):
            source, classes = training_set(X, y, sample_weight, offset, self.class_weight, self)
            solution = method(
                source,
                self._penalty(source),
                start=self._last_coef(source) if self.warm_start else None,
                report=lambda value: advance(1, value),
                **options,
            )
        self.classes_, self.coef_, self.intercept_ = classes, solution.coef, solution.intercept
        self.n_iter_ = np.array([min(solution.iterations, self.max_iter)], np.int32)
        self.n_passes_ = float(solution.passes)
        self.solver_ = "sgd" if self.solver == "sgd" else "auto"
        self.converged_ = solution.status is Status.CONVERGED
        self._step_state = new_state(source.n_rows, float(source.class_weights.sum()))
        warn_unless_converged([solution], source, getattr(self, "feature_names_in_", None))
        place_results(self, X, y)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, offset: Any = None
    ) -> Self:
        """Make one pass of SGD over these rows, whatever `solver` is, and keep the step state.

        The objective is that of all the rows given so far, including those of an earlier `fit`.
        The first call needs `classes`, the list of every label.
        """
        check_common(self, SOLVERS)
        intercept = solver_options(self.fit_intercept, self.tol, self.max_iter)["intercept"]
        state = getattr(self, "_step_state", None) or new_state()
        with self._all_or_nothing(), use_threads(self.n_jobs):
            source, classes = stochastic.next_chunk(self, X, y, classes, sample_weight, offset)
            rng = stochastic.generator(self.random_state, state["rows"])
            start = self._last_coef(source)
            coef, state = learn(source, self._penalty(source), intercept, start, state, rng)
        self.classes_, self.coef_, self.intercept_ = (
            classes,
            coef[:, :-1].copy(),
            coef[:, -1].copy(),
        )
        self.n_iter_, self.n_passes_, self.converged_ = np.ones(1, np.int32), LEARN_PASSES, False
        self._step_state, self.solver_ = state, "sgd"
        place_results(self, X, y)
        return self

    def _penalty(self, source: Source) -> Penalty:
        family = PenaltyFamily(source, self.penalty_factor, self.bounds)
        C = math.inf if self.penalty is None else chosen_C(self.C, self.alpha)
        return family.at(C, mixing(self.penalty, self.l1_ratio))

    def _last_coef(self, source: Source) -> np.ndarray | None:
        """The last coefficients, if there are any and they fit this problem."""
        if not hasattr(self, "coef_"):
            return None
        coef = dense_coef(self)
        if coef.shape != (source.n_outputs, source.n_columns):
            return None
        return np.column_stack([coef, np.broadcast_to(to_host(self.intercept_), len(coef))])


# Pickles name the class by its public home, which later releases keep.
LogisticRegression.__module__ = "fastlogreg"
