"""The thread pool, and the cutting of rows into pieces for it.

Pieces depend on the data's shape alone and results come back in order, so the bits of a sum do not
depend on the number of threads. Costs are rough nanoseconds on one core.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from itertools import count
from typing import Any

lazy from joblib import cpu_count
lazy from threadpoolctl import OpenBLASController, ThreadpoolController

Spans = Iterable[tuple[int, int]]

INLINE_COST = 250e3  # below this, waking a thread takes longer than it saves
_PIECE_COST = 1e6  # smaller pieces balance better, but each holds the GIL for a moment
_SPAN_COST = 2e8  # the longest that a kernel keeps Ctrl-C waiting
_MOST_PIECES = 64
_MOST_RESULT_BYTES = 2**29  # of all pieces together
_COST_PER_RESULT_BYTE = 0.25  # to map, clear and add it


class _Process:
    """What a forked child must not inherit: threads, locks and the hold on BLAS."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_MOST_PIECES, "fastlogreg")  # starts threads on demand
        # Some BLAS builds keep a limit for each thread, so one thread both sets and lifts it.
        self.blas_keeper = ThreadPoolExecutor(1, "fastlogreg-blas")
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None
        self.callers_limit = 1

    @cached_property
    def blas(self) -> Any:
        import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)

        return ThreadpoolController().select(user_api="blas")

    def set_blas[T](self, change: Callable[[], T]) -> T:
        """threadpoolctl lets one thread own OpenBLAS's limit and ignores all others, so ownership
        is taken from the caller for this change, and given up so that the caller's next counts."""
        OpenBLASController.clear_controlling_thread(force=True)
        try:
            return self.blas_keeper.submit(change).result()
        finally:
            OpenBLASController.clear_controlling_thread(force=True)

    @cached_property
    def cores(self) -> int:
        return cpu_count()

    def blas_limit(self) -> int:
        """The caller's limit, also while a fit holds BLAS to one thread. Needs the lock."""
        if self.holders:
            return self.callers_limit
        # A BLAS built without threads, as some wheels bundle, reports 1 whatever the caller wants.
        threaded = (
            blas.num_threads
            for blas in self.blas.lib_controllers
            if getattr(blas, "threading_layer", None) not in ("disabled", "sequential")
        )
        return min(threaded, default=self.cores)


_process = _Process()
_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


def _after_fork() -> None:
    global _process
    if _process.holders:
        _process.limiter.restore_original_limits()
    _process = _Process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def thread_count() -> int:
    """`n_jobs` if it is positive; else the cores that this process may use, less any spared."""
    n_jobs = _n_jobs.get()
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    with _process.lock:
        allowed = min(_process.cores, _process.blas_limit())
    openmp = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if openmp.isdecimal():
        allowed = min(allowed, int(openmp))
    return max(1, allowed + 1 + (n_jobs or -1))


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Set the thread count of this thread's kernels, in joblib's convention."""
    token = _n_jobs.set(n_jobs or _n_jobs.get())
    try:
        yield
    finally:
        _n_jobs.reset(token)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its threads would spin on our cores and change the bits."""
    process = _process
    with process.lock:
        if not process.holders:
            process.callers_limit = process.blas_limit()
            process.limiter = process.set_blas(lambda: process.blas.limit(limits=1))
        process.holders += 1
    try:
        yield
    finally:
        with process.lock:
            process.holders -= 1
            if not process.holders:
                process.set_blas(process.limiter.restore_original_limits)


def map_tasks[T](
    task: Callable[[int], T], n_tasks: int, abandoned: threading.Event | None = None
) -> list[T]:
    """`[task(0), task(1), ...]`, shared between this thread and the pool."""
    results: list[Any] = [None] * n_tasks
    tickets = count()
    stop = abandoned or threading.Event()

    def work() -> None:
        try:
            while (index := next(tickets)) < n_tasks and not stop.is_set():
                results[index] = task(index)
        except BaseException:
            stop.set()
            raise

    n_threads = min(thread_count(), n_tasks) if n_tasks > 1 else 1
    others = [_process.pool.submit(work) for _ in range(n_threads - 1)]
    try:
        work()
        for other in others:
            if not other.cancel():
                other.result()
    finally:
        stop.set()  # Ctrl-C can also arrive while this thread waits
    return results


def map_pieces[T](
    function: Callable[[Spans], T], n_rows: int, row_cost: float, result_bytes: int = 0
) -> list[T]:
    """Call `function(spans)` for each piece of the rows, and return the results in row order.

    `spans` yields the piece as `(first, last)` ranges, each short enough for one kernel call.
    """
    cost = n_rows * row_cost
    if cost < INLINE_COST:
        return [function(((0, n_rows),))]
    overhead = result_bytes * _COST_PER_RESULT_BYTE
    affordable = min(
        cost / (_PIECE_COST + 8 * overhead), _MOST_RESULT_BYTES / (result_bytes + 1), _MOST_PIECES
    )
    n_pieces = 1 << int(max(affordable, 2 if cost > 3 * overhead else 1)).bit_length() - 1
    span = max(64, int(_SPAN_COST / row_cost))
    abandoned = threading.Event()

    def spans(piece: int) -> Spans:
        end = n_rows * (piece + 1) // n_pieces
        for first in range(n_rows * piece // n_pieces, end, span):
            if abandoned.is_set():
                return
            yield first, min(first + span, end)

    return map_tasks(lambda piece: function(spans(piece)), n_pieces, abandoned)
