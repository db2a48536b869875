"""The pieces of DuckDB queries that turn text into Arrow batches.

A user's words never become SQL: columns go by position, and values as DuckDB's own constants.
"""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ...extras import require
from .cells import MINUS, SPACERS, SPELLINGS, THOUSANDS
from .scan import BLANKS, Wanted, batch_rows

duckdb = require("duckdb", "files")

sql = duckdb.SQLExpression
constant = duckdb.ConstantExpression
call = duckdb.FunctionExpression


def connect() -> Any:
    connection = _database(os.getpid()).cursor()
    connection.execute("SET enable_progress_bar = false")
    # With the default of 1 MB, its threads stand idle while a batch is being used.
    connection.execute("SET streaming_buffer_size = '32MB'")
    return connection


@functools.cache
def _database(process: int) -> Any:
    """To open one takes longer than to read a small file. A forked child needs its own."""
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": "",
            # It would lift the work for rare cells out of their branch: six times slower.
            "disabled_optimizers": "common_subexpressions",
        }
    )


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
    # As one string: given many expressions, `project` takes time in the square of their number.
    columns = ", ".join(f"{expression} AS v{i}" for i, expression in enumerate(expressions))
    yield from relation.project(columns).to_arrow_reader(batch_rows(len(expressions)))


def unreadable(file: str, error: Exception) -> ValueError:
    """DuckDB's account of a failure, without the advice on options that only it has."""
    account = str(error).split("Possible ")[0].split("\n\n")[0].removeprefix("Invalid Input Error:")
    lines = [line.strip().rstrip(".") for line in account.splitlines() if line.strip()]
    kept = lines if len(lines) < 3 else [lines[0], lines[-1]]
    return ValueError(f"Cannot read {file}: {'. '.join(kept)[:300]}.")
