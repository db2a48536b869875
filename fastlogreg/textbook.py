"""Logistic regression as textbooks state it, compiled. `fastlogreg.reference` is the NumPy twin.

X is used as given (add a column of ones for an intercept), y is 0 or 1, and there is no penalty.
X may be an array of any real dtype and layout, a data frame or a SciPy sparse matrix.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .kernels.rowwise import narrow_labels, sigmoids
from .kernels.rules import Pace
from .kernels.threads import Spans, map_pieces, single_threaded_blas
from .kernels.tiles import describe
from .runs import arguments
from .runs.order import Batches, sgd_batches
from .runs.result import History, Result
from .runs.run import Run
from .runs.steps import Decay, Steps
from .solvers import first_order
from .solvers.newton import Newton
from .sources import rowwise
from .sources.base import Sums
from .sources.memory import MemorySource
from .sources.table import Table, as_table, readable

__all__ = [
    "Decay",
    "History",
    "Result",
    "gradient",
    "gradient_descent",
    "hessian",
    "log_likelihood",
    "loss",
    "newton",
    "sample_gradients",
    "sgd",
    "sigmoid",
]

_SIGMOID_COST, _LABEL_COST = 1.5, 0.5  # nanoseconds a value


def sigmoid(z: ArrayLike) -> Any:
    """1 / (1 + exp(-z)) for each value, without overflow. float32 stays float32."""
    z = arguments.real_array("z", z)
    order: Any = "F" if z.flags.f_contiguous else "C"
    flat = np.ascontiguousarray(readable(z).ravel(order))
    ((address, _, kind, size),) = describe([flat])
    p = np.empty(len(flat), np.float32 if z.dtype == np.float32 else np.float64)

    def work(spans: Spans) -> None:
        for first, last in spans:
            sigmoids(address + first * size, kind, size, p[first:last])

    map_pieces(work, len(p), _SIGMOID_COST)
    return p.reshape(z.shape, order=order)[()]


def loss(X: Any, y: ArrayLike, w: ArrayLike) -> float:
    """The mean log loss."""
    source = _source(X, y)
    return _sums(source, w).loss / source.n_rows


def log_likelihood(X: Any, y: ArrayLike, w: ArrayLike) -> float:
    """The sum of the log probabilities of the labels."""
    return -_sums(_source(X, y), w).loss


def gradient(X: Any, y: ArrayLike, w: ArrayLike) -> np.ndarray:
    """The gradient of the mean log loss."""
    source = _source(X, y)
    return _sums(source, w).gradient / source.n_rows


def sample_gradients(X: Any, y: ArrayLike, w: ArrayLike) -> Any:
    """(p_i - y_i) * x_i, one row per sample; sparse where X is."""
    source = _source(X, y)
    gradients, total = rowwise.row_gradients(source, arguments.coefficients(w, source.n_columns))
    if not np.isfinite(total):
        arguments.refuse_overflow(source.table)
    return gradients


def hessian(X: Any, y: ArrayLike, w: ArrayLike) -> np.ndarray:
    """The Hessian of the mean log loss."""
    source = _source(X, y)
    total = _sums(source, w, hessian=True).curvature
    if total is None or not np.isfinite(total.trace()):
        arguments.refuse_overflow(source.table)
    return total / source.n_rows


def gradient_descent(
    X: Any,
    y: ArrayLike,
    *,
    step: float | Decay | None = None,
    iterations: int = 500,
    reduction: str = "mean",
    rule: str = "plain",
    start: ArrayLike | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    record_every: int | None = None,
    progress: bool = False,
) -> Result:
    """Step against the gradient of all rows, `iterations` times.

    `step` is a number or a `Decay`. With None, the "plain" rule takes a step from the data's scale
    that lowers the loss, and "adam", "rmsprop" and "adagrad" take PyTorch's default rate.
    `reduction="sum"` adds the rows' gradients instead of averaging them.

    The run begins at `start` (zeros), and ends early once no entry of the mean gradient exceeds
    `tol` or after `time_limit` seconds. Its history has a record every `record_every` updates; by
    default one a pass, thinned in long runs. `progress` draws a bar.
    """
    source = _source(X, y)
    n, d = source.n_rows, source.n_columns
    settings = Steps(step, rule, reduction)
    limit = arguments.count("iterations", iterations, 0)
    run = Run(source.table, d, limit, start, tol, time_limit, record_every, progress)
    pace = _pace(source, settings, Batches(n, n))
    return run.solve(
        lambda w, shrinkage: first_order.gradient_descent(source, run, w, pace(shrinkage), rule),
        partial(rowwise.mean_losses, source),
        safe_step=settings.from_data,
    )


def sgd(
    X: Any,
    y: ArrayLike,
    *,
    epochs: int = 150,
    updates: int | None = None,
    step: float | Decay | None = None,
    batch_size: int = 1,
    replace: bool = False,
    reduction: str = "mean",
    rule: str = "plain",
    seed: int | None = 0,
    start: ArrayLike | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    record_every: int | None = None,
    progress: bool = False,
) -> Result:
    """Step against the gradient of one random batch after another.

    `updates` overrides `epochs`. Each row is used once an epoch, unless `replace` is set: then each
    batch is drawn afresh, its rows distinct. `tol` is tested after each epoch. The other arguments
    are those of `gradient_descent`.
    """
    source = _source(X, y)
    n, d = source.n_rows, source.n_columns
    settings = Steps(step, rule, reduction)
    batches, limit = sgd_batches(n, epochs, updates, batch_size, replace)
    run = Run(
        source.table, d, limit, start, tol, time_limit, record_every, progress, batches.per_epoch
    )
    pace = _pace(source, settings, batches)
    return run.solve(
        lambda w, shrinkage: first_order.sgd(source, run, w, pace(shrinkage), rule, batches, seed),
        partial(rowwise.mean_losses, source),
        safe_step=settings.from_data,
    )


def newton(
    X: Any,
    y: ArrayLike,
    *,
    damped: bool = True,
    iterations: int = 100,
    start: ArrayLike | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    record_every: int | None = None,
    progress: bool = False,
) -> Result:
    """Step to the minimum of the loss's quadratic model, until it is the loss's own minimum.

    The damped method converges from any start: it leaves a start that is worse than zeros for
    zeros, and halves a step until the loss falls. `damped=False` takes the pseudo-inverse step as
    it is. The other arguments are those of `gradient_descent`.
    """
    source = _source(X, y)
    limit = arguments.count("iterations", iterations, 0)
    run = Run(source.table, source.n_columns, limit, start, tol, time_limit, record_every, progress)
    method = Newton(source, damped)
    with single_threaded_blas():
        return run.solve(lambda w, _: method.descend(run, w), partial(rowwise.mean_losses, source))


def _source(X: Any, y: ArrayLike) -> MemorySource:
    table = as_table(X)
    arguments.check_shape((table.n_rows, table.n_columns))
    given = readable(arguments.vector("y", y, table.n_rows, "rows"), "y")
    labels = np.empty(table.n_rows, np.uint8)  # the pass then saves what the check has cost

    def narrow(spans: Spans) -> bool:
        return all(narrow_labels(given[first:last], labels[first:last]) for first, last in spans)

    if not all(map_pieces(narrow, table.n_rows, _LABEL_COST)):
        arguments.labels(given, table.n_rows)  # names the row
    return MemorySource(table, labels)


def _sums(source: MemorySource, w: ArrayLike, hessian: bool = False) -> Sums:
    sums = rowwise.plain_sums(source, arguments.coefficients(w, source.n_columns), hessian)
    if not np.isfinite(sums.loss):
        arguments.refuse_overflow(source.table)
    return sums


def _pace(source: MemorySource, settings: Steps, batches: Batches) -> Callable[[float], Pace]:
    """The step's schedule, for any factor on it."""

    def row_lengths() -> tuple[float, float]:
        table, matrix = source.table, source.table.sparse
        if matrix is not None and not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()  # the parts of a repeated entry have too small a sum of squares
            table = Table(table.dense, matrix)
        return rowwise.row_lengths(MemorySource(table, source.labels), np.ones(table.n_columns + 1))

    a, floor, fade = settings.schedule(batches, source.n_columns, row_lengths)
    return lambda factor: Pace(
        factor * a, factor * floor, fade, batches.per_epoch, settings.averaged
    )
