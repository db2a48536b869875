"""The blocks of Dask collections as chunks. Work goes to them, and only sums come back."""

import copy
import math
import sys
import uuid
from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from ..extras import require
from ..kernels.threads import single_threaded_blas, thread_count, use_threads
from .base import T
from .chunks import Chunks, without_index
from .table import as_table

_FAN_IN = 8  # results that one task adds: more make a flatter tree, but wait in memory together
# Nanoseconds, as in `costs`.
_ROUND_COST = 2e7  # to send a graph and hear back
_TASK_COST = 1e6


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def _is_array(collection: Any) -> bool:
    return isinstance(collection, require("dask.array", "dask").Array)


def _new_name(purpose: str) -> str:
    return f"fastlogreg-{purpose}-{uuid.uuid4().hex}"


class Blocks(Chunks):
    """A chunk is a list: some whole rows of a Dask array or frame, then the `beside` values.

    With `keep`, a cluster computes the blocks once and holds them, on disk where memory is short.
    The local schedulers could hold them only in memory, so there each read computes them again.
    """

    def __init__(self, X: Any, keep: bool = True) -> None:
        self._spec = require("dask.task_spec", "dask")
        self._get = require("dask.base", "dask").get_scheduler(collections=[X])
        self._keep = keep and hasattr(getattr(self._get, "__self__", None), "persist")
        self.noun = "block" if _is_array(X) else "partition"
        self._graph, keys = self._tasks(X)
        self._columns, self.n_chunks = [keys], len(keys)
        self._heights = X.chunks[0] if _is_array(X) else (math.nan,) * len(keys)

    def _tasks(self, collection: Any) -> tuple[dict[Any, Any], list[Any]]:
        """A graph, and in it the key of each block of whole rows."""
        if not _is_array(collection):
            # A full optimisation would join partitions, and not alike for a frame and its column.
            blocks = collection.simplify().to_delayed(optimize_graph=False)
        else:
            whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            blocks = whole_rows.to_delayed().ravel()
        graph, keys = dict(blocks[0].dask), [block.key for block in blocks]
        if _is_array(collection) and getattr(collection._meta, "format", "csr") != "csr":
            keys = self._add(graph, "csr", _to_csr, [[key] for key in keys])
        if self._keep:
            graph = dict(zip(keys, self._get(graph, keys, sync=False), strict=True))
        return graph, keys

    def _add(
        self, graph: dict[Any, Any], purpose: str, function: Any, inputs: list[Any], *axes: int
    ) -> list[Any]:
        """Add the task `function(index, *values)` for each list of keys in `inputs`."""
        spec, name = self._spec, _new_name(purpose)
        keys = [(name, index, *axes) for index in range(len(inputs))]
        graph[name] = spec.DataNode(name, function)  # sent once, however many tasks there are
        for index, (key, needs) in enumerate(zip(keys, inputs, strict=True)):
            graph[key] = spec.Task(key, _on_one_thread, *map(spec.TaskRef, [name, *needs]), index)
        return keys

    def beside(self, values: Any, name: str) -> "Blocks":
        """These chunks, each extended by its rows of `values`: a Dask collection or an array.

        One value, such as None, goes to every chunk as it is.
        """
        joined = copy.copy(self)
        if not is_dask(values):
            if np.ndim(values) == 0:
                key = _new_name("constant")
                joined._graph = self._graph | {key: self._spec.DataNode(key, values)}
                joined._columns = [*self._columns, [key] * len(self._heights)]
                return joined
            values = require("dask.array", "dask").from_array(np.asarray(values), -1, name=False)
        counted = _is_array(values) and not math.isnan(values.shape[0])
        if counted or values.npartitions != self.n_chunks:
            values, heights = values if counted else _counted(values), self._counted_heights()
            if len(values) != sum(heights):
                raise ValueError(f"X has {sum(heights)} rows, but {name} has {len(values)}.")
            values = values.rechunk({0: heights})
        graph, keys = self._tasks(values)
        joined._graph, joined._columns = self._graph | graph, [*self._columns, keys]
        return joined

    def _counted_heights(self) -> tuple[int, ...]:
        if math.isnan(sum(self._heights)):
            self._heights = tuple(self._fold(_height, add))
        return self._heights

    def _fold(self, function: Callable[[int, Any], T], combine: Callable[[T, T], T]) -> T:
        """The tree depends on the number of blocks alone, so the bits depend on no worker."""
        graph = dict(self._graph)
        keys = self._add(graph, "read", function, list(zip(*self._columns, strict=True)))
        while len(keys) > 1:
            groups = [keys[at : at + _FAN_IN] for at in range(0, len(keys), _FAN_IN)]
            keys = self._add(graph, "add", partial(_combined, combine), groups)
        return self._get(graph, keys, num_workers=thread_count())[0]

    def lazily(self, function: Callable[[Any], Any], like: Any) -> Any:
        """A Dask collection of `function(chunk)`. `like` is such a result, without rows."""
        graph, inputs = dict(self._graph), list(zip(*self._columns, strict=True))
        task = self._on_chunk(partial(without_index, function))
        if not isinstance(like, np.ndarray):
            keys = self._add(graph, "predict", task, inputs)
            divisions = [None] * (len(keys) + 1)
            frames = require("dask.dataframe", "dask")
            return frames.from_graph(graph, like, divisions, keys, "fastlogreg-predict")
        keys = self._add(graph, "predict", task, inputs, *[0] * (like.ndim - 1))
        chunks = self._heights, *((size,) for size in like.shape[1:])
        return require("dask.array", "dask").Array(graph, keys[0][0], chunks, meta=like)

    def read_cost(self, n_chunks: int, n_values: int) -> float:
        return _ROUND_COST + _TASK_COST * n_chunks


def _counted(values: Any) -> Any:
    """As a Dask array whose blocks have known lengths."""
    return values.copy().compute_chunk_sizes() if _is_array(values) else values.to_dask_array(True)


def _on_one_thread(function: Callable[[int, Any], T], *arguments: Any) -> T:
    """Dask already runs a task on each of a worker's cores."""
    *values, index = arguments
    with use_threads(1), single_threaded_blas():
        return function(index, values)


def _to_csr(index: int, chunk: list[Any]) -> Any:
    """Of a SciPy matrix, or an array of the `sparse` package."""
    block = chunk[0]
    return as_table(getattr(block, "to_scipy_sparse", lambda: block)()).sparse


def _height(index: int, chunk: list[Any]) -> list[int]:
    return [chunk[0].shape[0]]


def _combined(combine: Callable[[T, T], T], index: int, results: list[T]) -> T:
    return reduce(combine, results)
