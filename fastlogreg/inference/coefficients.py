"""What a fit knows without its rows: estimates by term, measures of fit, and predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..kernels.threads import single_threaded_blas
from ..tables.arrays import ArrayDesign
from ..tables.design import Design, Unseen
from ..tables.frame import pd
from .estimation import Estimate
from .prediction import critical_value, predictions


@dataclass(frozen=True)
class Facts:
    """What a fit says about its rows and itself, as plain values."""

    n_rows: int
    n_dropped: int
    n_observations: float  # rows with weight, each as often as its frequency
    n_separated: int
    n_clusters: int
    log_likelihood: float
    null_log_likelihood: float
    saturated_log_likelihood: float
    penalized_log_likelihood: float | None
    cov: str
    sampled: bool
    offset: str | None  # the column that held it
    converged: bool

    @property
    def firth(self) -> bool:
        return self.penalized_log_likelihood is not None


class Coefficients:
    """Arrays named with an underscore list the coefficients class by class, in `terms`' order."""

    def __init__(self, design: Design | ArrayDesign, estimate: Estimate, facts: Facts) -> None:
        self.design, self.estimate, self.facts = design, estimate, facts
        self.classes = design.target.classes
        self.terms = ["Intercept"] * design.intercept + [design.names[j] for j in design.order]
        self._listed = estimate.parameters.places(design.order, design.intercept)
        self._aliased = (
            np.bincount(estimate.estimable, minlength=len(estimate.theta))[self._listed] == 0
        )
        self._signs = estimate.signs[self._listed]
        self._finite = ~self._aliased & (self._signs == 0)

        self.n_rows, self.n_dropped = facts.n_rows, facts.n_dropped
        self.converged = facts.converged
        self.rank = len(estimate.estimable)
        self.log_likelihood = facts.log_likelihood
        self.penalized_log_likelihood = facts.penalized_log_likelihood
        self.deviance = 2 * (facts.saturated_log_likelihood - facts.log_likelihood)
        self.null_deviance = 2 * (facts.saturated_log_likelihood - facts.null_log_likelihood)
        self.pseudo_r2 = 1 - facts.log_likelihood / facts.null_log_likelihood
        # With sampling weights it is no likelihood, and its size is arbitrary.
        misfit = np.nan if facts.sampled else -2 * facts.log_likelihood
        self.aic = misfit + 2 * self.rank
        self.bic = misfit + float(np.log(facts.n_observations)) * self.rank

    def __repr__(self) -> str:
        formula = self.design.formula
        shown = formula if len(formula) < 80 else f"{formula[:76]} ..."
        return f"<{type(self).__name__} {shown}: {self.n_rows:,} rows, {self.rank:,} coefficients>"

    @cached_property
    def _term_index(self) -> Any:
        return pd.Index(self.terms, name="term")

    @cached_property
    def _index(self) -> Any:
        if len(self.classes) == 2:
            return self._term_index
        return pd.MultiIndex.from_product([self.classes[1:], self.terms], names=["class", "term"])

    @cached_property
    def _names(self) -> list[str]:
        if len(self.classes) == 2:
            return self.terms
        return [f"{label}:{term}" for label in self.classes[1:] for term in self.terms]

    def _by_term(self, values: np.ndarray, name: str) -> Any:
        terms = self._term_index
        if len(self.classes) == 2:
            return pd.Series(values, terms, name=name)
        columns = pd.Index(self.classes[1:], name="class")
        return pd.DataFrame(values.reshape(len(columns), -1).T, terms, columns)

    @cached_property
    def _coef(self) -> np.ndarray:
        coef = self.estimate.parameters.original(self.estimate.theta)[self._listed]
        coef[self._signs != 0] = np.inf * self._signs[self._signs != 0]
        return np.where(self._aliased, np.nan, coef)

    @cached_property
    def _cov(self) -> np.ndarray:
        original = self.estimate.parameters.original
        cov = original(original(self.estimate.cov).T)[np.ix_(self._listed, self._listed)]
        cov[~self._finite] = cov[:, ~self._finite] = np.nan
        return cov

    @cached_property
    def _se(self) -> np.ndarray:
        parameters, cov = self.estimate.parameters, self.estimate.cov
        variances = cov.diagonal().copy()
        for at in parameters.places([], intercept=True):  # centring changes only the intercepts
            weights = parameters.centred_weights(np.eye(1, parameters.size, at)[0])
            variances[at] = weights @ cov @ weights
        return np.where(self._finite, np.sqrt(variances[self._listed].clip(0)), np.nan)

    @property
    def coef(self) -> Any:
        """NaN for an aliased term, and infinite for one that diverges."""
        return self._by_term(self._coef, "coef")

    @property
    def se(self) -> Any:
        return self._by_term(self._se, "se")

    @property
    def z(self) -> Any:
        return self._by_term(wald_test(self._coef, self._se)[0], "z")

    @property
    def cov(self) -> Any:
        return pd.DataFrame(self._cov, self._index, self._index)

    @property
    def aliased(self) -> list[str]:
        return [self._names[at] for at in np.flatnonzero(self._aliased)]

    @property
    def diverging(self) -> list[str]:
        return [self._names[at] for at in np.flatnonzero(self._signs)]

    def predict(
        self,
        new: Any,
        *,
        interval: float | bool | None = None,
        unseen: Unseen = "error",
        offset: Any = None,
    ) -> Any:
        """The event's probability for each row of `new`, or a column for each of 3+ classes.

        A row with a missing value gets NaN. `interval` is a confidence level, or True for 0.95.
        For a level that the fit never saw, `unseen` is "error", "missing" or "reference".
        `offset` defaults to the column that the fit used.
        """
        with single_threaded_blas():
            return predictions(
                self.design, self.estimate, new, interval, unseen, offset, self.facts.offset
            )


def wald_test(estimate: np.ndarray, se: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """z and its two-sided p-value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / se
    return z, 2 * ndtr(-abs(z))


def wald_table(
    estimate: Any, se: Any, level: float, index: Any = None, name: str = "estimate"
) -> Any:
    estimate, se = np.asarray(estimate), np.asarray(se)
    margin = critical_value(level) * se
    columns = estimate, se, *wald_test(estimate, se), estimate - margin, estimate + margin
    return pd.DataFrame(np.transpose(columns), index, [name, "se", "z", "p", "lower", "upper"])
