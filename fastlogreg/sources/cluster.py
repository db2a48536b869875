"""The blocks of Dask collections as chunks. Work goes to them, and only sums come back."""

import copy
import math
import sys
import uuid
from collections import ChainMap, defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from ..extras import require
from ..kernels.threads import single_threaded_blas, thread_count, use_threads
from .chunks import Chunks, without_index
from .table import as_table

_FAN_IN = 16  # results that one task adds: more make a flatter tree, but wait in memory together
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
        owner = getattr(self._get, "__self__", None)
        self._client = owner if keep and hasattr(owner, "persist") else None
        self.noun = "block" if _is_array(X) else "partition"
        self._graph, keys = self._tasks(X)
        self._keys, self.n_chunks = keys, len(keys)
        self._inputs = [[self._spec.TaskRef(key)] for key in keys]  # for each chunk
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
            keys = self._add(graph, "csr", _to_csr, [[self._spec.TaskRef(key)] for key in keys])
        if self._client is not None:
            graph = dict(zip(keys, self._get(graph, keys, sync=False), strict=True))
        return graph, keys

    def _add(
        self, graph: dict[Any, Any], purpose: str, function: Any, inputs: list[Any], *axes: int
    ) -> list[Any]:
        """Add the task `function(*arguments)` for each list of arguments in `inputs`."""
        spec, name = self._spec, _new_name(purpose)
        keys = [(name, index, *axes) for index in range(len(inputs))]
        if len(inputs) > _FAN_IN:  # so it is sent once, but tasks must wait for it
            graph[name], function = spec.DataNode(name, function), spec.TaskRef(name)
        for key, arguments in zip(keys, inputs, strict=True):
            graph[key] = spec.Task(key, _on_one_thread, function, *arguments)
        return keys

    def beside(self, values: Any, name: str) -> Blocks:
        """These chunks, each extended by its rows of `values`: a Dask collection or an array.

        One value, such as None, goes to every chunk as it is.
        """
        joined = copy.copy(self)
        if not is_dask(values):
            if np.ndim(values) == 0:
                joined._inputs = [[*chunk, values] for chunk in self._inputs]
                return joined
            values = require("dask.array", "dask").from_array(np.asarray(values), -1, name=False)
        counted = _is_array(values) and not math.isnan(values.shape[0])
        if counted or values.npartitions != self.n_chunks:
            values, heights = values if counted else _counted(values), self._counted_heights()
            if len(values) != sum(heights):
                raise ValueError(f"X has {sum(heights)} rows, but {name} has {len(values)}.")
            values = values.rechunk({0: heights})
        graph, keys = self._tasks(values)
        joined._graph, references = self._graph | graph, map(self._spec.TaskRef, keys)
        joined._inputs = [[*a, b] for a, b in zip(self._inputs, references, strict=True)]
        return joined

    def _counted_heights(self) -> tuple[float, ...]:
        if math.isnan(sum(self._heights)):
            self._heights = tuple(self._fold(_height, add))
        return self._heights

    def _fold[T](self, function: Callable[[int, Any], T], combine: Callable[[T, T], T]) -> T:
        """The tree depends on the number of blocks alone, so the bits depend on no worker."""
        graph, batches = dict(self._graph), self._batches()
        inputs = [[batch, *(v for at in batch for v in self._inputs[at])] for batch in batches]
        keys = self._add(graph, "read", partial(_each, function), inputs)
        firsts = [batch[0] for batch in batches]
        while max(firsts) >= _FAN_IN:
            groups = defaultdict(list)
            for first, key in zip(firsts, keys, strict=True):
                groups[first // _FAN_IN].append(self._spec.TaskRef(key))
            inputs = [[number, *members] for number, members in groups.items()]
            keys = self._add(graph, "add", partial(_combined, combine), inputs)
            firsts = list(groups)
        # The root is added here, which spares a task and a transfer between workers.
        return _combined(combine, 0, *self._get(graph, keys, num_workers=thread_count()))[0]

    def _batches(self) -> list[tuple[int, ...]]:
        """The numbers of the blocks that each task reads, since a task costs as much as 10 MB.

        They lie on one worker and go into one sum, and each thread is left two tasks or more.
        """
        if self._client is None:
            return [(index,) for index in range(len(self._keys))]
        holders = self._client.who_has([self._graph[key] for key in self._keys])
        together: dict[tuple[int, Any], list[int]] = {}
        most = max(len(self._keys) // (2 * sum(self._client.nthreads().values()) or 1), 1)
        for index, key in enumerate(self._keys):
            holder = min(holders.get(key) or [index])
            together.setdefault((index // _FAN_IN, holder), []).append(index)
        splits = ((blocks, math.ceil(len(blocks) / most)) for blocks in together.values())
        return [tuple(blocks[at::count]) for blocks, count in splits for at in range(count)]

    def lazily(self, function: Callable[[Any], Any], like: Any) -> Any:
        """A Dask collection of `function(chunk)`. `like` is such a result, without rows."""
        graph, inputs = dict(self._graph), [[at, *chunk] for at, chunk in enumerate(self._inputs)]
        task = partial(_one, self._on_chunk(partial(without_index, function)))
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


def _on_one_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    """Dask already runs a task on each of a worker's cores."""
    with use_threads(1), single_threaded_blas():
        return function(*arguments)


def _one[T](function: Callable[[int, Any], T], index: int, *values: Any) -> T:
    return function(index, list(values))


def _each[T](function: Callable[[int, Any], T], batch: Sequence[int], *values: Any) -> dict[int, T]:
    """The result for each block, by its number. `values` holds their chunks, end to end."""
    width = len(values) // len(batch)
    chunks = (list(values[at : at + width]) for at in range(0, len(values), width))
    return {index: function(index, chunk) for index, chunk in zip(batch, chunks, strict=True)}


def _combined[T](combine: Callable[[T, T], T], number: int, *found: dict[int, T]) -> dict[int, T]:
    results = ChainMap(*found)
    return {number: reduce(combine, (results[index] for index in sorted(results)))}


def _to_csr(block: Any) -> Any:
    """Of a SciPy matrix, or an array of the `sparse` package."""
    return as_table(getattr(block, "to_scipy_sparse", lambda: block)()).sparse


def _height(index: int, chunk: list[Any]) -> list[int]:
    return [chunk[0].shape[0]]
