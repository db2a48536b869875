"""SGD on the estimators' objective: one pass over new rows, or many passes to the optimum.

Steps are taken as if the columns were centred and scaled, so that the data's units do not matter.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels.proximal_steps import Proximal, settle_all
from ..kernels.rules import Pace
from ..runs.order import Batches, permutations
from ..runs.run import BURST_COST, ROUNDING
from ..runs.steps import STEADY_UPDATES
from ..sources.base import LARGEST_VALUE
from ..sources.memory import MemorySource
from ..sources.rowwise import column_moments, row_lengths
from ..sources.stepping import Stepper
from ..status import Status
from .first_order import new_rule, shuffled
from .penalty import Penalty, Terms
from .solution import Solution, recentred

State = dict[str, Any]  # numbers and arrays, so that it pickles as plain values

_SURVEY_PASSES = 2  # one for the columns and one for the rows
LEARN_PASSES = _SURVEY_PASSES + 1.0

# No value lies more than this many of its column's units from the centre: rare and heavy-tailed
# columns learn more slowly, so that their rows do not set a tiny step for all.
_FARTHEST = 5.0
_STEP = 0.5  # times one over the steepest row's curvature: progress against noise
_PLAUSIBLE_EFFECT = 4.0  # of one unit of a column on a score
_ROUND_COST = 2e6  # nanoseconds; small data makes several epochs between exact gradients


def new_state(n_rows: int = 0, weight: float = 0.0) -> State:
    """For coefficients that were learnt from this many rows, of this total weight."""
    columns = {"surveyed": 0.0, "centre": 0.0, "scatter": 0.0, "peak": 0.0, "longest": 0.0}
    return {"rows": n_rows, "weight": weight, **columns}


def _units(state: State) -> np.ndarray:
    """Each column's unit; 0 while it has been constant."""
    return np.sqrt(np.maximum(state["scatter"] / state["surveyed"], state["peak"] / _FARTHEST**2))


def _survey(source: MemorySource, state: State, intercept: bool) -> State:
    """The state with the rows of `source` counted in. Only dense columns are centred."""
    weight = float(source.class_weights.sum())
    centred = intercept & (np.arange(source.n_columns) < source.n_dense)
    centre = np.where(centred, state["centre"] if state["surveyed"] else source.profile.centre, 0)
    sums, squares, peaks = column_moments(source, centre)
    if not squares.max() <= LARGEST_VALUE**2:
        source.check_values()
    surveyed = state["surveyed"] + weight
    shift = centred * sums / surveyed
    return state | {
        "rows": state["rows"] + source.n_rows,
        "weight": state["weight"] + weight,
        "surveyed": surveyed,
        "centre": centre + shift,
        "scatter": state["scatter"] + squares - surveyed * shift**2,
        "peak": np.maximum(state["peak"], peaks),
    }


class _Walker:
    """Proximal SGD on a source. Coefficients are for centred columns, with the intercept last."""

    def __init__(
        self, source: MemorySource, penalty: Penalty, intercept: bool, state: State
    ) -> None:
        self.source, self.weight, self.centre = source, state["weight"], state["centre"]
        self.terms = terms = Terms(penalty, (source.n_outputs, source.n_columns + 1))
        units = _units(state)
        self.rates = rates = np.append(np.where(units > 0, units, 1) ** -2.0, intercept)
        per_weight = state["rows"] / self.weight
        self.longest = max(
            state["longest"], per_weight * row_lengths(source, rates, self.centre)[0]
        )
        self.step = _STEP * (4 if source.n_outputs == 1 else 2) / (self.longest or 1)
        size = len(self._pack(0.0))
        self._proximal = Proximal(
            self._pack(rates),
            l2=self._pack(terms.l2.reshape(terms.shape) * rates / self.weight),
            smooth=terms.smooth,
            l1=self._pack(terms.l1.reshape(terms.shape) * rates / self.weight),
            lower=self._pack(-np.inf if terms.smooth else terms.lower.reshape(terms.shape)),
            upper=self._pack(np.inf if terms.smooth else terms.upper.reshape(terms.shape)),
            anchor=np.zeros(0),
            drift=np.zeros(0),
            clock=np.zeros(1),
            settled=np.zeros(1 + source.table.n_sparse),
            per_weight=per_weight,
        )
        self.stepper = Stepper(source, new_rule("plain", size), size, self.centre)

    def _pack(self, values: Any) -> np.ndarray:
        values = np.broadcast_to(values, self.terms.shape)
        return self.source.table.pack(values[:, :-1], values[:, -1])

    def walk(
        self,
        w: np.ndarray,
        order: np.ndarray,
        first: int = 0,
        fade: float = 0.0,
        gradient: np.ndarray | None = None,
    ) -> np.ndarray:
        """An update for each row of `order`. The exact `gradient` at `w` reduces their noise."""
        source, proximal, coef = self.source, self._proximal, self._pack(w)
        proximal.clock[:] = proximal.settled[:] = 0
        if gradient is not None:
            drift = self._pack(gradient * self.rates / self.weight)
            proximal = proximal._replace(anchor=coef.copy(), drift=drift)
        order = order if source.rows is None else source.rows[order]
        pace = Pace(0.0, self.step, fade, 1, True)
        burst = 1 + int(BURST_COST / self.stepper.update_cost)
        for done in range(0, len(order), burst):
            rows = order[done : done + burst]
            self.stepper.update(coef, pace, rows, first + done, len(rows), terms=proximal)
        settle_all(proximal, coef, source.table.width, source.n_outputs)
        return source.table.unpack(coef, source.n_outputs)

    def inspect(self, w: np.ndarray) -> tuple[float, float, np.ndarray, float]:
        """Objective, loss, the loss's gradient, and the scaled slope's square, all as sums."""
        sums, terms, flat = self.source.evaluate(w, self.centre), self.terms, w.ravel()
        value = sums.loss + terms.l2 @ flat**2 / 2 + terms.kinks(flat)
        slope = terms.least_subgradient(flat, sums.gradient.ravel() + terms.l2 * flat)
        steepness = (slope.reshape(w.shape) ** 2 * self.rates).sum() / self.weight
        return value, sums.loss, sums.gradient, steepness

    def begin(self, start: np.ndarray | None) -> np.ndarray:
        """`start` for centred columns or, without one, the classes' shares alone."""
        if start is None:
            logs = np.log(self.source.class_weights * self._proximal.per_weight + 0.5)
            w = np.zeros(self.terms.shape)
            w[:, -1] = logs[1] - logs[0] if len(w) == 1 else logs - logs.mean()
        else:
            w = recentred(start, self.centre)
        w[:, -1] *= self.rates[-1]
        return self.terms.clip(w.ravel()).reshape(w.shape)


def learn(
    source: MemorySource,
    penalty: Penalty,
    intercept: bool,
    start: np.ndarray | None,
    state: State,
    rng: np.random.Generator,
) -> tuple[np.ndarray, State]:
    """One shuffled pass, on the objective of all the rows so far. Coefficients are uncentred."""
    if not source.class_weights.any():
        return np.zeros((source.n_outputs, source.n_columns + 1)) if start is None else start, state
    before, state = state, _survey(source, state, intercept)
    if start is not None and before["surveyed"]:
        # A coefficient learnt while its column seemed narrow would now swamp all the others.
        effects = np.maximum(np.abs(start[:, :-1]) * _units(before), _PLAUSIBLE_EFFECT)
        with np.errstate(divide="ignore", invalid="ignore"):
            limits = np.where(_units(before) > 0, effects / _units(state), np.inf)
        start = recentred(start, before["centre"])
        start[:, :-1] = np.clip(start[:, :-1], -limits, limits)
        start = recentred(start, -before["centre"])
    walker = _Walker(source, penalty, intercept, state)
    fade = 1 / (STEADY_UPDATES + source.n_columns)
    (order,) = permutations(rng, source.n_rows, 1)
    w = walker.walk(walker.begin(start), order, before["rows"], fade)
    return recentred(w, -walker.centre), state | {"longest": walker.longest}


def solve_by_sgd(
    source: MemorySource,
    penalty: Penalty,
    *,
    intercept: bool,
    tol: float,
    max_iterations: int,
    start: np.ndarray | None,
    report: Callable[[float], None],
    rng: np.random.Generator,
) -> Solution:
    """Rounds of variance-reduced SGD (SVRG), which reaches the optimum with a constant step.

    It has converged when the last round's gain, and the gain that the slope still promises, are
    both within a relative `tol`. A round that raises the objective is undone, and the step halved.
    """
    n_rows = source.n_rows
    walker = _Walker(source, penalty, intercept, _survey(source, new_state(), intercept))
    w = walker.begin(start)
    value, loss, gradient, _ = walker.inspect(w)
    epochs = math.ceil(_ROUND_COST / (n_rows * walker.stepper.update_cost))
    blocks = shuffled(Batches(n_rows, 1), rng, 2**62)
    status, rounds, passes = Status.ITERATION_LIMIT, 0, _SURVEY_PASSES + 1
    while rounds < max_iterations and status is not Status.CONVERGED:
        order = next(blocks)[:epochs]
        trial = walker.walk(w, order.ravel(), gradient=gradient)
        rounds, passes = rounds + 1, passes + len(order) + 1
        new_value, new_loss, new_gradient, steepness = walker.inspect(trial)
        if new_value <= value * (1 + ROUNDING):
            if steepness <= tol * new_value and value - new_value <= max(tol, ROUNDING) * value:
                status = Status.CONVERGED
            w, value, loss, gradient = trial, new_value, new_loss, new_gradient
        else:
            walker.step /= 2
        report(value)
    blocks.close()
    coef = recentred(w, -walker.centre)
    intercepts = coef[:, -1] - (coef[:, -1].mean() if len(coef) > 1 else 0)
    return Solution(
        coef[:, :-1].copy(), intercepts, status, rounds, passes, loss, walker.centre, w, None
    )
