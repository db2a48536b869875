"""The columns of any data frame, as numbers or as codes and levels."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

import narwhals as nw
import numpy as np

from ..extras import require

pd = require("pandas", "stats")

ColumnType = Literal["number", "boolean", "text", "time"]
Level = str | int | float | bool
Column = Any  # a NumPy array of numbers or booleans; else a pandas Series, indexed by position

_GLIMPSE = 256  # values of a column, from which to guess that it holds only two

_OBJECT_TYPES: dict[str, ColumnType] = {
    "boolean": "boolean",
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal"), "number"),
    **dict.fromkeys(("date", "datetime"), "time"),
}


@dataclass(frozen=True)
class Labels:
    """A categorical column: row i holds `levels[codes[i]]`, and code -1 is a missing value."""

    codes: np.ndarray
    levels: list[Level]
    ordered: bool = False  # the column's type declares the order of `levels`

    def positions(self, known: Sequence[Level], *, unseen: int) -> np.ndarray:
        """Each row's index in `known`; -1 where it is missing, else `unseen` where it has none."""
        places = find_levels(self.levels, known, unseen)
        if places == list(range(len(places))):
            return self.codes.astype(np.int32)
        return np.array([*places, -1], dtype=np.int32).take(self.codes)


class Frame:
    """A pandas, Polars or Arrow table, read a column at a time and never copied whole.

    `first_row` is the position of its first row in a longer table, for messages.
    """

    index: Any = None  # a pandas table's

    def __init__(self, data: Any, first_row: int = 0) -> None:
        if isinstance(data, Mapping):
            one_row = all(np.isscalar(values) for values in data.values())
            data = pd.DataFrame(dict(data), [0] if one_row else None, copy=False)
        # pandas and Arrow are read directly: on a small table, narwhals takes longer than the fit.
        if isinstance(data, pd.DataFrame):
            keys, self.index = data.columns.tolist(), data.index
        elif hasattr(data, "column_names") and hasattr(data, "schema"):
            keys = data.column_names
        elif is_frame(data):
            data = nw.from_native(data, eager_only=True)
            keys = data.columns
        else:
            raise TypeError(
                f"data must be a pandas, Polars or Arrow table, not {type(data).__name__}."
            )
        self._data = data
        self._start(keys, len(data), first_row)

    def _start(self, keys: Sequence[Any], n_rows: int, first_row: int) -> None:
        self._keys = {str(key): key for key in keys}
        if len(self._keys) < len(keys):
            repeated = [name for name, count in Counter(map(str, keys)).items() if count > 1]
            raise ValueError(f"The data has more than one column named {listing(repeated)}.")
        self._columns: dict[str, Column] = {}
        self._labels: dict[str, Labels] = {}
        self.names, self.n_rows, self.first_row = list(self._keys), n_rows, first_row

    def with_column(self, name: str, values: Any) -> Frame:
        """A view with one column replaced, or added without joining `names`."""
        frame = copy.copy(self)
        frame._columns = {**self._columns, name: self._checked(name, values)}
        frame._labels = {key: value for key, value in self._labels.items() if key != name}
        return frame

    def _checked(self, name: str, values: Any) -> Column:
        if np.ndim(values) != 1 or len(values) != self.n_rows:
            raise ValueError(
                f"{name} must hold one value for each of the {self.n_rows} rows, "
                f"but its shape is {np.shape(values)}."
            )
        return as_column(values)

    def check_aligned(self, name: str, values: Any) -> None:
        """Values are matched by position, which is a mistake if they are these rows reordered."""
        if self.index is None or not isinstance(values, pd.Series):
            return
        if not values.index.equals(self.index) and set(values.index) == set(self.index):
            raise ValueError(
                f"{name} has the data's index in another order. Reorder it to match, or pass "
                "its .to_numpy() to match rows by position."
            )

    def column(self, name: str) -> Column:
        """It shares the table's memory where it can."""
        if name not in self._columns:
            if name not in self._keys:
                raise ValueError(no_such_column(name, self.names))
            self._columns[name] = as_column(self._data[self._keys[name]])
        return self._columns[name]

    def series(self, name: str) -> Any:
        column = self.column(name)
        return pd.Series(column, copy=False) if isinstance(column, np.ndarray) else column

    def missing(self, name: str) -> np.ndarray:
        return np.asarray(pd.isna(self.column(name)))

    def numbers(self, name: str) -> np.ndarray:
        """The column in its own numeric type, with NaN where a value is missing."""
        return to_numbers(self.column(name), name, self.first_row)

    def labels(self, name: str) -> Labels:
        if name not in self._labels:
            self._labels[name] = to_labels(self.column(name))
        return self._labels[name]


def is_frame(data: Any) -> bool:
    if isinstance(data, np.ndarray | pd.DataFrame):
        return isinstance(data, pd.DataFrame)
    return isinstance(nw.from_native(data, eager_only=True, pass_through=True), nw.DataFrame)


def as_frame(data: Any, first_row: int = 0) -> Frame:
    return data if isinstance(data, Frame) else Frame(data, first_row)


def frames_of(data: Any) -> Iterator[Frame]:
    """One read of a table, or of a re-iterable sequence of its chunks."""
    whole = isinstance(data, Frame | Mapping | np.ndarray) or hasattr(data, "columns")
    first_row = 0
    for chunk in [data] if whole or not isinstance(data, Iterable) else data:
        frame = as_frame(chunk, first_row)
        first_row += frame.n_rows
        yield frame


def as_column(values: Any) -> Column:
    """From any one-dimensional sequence."""
    if type(values) is np.ndarray and _is_plain(values.dtype):
        return values
    if not isinstance(values, pd.Series):
        return as_column(_converted(values))
    return values.to_numpy() if _is_plain(values.dtype) else values.reset_index(drop=True)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _converted(values: Any) -> Any:
    """As a pandas Series or a plain array."""
    if type(values).__module__ == "pyarrow.lib":
        arrow = require("pyarrow", "files")
        if arrow.types.is_floating(values.type):
            return values.to_numpy(zero_copy_only=False)
        values = arrow.chunked_array([values]) if isinstance(values, arrow.Array) else values
    column = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        return pd.Series(values, copy=False)
    if isinstance(column.dtype, nw.Enum):
        return pd.Series(pd.Categorical(column.to_numpy(), column.dtype.categories))
    if column.dtype == nw.Categorical:  # these list their levels in no meaningful order
        column = column.cast(nw.String)
    if column.dtype == nw.String and column.implementation.is_pyarrow():
        return pd.Series(pd.arrays.ArrowExtensionArray(column.to_native()))
    return pd.Series(column.to_numpy(), copy=False)


def type_of(column: Column) -> ColumnType:
    if column.dtype == object:
        return _OBJECT_TYPES.get(pd.api.types.infer_dtype(column), "text")
    kind = column.dtype.kind
    if kind in "iuf":
        return "number"
    return "boolean" if kind == "b" else "time" if kind in "mM" else "text"


def to_numbers(column: Column, name: str, first_row: int = 0) -> np.ndarray:
    """Numbers as they are, text parsed, and times as seconds (since 1970, UTC, for dates)."""
    if isinstance(column, np.ndarray):
        return column
    kind = type_of(column)
    if kind == "time":
        if column.dtype.kind != "m":
            column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        column = column.dt.total_seconds()
    if kind != "text":
        return column.astype("Float64").to_numpy(np.float64, na_value=np.nan)
    labels = to_labels(column)
    parsed = [as_number(level) for level in labels.levels]
    words = np.array([*(number is None for number in parsed), False])[labels.codes]
    if words.any():
        row = int(words.argmax())
        raise ValueError(
            f"{name!r} must hold numbers, but row {first_row + row} (counting from 0) "
            f"holds {column.iloc[row]!r}."
        )
    return np.array([*parsed, None], dtype=np.float64)[labels.codes]


def to_labels(column: Column) -> Labels:
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if declared:
        codes, levels = column.array.codes, column.dtype.categories
    elif isinstance(column, np.ndarray):
        if (pair := _two_labels(column)) is not None:
            return pair
        codes, levels = pd.factorize(column)
        return Labels(codes, levels.tolist())
    else:
        codes, levels = column.array.factorize()
    return Labels(codes, [plain_level(level) for level in levels.tolist()], declared)


def _two_labels(column: np.ndarray) -> Labels | None:
    """Most targets hold two values, which comparisons find several times sooner than hashing."""
    glimpse = sorted(set(column[:: len(column) // _GLIMPSE + 1].tolist()))
    if len(glimpse) != 2:
        return None
    second = column == glimpse[1]
    if np.count_nonzero(second) + np.count_nonzero(column == glimpse[0]) < len(column):
        return None
    return Labels(second.view(np.int8), glimpse)


def plain_level(level: Any) -> Level:
    """A label as a value that JSON can hold."""
    level = level.item() if isinstance(level, np.number | np.bool_) else level
    return level if isinstance(level, str | int | float) else str(level)


def as_number(level: Level) -> float | None:
    """The number that a label spells, if any; true and false are 1 and 0."""
    try:
        return float(level)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(str(level).strip().lower())


def find_levels(levels: Sequence[Level], known: Sequence[Level], absent: int = -1) -> list[int]:
    """The index in `known` of each of `levels`.

    Text matches the number that it spells: a short file can make "1" look like 1, and the reverse.
    """
    exact = {level: index for index, level in enumerate(known)}
    if all(level in exact for level in levels):
        return [exact[level] for level in levels]
    spelt: dict[float | None, int] = {}
    for index, level in enumerate(known):
        if isinstance(level, str):
            number = as_number(level)
            spelt[number] = absent if number in spelt else index  # "1" or "01"? Neither.

    def respelt(level: Level) -> int:
        if not isinstance(level, str):
            return spelt.get(level, absent)
        number = as_number(level)
        return absent if number is None else exact.get(number, absent)

    return [exact[level] if level in exact else respelt(level) for level in levels]


def no_such_column(name: str, names: Sequence[str]) -> str:
    close = get_close_matches(name, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(names, 20)}."
    return f"The data has no column {name!r}. {hint}"


def listing(values: Sequence[Any] | np.ndarray, most: int = 8) -> str:
    """The first few values, for a message."""
    shown = ", ".join(repr(plain_level(value)) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
