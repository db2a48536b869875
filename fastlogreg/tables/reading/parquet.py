"""A Parquet file."""

from collections.abc import Iterator, Sequence
from typing import Any

from . import scan
from .opening import LocalFile
from .options import MISSING_NUMBER, ColumnType, ReadAs, ReadOptions
from .scan import Wanted, duckdb, sql

_FRACTIONS = ("float", "double", "decimal")
_NESTED = ("list", "array", "struct", "map", "union", "blob")


class ParquetFile:
    header = True
    decimal = None

    def __init__(self, file: LocalFile, options: ReadOptions) -> None:
        self.file, self.options = file, options
        try:
            with scan.connect() as connection:
                table = self._table(connection)
                self.names = [name.strip() for name in table.columns]
                self._types = [type.id for type in table.types]
                self.expected_rows = table.aggregate("count(*)").fetchall()[0][0]
        except duckdb.Error as error:
            raise scan.unreadable(file.name, error) from None
        self.row_names = [name for name in self.names if name.startswith("__index_level_")]
        if options.names is not None:
            raise ValueError(f"{file.name} is Parquet, which names its columns. Omit --names.")

    def _table(self, connection: Any) -> Any:
        return connection.read_parquet(self.file.pattern, hive_partitioning=False)

    def _is_numeric(self, position: int) -> bool:
        type = self._types[position]
        return type in _FRACTIONS or type.endswith(("int", "integer"))

    def type_of(self, position: int) -> ColumnType | None:
        if self._types[position] in _NESTED:
            raise ValueError(
                f"Column {self.names[position]!r} of {self.file.name} holds a "
                f"{self._types[position]} in each row. Leave it out with --drop."
            )
        return "number" if self._is_numeric(position) else "text"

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
        done = 0
        try:
            with scan.connect() as connection:
                cells = self._table(connection).project(
                    ", ".join(f"#{i + 1} AS c{i}" for i in range(len(self.names)))
                )
                for batch in scan.stream(cells, [self._value(column) for column in wanted]):
                    if fault := scan.first_infinite(batch, wanted):
                        row, column = done + fault[0], fault[1]
                        value = self._cell(row, column.position)
                        raise scan.not_a_number(self.file.name, row + 1, column.name, value)
                    done += len(batch)
                    yield scan.finish(batch, wanted)
        except (duckdb.Error, OSError) as error:
            raise scan.unreadable(self.file.name, error) from None

    def _cell(self, row: int, position: int) -> object:
        with scan.connect() as connection:
            return (
                self._table(connection).project(f"#{position + 1}").limit(1, row).fetchall()[0][0]
            )

    def _value(self, column: Wanted) -> Any:
        raw, type = f"c{column.position}", self._types[column.position]
        if column.type == "number":
            if type == "varchar":
                return scan.parsed(column)
            return sql(f"coalesce({raw}::DOUBLE, 'nan'::DOUBLE)")
        if type in _FRACTIONS:  # a whole number is spelled as it would be in a column of integers
            return sql(rf"nullif(regexp_replace({raw}::VARCHAR, '\.0*$', ''), 'nan')")
        return sql(f"{raw}::VARCHAR")
