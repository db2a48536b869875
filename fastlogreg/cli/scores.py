"""How good probabilities are: log loss, accuracy and AUC."""

from typing import Any, NamedTuple

import numpy as np

from ..inference.observations import Roles
from ..tables.frame import Frame

_SMALLEST = np.finfo(np.float64).eps  # one confident mistake should not make the loss infinite


class Outcomes(NamedTuple):
    """Predictions beside what happened, with an entry for each row and class that has weight."""

    probability: np.ndarray  # the event's, or a column for each of three classes or more
    codes: np.ndarray
    weights: np.ndarray
    n_rows: int

    @classmethod
    def of(
        cls, probability: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
    ) -> Outcomes:
        """`labels` are class codes or shares of successes. Rows with any NaN are left out."""
        weights = np.ones(len(labels)) if weights is None else weights
        known = np.isfinite(np.atleast_2d(probability.T)[0] + labels) & (weights > 0)
        probability, labels, weights = probability[known], labels[known], weights[known]
        if not (labels % 1).any():
            return cls(probability, labels.astype(np.int16), weights, len(labels))
        codes = np.repeat(np.array([0, 1], np.int16), len(labels))
        shares = np.concatenate([1 - labels, labels])
        return cls(np.tile(probability, 2), codes, np.tile(weights, 2) * shares, len(labels))

    @classmethod
    def in_frame(
        cls, probability: np.ndarray, labels: np.ndarray, frame: Frame, roles: Roles
    ) -> Outcomes:
        """From a design's labels, and whichever columns of weights the frame has."""
        labels = np.where(labels < 0, np.nan, labels)
        names = (roles.weights, roles.sampling_weights, roles.trials)
        factors = [frame.numbers(name) for name in names if name in frame.names and name]
        if roles.trials is not None:
            labels = labels / np.maximum(frame.numbers(roles.trials), 1)
            if (labels > 1).any():
                raise ValueError("Some rows have more successes than trials.")
        return cls.of(probability, labels, np.prod(factors, axis=0) if factors else None)

    @classmethod
    def joined(cls, parts: list[Outcomes]) -> Outcomes:
        probability, codes, weights, counts = zip(*parts, strict=True)
        return cls(
            np.concatenate(probability), np.concatenate(codes), np.concatenate(weights), sum(counts)
        )

    def scores(self, threshold: float = 0.5) -> dict[str, Any]:
        """With three classes or more, AUC is the mean over classes of each against the rest."""
        p, codes, weights = self.probability, self.codes, self.weights
        if not self.n_rows:
            raise ValueError("No row has both a label and a prediction, so there is none to score.")
        if p.ndim == 1:
            own, areas = np.where(codes, p, 1 - p), [_area(p, codes == 1, weights)]
        else:
            own = p[np.arange(len(p)), codes]
            areas = [_area(p[:, k], codes == k, weights) for k in range(p.shape[1])]
        defined = [area for area in areas if area is not None]
        return {
            "n_rows": self.n_rows,
            "log_loss": float(np.average(-np.log(own.clip(_SMALLEST)), weights=weights)),
            "accuracy": float(np.average(decisions(p, threshold) == codes, weights=weights)),
            "auc": float(np.mean(defined)) if defined else None,
        }


def decisions(probability: np.ndarray, threshold: float) -> np.ndarray:
    """Each row's predicted class code."""
    if probability.ndim == 1:
        return (probability >= threshold).astype(np.int64)
    return probability.argmax(axis=1)


def _area(p: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> float | None:
    """The chance that an event outranks a non-event, ties counting half.

    Importing scikit-learn for this would double the time of a small prediction.
    """
    ranks = np.unique(p, return_inverse=True)[1]
    events, others = (np.bincount(ranks, weights * side) for side in (happened, ~happened))
    pairs = events.sum() * others.sum()
    return float(events @ (others.cumsum() - others / 2) / pairs) if pairs else None


def describe(scores: dict[str, Any]) -> str:
    auc = "no AUC with one class" if scores["auc"] is None else f"AUC {scores['auc']:.4f}"
    return f"log loss {scores['log_loss']:.4f}, accuracy {scores['accuracy']:.4f}, {auc}"
