"""A path in place of a table: only the model's columns are read, each as the type it needs."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from ..tables.design import Design
from ..tables.formula import Columns, outline_of
from ..tables.frame import Frame, frames_of
from ..tables.streams import Reader, Started, is_large
lazy from ..tables.files import FileTable


def is_path(data: Any) -> bool:
    if isinstance(data, list | tuple) and data:
        return all(isinstance(each, str | os.PathLike) for each in data)
    return isinstance(data, str | os.PathLike)


def read_for_fit(paths: Any, model: str | Columns, roles: Mapping[str, Any]) -> Frame | Reader:
    """The table or, if it is large, a function that yields its chunks.

    `roles` holds the arguments, such as weights, that may name columns.
    """
    files = FileTable.open(paths)
    named = {role: name for role, name in roles.items() if isinstance(name, str)}
    outline = outline_of(model, files.columns, named.values())
    factors = [outline.target, *outline.factors]
    labels = [f.column for f in factors if f.categorical and f.column]
    labels += [named.pop("cluster")] if "cluster" in named else []
    others = [name for f in factors if not (f.categorical and f.column) for name in f.columns]
    # As numbers, the labels 01 and 1 would merge, and so would long identifiers.
    text: dict[str, Any] = dict.fromkeys(labels, "text")
    types = text | files.types([*others, *named.values()])

    def frame_of(data: Any) -> Frame:
        frame = Frame(data)
        frame.names = files.columns  # a formula may name a column only to leave it out
        return frame

    if not is_large(files.expected_rows, types):
        return frame_of(files.read(types))
    batches = Started(partial(files.batches, types), once=files.has_text)
    return lambda: map(frame_of, batches())


def read_for_prediction(paths: Any, design: Design, offset: Any) -> Iterator[Frame]:
    """Text stays text, however much it looks like numbers in a short file."""
    files = FileTable.open(paths) if design.recipe is None else design.recipe.table(paths, design)
    names = [*design.predictors, *[offset] * (isinstance(offset, str) and files.has(offset))]
    text = [name for name in design.predictors if design.types[name] == "text"]
    return frames_of(files.batches(files.types(names or None) | dict.fromkeys(text, "text")))
