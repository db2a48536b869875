"""The design: learnt from a formula and data, it turns any frame into the engine's table."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from ..sources.table import Table
from .factor import Factor, Numbers
from .formula import Columns, Outline, outline_of
from .frame import ColumnType, Frame, Labels, Level, as_frame, frames_of, listing
from .survey import Survey, complete_rows, reference_for, refuse_damaged_numbers
from .target import Target, index_of
from .terms import Parts, Term, code_terms, dense_columns, joint_coding, sparse_block

Unseen = Literal["error", "missing", "reference"]


@dataclass(frozen=True)
class Rows:
    """The usable rows of a frame. `kept` marks them among its rows; None means all of them."""

    table: Table
    kept: np.ndarray | None
    labels: np.ndarray | None = None  # class codes, or counts of successes
    n_unseen: int = 0  # rows with a level that the fit never saw
    parts: Parts = field(default_factory=dict)  # what the table was built from

    def select(self, values: np.ndarray) -> np.ndarray:
        """From one value for each row of the frame to one for each row of the table."""
        return values if self.kept is None else values[self.kept]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The reverse of `select`, with NaN in the rows that were left out."""
        if self.kept is None:
            return values
        full = np.full((len(self.kept), *values.shape[1:]), np.nan)
        full[self.kept] = values
        return full


class Design:
    """Make one with `learn` or `from_dict`.

    The table holds the numeric terms as dense columns, then those with a category as CSR. `names`
    follows the table; `order` lists the table's columns in the formula's order. The intercept is
    in neither. `types` gives the type of each column read, the target's included.
    """

    recipe: Any = None  # how the command line read the fitted files

    # What `learn` saw. These are not saved.
    n_rows = n_dropped = 0
    class_counts: Sequence[int] = ()

    def __init__(
        self, outline: Outline, target: Target, types: dict[str, ColumnType], all_levels: bool
    ) -> None:
        self._outline = outline
        self.formula = outline.text
        self.intercept = outline.intercept
        self.factors = outline.factors
        self.target = target
        self.types = types
        self.all_levels = all_levels
        self.terms: list[Term] = code_terms(outline.terms, outline.intercept, all_levels)
        self._dense = [term for term in self.terms if not term.is_sparse]
        self._sparse = [term for term in self.terms if term.is_sparse]
        self.names: list[str] = []
        for term in self._dense + self._sparse:
            term.columns = range(len(self.names), len(self.names) + len(term.names))
            self.names += term.names
        self.order = [column for term in self.terms for column in term.columns]
        self.n_dense = sum(len(term.names) for term in self._dense)
        counts = Counter(self.names + ["Intercept"] * self.intercept)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"Two terms would be named {listing(repeated)}. Rename a column.")

    @classmethod
    def learn(
        cls,
        model: str | Columns,
        data: Any,
        *,
        positive: Any = None,
        reference: Mapping[str, Any] | None = None,
        all_levels: bool = False,
        counts: bool = False,
        required: Sequence[str] = (),
        from_file: bool = False,
        screen: bool = True,
        context: Mapping[str, Any] | None = None,
    ) -> Design:
        """Learn from a frame, or from a re-iterable sequence of frames.

        To learn from and encode one frame without reading its text twice, wrap it in a `Frame`.

        model: a formula, or `Columns` to name the columns without parsing anything.
        all_levels: give every level a column, for penalised fits.
        counts: the target counts successes, and has no classes.
        required: other columns, such as weights, that a row must have to be used.
        from_file: numbers were guessed from text, so the level 2.0 is called 2, and 9 precedes 10.
        screen: look for NaN in plain numeric columns; skip it if the solver's check will do.
        context: variables and functions that the formula may use.
        """
        frames = frames_of(data)
        first = next(frames, None)
        if first is None:
            raise ValueError("The data has no rows.")
        outline = outline_of(model, first.names, required, context)
        target_declared = bool(outline.target.categorical)
        outline.target.categorical = not counts
        guessed = [f for f in outline.factors if f.categorical is None and f.expression is None]
        survey = Survey(outline, first, required, screen)
        survey.read(itertools.chain([first], frames), data, target_declared)
        reference = dict(reference or {})
        categories = [factor for factor in survey.factors if factor.categorical]
        if unknown := set(reference).difference(*((f.name, f.column) for f in categories)):
            raise ValueError(
                f"reference names {listing(sorted(unknown, key=str))}, but the categories in the "
                f"model are {listing([factor.name for factor in categories])}."
            )
        for factor in categories:
            levels = survey.counts[factor.name].levels(from_file or factor is outline.target)
            factor.levels = _arranged(factor, levels, reference_for(factor, reference), from_file)
        for factor in guessed:
            if factor.levels and not survey.counts[factor.name].ordered:
                refuse_damaged_numbers(factor.name, factor.levels, frames_of(data))
        name, labels = outline.target.name, outline.target.levels
        if labels is not None:
            target = Target.choose(name, labels, positive, reference_for(outline.target, reference))
        elif positive is None:
            target = Target(name, [])
        else:
            raise ValueError("With trials the target counts the events, so positive has no use.")
        design = cls(outline, target, survey.types, all_levels)
        design.n_rows, design.n_dropped = survey.n_rows, survey.n_dropped
        design.class_counts = [survey.counts[name].counts[label] for label in target.labels]
        if target.pooled:
            design.class_counts = [sum(design.class_counts[:-1]), design.class_counts[-1]]
        return design

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that prediction reads."""
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @property
    def target_columns(self) -> list[str]:
        return self._outline.target.columns

    def encode(self, data: Any, *, unseen: Unseen = "error") -> Rows:
        """The rows of a frame that can be predicted. The target need not be there."""
        if unseen not in get_args(Unseen):
            raise ValueError(f"unseen must be one of {listing(get_args(Unseen))}, not {unseen!r}.")
        for factor in self.factors:
            factor.require_repeatable()
        frame = as_frame(data)
        values = [(factor, factor.values(frame, self.types)) for factor in self.factors]
        return self._rows(frame, values, complete_rows(values, frame, fitting=False), unseen)

    def encode_for_fit(
        self, data: Any, *, required: Sequence[str] = (), screen: bool = True
    ) -> Rows:
        """The complete rows of a frame, with their labels. The options are those of `learn`."""
        frame = as_frame(data)
        target = self._outline.target
        values = [(f, f.values(frame, self.types)) for f in (target, *self.factors)]
        required = [*required, *([target.column] if target.column else [])]
        kept = complete_rows(values, frame, required, fitting=True, screen=screen)
        rows = self._rows(frame, values[1:], kept, "error")
        return replace(rows, labels=self._labels(values[0][1], kept))

    def labels(self, data: Any) -> np.ndarray:
        """Every row's class code, -1 where it is missing; or its count of successes."""
        return self._labels(self._outline.target.values(as_frame(data), self.types), None)

    def _labels(self, values: Labels | Numbers, kept: np.ndarray | None) -> np.ndarray:
        rows = slice(None) if kept is None else kept
        if isinstance(values, Labels):
            return self.target.codes(Labels(values.codes[rows], values.levels))
        return values[""][rows]

    def _rows(
        self,
        frame: Frame,
        values: list[tuple[Factor, Labels | Numbers]],
        kept: np.ndarray | None,
        unseen: Unseen,
    ) -> Rows:
        parts: dict[str, list[np.ndarray]] = {}
        strangers = np.zeros(frame.n_rows, dtype=bool)
        for factor, value in values:
            if not isinstance(value, Labels):
                parts[factor.name] = list(value.values())
                continue
            codes = value.positions(factor.levels or [], unseen=-2)
            parts[factor.name] = [codes]
            new = codes == -2 if kept is None else (codes == -2) & kept
            if not new.any():
                continue
            if unseen == "error":
                row = int(new.argmax())
                raise ValueError(
                    f"{factor.column or factor.name!r} has the level "
                    f"{value.levels[value.codes[row]]!r} in row {frame.first_row + row} (counting "
                    "from 0), which the fit never saw. Pass unseen='missing' or unseen='reference'."
                )
            codes[new] = factor.reference or 0
            strangers |= new
        if unseen == "missing" and strangers.any():
            kept = ~strangers if kept is None else kept & ~strangers
        if kept is not None:
            parts = {name: [x[kept] for x in columns] for name, columns in parts.items()}
        n_rows = frame.n_rows if kept is None else int(kept.sum())
        return Rows(self.table(parts, n_rows), kept, None, int(strangers.sum()), parts)

    @cached_property
    def _coding(self) -> Any:
        return joint_coding(self._sparse)

    def table(self, parts: Parts, n_rows: int) -> Table:
        """The table for these values of the factors."""
        has_sparse = self.n_dense < len(self.names)
        sparse = sparse_block(self._sparse, self._coding, parts, n_rows) if has_sparse else None
        return Table(dense_columns(self._dense, parts), sparse, self.names, n_rows)

    @property
    def references(self) -> dict[str, Level]:
        """The level that each category's others are compared with, where there is one."""
        coded = [f for term in self.terms for f in itertools.compress(term.factors, term.reduced)]
        return {
            f.name: f.levels[f.reference] for f in coded if f.levels and f.reference is not None
        }

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. Refuses a formula that `from_dict` would not run."""
        position = {factor.name: index for index, factor in enumerate(self.factors)}
        return {
            "formula": self.formula,
            "types": self.types,
            "target": self.target.to_dict(),
            "target_factor": self._outline.target.to_dict(),
            "intercept": self.intercept,
            "all_levels": self.all_levels,
            "factors": [factor.to_dict() for factor in self.factors],
            "terms": [[position[factor.name] for factor in term.factors] for term in self.terms],
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Design:
        """The reverse of `to_dict`. Each expression is checked before any of it runs."""
        types = dict(saved["types"])
        if unknown := [kind for kind in types.values() if kind not in get_args(ColumnType)]:
            raise ValueError(f"Unknown column types: {listing(unknown)}.")
        factors = [Factor.from_dict(factor, types) for factor in saved["factors"]]
        outline = Outline(
            str(saved["formula"]),
            Factor.from_dict(saved["target_factor"], types),
            [tuple(factors[index] for index in term) for term in saved["terms"]],
            bool(saved["intercept"]),
        )
        return cls(outline, Target.from_dict(saved["target"]), types, bool(saved["all_levels"]))


def _arranged(factor: Factor, levels: list[Level], reference: Any, from_file: bool) -> list[Level]:
    """The levels as the model spells and orders them."""
    if from_file and all(isinstance(level, float) and level.is_integer() for level in levels):
        levels = [int(level) for level in levels]
    if (declared := factor.declared_levels) is not None:
        role = f"{factor.column or factor.name!r}"
        levels = sorted(levels, key=lambda level: index_of(level, declared, role))
    if reference is not None:
        levels.insert(0, levels.pop(index_of(reference, levels, f"{factor.name!r} reference")))
    return levels
