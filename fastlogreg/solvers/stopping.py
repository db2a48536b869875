"""When a fit may say that it has converged.

A small predicted gain is not proof: the curvature behind it can vanish along the step, as it does
past an outlier or under separation. A row's curvature changes by at most `exp(|change in its
score|)`, so the prediction holds if the step moves no score far. That is checked for every row.
"""

import math
from functools import cached_property

import numpy as np

from ..sources.base import Movement
from ..status import Status
from .curvature import BlockCurvature, Curvature
from .line_search import Step
from .objective import Objective, Point

_SAFE_REACH = 0.3  # for the bound on a step's change to any score, which is loose
_SAFE_MEASURED_REACH = 0.02
_COLUMN_ERROR = 1e-4  # that any one coefficient may leave in any score; it matters for rare columns
_AT_ROUNDING = 1e-15  # a relative gain that the objective cannot show
_SEPARATION_GAIN = 1e-7  # in rows' weights: separated rows are by then fitted to this
_SURE_SEPARATION_GAIN = 1e-11
_NO_HARM = 1e-6  # of a separating step's size
_MOVEMENT_PASSES = 1
_INFLATED = 10  # times the curvature that a column's typical values would give
_NEARLY = 1e3  # times the gap that is allowed: from here on, a rough model's steps are recorded
_CALM_STEPS, _CALM_MARGIN = 3, 300


class Reach:
    """How far a step can move any score, from the row sizes that came with a Hessian."""

    def __init__(self, point: Point, spread: np.ndarray) -> None:
        assert point.request is not None
        self.importance, self.farthest = point.request.importance, point.sums.farthest
        self.blocks, self.spread = point.sums.curvature, spread

    @cached_property
    def _extremes(self) -> np.ndarray:
        assert self.importance is not None
        return np.sqrt(self.farthest / self.importance)

    @cached_property
    def _typical(self) -> np.ndarray:
        """Rare columns have no known spread, so they are taken at the size of their non-zeros."""
        assert self.blocks is not None
        sizes = self.blocks.diagonal(0, 1, 2).sum(axis=0) / np.abs(self.blocks[:, -1].sum(axis=0))
        rare = np.append(self.spread, 0) == 1
        return np.where(rare, np.fmin(sizes, self._extremes), np.append(self.spread, 1))

    def bound(self, direction: np.ndarray) -> float:
        """For every row, by the Cauchy-Schwarz inequality."""
        return float(np.linalg.norm(direction.reshape(-1, len(self._extremes)) * self._extremes))

    def of_one_column(self, direction: np.ndarray) -> float:
        """The most that any one coefficient moves the rows in which its column varies."""
        return np.abs(direction.reshape(-1, len(self._typical)) * self._typical).max()


class Judge:
    """Watches one minimisation. `tol` is the gap to the optimum, relative to the objective."""

    def __init__(self, objective: Objective, tol: float) -> None:
        self.objective, self.tol = objective, tol
        self.gains: list[float] = []
        self.ratio = 0.0  # of the last predicted gain to the one before; 0 if there was none
        self.allowed = 0.0  # the gap that no check may exceed, at the last verdict
        self.creeping = False  # whether scores still move far for a gain that no longer shows
        self.separating: np.ndarray | None = None
        self.can_prove = False  # whether complete curvature is within reach, to judge the end by
        self.exact_steps = False  # whether steps come from the exact Hessian, whatever the model
        self.wants_proof = False  # whether a rough model sees no more to gain
        self.wants_fresh = False  # whether only the curvature's age leaves a doubt
        self._suspicions = 0
        self._decrements: list[float] = []
        self._values: list[float] = []

    def watch(self, step: Step) -> None:
        gain = max(-step.slope / 2, 0.0)
        self.ratio = gain / self.gains[-1] if self.gains and self.gains[-1] else 0.0
        self.gains.append(gain)
        self.creeping = self.wants_proof = self.wants_fresh = False

    def e_folds(self, point: Point) -> float:
        """How far the gain has yet to fall, in powers of e."""
        return math.log(max(self.gains[-1] / (self.tol * point.value + 1e-300), 10.0))

    def verdict(
        self, point: Point, step: Step, model: Curvature, reach: Reach, stuck: bool = False
    ) -> Status | None:
        """None means go on. If `stuck`, rounding allows no further step."""
        status = self._verdict(point, step, model, reach, stuck)
        if status is not Status.CONVERGED or self._masked_gain(point, model) <= self.allowed:
            return status
        # An outlier's curvature may have faded since it was gathered, and with it the proof.
        self.wants_fresh = point.request is None
        if self.wants_fresh:
            return None
        return status if model.complete else self._measured_verdict(point, step, True)

    def _masked_gain(self, point: Point, model: Curvature) -> float:
        """The most that one coefficient could gain, were its column's extreme values to go flat."""
        objective = self.objective
        ordinary = model.totals * np.append(objective.spread**2, 1.0)
        inflated = np.flatnonzero(model.diagonal > _INFLATED * ordinary)
        if not inflated.size:
            return 0.0
        pull = objective.terms.least_subgradient(point.w, point.gradient)[inflated]
        return np.max(pull**2 / (ordinary.ravel() + objective.terms.l2)[inflated]) / 2

    def _verdict(
        self, point: Point, step: Step, model: Curvature, reach: Reach, stuck: bool
    ) -> Status | None:
        gain = self.gains[-1]
        tol = max(self.tol, 1e-9) if stuck or self._stagnant() else self.tol
        allowed, self.allowed = tol * point.value, max(tol, 1e-9) * point.value
        if not model.complete:
            return self._rough_verdict(point, step, model, allowed, stuck)
        assert isinstance(model, BlockCurvature)
        trusted = 0 < self.ratio < 0.05  # else the model may be some way off
        small = gain * (1 if trusted else 5) <= allowed
        small = small and gain * model.hidden() <= self.allowed
        tiny = gain < _SEPARATION_GAIN * self.objective.mean_weight and self.ratio > 0.1
        if not (small or tiny):
            return None
        # The step will be taken, and leaves an error smaller than itself by about this factor.
        leftover = math.sqrt(min(self.ratio or 1.0, 1.0))
        settled = gain <= _AT_ROUNDING * point.value or tol > self.tol
        if small and not settled and self.objective.terms.smooth and model.factors[0].singular:
            small = False  # jitter may hide the gain along nearly aliased columns
        if reach.bound(step.direction) < _SAFE_REACH:
            accurate = settled or leftover * reach.of_one_column(step.direction) < _COLUMN_ERROR
            return Status.CONVERGED if small and accurate else None
        if trusted and not settled:  # another step costs less than measuring this one
            return None
        return self._measured_verdict(point, step, small and settled)

    def _stagnant(self) -> bool:
        return len(self.gains) > 12 and min(self.gains[-6:]) > 0.7 * min(self.gains[:-6])

    def _measured_verdict(self, point: Point, step: Step, small: bool) -> Status | None:
        objective = self.objective
        free = objective.terms.unpenalised().reshape(objective.shape)
        may_separate = free[:, :-1].any()
        if not (small or may_separate):
            return None
        reach = self._measure(point, step.direction).reach
        if reach < _SAFE_MEASURED_REACH:
            return Status.CONVERGED if small else None
        if may_separate and self._separates(point, step):
            return Status.SEPARATED
        self.creeping = small and not self._suspicions
        return None

    def _measure(self, point: Point, direction: np.ndarray) -> Movement:
        objective = self.objective
        objective.passes += _MOVEMENT_PASSES
        coef, direction = point.w.reshape(objective.shape), direction.reshape(objective.shape)
        return objective.source.movement(coef, direction, objective.centre)

    def _separates(self, point: Point, step: Step) -> bool:
        """Whether the step, or the fit itself, raises some margins and lowers none."""
        objective, terms = self.objective, self.objective.terms
        whole = point.value < 1e-3 * objective.mean_weight
        direction = (point.w if whole else step.direction) * terms.unpenalised()
        if terms.bounded:
            direction *= np.isinf(np.where(direction > 0, terms.upper, terms.lower))
        movement = self._measure(point, direction)
        # An outlier's margin also grows alone, but on a step that is minute for ordinary rows.
        typical = np.abs(direction.reshape(objective.shape) * np.append(objective.spread, 1)).max()
        harmless = _NO_HARM * min(movement.gain, typical)
        if not movement.near_harm < harmless:
            return False
        self.separating = direction
        self._suspicions += 1
        # Rows that are already decided may be harmed on the way to a finite optimum, so wait.
        sure = (
            self.gains[-1] < _SURE_SEPARATION_GAIN * objective.mean_weight or self._suspicions > 9
        )
        return movement.harm < harmless or sure

    def _rough_verdict(
        self, point: Point, step: Step, model: Curvature, allowed: float, stuck: bool
    ) -> Status | None:
        """A rough model's prediction proves nothing, so it takes a bound or a long calm."""
        objective = self.objective
        if point.value < _SEPARATION_GAIN * objective.mean_weight and self._separates(point, step):
            return Status.SEPARATED
        if self.gains[-1] > _NEARLY * allowed:
            return None
        residual = objective.terms.least_subgradient(point.w, point.gradient)
        if self._gap_bound(point, residual.reshape(objective.shape), model) <= allowed:
            return Status.CONVERGED
        # Without the secants, which one bad step can make far too timid.
        self._decrements.append(max(model.inverse_form(residual) / 2, self.gains[-1]))
        self._values.append(point.value)
        self.wants_proof = self._decrements[-1] <= allowed
        if self.can_prove:
            return None
        # How far the model has understated the gap so far is a guide to how far it does now.
        falls = np.array(self._values) - point.value - 100 * _AT_ROUNDING * point.value
        understated = max(np.max(falls / np.maximum(self._decrements, 1e-300)), 1.0)
        steps = 1 if self.exact_steps else _CALM_STEPS
        recent = max(self._decrements[-1 if stuck else -steps :])
        long_enough = stuck or len(self._decrements) > steps
        calm = long_enough and _CALM_MARGIN * understated * recent <= allowed
        return Status.CONVERGED if calm else None

    def _gap_bound(self, point: Point, residual: np.ndarray, model: Curvature) -> float:
        """The duality gap `|g|**2 / (2 * l2)`, with each intercept moved to its optimum."""
        objective = self.objective
        if not residual.any():
            return 0.0
        l2 = objective.terms.l2[: objective.shape[1] - 1]
        if not l2.all():
            return math.inf
        shifts = residual[:, -1] / np.maximum(model.crossed[:, -1], 1e-200)
        rest = residual[:, :-1] - shifts[:, None] * model.crossed[:, :-1]
        return float(np.vdot(rest, rest / l2) + shifts @ residual[:, -1]) / 2
