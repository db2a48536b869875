"""What both estimators do once they are fitted."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import log_expit, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
lazy from sklearn.metrics import accuracy_score

from ..kernels.threads import use_threads
from ..sources.cluster import is_dask
from ..sources.device import to_host
from .elsewhere import dask_accuracy, wherever_x_is
from .inputs import predict_scores


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """Predictions from `coef_`, `intercept_` and `classes_` alone."""

    coef_: Any
    intercept_: np.ndarray
    classes_: np.ndarray
    n_jobs: int | None

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that is refused or interrupted leaves the model as it was."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _scores(self, X: Any, offset: Any, probabilities: bool = False) -> np.ndarray:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        if self.n_jobs is None:  # for one row, even setting the thread count is felt
            return predict_scores(self, X, offset, probabilities)
        with use_threads(self.n_jobs):
            return predict_scores(self, X, offset, probabilities)

    @wherever_x_is
    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The log odds of the second class or, with more classes, a score for each."""
        scores = self._scores(X, offset)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @wherever_x_is
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The likeliest class of each row."""
        scores = self._scores(X, offset)
        best = (scores[:, 0] > 0).view(np.uint8) if scores.shape[1] == 1 else scores.argmax(axis=1)
        return np.take(to_host(self.classes_), best)

    @wherever_x_is
    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        return self._scores(X, offset, probabilities=True)

    @wherever_x_is
    def predict_log_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The logarithm of `predict_proba`, finite even where that is 0."""
        scores = self._scores(X, offset)
        return log_expit(scores * [-1, 1]) if scores.shape[1] == 1 else log_softmax(scores, axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        if is_dask(X):
            return dask_accuracy(self, X, y, sample_weight, offset)
        y, predicted, weights = map(to_host, (y, self.predict(X, offset), sample_weight))
        return accuracy_score(y, predicted, sample_weight=weights)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse array."""
        check_is_fitted(self, "coef_")
        self.coef_ = sparse.csr_array(to_host(self.coef_))
        return self

    def densify(self) -> Self:
        """Store `coef_` as a NumPy array again."""
        check_is_fitted(self, "coef_")
        self.coef_ = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
