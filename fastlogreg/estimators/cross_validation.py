"""The estimator that chooses its penalty by cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
lazy from sklearn.metrics import get_scorer
lazy from sklearn.model_selection import check_cv

from ..kernels.threads import use_threads
from ..progress import progress_bar
from ..solvers.solution import Solution
from ..solvers.solve import solve
from ..sources.memory import MemorySource
from ..status import Status
from .classifier import LinearClassifier
from .elsewhere import place_results
from .folds import custom_scorer, fold_of, log_loss_scorer, with_offsets
from .inputs import training_set
from .outcome import warn_unless_converged
from .path import fit_each
from .settings import (
    EXACT_SOLVERS,
    UNSET,
    PenaltyFamily,
    check_common,
    inverse,
    mixing,
    require,
    searched_Cs,
    solver_options,
)


class LogisticRegressionCV(LinearClassifier):
    """`LogisticRegression` with `C` and `l1_ratio` chosen by cross-validation.

    Parameters
    ----------
    Cs : int or list of float, default=10
        The values of C to try; a number spaces that many from 1e-4 to 1e4.
    alphas : int or list of float, optional
        The same, as values of `1 / C`. Give one of the two.
    l1_ratios : list of float, optional
        The shares of L1 to try. By default, 0 alone.
    cv : int, splitter or list of (train, test), optional
        By default, 5 stratified folds, or fewer if no class has 5 rows.
    scoring : str or callable, optional
        By default, folds are scored by log loss, and `score` gives the accuracy.
    refit : bool, default=True
        Fit all rows with the best penalty. If False, average each fold's best fit.
    use_legacy_attributes : bool, default=False
        `C_` and `l1_ratio_` are numbers, and `scores_`, `coefs_paths_` and `n_iter_` are indexed
        `[fold, l1_ratio, C]`. If True, they are shaped by class, as before scikit-learn 1.10.

    The other parameters and attributes are those of `LogisticRegression`.
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = None,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = UNSET,
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Self:
        """Search, then fit. With metadata routing on, `params` go to the splitter and scorer."""
        check_common(self, EXACT_SOLVERS)
        options = solver_options(self.fit_intercept, self.tol, self.max_iter)
        Cs, ratios = self._grid()
        with self._all_or_nothing(), use_threads(self.n_jobs):
            source, self.classes_ = training_set(
                X, y, sample_weight, offset, self.class_weight, self
            )
            if not isinstance(source, MemorySource):
                raise TypeError("Cross-validation needs X as an array, sparse matrix or table.")
            family = PenaltyFamily(source, self.penalty_factor, self.bounds)
            folds = self._folds(X, source, params)
            fits: list[Solution] = []
            scores: list[float] = []
            self.n_passes_ = 0.0
            total = len(folds) * len(ratios) * len(Cs)
            with progress_bar(bool(self.verbose), "fits", total) as advance:
                for train, make_scorer in folds:
                    part, score = fold_of(source, train), make_scorer()
                    for ratio in ratios:
                        path = fit_each(part, family, Cs, ratio, options, advance)
                        fits += path
                        scores += map(score, path)
                        passes = sum(fit.passes for fit in path)
                        self.n_passes_ += passes * part.n_rows / source.n_rows
            table = np.reshape(scores, (len(folds), len(ratios), len(Cs)))
            coefs = np.array([np.column_stack([fit.coef, fit.intercept]) for fit in fits])
            coefs = coefs.reshape(*table.shape, *coefs.shape[1:])
            iterations = np.reshape([fit.iterations for fit in fits], table.shape)

            by_ratio, by_C = self._best(table)
            chosen = coefs[np.arange(len(folds)), by_ratio, by_C].mean(axis=0)
            # The folds' choices are averaged as they were given: as C or as alpha.
            best, ratio = Cs[by_C], float(ratios[by_ratio].mean())
            C = float(best.mean() if self.alphas is None else inverse(inverse(best).mean()))
            self.coef_, self.intercept_ = chosen[:, :-1].copy(), chosen[:, -1].copy()
            if self.refit:
                final = solve(source, family.at(C, ratio), start=chosen, **options)
                self.coef_, self.intercept_ = final.coef, final.intercept
                self.n_passes_ += float(final.passes)
                fits.append(final)
        self.Cs_, self.l1_ratios_, self.solver_ = Cs, ratios, "auto"
        self.alphas_, self.alpha_ = inverse(Cs), float(inverse(C))
        self._store_search(C, ratio, table, coefs, iterations)
        self.converged_ = all(fit.status is Status.CONVERGED for fit in fits)
        warn_unless_converged(fits, source, getattr(self, "feature_names_in_", None))
        place_results(self, X, y)
        return self

    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        require(self.penalty is not None, "penalty", None, "'l1', 'l2' or 'elasticnet'")
        Cs, ratios = searched_Cs(self.Cs, self.alphas), self.l1_ratios
        if ratios is None or self.penalty in ("l1", "l2"):
            ratios = [None]
        require(np.ndim(ratios) == 1 and len(ratios), "l1_ratios", ratios, "a list of shares")
        return Cs, np.array([mixing(self.penalty, ratio) for ratio in ratios])

    def _folds(self, X: Any, source: MemorySource, params: dict[str, Any]) -> list[tuple[Any, Any]]:
        """Each fold's training rows, and a function that makes its scorer."""
        weighted = {} if source.weights is None else {"sample_weight": source.weights}
        for_splitter, for_scorer = {}, weighted
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **weighted, **params)
            for_splitter = routed.splitter.split
            for_scorer = weighted if self.scoring is None else routed.scorer.score
        elif params:
            raise ValueError(f"Passing {sorted(params)} needs enable_metadata_routing=True.")
        y = self.classes_[source.labels]
        cv = min(5, max(np.bincount(source.labels).max(), 2)) if self.cv is None else self.cv
        splits = check_cv(cv, y, classifier=True).split(X, y, **for_splitter)

        def scorer_for(test: Any) -> Any:
            if self.scoring is None:
                return lambda: log_loss_scorer(source, test)
            data = X, y, source.offsets
            return lambda: custom_scorer(self._scorer(), self, data, test, for_scorer)

        return [(train, scorer_for(test)) for train, test in splits]

    def _scorer(self) -> Any:
        return get_scorer(self.scoring)

    def _best(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of the best ratio and C: one for all folds if refitting, else one for each."""
        if np.isnan(scores).all():
            raise ValueError("The scorer gave NaN for every fold and penalty.")
        if self.refit:
            scores = np.nanmean(scores, axis=0, keepdims=True)
        best = np.nan_to_num(scores, nan=-np.inf).transpose(0, 2, 1).reshape(len(scores), -1)
        by_C, by_ratio = np.divmod(best.argmax(axis=1), scores.shape[1])
        return by_ratio, by_C

    def _store_search(
        self, C: float, ratio: float, scores: np.ndarray, coefs: np.ndarray, iterations: np.ndarray
    ) -> None:
        coefs = coefs if self.fit_intercept else coefs[..., :-1]
        found: tuple[Any, ...] = C, ratio, scores, coefs, iterations
        if self.use_legacy_attributes:
            scores, coefs, iterations = (
                a[:, 0] if self.l1_ratios is None else a.swapaxes(1, 2) for a in found[2:]
            )
            labels = self.classes_[-len(self.coef_) :].tolist()
            found = (
                np.full(len(labels), C),
                np.full(len(labels), ratio),
                dict.fromkeys(labels, scores),
                {label: coefs[..., k, :] for k, label in enumerate(labels)},
                iterations[None],
            )
        self.C_, self.l1_ratio_, self.scores_, self.coefs_paths_, self.n_iter_ = found

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The score that `scoring` names, or else the accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight, offset)
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._scorer()(with_offsets(self, offset), X, y, **weighted)

    def get_metadata_routing(self) -> Any:
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        if self.scoring is not None:
            router.add(
                scorer=self._scorer(),
                method_mapping=MethodMapping().add(caller="fit", callee="score"),
            )
        return router


# Pickles name the class by its public home, which later releases keep.
LogisticRegressionCV.__module__ = "fastlogreg"
