"""A Parquet file. Arrow reads it, which is several times quicker than through DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...extras import require
from . import scan
from .cells import is_plain_number
from .opening import LocalFile
from .options import MISSING_NUMBER, ColumnType, ReadAs, ReadOptions
from .scan import Wanted, pa, pc

_BUFFER_BYTES = 1 << 20  # of each column; with none, Arrow holds a whole row group


class ParquetFile:
    header = True
    decimal = None

    def __init__(self, file: LocalFile, options: ReadOptions) -> None:
        if options.names is not None:
            raise ValueError(f"{file.name} is Parquet, which names its columns. Omit --names.")
        self.file, self.options = file, options
        with self._open() as reader:
            self._schema, self.expected_rows = reader.schema_arrow, reader.metadata.num_rows
        self.names = [name.strip() for name in self._schema.names]
        self.row_names = [name for name in self.names if name.startswith("__index_level_")]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        opener = require("pyarrow.parquet", "files").ParquetFile
        try:
            with opener(self.file.scannable, buffer_size=_BUFFER_BYTES, pre_buffer=False) as reader:
                yield reader
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"Cannot read {self.file.name}: {str(error).rstrip('.')}.") from None

    def type_of(self, position: int) -> ColumnType | None:
        """None where the column has no type, because it has no value."""
        type = self._schema.types[position]
        if pa.types.is_nested(type):
            raise ValueError(
                f"Column {self.names[position]!r} of {self.file.name} holds a {type} in each row. "
                "Leave it out with --drop."
            )
        return None if pa.types.is_null(type) else "number" if _is_numeric(type) else "text"

    def _wanted(self, name: str, position: int, type: ReadAs) -> Wanted:
        """Parquet has true nulls, so text such as NA stays text."""
        if type == "verbatim":
            return Wanted(name, position, "text", ())
        usual = MISSING_NUMBER if type == "number" else [""]
        return Wanted(name, position, type, self.options.markers(name, usual))

    def batches(
        self, columns: Sequence[tuple[str, int, ReadAs]], keep_empty_rows: bool
    ) -> Iterator[Any]:
        wanted = [self._wanted(*column) for column in columns]
        stored = [self._schema.names[column.position] for column in wanted]
        done = 0
        with self._open() as reader:
            rows = scan.batch_rows(len(wanted))
            for raw in reader.iter_batches(rows, columns=list(dict.fromkeys(stored))):
                arrays = [
                    _as_numbers(raw[name], column)
                    if column.type == "number"
                    else _as_text(raw[name])
                    for name, column in zip(stored, wanted, strict=True)
                ]
                batch = pa.record_batch(arrays, names=stored)
                if fault := scan.first_infinite(batch, wanted):
                    row, column = fault
                    value = raw[self._schema.names[column.position]][row].as_py()
                    raise scan.not_a_number(self.file.name, done + row + 1, column.name, value)
                done += len(batch)
                yield scan.finish(batch, wanted)


def _is_numeric(type: Any) -> bool:
    return pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)


def _as_numbers(values: Any, column: Wanted) -> Any:
    """NaN where a value is missing, and infinity where it is any other text."""
    if pa.types.is_decimal(values.type):  # Arrow's direct cast can be a bit off the nearest float
        values = values.cast(pa.string()).cast(pa.float64())
    elif not (_is_numeric(values.type) or pa.types.is_boolean(values.type)):
        encoded = scan.cleaned(_as_text(values), column.markers).dictionary_encode()
        cells = encoded.dictionary.to_pylist()
        numbers = [float(cell) if is_plain_number(cell) else np.inf for cell in cells]
        values = pa.array(numbers, pa.float64()).take(encoded.indices)
    values = values.cast(pa.float64(), safe=False)
    return values.fill_null(np.nan) if values.null_count else values


def _as_text(values: Any) -> Any:
    """A whole number or second has no fraction, whichever type holds it."""
    text = values.cast(pa.string())
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, text)
    if pa.types.is_decimal(values.type) or pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(text, r"\.0+\b", "")
    return text
