"""Learning a model's column types, levels and transforms from every chunk of a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .factor import Factor, Numbers, incomplete_rows
from .formula import Outline
from .frame import ColumnType, Frame, Labels, Level, as_number, frames_of, listing, type_of
from .target import refuse_continuous

# Text with more levels than this, nearly all numerals, is taken for a damaged numeric column.
MAX_NUMERAL_LEVELS = 20


class LevelCounts:
    """How many complete rows hold each level of one category."""

    def __init__(self) -> None:
        self.counts: dict[Level, int] = {}
        self.ordered = False

    def add(self, labels: Labels, kept: np.ndarray | None) -> None:
        codes = labels.codes if kept is None else labels.codes[kept]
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
    masks = [frame.series(name).isna().to_numpy() for name in required]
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
            name: type_of(first.series(name)) for factor in self.factors for name in factor.columns
        }
        self.counts: dict[str, LevelCounts] = {}
        self.n_rows = self.n_dropped = 0
        self._first, self._required, self._screen = first, required, screen

    def read(self, started: Iterator[Frame], data: Any, target_declared: bool) -> None:
        """`started` is a read of `data` that is already under way."""
        expressions = [factor.expression for factor in self.factors if factor.expression]
        while inner := [(each, *c) for each in expressions for c in each.inner_calls_to_learn()]:
            if isinstance(data, Iterator):
                raise TypeError("This formula reads the chunks twice, so pass a re-iterable.")
            for frame in started:
                for expression, call, _ in inner:
                    expression.evaluate(frame, self.types, call)
            for _, _, transform in inner:
                transform.finish()
            started = frames_of(data)
        for frame in started:
            self._count(frame, target_declared)
        if not self.n_rows:
            raise ValueError(self._why_no_rows())
        for transform in (t for each in expressions for t in each.transforms if t.state is None):
            transform.finish()
        for factor in self.factors:
            if factor.expression is not None:
                factor.spans_rows = factor.expression.spans_rows(self._first, self.types)
            if self._first.n_rows < self.n_rows + self.n_dropped:
                factor.require_repeatable()
            if not factor.categorical and factor.suffixes is None:
                values = factor.values(self._first, self.types)
                factor.suffixes = None if isinstance(values, Labels) else list(values)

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
        empty = [name for name in names if self._first.series(name).isna().all()]
        cause = f" There are no values in {listing(empty)}." if empty else ""
        return f"Each of the {self.n_dropped:,} rows has a missing value.{cause}"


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
