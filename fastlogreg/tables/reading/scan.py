"""DuckDB queries that turn one file into Arrow batches of numbers and text.

No name or value from a user enters SQL text: columns go by position, values as constants.
"""

import functools
import operator
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...extras import require
from .cells import MINUS, SPACERS, SPELLINGS, THOUSANDS, to_number
from .options import ColumnType

duckdb = require("duckdb", "files")
pa = require("pyarrow", "files")
pc = require("pyarrow.compute", "files")

BATCH_CELLS = 1 << 22  # 32 MB of numbers: larger batches cost memory, smaller ones Python calls
BLANKS = " \t\r\n\u00a0\u3000\x00"

sql = duckdb.SQLExpression
constant = duckdb.ConstantExpression
call = duckdb.FunctionExpression


@dataclass(frozen=True)
class Wanted:
    """One column to read."""

    name: str
    position: int
    type: ColumnType
    markers: Sequence[str]  # spellings of a missing value
    decimal: str = "."
    grouped: bool = False  # whether to accept thousands marks, which costs a regular expression


def connect() -> Any:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": "",
        }
    )
    connection.execute("SET enable_progress_bar = false")
    # It would lift the work for rare cells out of their branch: six times slower.
    connection.execute("SET disabled_optimizers = 'common_subexpressions'")
    return connection


def cell(position: int) -> Any:
    return duckdb.ColumnExpression(f"c{position}")


def parsed(column: Wanted) -> Any:
    """A text cell as a number: NaN if it is missing, and infinity if it is anything else."""
    raw = f"c{column.position}"
    if column.decimal == ".":
        quick = sql(f"try_cast({raw} AS DOUBLE)")
    else:
        quick = sql(f"try_cast(replace(replace({raw}, '.', '!'), ',', '.') AS DOUBLE)")
    text = call("trim", cell(column.position), constant(BLANKS))
    is_missing = text.isnull() | text.isin(*map(constant, column.markers))
    rest = duckdb.CaseExpression(is_missing, sql("'nan'::DOUBLE"))
    if column.grouped:
        marks = column.decimal + MINUS + THOUSANDS[column.decimal] + SPACERS
        bare = call("translate", text, constant(marks), constant(".-"))
        fits = call("regexp_full_match", text, constant(SPELLINGS[column.decimal]))
        rest = rest.when(fits, bare.cast("DOUBLE"))
    return duckdb.CoalesceOperator(quick, rest.otherwise(sql("'inf'::DOUBLE")))


def stream(relation: Any, expressions: Sequence[Any]) -> Iterator[Any]:
    aliased = [expression.alias(f"v{i}") for i, expression in enumerate(expressions)]
    rows = max(BATCH_CELLS // max(len(expressions), 16), 2048)
    yield from relation.project(*aliased).to_arrow_reader(rows)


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
            arrays[at] = _cleaned(arrays[at], column.markers)
        elif codes := _codes(tuple(column.markers), column.decimal):
            values = arrays[at].to_numpy()
            arrays[at] = pa.array(np.where(np.isin(values, codes), np.nan, values))
    return pa.record_batch(arrays, names=[column.name for column in columns])


def _cleaned(text: Any, markers: Sequence[str]) -> Any:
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


def unreadable(file: str, error: Exception) -> ValueError:
    """DuckDB's account of a failure, without the advice on options that only it has."""
    account = str(error).split("Possible ")[0].split("\n\n")[0].removeprefix("Invalid Input Error:")
    lines = [line.strip().rstrip(".") for line in account.splitlines() if line.strip()]
    kept = lines if len(lines) < 3 else [lines[0], lines[-1]]
    return ValueError(f"Cannot read {file}: {'. '.join(kept)[:300]}.")
