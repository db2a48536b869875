"""Read CSV, TSV, whitespace-separated and Parquet files as one table of numbers and text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..extras import require
from .reading.delimited import DelimitedFile
from .reading.libsvm import is_libsvm
from .reading.opening import LocalFile, Paths, expand
from .reading.options import ColumnType, Precedent, ReadAs, ReadOptions
from .reading.parquet import ParquetFile
from .reading.scan import pa

__all__ = ["ColumnType", "FileTable", "Precedent", "ReadOptions", "open_files", "read_table"]


def open_files(paths: Any, options: ReadOptions) -> list[LocalFile]:
    """From a path or several, or files that are open already."""
    if isinstance(paths, list) and paths and isinstance(paths[0], LocalFile):
        return paths
    return [LocalFile(path, options.encoding) for path in expand(paths)]


class FileTable:
    """Files that hold the same columns, one after another.

    Creating one reads only the head of each file. A column is "number" (float64, NaN where
    missing) or "text" (trimmed strings, null where missing), in every batch alike.
    """

    def __init__(
        self, files: list[LocalFile], options: ReadOptions, precedent: Precedent | None = None
    ) -> None:
        first = _open_table(files[0], options, precedent)
        self.name = files[0].name
        self.has_text = not all(file.is_parquet for file in files)
        self.columns: list[str] = first.names
        self.row_names: list[str] = first.row_names
        self.precedent = Precedent(first.names, first.header, first.decimal)
        self._parts = [first] + [_open_table(f, options, self.precedent) for f in files[1:]]
        self._places = [_Places(part.file.name, part.names) for part in self._parts]

    @classmethod
    def open(cls, paths: Paths, **options: Any) -> FileTable:
        """`options` are the fields of `ReadOptions`."""
        settings = ReadOptions(**options)
        return cls(open_files(paths, settings), settings)

    def has(self, column: str) -> bool:
        return all(places.find(column) is not None for places in self._places)

    def types(self, columns: Iterable[str] | None = None) -> dict[str, ColumnType]:
        """Each column's type, as the first file with values in it shows."""

        def type_of(column: str) -> ColumnType:
            shown = (
                part.type_of(places[column])
                for part, places in zip(self._parts, self._places, strict=True)
            )
            return next((type for type in shown if type), "number")

        return {name: type_of(name) for name in (self.columns if columns is None else columns)}

    def batches(
        self,
        types: Mapping[str, ColumnType] | None = None,
        *,
        keep_empty_rows: bool = False,
        verbatim: Sequence[str] = (),
    ) -> Iterator[Any]:
        """Arrow record batches of the columns in `types`, in file order and in flat memory.

        Blank lines are passed over, and so are rows of bare separators unless `keep_empty_rows`.
        The `verbatim` columns follow the others, as text in which nothing means missing.
        """
        types = self.types() if types is None else types
        columns: list[tuple[str, ReadAs]] = [*types.items()]
        columns += [(name, "verbatim") for name in verbatim]
        plans = [[(name, places[name], type) for name, type in columns] for places in self._places]
        for part, plan in zip(self._parts, plans, strict=True):
            yield from part.batches(plan, keep_empty_rows)

    def read(self, types: Mapping[str, ColumnType] | None = None) -> Any:
        """All the batches, as a pandas data frame."""
        return self.gather(self.batches(types))

    @property
    def expected_rows(self) -> int:
        """An estimate from the files' sizes."""
        return sum(part.expected_rows for part in self._parts)

    def gather(self, batches: Iterable[Any]) -> Any:
        """This table's batches as one pandas data frame.

        Numbers are copied into place as they arrive. Joining them afterwards would touch twice
        the memory, which takes half as long again as the read.
        """
        numbers: dict[str, np.ndarray] = {}
        texts: dict[str, list[Any]] = {}
        n_rows = room = 0
        for batch in batches:
            end = n_rows + len(batch)
            if end > room:  # room that is never written takes no memory
                room = max(2 * end, int(1.25 * self.expected_rows))
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if column.type == pa.string():
                    # A copy, since one column of a DuckDB batch keeps all the others alive.
                    texts.setdefault(name, []).append(pa.concat_arrays([column]))
                    continue
                held = numbers.get(name, np.empty(0))
                if len(held) < end:
                    numbers[name] = np.empty(room)
                    numbers[name][:n_rows] = held[:n_rows]
                numbers[name][n_rows:end] = column.to_numpy()
            n_rows = end
        if not n_rows:
            raise ValueError(f"{self._parts[0].file.name} has no data rows.")
        pd = require("pandas", "files")
        columns = {
            name: numbers[name][:n_rows]
            if name in numbers
            else pd.arrays.ArrowExtensionArray(pa.chunked_array(texts[name]))
            for name in batch.schema.names
        }
        return pd.DataFrame(columns, copy=False)


def read_table(paths: Paths, columns: Iterable[str] | None = None, **options: Any) -> Any:
    """Read one file, several, a folder or a pattern into a pandas data frame.

    `options` are the fields of `ReadOptions`.
    """
    table = FileTable.open(paths, **options)
    return table.read(table.types(columns))


def _open_table(
    file: LocalFile, options: ReadOptions, precedent: Precedent | None
) -> DelimitedFile | ParquetFile:
    if file.is_parquet:
        return ParquetFile(file, options)
    if is_libsvm(file):
        raise ValueError(f"{file.name} is in LIBSVM format, which has no named columns.")
    return DelimitedFile(file, options, precedent)


class _Places:
    """Where a file has each column: by exact name, or else by the one that differs only in case."""

    def __init__(self, file: str, names: list[str]) -> None:
        self._file, self._names = file, names
        self._exact = {name: at for at, name in enumerate(names)}
        self._alike: dict[str, int | None] = {}
        for at, name in enumerate(map(str.casefold, names)):
            self._alike[name] = None if name in self._alike else at

    def find(self, column: str) -> int | None:
        return self._exact.get(column, self._alike.get(column.casefold()))

    def __getitem__(self, column: str) -> int:
        position = self.find(column)
        if position is None:
            listed = ", ".join(self._names[:20]) + (", ..." if len(self._names) > 20 else "")
            raise ValueError(f"{self._file} has no column {column!r}. Its columns are {listed}.")
        return position
