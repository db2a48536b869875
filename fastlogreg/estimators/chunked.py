"""Training rows that come in chunks: from a function, an iterator or a Dask collection."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..sources.chunked import ChunkedSource, take_census
from ..sources.chunks import Chunks, Stream, detached
from ..sources.cluster import Blocks, is_dask
from ..sources.device import to_host
from ..sources.excerpt import Chunk
from ..sources.memory import MemorySource
from ..sources.spill import Spill
from ..sources.table import as_table
from .inputs import (
    Training,
    check_lengths,
    checked_offsets,
    checked_weights,
    require_two_classes,
)
from .labels import class_factors, encode, label_array


class _Tally(NamedTuple):
    classes: np.ndarray
    totals: np.ndarray  # of each one's sample weights

    def __add__(self, other: Any) -> _Tally:
        if (self.classes.dtype.kind in "biuf") != (other.classes.dtype.kind in "biuf"):
            raise ValueError(
                f"The chunks differ: one has the labels {self.classes[:3].tolist()} "
                f"and another {other.classes[:3].tolist()}."
            )
        classes, codes = np.unique(np.append(self.classes, other.classes), return_inverse=True)
        return _Tally(classes, np.bincount(codes, np.append(self.totals, other.totals)))


def chunked_training_set(
    X: Any, y: Any, sample_weight: Any, offset: Any, class_weight: Any, estimator: Any
) -> Training:
    """As `training_set`. One read finds the classes, and draws the sample that a fit starts on."""
    chunks: Chunks
    if is_dask(X):
        blocks = Blocks(X).beside(y if is_dask(y) else label_array(y), "y")
        chunks = blocks.beside(sample_weight, "sample_weight").beside(offset, "offset")
    elif y is None and sample_weight is None and offset is None:
        chunks = _stream(X)
    else:
        raise ValueError("With chunks, each holds its own y, sample_weight and offset.")
    chunks = chunks.map(_checked)
    census = take_census(chunks, _tally)
    classes, totals = census.tally
    factors = None if class_weight is None else class_factors(class_weight, classes, totals)
    totals = totals if factors is None else totals * factors
    require_two_classes(classes, totals)
    if estimator is not None:
        _record_columns(estimator, census.layout.n_columns, census.layout.names)
    part = partial(_part, classes, factors)
    return Training(ChunkedSource(chunks.map(part), census._replace(tally=totals), part), classes)


def _stream(chunks: Callable[[], Iterable[Any]] | Iterator[Any]) -> Chunks:
    """A function is called for each read. An iterator can be read but once, so it is spilled."""
    if callable(chunks):
        return Stream(lambda: (detached(_fields(each)) for each in chunks()), noun="chunk")
    return Stream(Spill(map(_fields, chunks)).__iter__, noun="chunk")


def _fields(chunk: Any) -> list[Any]:
    if not (isinstance(chunk, tuple | list) and 2 <= len(chunk) <= 4):
        raise TypeError(
            "A chunk must be (X, y), (X, y, sample_weight) or (X, y, sample_weight, offset), "
            f"but one is a {type(chunk).__name__}."
        )
    return [*map(to_host, chunk), None, None][:4]


def _checked(fields: list[Any]) -> Chunk:
    X, y, sample_weight, offset = fields
    table, y = as_table(X), label_array(y)
    check_lengths(table, y)
    weights = checked_weights(sample_weight, len(y), whole=False)
    offsets = checked_offsets(offset, len(y), np.shape(offset)[1] if np.ndim(offset) > 1 else 1)
    return Chunk(table, y, weights, offsets)


def _tally(chunk: Chunk) -> _Tally:
    classes, codes = encode(chunk.labels)
    if len(classes) == 2 and chunk.weights is None:  # several times quicker than bincount
        events = np.count_nonzero(codes)
        return _Tally(classes, np.array([len(codes) - events, events], np.float64))
    return _Tally(classes, np.bincount(codes, chunk.weights, len(classes)).astype(np.float64))


def _part(classes: np.ndarray, factors: np.ndarray | None, chunk: Chunk) -> MemorySource:
    table, labels, weights, offsets = chunk
    if not table.n_rows:
        return MemorySource(table, np.empty(0), len(classes))
    codes = _codes(labels, classes)
    if factors is not None:
        weights = factors[codes] if weights is None else factors[codes] * weights
    offsets = checked_offsets(offsets, len(codes), 1 if len(classes) == 2 else len(classes))
    return MemorySource(table, codes, len(classes), weights, offsets)


def _codes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each read finds them anew, so labels that are class numbers already are only checked."""
    numbered = labels.dtype.kind in "iu" and classes.tolist() == list(range(len(classes)))
    if numbered and 0 <= labels.min() <= labels.max() < len(classes):
        return labels
    present, codes = encode(labels)
    if np.array_equal(present, classes):
        return codes
    if not np.isin(present, classes).all():
        raise ValueError("The data changed during the fit: a later read gave a new label.")
    return classes.searchsorted(present).astype(np.min_scalar_type(len(classes)))[codes]


def _record_columns(estimator: Any, n_columns: int, names: tuple[Any, ...] | None) -> None:
    estimator.n_features_in_ = n_columns
    vars(estimator).pop("feature_names_in_", None)
    if names and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, object)
