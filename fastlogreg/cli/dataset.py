"""From files and flags to a design and a source."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..inference.observations import Observations, Roles
from ..tables.arrays import TARGET, ArrayDesign, MatrixFrame
from ..tables.design import Design
from ..tables.files import ColumnType, FileTable, ReadOptions
from ..tables.formula import Columns, Outline, outline_of
from ..tables.frame import Frame, listing, pd
from ..tables.reading.cells import refuse_lookalikes, refuse_quantities
from ..tables.reading.libsvm import is_libsvm, read_libsvm
from ..tables.reading.opening import LocalFile
from ..tables.recipe import Recipe, Spellings, respelt
from ..tables.streams import Reader, Started, is_large
from .large import LargeDataset, can_stream
from .reading import column_named, columns_named, counted, read_options, spelt_labels
from .settings import FitSettings

# Text in which over half of the values differ identifies rows, once there are this many.
MIN_IDENTIFIERS = 10
ROLES = ("weights", "sampling_weights", "trials", "offset", "cluster")


@dataclass
class Dataset:
    """The rows of the files, and all that the flags say about them."""

    frame: Frame
    take: Callable[[np.ndarray], Frame]  # the rows that a mask marks
    learn: Callable[..., Design | ArrayDesign]
    target: str | None  # its column, unless it is computed
    recipe: Recipe
    roles: Roles = field(default_factory=Roles)
    notes: list[str] = field(default_factory=list)  # the first says what the target is

    def source(self, frame: Frame, all_levels: bool) -> tuple[Design | ArrayDesign, Observations]:
        """Learn a design from these rows alone, and encode them."""
        design = self.learn(
            [frame], required=self.roles.columns, all_levels=all_levels, screen=True
        )
        return design, Observations(design, self.roles, frame)


def read_dataset(files: list[LocalFile], settings: FitSettings) -> Dataset | LargeDataset:
    if is_libsvm(files[0]):
        return _libsvm_dataset(files, settings)
    options = read_options(settings)
    table = FileTable(files, options)
    plan = Plan(table, options, settings)
    batches: Reader = lambda: counted(plan.batches())  # noqa: E731
    if can_stream(settings) and is_large(table.expected_rows, plan.types):
        return LargeDataset(plan, Started(batches, once=table.has_text))
    data = table.gather(batches())
    frame = plan.frame(data)
    plan.inspect(frame)
    return Dataset(
        frame,
        lambda rows: plan.frame(data[rows]),
        plan.learner(),
        plan.target,
        plan.recipe,
        plan.roles,
        plan.notes,
    )


class Plan:
    """Which columns of a table to read, as which types, and what to make of them."""

    def __init__(self, table: FileTable, options: ReadOptions, settings: FitSettings) -> None:
        self._table, self._settings = table, settings
        columns = table.columns
        ids, self._forced = (
            columns_named(each, columns) for each in (settings.id, settings.categorical)
        )
        columns_named([name for name, _ in options.na if name is not None], columns)
        given = {role: getattr(settings, role) for role in ROLES}
        roles = {
            role: column_named(name, columns) for role, name in given.items() if name is not None
        }
        self.roles = Roles(**roles)
        self.recipe = Recipe(
            columns,
            table.precedent.header,
            table.precedent.decimal,
            options.na,
            options.not_na,
            ids,
            roles,
        )
        self.notes: list[str] = []
        unused = {*ids, *columns_named(settings.drop, columns), *roles.values()}
        self.model = settings.formula or self._every_other_column(unused)
        hidden = {*ids, *table.row_names} if settings.formula else set()  # from a formula's "."
        self._names = [c for c in columns if c not in hidden or _mentions(self.model, c)]
        self._outline = outline_of(self.model, self._names, roles.values())
        self.target = self._outline.target.column
        if settings.formula:
            self.notes.append(f"Target: {self._outline.target.name}.")
        self.types = self._types(self._outline)
        self._spellings = {name: Spellings() for name in self._levelled(self._outline)}
        if self.target is not None:
            self._spellings[self.target] = Spellings(fold_case=True)

    def _every_other_column(self, unused: set[str]) -> Columns:
        columns = self._table.columns
        row_names = [name for name in self._table.row_names if name not in unused]
        others = [name for name in columns if name not in unused and name not in row_names]
        if self._settings.target is not None:
            target = column_named(self._settings.target, columns)
            self.notes.append(f"Target: {target}.")
        elif others:
            target = others[-1]
            which = "the last column" if target == columns[-1] else "the last column in use"
            self.notes.append(f"Target: {target}, {which}. Pass --target for another.")
        else:
            raise ValueError("The flags leave no column to be the target.")
        if len(columns) == 1:
            raise ValueError(f"Found only one column, {target[:60]!r}. Pass --separator.")
        if row_names and target not in row_names:
            self.notes.append("Left out the unnamed column of row names.")
        features = [name for name in others if name != target]
        return Columns(target, features, self._forced)

    def _levelled(self, outline: Outline) -> list[str]:
        """The columns that the user marked as categories, and that no arithmetic needs."""
        computed = {
            name for f in outline.factors if not f.column or not f.categorical for name in f.columns
        }
        marked = [f.column for f in outline.factors if f.column and f.column not in computed]
        return [*self._forced, *marked]

    def _types(self, outline: Outline) -> dict[str, ColumnType]:
        used = [name for factor in (outline.target, *outline.factors) for name in factor.columns]
        fixed: dict[str, ColumnType] = dict.fromkeys(self._levelled(outline), "text")
        for role, name in asdict(self.roles).items():
            if name is not None and not (role == "cluster" and name in used):
                fixed[name] = "text" if role == "cluster" else "number"
        if self.target is not None:
            fixed[self.target] = "text" if self.roles.trials is None else "number"
        names = dict.fromkeys([*used, *self.roles.columns])
        guessed = self._table.types(name for name in names if name not in fixed)
        return {name: fixed.get(name) or guessed[name] for name in names}

    def batches(self) -> Iterator[Any]:
        return respelt(self._table.batches(self.types), self._spellings)

    def frame(self, data: Any) -> Frame:
        frame = Frame(data)
        frame.names = self._names  # a formula may name a column only to leave it out
        return frame

    def inspect(self, frame: Frame, rest: Iterable[Frame] = ()) -> None:
        """Leave out columns with no value, and refuse text that cannot be meant as a category.

        If `frame` holds only the first rows, `rest` is read as far as a column stays empty.
        """
        plain = [f.name for f in self._outline.factors if f.expression is None]
        for name in plain:
            if self.types[name] == "text" and name not in self._forced:
                labels = frame.labels(name)
                count = len(labels.levels)
                if count >= MIN_IDENTIFIERS and 2 * count > np.count_nonzero(labels.codes >= 0):
                    raise ValueError(
                        f"Column {name!r} is text with {count:,} different values in "
                        f"{frame.n_rows:,} rows, such as {labels.levels[0]!r}. Pass --id, --drop "
                        "or --categorical with its name."
                    )
                levels = [str(level) for level in labels.levels]
                refuse_quantities(name, levels)
                refuse_lookalikes(name, levels)
        empty = [name for name in plain if _is_empty(frame, name)]
        for later in rest if empty else ():
            if not (empty := [name for name in empty if _is_empty(later, name)]):
                break
        if empty and isinstance(self.model, Columns):
            features = [name for name in plain if name not in empty]
            self.model = replace(self.model, features=features)
            self.notes.append(f"Left out, as they have no values: {listing(empty)}.")

    def learner(self) -> Callable[..., Design]:
        """`Design.learn` with the flags' choices. A read must first find the spellings."""

        def spelt(column: str | None, level: str) -> str:
            return self._spellings.get(column or "", str)(level.strip())

        reference = {}
        for pair in self._settings.reference or ():
            name, _, level = pair.partition("=")
            name = name if "(" in name else column_named(name.strip(), self._table.columns)
            reference[name] = spelt(name, level)
        positive = self._settings.positive
        return partial(
            Design.learn,
            self.model,
            positive=None if positive is None else spelt(self.target, positive),
            reference=reference,
            counts=self.roles.trials is not None,
            from_file=True,
        )


def _mentions(model: str | Columns, column: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(column)}(?![\w.])", str(model)) is not None


def _is_empty(frame: Frame, name: str) -> bool:
    return bool(pd.isna(frame.column(name)[:1000]).all() and frame.missing(name).all())


def _libsvm_dataset(files: list[LocalFile], settings: FitSettings) -> Dataset:
    by_name = ("target", "formula", "categorical", "drop", "id", "names", "na", *ROLES)
    for given in settings.given(*by_name):
        raise ValueError(f"{files[0].name} is LIBSVM, which has no named columns for {given}.")
    rows, spell = read_libsvm(files), Spellings()
    first_index = 0 if 0 in rows.X.indices else 1
    X, labels = rows.X[:, first_index:], spelt_labels(rows, spell)
    learn = partial(
        ArrayDesign.learn,
        positive=None if settings.positive is None else spell(settings.positive),
        reference={
            name: spell(level)
            for name, _, level in (pair.partition("=") for pair in settings.reference or ())
        },
    )
    note = f"Target: {TARGET}, the label that begins each line. x1 is index {first_index}."
    return Dataset(
        MatrixFrame(X, labels),
        lambda kept: MatrixFrame(X[kept], labels[kept]),
        learn,
        TARGET,
        Recipe(first_index=first_index),
        notes=[note],
    )
