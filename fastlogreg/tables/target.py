"""The target's classes: which label is the event, and each row's class code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .frame import Labels, Level, as_number, find_levels, listing, plain_level

_EVENTS = {"true", "t", "yes", "y", "case", "event", "positive", "success"}

# More distinct values than these mean a measurement or an identifier, not classes.
MAX_NUMERIC_CLASSES = 30
MAX_CLASSES = 1000


@dataclass(frozen=True)
class Target:
    """`labels` in coding order: the base class first and, with two classes, the event last.

    When `positive` picks one of three or more labels, `pooled` is set: all the others count as 0.
    A target that counts successes out of trials has no labels.
    """

    name: str
    labels: list[Level]
    pooled: bool = False

    @classmethod
    def choose(
        cls, name: str, labels: Sequence[Level], positive: Any = None, base: Any = None
    ) -> Target:
        """Order `labels`, which come sorted, by the user's choices and else by their meaning."""
        labels = list(labels)
        if len(labels) < 2:
            raise ValueError(
                f"The target {name!r} has only one class, {listing(labels)}; a fit needs two."
            )
        if base is not None:
            labels.insert(0, labels.pop(index_of(base, labels, f"{name!r} reference")))
        if positive is not None:
            event = index_of(positive, labels, "positive")
            if base is not None and event == 0:
                raise ValueError(f"{positive!r} cannot be both the event and the reference.")
            labels.append(labels.pop(event))
        elif base is None and len(labels) == 2 and _is_evident_event(*labels):
            labels.reverse()
        return cls(name, labels, pooled=positive is not None and len(labels) > 2)

    @property
    def classes(self) -> list[Level]:
        """What class codes 0, 1, ... stand for."""
        if self.pooled:
            return [f"not {self.labels[-1]}", self.labels[-1]]
        return self.labels or [0, 1]

    def codes(self, values: Labels) -> np.ndarray:
        """Each row's class code, or -1 where the label is missing."""
        codes = values.positions(self.labels, unseen=-2)
        if codes.min(initial=0) == -2:
            label = values.levels[values.codes[codes.argmin()]]
            raise ValueError(
                f"The target {self.name!r} holds {label!r}, but the fitted labels are "
                f"{listing(self.labels)}."
            )
        if self.pooled:
            return np.where(codes < 0, codes, codes == len(self.labels) - 1)
        return codes

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "labels": self.labels, "pooled": self.pooled}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Target:
        labels = [plain_level(label) for label in saved["labels"]]
        return cls(str(saved["name"]), labels, bool(saved["pooled"]))


def refuse_continuous(name: str, labels: Sequence[Level], declared: bool) -> None:
    """`declared` says that the user marked the target as a category."""
    numbers = [number for label in labels[:MAX_CLASSES] if (number := as_number(label)) is not None]
    measured = len(numbers) > 2 and any(number % 1 for number in numbers)
    if len(labels) > MAX_CLASSES or (
        not declared and (measured or len(numbers) > MAX_NUMERIC_CLASSES)
    ):
        raise ValueError(
            f"The target {name!r} looks continuous: it holds {listing(labels, 5)}. Logistic "
            "regression needs classes, or counts of successes with `trials`. If these are classes "
            f"(at most {MAX_CLASSES:,}), write C({name}) in the formula."
        )


def index_of(label: Any, labels: Sequence[Level], role: str) -> int:
    (index,) = find_levels([plain_level(label)], labels)
    if index < 0:
        raise ValueError(f"The {role} value {label!r} is not one of {listing(labels)}.")
    return index


def _is_evident_event(label: Level, other: Level) -> bool:
    def evident(candidate: Level, rest: Level) -> bool:
        # 1 is evident beside 0 or -1, but not beside 2.
        is_one = as_number(candidate) == 1 and (as_number(rest) or 0) <= 0
        return is_one or str(candidate).strip().lower() in _EVENTS

    return evident(label, other) and not evident(other, label)
