"""Learning a model's column types, levels and transforms from every chunk of a table."""

import copy
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..extras import require
from .factor import Factor, Numbers, incomplete_rows
from .formula import Outline
from .frame import ColumnType, Frame, Labels, Level, as_number, frames_of, listing, type_of
from .streams import Remote
from .target import refuse_continuous
from .transforms import Transform

Step = Callable[["Survey", Frame], None]

# Text with more levels than this, nearly all numerals, is taken for a damaged numeric column.
MAX_NUMERAL_LEVELS = 20


class LevelCounts:
    """How many complete rows hold each level of one category."""

    def __init__(self) -> None:
        self.counts: dict[Level, int] = {}
        self.ordered = False

    def add(self, labels: Labels, kept: np.ndarray | None) -> None:
        codes = labels.codes if kept is None else labels.codes[kept]
        if len(labels.levels) == 2:  # many times quicker than bincount
            counts = [len(codes) - (second := int(np.count_nonzero(codes))), second]
        else:
            counts = np.bincount(codes, minlength=len(labels.levels)).tolist()
        self.ordered |= labels.ordered
        for level, count in zip(labels.levels, counts, strict=True):
            if count or labels.ordered:
                self.counts[level] = self.counts.get(level, 0) + count

    def levels(self, numerals_by_value: bool) -> list[Level]:
        """Those that occur, in the declared order or else sorted."""
        levels = [level for level, count in self.counts.items() if count]
        if self.ordered:
            return levels
        if numerals_by_value and all(as_number(level) is not None for level in levels):
            return sorted(levels, key=lambda level: (as_number(level), str(level)))
        return sorted(levels, key=lambda level: (isinstance(level, str), level))


def complete_rows(
    values: Iterable[tuple[Factor, Labels | Numbers]],
    frame: Frame,
    required: Sequence[str] = (),
    *,
    fitting: bool,
    screen: bool = True,
) -> np.ndarray | None:
    """A mask of the rows that have every value, or None if all do.

    Without `screen`, plain numeric predictors are trusted, which saves a read of the table.
    """
    masks: list[Any] = [frame.missing(name) for name in required]
    for factor, value in values:
        if screen or factor.categorical or factor.column is None:
            masks.append(incomplete_rows(factor.name, value, frame, refuse_infinity=fitting))
    masks = [mask for mask in masks if mask is not None and mask.any()]
    return ~np.logical_or.reduce(masks) if masks else None


class Survey:
    """Reads `data` once, plus once for each depth of transform inside another expression.

    As in R, levels come from the complete rows, and a transform learns from all its own values.
    """

    def __init__(
        self, outline: Outline, first: Frame, required: Sequence[str], screen: bool
    ) -> None:
        self.factors = [outline.target, *outline.factors]
        self.types: dict[str, ColumnType] = {
            name: type_of(first.column(name)) for factor in self.factors for name in factor.columns
        }
        self.counts: dict[str, LevelCounts] = {}
        self.n_rows = self.n_dropped = 0
        self._first, self._required, self._screen = first, required, screen

    def read(self, started: Iterator[Frame], data: Any, target_declared: bool) -> None:
        """`started` is a read of `data` that is already under way."""
        while inner := self._inner_calls():
            if isinstance(data, Iterator):
                raise TypeError("This formula reads the chunks twice, so pass a re-iterable.")
            self._visit(started, data, Survey._learn_inner)
            for _, _, transform in inner:
                transform.finish()
            started = frames_of(data)
        self._visit(started, data, partial(Survey._count, target_declared=target_declared))
        if not self.n_rows:
            raise ValueError(self._why_no_rows())
        for transform in (each for each in self._transforms() if each.state is None):
            transform.finish()
        for factor in self.factors:
            if factor.expression is not None:
                factor.spans_rows = factor.expression.spans_rows(self._first, self.types)
            if self._first.n_rows < self.n_rows + self.n_dropped:
                factor.require_repeatable()
            if not factor.categorical and factor.suffixes is None:
                values = factor.values(self._first, self.types)
                factor.suffixes = None if isinstance(values, Labels) else list(values)

    def _transforms(self) -> list[Transform]:
        return [t for f in self.factors if f.expression for t in f.expression.transforms]

    def _inner_calls(self) -> list[tuple[Any, Any, Transform]]:
        expressions = [factor.expression for factor in self.factors if factor.expression]
        return [(each, *call) for each in expressions for call in each.inner_calls_to_learn()]

    def _learn_inner(self, frame: Frame) -> None:
        for expression, call, _ in self._inner_calls():
            expression.evaluate(frame, self.types, call)

    def _visit(self, started: Iterator[Frame], data: Any, step: Step) -> None:
        """Take `step` on each frame. On a cluster, copies of this survey go to the frames."""
        if isinstance(data, Remote):
            found = data.frames.total(partial(_surveyed, _packed(self), step), _merged)
            self._absorb(pickle.loads(found))
        else:
            for frame in started:
                step(self, frame)

    def _absorb(self, other: Survey) -> None:
        self.n_rows, self.n_dropped = self.n_rows + other.n_rows, self.n_dropped + other.n_dropped
        for name, theirs in other.counts.items():
            ours = self.counts.setdefault(name, LevelCounts())
            ours.ordered |= theirs.ordered
            for level, count in theirs.counts.items():
                ours.counts[level] = ours.counts.get(level, 0) + count
        for factor, twin in zip(self.factors, other.factors, strict=True):
            if factor.categorical is None:
                factor.categorical = twin.categorical
            factor.suffixes = factor.suffixes or twin.suffixes
        for pair in zip(self._transforms(), other._transforms(), strict=True):
            pair[0].absorb(pair[1])

    def _count(self, frame: Frame, target_declared: bool) -> None:
        if not frame.n_rows:
            return
        if not self._first.n_rows:
            self._first = frame
        values = [(factor, factor.values(frame, self.types)) for factor in self.factors]
        target = self.factors[0]
        required = [*self._required, *([target.column] if target.column else [])]
        kept = complete_rows(values, frame, required, fitting=True, screen=self._screen)
        n_kept = frame.n_rows if kept is None else int(kept.sum())
        self.n_rows += n_kept
        self.n_dropped += frame.n_rows - n_kept
        for factor, value in values:
            if not isinstance(value, Labels):
                if not (factor.expression and factor.expression.transforms):
                    factor.suffixes = list(value)
                continue
            if factor is target:
                refuse_continuous(factor.name, value.levels, target_declared or value.ordered)
            self.counts.setdefault(factor.name, LevelCounts()).add(value, kept)

    def _why_no_rows(self) -> str:
        if not self.n_dropped:
            return "The data has no rows."
        names = [*self.types, *self._required]
        empty = [name for name in names if self._first.missing(name).all()]
        cause = f" There are no values in {listing(empty)}." if empty else ""
        return f"Each of the {self.n_dropped:,} rows has a missing value.{cause}"


def _packed(survey: Survey) -> bytes:
    """Without its rows. Each task unpacks a copy of its own, so a retry counts nothing twice."""
    bare = copy.copy(survey)
    vars(bare).pop("_first", None)
    return require("cloudpickle", "dask").dumps(bare)


def _surveyed(packed: bytes, step: Step, frame: Frame) -> bytes:
    survey = pickle.loads(packed)
    survey._first = frame
    step(survey, frame)
    return _packed(survey)


def _merged(first: bytes, second: bytes) -> bytes:
    survey = pickle.loads(first)
    survey._absorb(pickle.loads(second))
    return _packed(survey)


def refuse_damaged_numbers(name: str, levels: Sequence[Level], frames: Iterable[Frame]) -> None:
    """Stop decimal commas, or one stray word, from turning a numeric column into a category."""
    if len(levels) <= MAX_NUMERAL_LEVELS:
        return
    words = [level for level in levels if as_number(str(level).replace(",", "")) is None]
    fractions = [level for level in levels if not str(level).strip().lstrip("+-").isdigit()]
    if len(words) > len(levels) / 10 or not fractions:
        return
    culprit = (words or [level for level in fractions if as_number(level) is None] or fractions)[0]
    place = ""
    for frame in frames:
        labels = frame.labels(name)
        if culprit in labels.levels:
            row = frame.first_row + int((labels.codes == labels.levels.index(culprit)).argmax())
            place = f" in row {row} (counting from 0)"
            break
    raise ValueError(
        f"The column {name!r} is text, but looks like numbers: it holds {culprit!r}{place}. "
        f"Convert it to numbers, or mark it as a category of {len(levels):,} levels with C({name})."
    )


def reference_for(factor: Factor, reference: Mapping[str, Any]) -> Any:
    """The level that the user chose for `factor`, under its own name or its column's."""
    return reference.get(factor.name, reference.get(factor.column or factor.name))
