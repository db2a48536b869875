"""A text file of separated values."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from . import scan
from .cells import Sample, is_number, refuse_quantities
from .layout import WHITESPACE, find_layout
from .opening import LocalFile
from .options import MISSING_NUMBER, MISSING_TEXT, ColumnType, Precedent, ReadAs, ReadOptions
from .queries import duckdb, unreadable
from .records import DATA, EMPTY_CELLS, RAGGED, TOTAL, TOTALS, Scan
from .scan import Wanted, pa

_PACKING = 3  # how many times smaller compression usually makes a table


class DelimitedFile:
    def __init__(self, file: LocalFile, options: ReadOptions, precedent: Precedent | None) -> None:
        self.file, self.options, self.precedent = file, options, precedent
        lines, whole = file.head()
        self.layout = find_layout(file.name, lines, whole, options, precedent)
        size = file.scannable.stat().st_size * (1 if file.compression == "none" else _PACKING)
        self.expected_rows = len(lines) if whole else size * len(lines) // sum(map(len, lines))
        self.names, self.header = self.layout.names, bool(self.layout.header)
        self.row_names = self.names[:1] if self.layout.row_names else []
        self._samples = [self._sample(position) for position in range(len(self.names))]

    def _sample(self, position: int) -> Sample:
        missing = set(self.options.markers(self.names[position], MISSING_NUMBER))
        return Sample([row[position] for row in self.layout.sample if row[position] not in missing])

    def type_of(self, position: int) -> ColumnType | None:
        """None where the first rows have no value."""
        sample = self._samples[position]
        if sample.is_numeric:
            return "number" if sample.cells else None
        refuse_quantities(self.names[position], dict.fromkeys(sample.cells))
        return "text"

    @cached_property
    def decimal(self) -> str | None:
        """The file's decimal mark, where the caller, its numbers or an earlier file settle it."""
        shown = {sample.decimal for sample in self._samples} - {None}
        earlier = self.precedent.decimal if self.precedent else None
        return self.options.decimal or (shown.pop() if len(shown) == 1 else earlier)

    def _wanted(self, name: str, position: int, type: ReadAs) -> Wanted:
        if type == "verbatim":
            return Wanted(name, position, "text", ())
        if type == "text":
            return Wanted(name, position, type, self.options.markers(name, MISSING_TEXT))
        sample = self._samples[position]
        decimal = self.options.decimal or sample.decimal or self.decimal
        if decimal is None:
            marks = ",." if self.layout.separator == ";" else ","
            doubtful = (
                c for c in sample.cells if any(mark in c for mark in marks) and is_number(c)
            )
            if example := next(doubtful, None):
                raise ValueError(
                    f"{self.file.name}: {example!r} in column {name!r} could have a decimal mark "
                    "or a thousands mark. Pass --decimal . or --decimal ,"
                )
        grouped = decimal == "," or bool(self.options.decimal) or not sample.is_plain
        markers = self.options.markers(name, MISSING_NUMBER)
        return Wanted(name, position, type, markers, decimal or ".", grouped)

    def batches(
        self, columns: Sequence[tuple[str, int, ReadAs]], keep_empty_rows: bool
    ) -> Iterator[Any]:
        wanted = [self._wanted(*column) for column in columns]
        records = rows = waiting = 0
        last_kind = DATA
        for batch in self._records(wanted):
            kinds = batch.column(len(wanted)).to_numpy()
            is_data = kinds <= TOTAL
            keep = is_data | (kinds == EMPTY_CELLS) if keep_empty_rows else is_data
            ragged = (int(kinds.argmax()), None) if RAGGED in kinds else None
            if fault := ragged or scan.first_infinite(batch, wanted, is_data):
                at, column = fault
                raise self._fault(records + at, rows + int(keep[:at].sum()) + 1, column)
            records, rows = records + len(batch), rows + int(keep.sum())
            if not is_data.any():
                waiting += int(keep.sum())
                continue
            # Rows of bare separators count only if data follows: spreadsheets pad files with them.
            end = len(batch) - int(is_data[::-1].argmax())
            last_kind = kinds[end - 1]
            if waiting:
                yield _empty_rows(waiting, wanted)
            waiting = int(keep[end:].sum())
            batch = batch[:end] if keep[:end].all() else batch[:end].filter(pa.array(keep[:end]))
            yield scan.finish(batch, wanted)
        is_level = any(row[0].lower() in TOTALS for row in self.layout.sample[:-1])
        if last_kind == TOTAL and rows > 2 and not is_level:
            raise ValueError(f"{self.file.name} ends with a row of totals. Delete that row.")

    def _records(self, wanted: Sequence[Wanted]) -> Iterator[Any]:
        """The wanted columns, then each row's kind. A failed scan hands over to a slower one."""
        plain = {column.position for column in wanted if self._is_plain(column)}
        scans = [Scan(self.file, self.layout, plain)] if plain else []
        scans += [Scan(self.file, self.layout), Scan(self.file, self.layout, parallel=False)]
        done = 0
        for each in scans:
            if not each.parallel:
                self.file.normalise()
            try:
                for batch in each.records(wanted, done):
                    done += len(batch)
                    yield batch
                return
            except (duckdb.Error, OSError) as error:
                failure = unreadable(self.file.name, error)
        raise failure

    def _is_plain(self, column: Wanted) -> bool:
        """Whether the file's head suggests that DuckDB can parse this column with no help."""
        layout = self.layout
        is_regular = layout.separator != WHITESPACE and layout.fields == len(self.names) > 1
        is_complete = len(self._samples[column.position].cells) == len(layout.sample)
        return is_regular and is_complete and column.type == "number" and not column.grouped

    def _fault(self, record: int, row: int, column: Wanted | None) -> ValueError:
        cells = Scan(self.file, self.layout, parallel=False).cells_of(record)
        if cells[0].lower() in TOTALS:
            return ValueError(f"{self.file.name}, data row {row} holds totals. Delete that row.")
        if column:
            return scan.not_a_number(self.file.name, row, column.name, cells[column.position])
        return ValueError(
            f"{self.file.name}, data row {row} has {len(cells)} fields, not {len(self.names)}: "
            f"{self.layout.separator.join(cells)[:60]!r}. Mend or delete that row, or pass "
            "--separator."
        )


def _empty_rows(count: int, wanted: Sequence[Wanted]) -> Any:
    arrays = [
        np.full(count, np.nan) if column.type == "number" else pa.nulls(count, pa.string())
        for column in wanted
    ]
    return pa.record_batch(arrays, names=[column.name for column in wanted])
