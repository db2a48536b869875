"""What a caller can say about files, where the files themselves leave it open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["number", "text"]
ReadAs = ColumnType | Literal["verbatim"]

MISSING_TEXT = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N")
# These can be levels of a category, but not numbers.
MISSING_NUMBER = (*MISSING_TEXT, ".", "None", "na")


@dataclass(frozen=True)
class ReadOptions:
    """Each field matches the command-line flag of its name; None means "find out"."""

    names: Sequence[str] | None = None
    header: bool | None = None
    skip: int | None = None
    separator: str | None = None  # " " stands for any run of spaces and tabs
    decimal: str | None = None
    encoding: str = "utf-8"
    na: Sequence[tuple[str | None, str]] = ()  # a column, or None for all, and a value
    not_na: Sequence[str] = ()

    def own_markers(self, column: str) -> list[str]:
        """The caller's spellings of a missing value in this column."""
        return [
            value.strip()
            for name, value in self.na
            if name is None or name.casefold() == column.casefold()
        ]

    def markers(self, column: str, usual: Sequence[str]) -> list[str]:
        return [value for value in usual if value not in self.not_na] + self.own_markers(column)


@dataclass(frozen=True)
class Precedent:
    """What an earlier file looked like, so that a short one is read the same way."""

    columns: Sequence[str]
    header: bool
    decimal: str | None = None
    optional: str | None = None  # the column that a file without a header may lack
