"""From a chunk of a table to the rows that a fit uses, and the sums that need no coefficients."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from ..sources.memory import MemorySource
from ..tables.arrays import ArrayDesign
from ..tables.design import Design, Rows
from ..tables.frame import Frame, Labels, as_frame, listing

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # odd, so that a product loses no bit


@dataclass(frozen=True)
class Roles:
    """The columns that say something about each row without being predictors."""

    weights: str | None = None
    sampling_weights: str | None = None
    trials: str | None = None
    offset: str | None = None
    cluster: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for role in fields(self) if (name := getattr(self, role.name)) is not None]


class Observations(MemorySource):
    """The complete rows of one frame, as a source. Every part of a fit's source is one of these.

    A row's weight is its frequency times its sampling weight times its trials.
    """

    def __init__(
        self, design: Design | ArrayDesign, roles: Roles, data: Any, screen: bool = True
    ) -> None:
        n_classes = len(design.target.classes)
        if roles.offset is not None and n_classes > 2:
            raise ValueError(f"An offset needs a target of two classes, not {n_classes}.")
        self.frame = frame = as_frame(data)
        self.design, self.roles, self.screen = design, roles, screen
        rows = design.encode_for_fit(frame, required=roles.columns, screen=screen)
        assert rows.labels is not None
        self.kept = rows.kept
        self.frequencies = _numbers(frame, rows, roles.weights, "Weights")
        sampling = _numbers(frame, rows, roles.sampling_weights, "Sampling weights")
        self.trials = _numbers(frame, rows, roles.trials, "Trials")
        offsets = _numbers(frame, rows, roles.offset, "Offsets", signed=True)
        self.clusters: Labels | None = None
        if roles.cluster is not None:
            clusters = frame.labels(roles.cluster)
            self.clusters = Labels(rows.select(clusters.codes), clusters.levels)
        labels = rows.labels
        if self.trials is not None:
            _check_counts(design.target.name, labels, self.trials)
            labels = labels.astype(np.float64) / np.maximum(self.trials, 1)
        factors = [each for each in (self.frequencies, sampling, self.trials) if each is not None]
        weights = np.prod(factors, axis=0) if factors else None
        super().__init__(rows.table, labels, n_classes, weights, offsets)

    def __reduce__(self) -> Any:
        return Observations, (self.design, self.roles, self.frame, self.screen)

    def tally(self) -> Tally:
        n_rows, weights = len(self.labels), self.weights
        counts = np.ones(1) if self.frequencies is None else self.frequencies
        observed = n_rows if weights is None else (counts * (weights > 0)).sum()
        if self.trials is None or weights is None:
            return Tally(float(observed), 0.0, 0.0)
        shares = np.stack([1 - self.labels, self.labels])
        ways = gammaln(self.trials + 1) - gammaln(shares * self.trials + 1).sum(axis=0)
        saturated = float(xlogy(shares, shares).sum(axis=0) @ weights)
        repeats = weights / np.maximum(self.trials, 1)
        return Tally(float(observed), saturated, float(ways @ repeats))

    def fingerprint(self) -> int:
        """A checksum of which rows are used, with their labels and weights.

        It is a sum over rows, so it does not depend on where a file is cut into chunks.
        """
        places = np.arange(self.frame.n_rows) + self.frame.first_row
        mixed = np.zeros(self.n_rows, np.uint64)
        for values in places if self.kept is None else places[self.kept], self.labels, self.weights:
            if values is not None:
                mixed ^= values.astype(np.float64).view(np.uint64)
                mixed = (mixed ^ mixed >> 32) * _SCRAMBLE
        return int((mixed >> 32).sum())


class Tally(NamedTuple):
    n_observations: float  # rows with weight, each as often as its frequency
    saturated: float  # log-likelihood of a model that fits each row's share of successes
    log_ways: float  # the binomial coefficients' part of the log-likelihood

    def __add__(self, other: Any) -> Tally:
        return Tally(*(a + b for a, b in zip(self, other, strict=True)))


def _numbers(
    frame: Frame, rows: Rows, name: str | None, what: str, signed: bool = False
) -> np.ndarray | None:
    if name is None:
        return None
    values = rows.select(frame.numbers(name)).astype(np.float64, copy=False)
    wrong = ~np.isfinite(values) if signed else ~np.isfinite(values) | (values < 0)
    if wrong.any():
        row = int(rows.select(np.arange(frame.n_rows))[wrong.argmax()]) + frame.first_row
        rule = "finite" if signed else "finite and not negative"
        raise ValueError(
            f"{what} must be {rule}, but row {row} (counting from 0) has {values[wrong][0]:g}."
        )
    return values


def _check_counts(name: str, successes: np.ndarray, trials: np.ndarray) -> None:
    for values, what in ((trials, "Trials"), (successes, f"With trials, the target {name!r}")):
        wrong = (values % 1 != 0) | (values < 0)
        if wrong.any():
            found = listing(np.unique(values[wrong]), 5)
            raise ValueError(f"{what} must hold whole counts, not {found}.")
    if (excess := successes > trials).any():
        row = excess.argmax()
        raise ValueError(
            f"The target {name!r} holds {listing(np.unique(successes[excess]), 5)}, more than the "
            f"trials: for example {successes[row]:g} successes out of {trials[row]:g}."
        )
