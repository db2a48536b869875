"""What both commands need to read files and to guard the ones they write."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..progress import progress_bar
from ..tables.files import ReadOptions
from ..tables.frame import no_such_column, pd
from ..tables.reading.libsvm import SparseRows
from ..tables.recipe import Spellings
from .settings import Reading


def read_options(settings: Reading) -> ReadOptions:
    names = None if settings.names is None else [n.strip() for n in settings.names.split(",")]
    pairs = (each.partition("=") for each in settings.na or ())
    return ReadOptions(
        names=names,
        header=settings.header,
        skip=settings.skip,
        separator=settings.separator,
        decimal=settings.decimal,
        encoding=settings.encoding,
        na=[(first, value) if is_pair else (None, first) for first, is_pair, value in pairs],
        not_na=settings.not_na or (),
    )


def columns_named(given: Iterable[str] | None, columns: Sequence[str]) -> list[str]:
    """The columns in a repeatable flag, each value of which may also be a list with commas."""
    values = [[value] if value in columns else value.split(",") for value in given or ()]
    return [column_named(name.strip(), columns) for names in values for name in names]


def column_named(name: str, columns: Sequence[str]) -> str:
    alike = [name] if name in columns else [c for c in columns if c.casefold() == name.casefold()]
    if len(alike) != 1:
        raise ValueError(no_such_column(name, columns))
    return alike[0]


def spelt_labels(rows: SparseRows, spell: Spellings) -> Any:
    """LIBSVM's labels as text."""
    values, codes = np.unique(rows.labels, return_inverse=True)
    names = [spell(rows.spellings.get(value, f"{value:.15g}")) for value in values.tolist()]
    return pd.Categorical.from_codes(codes, names)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def counted(batches: Iterable[Any]) -> Iterator[Any]:
    """The batches, with a count of their rows on a terminal."""
    with progress_bar(shows_progress(), "rows") as advance:
        for batch in batches:
            yield batch
            advance(len(batch), None)


def check_output(path: Path | None, inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work, a path that cannot be written or that would destroy an input."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_file() and any(path.samefile(each) for each in inputs):
        raise ValueError(f"Cannot write {path}: it is one of the inputs.")
