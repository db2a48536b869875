"""What the scans of all formats share: the columns to read, and the checks on their batches."""

import functools
import operator
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...extras import require
from .cells import to_number
from .options import ColumnType

pa = require("pyarrow", "files")
pc = require("pyarrow.compute", "files")

BATCH_CELLS = 1 << 22  # 32 MB of numbers: larger batches cost memory, smaller ones Python calls
BLANKS = " \t\r\n\u00a0\u3000\x00"


@dataclass(frozen=True)
class Wanted:
    """One column to read."""

    name: str
    position: int
    type: ColumnType
    markers: Sequence[str]  # spellings of a missing value
    decimal: str = "."
    grouped: bool = False  # whether to accept thousands marks, which costs a regular expression


def batch_rows(n_columns: int) -> int:
    return max(BATCH_CELLS // max(n_columns, 16), 2048)


def first_infinite(
    batch: Any, columns: Sequence[Wanted], among: np.ndarray | bool = True
) -> tuple[int, Wanted] | None:
    """The row and column of a cell that is no number, if the rows marked by `among` have one."""
    found = []
    for values, column in zip(batch.columns, columns, strict=False):
        if column.type == "number" and (infinite := np.isinf(values.to_numpy()) & among).any():
            found.append((int(infinite.argmax()), column))
    return min(found, key=operator.itemgetter(0), default=None)


def finish(batch: Any, columns: Sequence[Wanted]) -> Any:
    """Name the columns, clean their text, and blank the numbers that mean missing, such as -999."""
    arrays = batch.columns[: len(columns)]
    for at, column in enumerate(columns):
        if column.type == "text":
            arrays[at] = cleaned(arrays[at], column.markers)
        elif codes := _codes(tuple(column.markers), column.decimal):
            values = arrays[at].to_numpy()
            arrays[at] = pa.array(np.where(np.isin(values, codes), np.nan, values))
    return pa.record_batch(arrays, names=[column.name for column in columns])


def cleaned(text: Any, markers: Sequence[str]) -> Any:
    """Trimmed, in one Unicode form, and null where missing. Each distinct value is done once."""
    encoded = text.dictionary_encode()
    values = pc.utf8_trim(encoded.dictionary, BLANKS)
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        values = pa.array([unicodedata.normalize("NFC", value) for value in values.to_pylist()])
    values = pc.if_else(pc.is_in(values, pa.array(markers, pa.string())), None, values)
    return text if values.equals(encoded.dictionary) else values.take(encoded.indices)


@functools.cache
def _codes(markers: tuple[str, ...], decimal: str) -> list[float]:
    numbers = (to_number(marker, decimal if decimal in marker else ".") for marker in markers)
    return [number for number in numbers if number is not None]


def not_a_number(file: str, row: int, column: str, value: object) -> ValueError:
    hint = "--decimal if it is a number, " if "," in str(value) or "." in str(value) else ""
    return ValueError(
        f"{file}, data row {row}: {value!r} in column {column!r} is not a finite number. Pass "
        f"{hint}--na with this value if it means missing, or --categorical or --drop with the "
        "column's name."
    )
