"""`logit` on rows that are not in this process's memory: a stream, a cluster or a device."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from operator import add, attrgetter
from typing import Any

import numpy as np

from ..sources.base import Source
from ..sources.chunked import ChunkedSource
from ..sources.chunks import Chunks, Stream, detached
from ..sources.cluster import Blocks, is_dask
from ..sources.device import DeviceSource, DeviceTable, needs_device, to_host
from ..tables.arrays import ArrayDesign
from ..tables.design import Design
from ..tables.formula import Columns, outline_of
from ..tables.frame import Frame, as_frame
from ..tables.streams import Reader, Remote, Started
from .arguments import Arguments
from .observations import Observations, Roles

_HEAD_ROWS = 256  # brought from a cluster, to show the columns' types

Learnt = tuple[Design | ArrayDesign, Roles, Source]


def is_elsewhere(rows: Any) -> bool:
    return is_dask(rows) or needs_device(rows) or callable(rows) or isinstance(rows, Iterator)


def learn_elsewhere(
    formula: Any, data: Any, given: Mapping[str, Any], options: Mapping[str, Any]
) -> Learnt:
    """The arguments are those of `Arguments.of`, and the options those of `Design.learn`."""
    has_formula = isinstance(formula, str | Columns)
    rows = data if has_formula else formula
    if is_dask(rows):
        return _on_cluster(formula, data, given, options)
    if needs_device(rows):
        return _on_device(DeviceTable(formula), to_host(data), given, options)
    if not has_formula and data is not None:
        raise ValueError("With chunks, each holds its own y: pass only the function.")
    pairs = partial(_pairs, rows, formula if has_formula else None)
    return _streamed(Started(pairs, once=not callable(rows)), given, options)


def source_of(design: Design | ArrayDesign, roles: Roles, frames: Chunks) -> ChunkedSource:
    return ChunkedSource.of_parts(frames.map(partial(Observations, design, roles)))


def _pairs(chunks: Any, formula: Any) -> Iterator[list[Any]]:
    """The formula and a table, or X and y, for each chunk."""
    for chunk in chunks() if callable(chunks) else chunks:
        if formula is None and not (isinstance(chunk, tuple | list) and len(chunk) == 2):
            raise TypeError("Without a formula, each chunk must be a pair (X, y).")
        yield detached(map(to_host, chunk)) if formula is None else [formula, *detached([chunk])]


def _arguments(read: Reader, given: Mapping[str, Any]) -> Iterator[Arguments]:
    """For each pair that is read, with its rows of any arrays in `given`."""
    arrays = {role: np.asarray(to_host(v)) for role, v in given.items() if np.ndim(v)}
    first = 0
    for formula, data in read():
        if isinstance(formula, str | Columns):
            data = as_frame(data)
        last = first + (data.n_rows if isinstance(data, Frame) else len(data))
        if all(len(values) >= last for values in arrays.values()):
            own = {role: values[first:last] for role, values in arrays.items()}
            arguments = Arguments.of(formula, data, {**given, **own})
            arguments.frame.first_row = first
            yield arguments
        first = last
    for role, values in arrays.items():
        if len(values) != first:
            raise ValueError(f"{role} has {len(values):,} values, for {first:,} rows.")


def _streamed(pairs: Reader, given: Mapping[str, Any], options: Mapping[str, Any]) -> Learnt:
    read = Started(partial(_arguments, pairs, given))
    first, frames = read.first, Stream(lambda: map(attrgetter("frame"), read()))
    design = first.learn(frames, screen=True, **options)
    return design, first.roles, source_of(design, first.roles, frames)


def _on_cluster(
    formula: Any, data: Any, given: Mapping[str, Any], options: Mapping[str, Any]
) -> Learnt:
    names = None
    if isinstance(formula, str | Columns):
        if not hasattr(data, "columns"):
            raise TypeError("A formula needs a Dask data frame. For an array, call logit(X, y).")
        names = [str(key) for key in data.columns]
        roles = [name for name in given.values() if isinstance(name, str)]
        outline = outline_of(formula, names, roles, options["context"])
        used = {*roles, *(name for f in (outline.target, *outline.factors) for name in f.columns)}
        blocks = Blocks(data[[key for key in data.columns if str(key) in used]])
        blocks = blocks.map(partial(_after, formula))
    else:
        blocks = Blocks(formula).beside(data, "y")
    for role, values in given.items():
        blocks = blocks.beside(to_host(values), role)
    of_chunk = partial(_chunk_arguments, list(given), names)
    first = of_chunk(blocks.total(_first_rows, _first_with_rows))
    frames = blocks.map(of_chunk).map(attrgetter("frame"))
    design = first.learn(Remote(frames, first.frame), screen=True, **options)
    return design, first.roles, source_of(design, first.roles, frames)


def _after(formula: Any, chunk: list[Any]) -> list[Any]:
    return [formula, *chunk]


def _chunk_arguments(roles: Iterable[str], names: list[str] | None, chunk: list[Any]) -> Arguments:
    formula, data, *values = chunk
    if names is not None:
        data = Frame(data)
        data.names = names  # a formula may name a column only to leave it out
    return Arguments.of(formula, data, dict(zip(roles, values, strict=True)))


def _first_rows(chunk: list[Any]) -> list[Any]:
    return [getattr(v, "iloc", v)[:_HEAD_ROWS].copy() if np.ndim(v) else v for v in chunk]


def _first_with_rows(a: list[Any], b: list[Any]) -> list[Any]:
    return a if len(a[1]) else b


class _DeviceObservations(DeviceSource):
    """Passes run on the device. Whatever else statistics asks of the rows is done on `parts`."""

    def __init__(self, table: DeviceTable, targets: Observations, parts: Chunks) -> None:
        super().__init__(table, targets.labels, targets.n_classes, targets.weights, targets.offsets)
        self._parts, self.tally = parts, targets.tally

    def total[T](self, function: Callable[[Any], T], combine: Callable[[T, T], T] = add) -> T:
        return self._parts.total(function, combine)


def _on_device(
    table: DeviceTable, y: Any, given: Mapping[str, Any], options: Mapping[str, Any]
) -> Learnt:
    zeros = np.broadcast_to(np.uint8(0), table.X.shape)  # in X's place, and taking no memory
    bare, y = Arguments.of(zeros, y, given), np.asarray(y)

    def pairs() -> Iterator[tuple[Any, Any]]:
        return ((to_host(table.X[rows]), y[rows]) for rows in table.spans(1))

    design = bare.learn([bare.frame], screen=True, **options)
    if design.n_dropped or not table.xp.isfinite(table.xp.sum(table.X)):
        return _streamed(pairs, given, options)  # only the host's parts can leave rows out
    frames = Stream(partial(_arguments, pairs, given)).map(attrgetter("frame"))
    parts = frames.map(partial(Observations, design, bare.roles))
    targets = Observations(design, bare.roles, bare.frame)
    return design, bare.roles, _DeviceObservations(table, targets, parts)
