"""Predictions as CSV, TSV or Parquet, written a batch at a time."""

import csv
import io
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ..atomic import replacing
from ..extras import require
from ..tables.reading.cells import PLAIN_NUMBER
from ..tables.reading.scan import pa, pc

_FORMULA_START = r"^[=+\-@\t\r]"


def write_batches(batches: Iterable[Any], path: Path | None) -> None:
    """There must be one batch at least. A file appears only when all of them are written."""
    batches = iter(batches)
    first = next(batches)
    suffix = "" if path is None else path.suffix.lower()
    with nullcontext(sys.stdout.buffer) if path is None else replacing(path) as stream:
        if suffix == ".parquet":
            with require("pyarrow.parquet", "files").ParquetWriter(stream, first.schema) as writer:
                for batch in chain([first], batches):
                    writer.write_batch(batch)
            return
        header, separator = io.StringIO(), "\t" if suffix == ".tsv" else ","
        csv.writer(header, delimiter=separator, lineterminator="\n").writerow(
            _inert(pa.array(first.schema.names)).to_pylist()
        )
        stream.write(header.getvalue().encode())
        for batch in chain([first], batches):
            _write_rows(batch, stream, separator)


def _write_rows(batch: Any, stream: IO[bytes], separator: str) -> None:
    library = require("pyarrow.csv", "files")
    columns = [_inert(column) if column.type == pa.string() else column for column in batch.columns]
    texts = (column.unique() for column in columns if column.type == pa.string())
    # Arrow quotes all text or none.
    quoted = any(pc.any(pc.match_substring_regex(text, '[",;\t\r\n]')).as_py() for text in texts)
    options = library.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    library.write_csv(pa.record_batch(columns, names=batch.schema.names), stream, options)


def _inert(text: Any) -> Any:
    """Put an apostrophe before what a spreadsheet would run as a formula. Numbers stay."""
    encoded = text.dictionary_encode()
    values = encoded.dictionary
    is_number = pc.match_substring_regex(values, f"^{PLAIN_NUMBER}$")
    runs = pc.and_not(pc.match_substring_regex(values, _FORMULA_START), is_number)
    if not pc.any(runs).as_py():
        return text
    return pc.if_else(runs, pc.binary_join_element_wise("'", values, ""), values).take(
        encoded.indices
    )
