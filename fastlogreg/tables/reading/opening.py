"""From the paths a user gives to local files that DuckDB can scan."""

import bz2
import glob
import gzip
import io
import lzma
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ...extras import require

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

HEAD_CHARACTERS = 1 << 18  # a longer head types columns from more rows, and delays every read
HEAD_LINES = 60  # more lines than that, so that a very wide file shows some rows too


def expand(paths: Paths) -> list[Path]:
    """Files in order: a folder gives the files under it, a pattern its matches."""
    found: list[Path] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        if path.is_dir():
            matches = [
                file
                for file in sorted(path.rglob("*"))
                if file.is_file() and not file.name.startswith((".", "_"))
            ]
        elif path.exists():
            matches = [path]
        else:
            matches = [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]
        if not matches:
            raise FileNotFoundError(f"There is no file at {given}.")
        found += matches
    if not found:
        raise ValueError("No file was given.")
    return found


def _zip_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files. Unpack it and name those to read.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _zip_member,
    ".zst": lambda path: require("pyarrow", "files").input_stream(path, compression="zstd"),
}
_DUCKDB_UNPACKS = {".gz": "gzip", ".zst": "zstd"}
_UTF8 = "utf-8-sig"  # with a byte-order mark or without
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".ods")


class LocalFile:
    """One input file. `scannable` is the file itself, or a plain copy where DuckDB needs one."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.name = str(path)
        self.scannable = path.absolute()
        self._suffix = path.suffix.lower()
        self._encoding = _UTF8 if encoding.lower() in ("utf-8", "utf8") else encoding
        self._folders: list[tempfile.TemporaryDirectory[str]] = []
        if self._suffix in _WORKBOOKS:
            raise ValueError(f"{path} is a workbook. Save its sheet as CSV.")
        if not path.is_file() or self._suffix in _OPENERS.keys() - _DUCKDB_UNPACKS.keys():
            self._copy(as_text=False)
        with self.open() as stream:
            self.is_parquet = stream.read(4) == b"PAR1" and self.compression == "none"
        if not self.is_parquet and self._encoding != _UTF8:
            self.normalise()

    @property
    def compression(self) -> str:
        return _DUCKDB_UNPACKS.get(self._suffix, "none")

    @property
    def pattern(self) -> str:
        """The path for DuckDB, which takes every path as a pattern."""
        return glob.escape(str(self.scannable))

    @contextmanager
    def open(self, as_text: bool = False) -> Iterator[IO[Any]]:
        """The unpacked content; a failure to read it becomes an error that names the file."""
        opener = _OPENERS.get(self._suffix, lambda path: path.open("rb"))
        try:
            with opener(self.scannable) as stream:
                yield io.TextIOWrapper(stream, self._encoding) if as_text else stream
        except UnicodeError:
            raise ValueError(
                f"{self.name} is not {self._encoding.removesuffix('-sig')} text. "
                "Name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except (OSError, EOFError, LookupError, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise ValueError(f"Cannot read {self.name}: {error}.") from None

    def head(self) -> tuple[list[str], bool]:
        """The first lines, and whether they are the whole file."""
        with self.open(as_text=True) as text:
            lines = text.readlines(HEAD_CHARACTERS) + [text.readline() for _ in range(HEAD_LINES)]
        return [line for line in lines if line], not lines[-1]

    def normalise(self) -> None:
        """Continue from a UTF-8 copy with one kind of line end."""
        self._copy(as_text=True)
        self._encoding = _UTF8

    def _copy(self, as_text: bool) -> None:
        self._folders.append(tempfile.TemporaryDirectory(prefix="fastlogreg-"))
        copy = Path(self._folders[-1].name) / "copy"
        target = copy.open("w", encoding="utf-8") if as_text else copy.open("wb")
        with target, self.open(as_text) as source:
            shutil.copyfileobj(source, target)
        self.scannable, self._suffix = copy, ""
