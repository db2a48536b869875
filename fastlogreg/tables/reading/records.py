"""One DuckDB scan of a text file's records, which also says what kind of row each is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import queries
from .cells import is_number
from .layout import WHITESPACE, WORD, Layout
from .opening import LocalFile
from .queries import call, constant, duckdb, sql
from .scan import Wanted

DATA, TOTAL, NOTHING, EMPTY_CELLS, RAGGED = range(5)
TOTALS = ("total", "total:", "totals", "grand total", "sum")

_TELLING_NAMES = 8  # enough of a header to know it again
MAX_ROW_BYTES = 2_000_000
_BUFFER_BYTES = 1 << 23  # a quarter of the default, which spends longer on fresh memory

# Characters that no table holds: lines stay whole, and NULL means only "no such field".
_NO_SEPARATOR, _NO_NULL = "\x1f", "\x1e"
_IS_TOTAL = f"c0 >= 'G' AND lower(c0) IN {TOTALS}"


@dataclass(frozen=True)
class Scan:
    """With `plain` columns it is a third faster, but fails at any gap in them or irregular row.

    Without them, a `parallel` scan still fails at a line break inside quotes.
    """

    file: LocalFile
    layout: Layout
    plain: Collection[int] = ()
    parallel: bool = True

    def records(self, wanted: Sequence[Wanted], start: int) -> Iterator[Any]:
        values = [
            queries.parsed(column)
            if column.type == "number" and column.position not in self.plain
            else queries.cell(column.position)
            for column in wanted
        ]
        with queries.connect() as connection:
            rows = self._cells(connection)
            rows = rows.limit(1 << 62, start) if start else rows
            yield from queries.stream(rows, [*values, self._kind().cast("TINYINT")])

    def cells_of(self, record: int) -> list[str]:
        with queries.connect() as connection:
            (cells,) = self._cells(connection).limit(1, record).fetchall()
        return [cell.strip() for cell in cells if cell is not None]

    def _cells(self, connection: Any) -> Any:
        """Columns c0, c1, ... Unless some are plain, all are text, with one to spare."""
        spaced = self.layout.separator == WHITESPACE
        fields = range(self.layout.fields + (not self.plain))
        rows = connection.read_csv(
            self.file.pattern,
            auto_detect=False,
            header=False,
            skiprows=self.layout.skip,
            sep=_NO_SEPARATOR if spaced else self.layout.separator,
            quotechar="" if spaced else '"',
            escapechar="" if spaced else '"',
            columns={
                f"c{i}": "DOUBLE" if i in self.plain else "VARCHAR"
                for i in (range(2) if spaced else fields)
            },
            na_values=[_NO_NULL],
            null_padding=not self.plain,
            parallel=self.parallel,
            buffer_size=_BUFFER_BYTES,
            max_line_size=MAX_ROW_BYTES,
            compression=self.file.compression,
            hive_partitioning=False,
        )
        if not spaced:
            return rows
        words = rows.project(f"regexp_extract_all(c0, '{WORD}') AS words")
        return words.project(", ".join(f"""trim(words[{i + 1}], '"') AS c{i}""" for i in fields))

    def _kind(self) -> Any:
        if self.plain:
            return sql(f"{DATA}" if 0 in self.plain else f"if({_IS_TOTAL}, {TOTAL}, {DATA})")
        header = self.layout.header[:_TELLING_NAMES]
        if len(header) < 2 or all(is_number(name) for name in header if name):
            return self._kind_by_shape()
        # Files that were joined repeat their header, each perhaps after a byte-order mark.
        is_header = call("suffix", queries.cell(0), constant(header[0]))  # the quick test first
        for position, name in enumerate(header):
            is_header &= call("trim", queries.cell(position), constant(" \ufeff")) == constant(name)
        return duckdb.CaseExpression(is_header, constant(NOTHING)).otherwise(self._kind_by_shape())

    def _kind_by_shape(self) -> Any:
        width = len(self.layout.names)

        def blank_from(first: int) -> str:
            cells = ", ".join(f"c{i}" for i in range(first, self.layout.fields + 1))
            return f"trim(concat({cells}), ' \t') = ''"

        return sql(f"""CASE
            WHEN c{width - 1} IS NULL OR (c{width} IS NOT NULL AND NOT {blank_from(width)}) THEN
                if(c0 LIKE '#%' OR c0 = '\x1a' OR {blank_from(0)}, {NOTHING}, {RAGGED})
            WHEN {_IS_TOTAL} THEN {TOTAL}
            WHEN c0 >= '!' THEN {DATA}
            WHEN NOT {blank_from(0)} THEN {DATA}
            ELSE {EMPTY_CELLS} END""")
