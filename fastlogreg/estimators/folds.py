"""Fitting and scoring on parts of a source, without copying its rows."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, indexable  # both are documented as public

from ..solvers.solution import Solution
from ..sources.memory import MemorySource
from .classifier import LinearClassifier

Scorer = Callable[[Solution], float]


def fold_of(source: MemorySource, indices: Any) -> MemorySource:
    """The rows that a splitter chose. A row chosen twice, as in a bootstrap, counts twice."""
    rows = np.asarray(indices)
    if not rows.size:
        raise ValueError("cv gave a fold with no rows.")
    within = rows.dtype.kind in "iu" and 0 <= rows[0] <= rows[-1] < source.n_rows
    if within and (rows[1:] > rows[:-1]).all():
        return source.subset(rows)
    counts = np.bincount(np.arange(source.n_rows)[rows], minlength=source.n_rows)
    weights = source.weights
    if counts.max() > 1:
        weights = counts if weights is None else counts * weights
    return MemorySource(
        source.table, source.labels, source.n_classes, weights, source.offsets, counts.nonzero()[0]
    )


def log_loss_scorer(source: MemorySource, test: Any) -> Scorer:
    """Minus the mean log loss. As in scikit-learn, class weights count in a score."""
    held_out = fold_of(source, test)
    weight = held_out.class_weights.sum()
    return lambda fit: -held_out.evaluate(fit.centred, fit.centre).loss / weight


class _OffsetModel(LinearClassifier):
    n_jobs = None
    offsets: Any

    def _scores(self, X: Any, offset: Any, probabilities: bool = False) -> np.ndarray:
        return super()._scores(X, self.offsets, probabilities)


def with_offsets(estimator: LinearClassifier, offsets: Any) -> LinearClassifier:
    """A copy for scorers, which know nothing of offsets, to predict with."""
    model = _OffsetModel()
    model.__dict__.update(vars(estimator), offsets=offsets)
    return model


def _knowing(classes: np.ndarray, scorer: Any) -> Any:
    """As in scikit-learn, a metric is told the classes, since held-out rows may lack one."""
    if not hasattr(scorer, "_score_func"):  # a plain function
        return scorer
    takes = inspect.signature(scorer._score_func).parameters
    known = {"labels": classes} | ({"pos_label": classes[1]} if len(classes) == 2 else {})
    scorer = copy.copy(scorer)
    scorer._kwargs = {name: known[name] for name in known if name in takes} | scorer._kwargs
    return scorer


def custom_scorer(
    scorer: Any, search: Any, data: tuple[Any, Any, Any], test: Any, parameters: dict[str, Any]
) -> Scorer:
    """Scores by a scikit-learn scorer, which needs the held-out rows of `(X, y, offsets)`."""
    X, y, offsets = (None if a is None else _safe_indexing(a, test) for a in indexable(*data))
    per_row = {
        name: np.asarray(value)[test]
        for name, value in parameters.items()
        if np.shape(value)[:1] == (len(data[1]),)
    }
    model, scorer = with_offsets(search, offsets), _knowing(search.classes_, scorer)

    def score(fit: Solution) -> float:
        model.coef_, model.intercept_ = fit.coef, fit.intercept
        return scorer(model, X, y, **parameters | per_row)

    return score
