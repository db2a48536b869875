"""The result of `logit`: its tables, and the tests and intervals that read the rows again."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from ..kernels.threads import single_threaded_blas
from ..tables.arrays import ArrayDesign
from ..tables.design import Design
from ..tables.frame import listing, pd
from .coefficients import Coefficients, Facts, wald_table, wald_test
from .combination import read_combination
from .estimation import Estimate, Optimum, serial_blas
from .hypotheses import ChiSquare, term_tests, without
from .margins import add_effects, effects_of
from .prediction import check_level
from .profile import Profile
from .summary import Summary, summarise


class LogitFit(Coefficients):
    """Estimates, standard errors and tests, as pandas objects indexed by term.

    With three classes or more, `coef`, `se`, `z` and `p` have a column for each class but the
    base, and tables are indexed by class and term. Profile intervals, likelihood-ratio tests and
    margins read the fitted rows again; prediction needs none of them.
    """

    def __init__(
        self,
        design: Design | ArrayDesign,
        estimate: Estimate,
        facts: Facts,
        optimum: Optimum | None = None,
    ) -> None:
        super().__init__(design, estimate, facts)
        self._optimum = optimum
        self._profiled: dict[str, np.ndarray] = {}

    @property
    def _p(self) -> np.ndarray:
        if self.facts.firth:
            return self._profile_each("p", methodcaller("p_value"))
        return wald_test(self._coef, self._se)[1]

    @property
    def p(self) -> Any:
        """Wald's, or under Firth's correction from the penalised likelihood ratio."""
        return self._by_term(self._p, "p")

    def conf_int(self, level: float = 0.95, method: str | None = None) -> Any:
        """`method` is "wald" or "profile"; the default is Wald's, or under Firth the profile."""
        level = check_level(level)
        if _chosen(method, "wald", "profile", second=self.facts.firth) == "wald":
            return wald_table(self._coef, self._se, level, self._index)[["lower", "upper"]]
        bounds = self._profile_each(str(level), methodcaller("interval", level), (2,))
        return pd.DataFrame(bounds, self._index, ["lower", "upper"])

    def odds_ratios(self, level: float = 0.95, method: str | None = None) -> Any:
        """exp(coef) with its interval. The intercept's is the odds where all terms are zero."""
        table = self.conf_int(level, method)
        table.insert(0, "odds_ratio", self._coef)
        with np.errstate(over="ignore"):
            return np.exp(table)

    def table(self, level: float = 0.95) -> Any:
        """coef, se, z, p, lower and upper for each term."""
        table = wald_table(self._coef, self._se, level, self._index, "coef")
        if self.facts.firth:
            table["p"], table[["lower", "upper"]] = self._p, self.conf_int(level)
        return table

    def summary(self, level: float = 0.95) -> Summary:
        return summarise(self, level)

    def margins(self, level: float = 0.95, by: str = "variable") -> Any:
        """Average marginal effects on the probability, over the fitted rows.

        A number's effect is its derivative through every term that holds it, and a level's is the
        change from the reference. `by="column"` moves each column alone, as statsmodels does.
        """
        by_column = _chosen(by, "variable", "column") == "column"
        estimate, source = self.estimate, self._fitted("margins").likelihood.source
        of_part = partial(effects_of, self.design, estimate.parameters, estimate.theta, by_column)
        with serial_blas(source):
            effects = source.total(of_part, add_effects)
        classes = self.classes[len(self.classes) == 2 :]
        value, se = np.full((2, len(classes), len(effects)), np.nan)
        column_of = self._listed % estimate.parameters.shape[1]
        for at, effect in enumerate(effects.values()):
            rests_on = effect.columns[column_of]
            jacobian = effect.jacobian.reshape(len(classes), -1)
            if not self._aliased[rests_on].any():
                value[:, at] = effect.value
            if self._finite[rests_on].all():
                se[:, at] = np.sqrt(((jacobian @ estimate.cov) * jacobian).sum(axis=1))
        index = pd.Index(list(effects), name="term")
        if len(classes) > 1:
            index = pd.MultiIndex.from_product([classes, index], names=["class", "term"])
        total = source.class_weights.sum()
        return wald_table(value.ravel() / total, se.ravel() / total, level, index, "effect")

    def contrast(self, expression: Any, level: float = 0.95) -> Any:
        """Estimate and test a linear combination, such as "C(rank)[T.2] - C(rank)[T.3]".

        It may end in "= value", or be a dictionary of weights. A list of them gives a row each.
        With three classes or more, a term is written "class:term".
        """
        if not isinstance(expression, str | Mapping):
            return pd.DataFrame([self.contrast(each, level) for each in expression])
        weights, value = read_combination(expression, self._names)
        if unusable := [self._names[at] for at in np.flatnonzero(weights * ~self._finite)]:
            raise ValueError(f"{listing(unusable)} has no finite estimate: see the summary.")
        centred = self._centred(weights)
        estimate = centred @ self.estimate.theta - value
        se = np.sqrt(centred @ self.estimate.cov @ centred)
        row = wald_table([estimate], [se], level).iloc[0]
        if self.facts.firth:
            with single_threaded_blas():
                profile = self._profile(weights)
                row["p"] = profile.p_value(value)
                row[["lower", "upper"]] = np.subtract(profile.interval(level), value)
        return row.rename(str(expression))

    def test_terms(self, method: str | None = None) -> Any:
        """Test each whole term, given all others except the interactions that contain it.

        `method` is "lr" or "wald"; the default is the likelihood ratio unless errors are robust.
        """
        is_lr = _chosen(method, "lr", "wald", second=self.facts.cov != "classic") == "lr"
        optimum = self._fitted("A likelihood-ratio test", likelihood=True) if is_lr else None
        with single_threaded_blas():
            tests = term_tests(self.design, self.estimate, optimum)
        return pd.DataFrame(list(tests.values()), pd.Index(tests, name="term"), ChiSquare._fields)

    def lr_test(self, smaller: LogitFit) -> ChiSquare:
        """The likelihood-ratio test of a model nested in this one, fitted to the same rows."""
        ours, theirs = (fit._fitted("lr_test", likelihood=True) for fit in (self, smaller))
        checksums = {
            each.likelihood.source.total(methodcaller("fingerprint")) for each in (ours, theirs)
        }
        if self.n_rows != smaller.n_rows or len(checksums) > 1:
            raise ValueError(
                f"The fits use different rows, labels or weights ({self.n_rows:,} and "
                f"{smaller.n_rows:,} rows). Drop rows with missing values before fitting both."
            )
        if self.facts.firth != smaller.facts.firth:
            raise ValueError("Either both fits must use Firth's correction, or neither.")
        statistic, df = 2 * (self.log_likelihood - smaller.log_likelihood), self.rank - smaller.rank
        nested = statistic > -1e-9 * (1 + abs(self.log_likelihood))
        if self.facts.firth:  # the two penalties differ, so the smaller is refitted under ours
            nested = set(smaller._names) <= set(self._names)
            with single_threaded_blas():
                dropped = self._listed[~np.isin(self._names, smaller._names)]
                statistic, _ = without(ours, dropped, self._listed)
        if df <= 0 or not nested:
            raise ValueError(
                f"The other fit ({smaller.rank} coefficients) is not nested in this one "
                f"({self.rank}). Call larger.lr_test(smaller)."
            )
        return ChiSquare.of(statistic, df)

    def _fitted(self, purpose: str, likelihood: bool = False) -> Optimum:
        if likelihood and self.facts.cov != "classic":
            raise ValueError(
                f"{purpose} trusts the likelihood, which robust errors, clusters and sampling "
                "weights do not. Use Wald's intervals, test_terms() or contrast()."
            )
        if self._optimum is None:
            raise ValueError(f"{purpose} needs the fitted rows, which a saved model does not hold.")
        return self._optimum

    def _centred(self, weights: np.ndarray) -> np.ndarray:
        placed = np.zeros(self.estimate.parameters.size)
        placed[self._listed] = weights
        return self.estimate.parameters.centred_weights(placed)

    def _profile(self, weights: np.ndarray) -> Profile:
        optimum = self._fitted("A profile", likelihood=True)
        cov, free = optimum.estimate.cov, optimum.estimate.free
        return Profile(optimum.objective, optimum.point, cov, free, self._centred(weights))

    def _profile_each(self, key: str, measure: Any, shape: Sequence[int] = ()) -> np.ndarray:
        """`measure(profile)` for each finite coefficient. Each takes several fits, so is kept."""
        if key not in self._profiled:
            values = np.full((len(self._listed), *shape), np.nan)
            with single_threaded_blas():
                for at in np.flatnonzero(self._finite):
                    values[at] = measure(self._profile(np.arange(len(values)) == at))
            self._profiled[key] = values
        return self._profiled[key]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, enough for prediction and the summary. It holds none of the rows."""
        design = self.design.to_dict()
        if self.facts.firth:
            self.table()
        return {
            "matrix" if isinstance(self.design, ArrayDesign) else "design": design,
            "estimate": self.estimate.to_dict(),
            "facts": asdict(self.facts),
            # As text, because JSON has no NaN or infinity.
            "profiled": {key: each.astype(str).tolist() for key, each in self._profiled.items()},
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> LogitFit:
        is_matrix = "matrix" in saved
        design = (
            ArrayDesign.from_dict(saved["matrix"])
            if is_matrix
            else Design.from_dict(saved["design"])
        )
        sizes = len(design.names), len(design.target.classes)
        fit = cls(design, Estimate.from_dict(saved["estimate"], *sizes), Facts(**saved["facts"]))
        fit._profiled = {
            key: np.array(each, dtype=float) for key, each in saved["profiled"].items()
        }
        return fit


def _chosen(choice: str | None, *choices: str, second: bool = False) -> str:
    """One of two choices; the default is the first unless `second`."""
    if choice is not None and choice.lower() not in choices:
        raise ValueError(f"Choose one of {listing(choices)}, not {choice!r}.")
    return choices[second] if choice is None else choice.lower()
