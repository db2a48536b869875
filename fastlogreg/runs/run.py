"""One call of a textbook solver: its count, its clock, its history and its verdict."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..progress import progress_bar
from ..status import Status
from . import arguments
from .result import History, Result

# Without `record_every`, a history is thinned to at most this many records and values.
MOST_RECORDS = 1000
MOST_RECORDED_VALUES = 1 << 21
# A loss counts as having risen only by more than rounding can explain.
ROUNDING = 1e-12
# SGD's noise can outweigh all that there is to gain; a default step is then tried smaller.
SHRINKAGES = (1.0, 1 / 8, 1 / 64, 1 / 512)
# Nanoseconds between reports from a compiled loop: calls from Python against a prompt stop.
BURST_COST, BURSTS_IN_LIMIT = 5e6, 50

MESSAGES = {
    Status.CONVERGED: "Converged after {} updates.",
    Status.ITERATION_LIMIT: "Ran all {} updates.",
    Status.TIME_LIMIT: "Reached the time limit after {} updates.",
    Status.SEPARATED: "After {} updates the classes are separated: the loss has no minimum.",
    Status.STALLED: "No step lowers the loss after {} updates.",
}
ADVICE = " Use a smaller step or the default one, or standardise the columns."


class Run:
    """A solver's loop goes on while `going` is true, and reports each move through `moved`."""

    def __init__(
        self,
        X: Any,
        n_columns: int,
        limit: int,
        start: ArrayLike | None,
        tol: float | None,
        time_limit: float | None,
        record_every: int | None,
        progress: bool,
        per_epoch: int = 1,
    ) -> None:
        self._X, self.limit, self.per_epoch, self._progress = X, limit, per_epoch, progress
        self.start = arguments.coefficients(start, n_columns, "start")
        self.tol = None if tol is None else arguments.amount("tol", tol)
        self._seconds = np.inf if time_limit is None else arguments.amount("time_limit", time_limit)
        if record_every is None:
            self._first_every = per_epoch
            self._most: float = min(MOST_RECORDS, max(2, MOST_RECORDED_VALUES // n_columns))
        else:
            self._first_every = arguments.count("record_every", record_every, 1)
            self._most = np.inf

    def _reset(self) -> None:
        self.done, self.every, self.going = 0, self._first_every, self.limit > 0
        self._status = Status.ITERATION_LIMIT
        self._coef, self._now = self.start, perf_counter() - self._began
        self._coefs, self._times = [self.start], [self._now]
        self._known_costs: dict[int, float] = {}

    def stop(self, status: Status) -> None:
        self._status, self.going = status, False

    def test(self, gradient: np.ndarray) -> bool:
        """Stop, and say so, if no entry of the mean loss's gradient exceeds `tol`."""
        if self.tol is None or not np.abs(gradient).max() <= self.tol:
            return False
        self.stop(Status.CONVERGED)
        return True

    def note_cost(self, cost: float) -> None:
        """Spare the history a pass: the loop has the loss at its present coefficients."""
        if self.done % self.every == 0:
            self._known_costs[self.done] = cost

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """Compiling a kernel is no part of a solver's time."""
        stopped = perf_counter()
        yield
        self._began += perf_counter() - stopped

    def room(self, update_cost: float, least_cost: float) -> int:
        """How many updates the loop may make before it reports. Costs are rough nanoseconds."""
        cost = max(least_cost, min(BURST_COST, self._seconds * 1e9 / BURSTS_IN_LIMIT))
        return int(min(1 + cost / update_cost, self.limit - self.done, self._most * self.every))

    def moved(self, coef: np.ndarray, count: int = 1, trace: np.ndarray | None = None) -> None:
        """Count updates that ended at `coef`.

        Several at once come with a `trace`: the coefficients at each multiple of `every` on the
        way. Its times are interpolated.
        """
        before, then = self.done, self._now
        self.done += count
        self._coef, self._now = coef, perf_counter() - self._began
        if self.done // self.every > before // self.every:
            if trace is None:
                self._coefs.append(coef.copy())
                self._times.append(self._now)
            else:
                reached = np.arange(self.every - before % self.every, count + 1, self.every)
                self._coefs.extend(trace[: len(reached)])
                self._times.extend((then + (self._now - then) * reached / count).tolist())
            while len(self._coefs) - 1 > self._most:
                self._coefs, self._times = self._coefs[::2], self._times[::2]
                self.every *= 2
            if not np.isfinite(coef).all():
                self.stop(Status.DIVERGED)
        self._advance(count, None)
        if self.done >= self.limit:
            self.going = False
        elif self._now >= self._seconds:
            self.stop(Status.TIME_LIMIT)

    def solve(
        self,
        loop: Callable[[np.ndarray, float], None],
        costs: Callable[[np.ndarray], np.ndarray],
        *,
        safe_step: bool = False,
    ) -> Result:
        """Run `loop(start, factor on the step)`; `costs` gives the loss of each row of a matrix."""
        self._began = perf_counter()
        for shrinkage in SHRINKAGES if safe_step else (1.0,):
            self._reset()
            with np.errstate(all="ignore"):
                with progress_bar(self._progress, "updates", self.limit) as self._advance:
                    loop(self.start.copy(), shrinkage)
                result = self._verdict(costs)
            if result.status != Status.DIVERGED:
                return result
            if self._now >= self._seconds:
                break
        if safe_step:
            timed_out = self._now >= self._seconds
            self._reset()
            self.stop(Status.TIME_LIMIT if timed_out else Status.STALLED)
            return self._verdict(costs)
        warnings.warn(result.message, RuntimeWarning, stacklevel=3)
        return result

    def _verdict(self, costs: Callable[[np.ndarray], np.ndarray]) -> Result:
        iterations = np.arange(len(self._coefs)) * self.every
        if iterations[-1] < self.done:
            iterations = np.append(iterations, self.done)
            self._coefs.append(self._coef)
            self._times.append(self._now)
        coefs = np.array(self._coefs)
        cost = np.array([self._known_costs.get(update, np.nan) for update in iterations.tolist()])
        if (unknown := np.isnan(cost)).any():
            cost[unknown] = costs(coefs[unknown])

        finite = np.isfinite(cost) & np.isfinite(coefs).all(axis=1)
        kept = len(cost) if finite.all() else int(finite.argmin())
        if kept < len(cost):
            arguments.refuse_cells(self._X)
            if kept == 0:
                raise ValueError("The loss overflows at start: X or start is too large.")
            status = Status.DIVERGED
            message = (
                f"Diverged: the numbers had overflowed by update {iterations[kept]}, so the result"
                f" is that of update {iterations[kept - 1]}.{ADVICE}"
            )
        elif cost[-1] > cost[0] * (1 + ROUNDING):
            status = Status.DIVERGED
            message = f"Diverged: the loss rose from {cost[0]:.4g} to {cost[-1]:.4g}.{ADVICE}"
        else:
            status, message = self._status, MESSAGES[self._status].format(self.done)

        iterations, seconds = iterations[:kept], np.array(self._times[:kept])
        history = History(
            cost[:kept], coefs[:kept], seconds, iterations, iterations / self.per_epoch
        )
        return Result(coefs[kept - 1].copy(), status, int(iterations[-1]), message, history)
