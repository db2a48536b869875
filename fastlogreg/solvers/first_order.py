"""The textbook's gradient descent and SGD: compiled bursts of updates, reported to a `Run`."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..kernels.rules import Pace, Rule, descend_once
from ..kernels.simd import aligned_zeros
from ..kernels.threads import INLINE_COST, thread_count
from ..runs import steps
from ..runs.order import Batches
from ..runs.run import Run
from ..sources import costs
from ..sources.memory import MemorySource
from ..sources.rowwise import pack_lines, plain_sums, unpack_lines
from ..sources.stepping import Stepper, iterate
from ..status import Status

_SHUFFLE_COST = 8.0  # nanoseconds a row
_COLUMN_COST = 50.0  # a burst lasts this long for each column, so that unpacking is a small part

# keep_mean, keep_square, gain and eps of `Rule`.
_CONSTANTS = {
    "plain": (0.0, 0.0, 0.0, 0.0),
    "adam": (steps.ADAM_BETA1, steps.ADAM_BETA2, 1 - steps.ADAM_BETA2, steps.ADAM_EPS),
    "rmsprop": (0.0, steps.RMSPROP_ALPHA, 1 - steps.RMSPROP_ALPHA, steps.RMSPROP_EPS),
    "adagrad": (0.0, 1.0, 1.0, steps.ADAGRAD_EPS),
}


def new_rule(name: str, size: int) -> Rule:
    """A rule before its first update, for `size` packed coefficients."""
    adaptive = name != "plain"
    filled = np.zeros(2) if name == "adam" else np.ones(2)
    mean, square = (aligned_zeros(size if adaptive else 0) for _ in range(2))
    return Rule(adaptive, *_CONSTANTS[name], filled, mean, square)


def shuffled(batches: Batches, rng: np.random.Generator, updates: int) -> Generator[np.ndarray]:
    """`batches.blocks`, with the next one drawn on another thread while this one is used."""
    blocks = batches.blocks(rng, updates)
    short = updates <= batches.per_epoch or updates * batches.size * _SHUFFLE_COST < 4 * INLINE_COST
    if short or thread_count() == 1:
        yield from blocks
        return
    block = next(blocks, None)
    with ThreadPoolExecutor(1, "fastlogreg-shuffle") as pool:
        while block is not None:
            following = pool.submit(next, blocks, None)
            yield block
            block = following.result()


class _Bursts:
    """Packed coefficients on their way through a run."""

    def __init__(self, source: MemorySource, run: Run, start: np.ndarray) -> None:
        self._table, self._run = source.table, run
        self.coef = pack_lines(self._table, start[None])[0]

    def plan(self, update_cost: float, most: int) -> tuple[int, np.ndarray]:
        """The length of the next burst, and room for its records and its end."""
        run = self._run
        count = min(run.room(update_cost, _COLUMN_COST * len(self.coef)), most)
        lines = -(-(run.done % run.every + count) // run.every)
        return count, np.empty((lines, len(self.coef)))

    def report(self, count: int, trace: np.ndarray, end: np.ndarray) -> np.ndarray:
        w = unpack_lines(self._table, end)
        self._run.moved(w, count, unpack_lines(self._table, trace))
        return w


def gradient_descent(source: MemorySource, run: Run, w: np.ndarray, pace: Pace, name: str) -> None:
    pass_cost = source.n_rows * costs.row_cost(source)
    bursts = _Bursts(source, run, w)
    coef, rule = bursts.coef, new_rule(name, len(bursts.coef))
    if pass_cost >= INLINE_COST:
        return _descend_by_passes(source, run, coef, pace, rule)
    with run.clock_stopped():
        iterate(source, coef, pace, rule, None, 0, 0, 1, np.empty((0, 0)))
    while run.going:
        count, trace = bursts.plan(pass_cost + len(coef), run.limit)
        made = iterate(source, coef, pace, rule, run.tol, run.done, count, run.every, trace)
        bursts.report(made, trace, coef)
        if made < count:
            run.stop(Status.CONVERGED)


def _descend_by_passes(
    source: MemorySource, run: Run, coef: np.ndarray, pace: Pace, rule: Rule
) -> None:
    """For a table that is worth threads: each iteration is a call of the fused pass."""
    table, n_rows = source.table, source.n_rows
    w = unpack_lines(table, coef)
    with run.clock_stopped():
        plain_sums(source.sample(1), w)
        descend_once(pace, new_rule("plain", 0), 0, 1, np.zeros(0), np.zeros(0))
    while run.going:
        sums = plain_sums(source, w)
        run.note_cost(sums.loss / n_rows)
        if run.test(sums.gradient / n_rows):
            return
        descend_once(pace, rule, run.done, n_rows, pack_lines(table, sums.gradient[None])[0], coef)
        w = unpack_lines(table, coef)
        run.moved(w)


def sgd(
    source: MemorySource,
    run: Run,
    w: np.ndarray,
    pace: Pace,
    name: str,
    batches: Batches,
    seed: int | None,
) -> None:
    bursts, per_epoch = _Bursts(source, run, w), batches.per_epoch
    size = len(bursts.coef)
    stepper = Stepper(source, new_rule(name, size), size, None, batches.size, batches.last_size)
    with run.clock_stopped():
        stepper.update(bursts.coef, pace, np.empty(0, np.int64), 0, 0)
        if run.tol is not None:
            plain_sums(source.sample(1), w)
    for block in shuffled(batches, np.random.default_rng(seed), run.limit):
        begin, end = run.done, run.done + len(block) * per_epoch
        while run.going and run.done < end:
            epoch, position = divmod(run.done - begin, per_epoch)
            order = block.ravel()[epoch * block.shape[1] + position * batches.size :]
            most = end - run.done if run.tol is None else per_epoch - position
            count, trace = bursts.plan(stepper.update_cost, most)
            stepper.update(bursts.coef, pace, order, run.done, count, run.every, trace)
            w = bursts.report(count, trace, trace[-1])
            if run.tol is not None and run.done % per_epoch == 0:
                sums = plain_sums(source, w)
                run.note_cost(sums.loss / source.n_rows)
                run.test(sums.gradient / source.n_rows)
        if not run.going:
            return
