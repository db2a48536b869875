"""Logistic regression in plain NumPy, to be read as a textbook and to check the compiled code.

Each function has the signature of its compiled twin in `fastlogreg` and, for the same seed, sees
the rows in the same order. X is used as given, y is 0 or 1, and there is no penalty.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .runs import arguments, steps
from .runs.order import Batches, sgd_batches
from .runs.result import Result
from .runs.run import ROUNDING, Run
from .runs.steps import Decay, Schedule, Steps
from .sources.base import LARGEST_VALUE
from .sources.costs import refuse_oversized
from .sources.table import as_table
from .status import Status

__all__ = [
    "Decay",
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


def sigmoid(z: ArrayLike) -> Any:
    """1 / (1 + exp(-z))."""
    z = arguments.real_array("z", z)
    with np.errstate(over="ignore"):
        p = _sigmoid(z.astype(np.float64, copy=False))
    return p.astype(np.float32) if z.dtype == np.float32 else p


def loss(X: Any, y: ArrayLike, w: ArrayLike) -> float:
    """The mean log loss."""
    return float(_apply(_loss, X, y, w))


def log_likelihood(X: Any, y: ArrayLike, w: ArrayLike) -> float:
    """The sum of the log probabilities of the labels."""
    return -loss(X, y, w) * np.shape(X)[0]


def gradient(X: Any, y: ArrayLike, w: ArrayLike) -> np.ndarray:
    """The gradient of the mean log loss."""
    return _apply(lambda X, y, z: X.T @ _residuals(y, z) / len(y), X, y, w)


def sample_gradients(X: Any, y: ArrayLike, w: ArrayLike) -> Any:
    """(p_i - y_i) * x_i, one row per sample; sparse where X is."""
    return _apply(lambda X, y, z: _scale_rows(X, _residuals(y, z)), X, y, w)


def hessian(X: Any, y: ArrayLike, w: ArrayLike) -> np.ndarray:
    """The Hessian of the mean log loss."""
    return _apply(_hessian, X, y, w)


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
    """Step against the gradient of all rows, `iterations` times."""
    X, y = _data(X, y)
    n, d = X.shape
    settings = Steps(step, rule, reduction)
    limit = arguments.count("iterations", iterations, 0)
    run = Run(X, d, limit, start, tol, time_limit, record_every, progress)
    schedule = settings.schedule(Batches(n, n), d, partial(_row_lengths, X))

    def loop(w: np.ndarray, shrinkage: float) -> None:
        direction = _rule(rule)
        while run.going:
            total = X.T @ _residuals(y, X @ w)
            mean = total / n
            if run.test(mean):
                break
            rate = shrinkage * _rate(schedule, run.done, 1)
            w = w - rate * direction(mean if settings.averaged else total)
            run.moved(w)

    return run.solve(loop, partial(_costs, X, y), safe_step=settings.from_data)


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
    """Step against the gradient of one random batch after another."""
    X, y = _data(X, y)
    n, d = X.shape
    settings = Steps(step, rule, reduction)
    batches, limit = sgd_batches(n, epochs, updates, batch_size, replace)
    per_epoch = batches.per_epoch
    run = Run(X, d, limit, start, tol, time_limit, record_every, progress, per_epoch)
    schedule = settings.schedule(batches, d, partial(_row_lengths, X))

    def draws() -> Iterator[np.ndarray]:
        for block in batches.blocks(np.random.default_rng(seed), limit):
            for order in block:
                for first in range(0, len(order), batches.size):
                    yield order[first : first + batches.size]

    def loop(w: np.ndarray, shrinkage: float) -> None:
        direction, batch_rows = _rule(rule), draws()
        while run.going:
            rows = next(batch_rows)
            batch = X[rows]
            total = batch.T @ _residuals(y[rows], batch @ w)
            rate = shrinkage * _rate(schedule, run.done, per_epoch)
            w = w - rate * direction(total / len(rows) if settings.averaged else total)
            run.moved(w)
            if tol is not None and run.done % per_epoch == 0:
                run.test(X.T @ _residuals(y, X @ w) / n)

    return run.solve(loop, partial(_costs, X, y), safe_step=settings.from_data)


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
    """Step to the minimum of the loss's quadratic model, until it is the loss's own minimum."""
    X, y = _data(X, y)
    n, d = X.shape
    limit = arguments.count("iterations", iterations, 0)
    run = Run(X, d, limit, start, tol, time_limit, record_every, progress)
    _row_lengths(X)  # refuses values that are not finite or are too large
    steepest = _hessian(X, y, np.zeros(n))  # the curvature is greatest at zero
    scale = np.sqrt(steepest.diagonal())
    scale[scale == 0] = 1

    def loop(w: np.ndarray, _: float) -> None:
        while run.going:
            z = X @ w
            cost, g, H = _loss(X, y, z), X.T @ _residuals(y, z) / n, _hessian(X, y, z)
            if run.test(g):
                return
            if cost * n < steps.SEPARATED_LOSS:
                return run.stop(Status.SEPARATED)
            if damped and not cost <= np.log(2) * (1 + ROUNDING):
                w = np.zeros(d)  # better, and no curvature has underflowed there
                run.moved(w)
                continue
            if not np.isfinite(cost):
                return
            size = 1 + np.abs(w * scale).max()
            slope, reach = np.abs(g / scale).max(), steps.NEWTON_REACH * size
            step = _solve(H, g)
            unexplained = np.abs((g - H @ step) / scale).max()
            if not unexplained <= slope / 2 + ROUNDING:  # H has underflowed
                step = _solve(H + slope / reach * steepest, g)
            step /= max(1, np.abs(step * scale).max() / reach)
            last = np.abs(step * scale).max() <= steps.NEWTON_LAST_STEP * size
            last &= g @ step <= steps.NEWTON_LAST_FALL * cost
            if not damped:
                step = np.linalg.pinv(H) @ g
            elif not last:
                for _ in range(steps.NEWTON_HALVINGS):
                    enough = cost * (1 + ROUNDING) - steps.ARMIJO * (g @ step)
                    if _loss(X, y, X @ (w - step)) <= enough:
                        break
                    step = step / 2
                else:
                    return run.stop(Status.STALLED)
            w = w - step
            run.moved(w)
            if last:
                run.stop(Status.CONVERGED)

    return run.solve(loop, partial(_costs, X, y))


def _sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


def _residuals(y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """p - y. Written as the chance of the other label, it is not lost where p rounds to 1."""
    sign = 1 - 2 * y
    return sign * _sigmoid(sign * z)


def _loss(X: Any, y: np.ndarray, z: np.ndarray) -> float:
    return np.logaddexp(0, (1 - 2 * y) * z).mean()


def _costs(X: Any, y: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    return np.array([_loss(X, y, X @ w) for w in coefs])


def _hessian(X: Any, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    refuse_oversized(f"The Hessian of {X.shape[1]:,} coefficients", 8 * X.shape[1] ** 2)
    H = X.T @ _scale_rows(X, _sigmoid(z) * _sigmoid(-z)) / len(y)
    return H.toarray() if sparse.issparse(H) else H


def _scale_rows(X: Any, factors: np.ndarray) -> Any:
    return sparse.diags_array(factors) @ X if sparse.issparse(X) else factors[:, None] * X


def _solve(H: np.ndarray, g: np.ndarray) -> np.ndarray:
    """The pseudo-inverse step, in units that give H a diagonal of ones."""
    unit = np.sqrt(H.diagonal())
    unit[unit == 0] = 1
    inverse = np.linalg.pinv(H / unit / unit[:, None], rtol=steps.ALIASED, hermitian=True)
    return inverse @ (g / unit) / unit


def _rate(schedule: Schedule, update: int, per_epoch: int) -> float:
    epoch, position = divmod(update, per_epoch)
    return (
        schedule.a / (1 + epoch + position) + schedule.floor / (1 + schedule.fade * update) ** 0.5
    )


def _rule(name: str) -> Callable[[np.ndarray], np.ndarray]:
    """A function from each gradient in turn to the direction that is stepped against."""
    mean: Any = 0.0
    square: Any = 0.0
    clock = count(1)

    def adam(g: np.ndarray) -> np.ndarray:
        nonlocal mean, square
        t, beta1, beta2 = next(clock), steps.ADAM_BETA1, steps.ADAM_BETA2
        mean = beta1 * mean + (1 - beta1) * g
        square = beta2 * square + (1 - beta2) * g**2
        return mean / (1 - beta1**t) / (np.sqrt(square / (1 - beta2**t)) + steps.ADAM_EPS)

    def rmsprop(g: np.ndarray) -> np.ndarray:
        nonlocal square
        square = steps.RMSPROP_ALPHA * square + (1 - steps.RMSPROP_ALPHA) * g**2
        return g / (np.sqrt(square) + steps.RMSPROP_EPS)

    def adagrad(g: np.ndarray) -> np.ndarray:
        nonlocal square
        square = square + g**2
        return g / (np.sqrt(square) + steps.ADAGRAD_EPS)

    return {"adam": adam, "rmsprop": rmsprop, "adagrad": adagrad}.get(name, lambda g: g)


def _row_lengths(X: Any) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        squares = (X * X).sum(axis=1)
    if not squares.max() <= LARGEST_VALUE**2:
        arguments.refuse_cells(X)
    return squares.max(), squares.mean()


def _data(X: Any, y: ArrayLike) -> tuple[Any, np.ndarray]:
    if sparse.issparse(X):
        X = sparse.csr_array(as_table(X).sparse, dtype=np.float64)  # with its indices checked
    else:
        X = arguments.real_array("X", X).astype(np.float64, copy=False)
    arguments.check_shape(X.shape)
    return X, arguments.labels(y, X.shape[0]).astype(np.float64, copy=False)


def _apply(formula: Callable[..., Any], X: Any, y: ArrayLike, w: ArrayLike) -> Any:
    """`formula(X, y, scores)`, with the arguments checked."""
    X, y = _data(X, y)
    with np.errstate(all="ignore"):
        z = X @ arguments.coefficients(w, X.shape[1])
        if not np.isfinite(z).all():
            arguments.refuse_overflow(X)
        return formula(X, y, z)
