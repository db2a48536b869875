"""The one driver loop: propose a step from the curvature model, judge it, take it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..status import Status
from .curvature import BlockCurvature, Curvature, curvature_at
from .line_search import Step, backtrack, stride
from .objective import Objective, Point
from .penalty import Penalty
from .schedule import Schedule
from .secants import Secant, Secants, quasi_newton_step
from .stopping import Judge, Reach
lazy from .by_column import ColumnSteps
lazy from .proximal import proximal_target

# An iteration is a Newton step. Cheaper steps count for less, like those inside Newton-CG.
_STALE_STEP, _ROUGH_STEP = 1 / 4, 1 / 64
_EXACT_TOL = 1e-14  # a Newton step from here ends at rounding
_DISAGREEMENT = 30  # times the allowed gap: what a stale or sampled Hessian may overstate
_NEARLY_SEPARATED = 0.02  # of the null loss; above it, wild steps are outliers' and need no damping
_UPHILL = 1e-10  # of the objective: a slope that no sound model gives
_WILD = 0.01  # of a step; if no more can be taken, later ones are damped
_FAR_GAIN = 0.005  # of the objective: a step that gains more will change the curvature


class Outcome(NamedTuple):
    w: np.ndarray
    status: Status
    iterations: float
    loss: float
    direction: np.ndarray | None = None


class Descent:
    """Keeps its point and curvature between penalties, so each fit of a path starts for free."""

    point: Point
    model: Curvature
    reach: Reach
    overshot: bool  # the last step met more curvature than the model has
    halved: bool  # it halved the objective; near separation, that can go on for long
    stuck: bool  # rounding allows no further step
    damped = False  # after a wild step, which shows that the Hessian is nearly singular

    def __init__(
        self,
        objective: Objective,
        start: np.ndarray | None,
        diagonal: np.ndarray | None,
        report: Callable[[float], None],
    ) -> None:
        """`diagonal` estimates that of the Hessian at `start`."""
        self.objective, self.report = objective, report
        self.schedule = Schedule(objective, cold=start is None)
        null, self.null_loss = objective.null_model()
        self.secants = Secants(null.size, self.schedule.pass_cost)
        w = null if start is None else objective.feasible(start)
        point = objective.at(w, self.schedule.request(diagonal))
        if start is not None and not point.value <= self.null_loss:
            fresh = objective.at(null, self.schedule.request(None))
            point = point if point.value < fresh.value else fresh
        self._move_to(point)

    def change_penalty(self, penalty: Penalty) -> None:
        objective, old_l2 = self.objective, self.objective.terms.l2
        objective.set_penalty(penalty)
        self.point = objective.penalise(self.point.w, self.point.sums, None)
        self.model.penalise()
        self.secants.shift_penalty(objective.terms.l2 - old_l2)
        self.schedule.slow_builds = 0

    def minimise(self, tol: float, max_iterations: float, enough: float = 0.0) -> Outcome:
        """Descend until the relative gap is under `tol`, or a step would gain under `enough`."""
        judge = Judge(self.objective, min(tol, _EXACT_TOL) if self.schedule.small else tol)
        self.overshot = self.halved = self.stuck = False
        iterations = 0.0
        while True:
            point, step = self.point, self._propose(self.secants.pairs)
            if not step.slope <= _UPHILL * point.value and self._steady():
                continue
            judge.watch(step)
            if enough:
                status = Status.CONVERGED if judge.gains[-1] < enough else None
            else:
                judge.can_prove = not self.model.complete and self.schedule.can_complete
                judge.exact_steps = self.schedule.by_column
                status = judge.verdict(point, step, self.model, self.reach, self.stuck)
                if self._doubts(status, judge):
                    iterations += _STALE_STEP
                    if iterations < max_iterations:
                        self.stuck = False
                        self._restart(point.w)
                        continue
                    status = None
            if status is Status.CONVERGED and self.model.complete:  # a last step, for free
                loss = point.sums.loss + (point.sums.gradient.ravel() @ step.direction) / 2
                return Outcome(step.target, status, iterations + 1, loss)
            if status is None and (self.stuck or iterations >= max_iterations):
                status = Status.STALLED if self.stuck else Status.ITERATION_LIMIT
            if status is not None:
                direction = judge.separating if status is Status.SEPARATED else None
                return Outcome(point.w, status, iterations, point.sums.loss, direction)
            fresh = point.request is not None and not self.halved
            rough = _STALE_STEP if self.schedule.by_column else _ROUGH_STEP
            iterations += (1 if fresh else _STALE_STEP) if self.model.complete else rough
            self._take(step, judge)

    def _doubts(self, status: Status | None, judge: Judge) -> bool:
        """Whether the verdict must wait for new curvature; if so, arrange what it will be."""
        if status is None and judge.wants_proof and judge.can_prove:
            self.schedule.complete()
        elif (status is Status.CONVERGED or self.stuck) and np.any(self.model.damping):
            self.damped = False  # damping hides gain
        elif status is Status.CONVERGED and self._too_timid(judge.allowed):
            self.schedule.improve()
        else:
            return judge.wants_fresh
        return True

    def _steady(self) -> bool:
        """Mend a model that rounding has turned uphill, if there is a way."""
        if self.secants.pairs:
            self.secants.pairs.clear()
        elif self.model.complete and not np.any(self.model.damping):
            self.damped = True
            self._restart(self.point.w)
        else:
            return False
        return True

    def _take(self, step: Step, judge: Judge) -> None:
        """Move along `step`, and gather curvature on the way if it is due."""
        point, schedule = self.point, self.schedule
        if judge.creeping:
            self._restart(stride(self.objective, point, step))
            return
        far = schedule.small or judge.gains[-1] > _FAR_GAIN * point.value or self._reaches_far(step)
        due = schedule.is_due(judge.gains, judge.e_folds(point), far, self.overshot)
        request = schedule.request(self.model.diagonal) if due else None
        price = schedule.price  # dear curvature is not staked on a doubtful trial
        staked = request if price <= 1 or not self.overshot else None
        found = backtrack(self.objective, point, step, staked, repeat=price < 1)
        if found is None:
            self.stuck = not (schedule.improve() or self.secants.pairs)
            self._restart(point.w)
            return
        trial, length = found
        self.overshot = length < 1 or step.slope_at(trial) > -0.3 * step.slope
        self.halved = trial.value < point.value / 2
        wild = length < _WILD and trial.value < _NEARLY_SEPARATED * self.null_loss
        if wild and self.model.complete and not self.damped:
            self.damped, request = True, request or schedule.request(self.model.diagonal)
        if trial.request is not request:
            trial = self.objective.at(trial.w, request)
        self._move_to(trial, point)
        self.report(trial.value)

    def _propose(self, pairs: Sequence[Secant]) -> Step:
        point, terms = self.point, self.objective.terms
        if terms.smooth:
            direction, kinks = quasi_newton_step(self.model, pairs, point.gradient), 0.0
            target = point.w + direction
        else:
            target = self._proximal_target(pairs)
            direction = target - point.w
            kinks = float(terms.l1 @ (np.abs(target) - np.abs(point.w)))
        return Step(direction, target, kinks, float(point.gradient @ direction) + kinks)

    def _proximal_target(self, pairs: Sequence[Secant]) -> np.ndarray:
        if self.schedule.by_column:
            return self._column_steps.target(self.point)
        return proximal_target(self.model, pairs, self.point)

    @cached_property
    def _column_steps(self) -> Any:
        return ColumnSteps(self.objective)

    def _too_timid(self, allowed: float) -> bool:
        """Whether the Hessian alone sees much to gain. Secants of a wild step can hide that."""
        model = self.model
        if not (self.secants.pairs and model.complete):
            return False
        if self.objective.terms.smooth and not model.noise:  # exact, and never rescaled
            return False
        return not -self._propose(()).slope / 2 < _DISAGREEMENT * allowed

    def _reaches_far(self, step: Step) -> bool:
        return self.model.complete and self.reach.of_one_column(step.direction) > 0.3

    def _restart(self, w: np.ndarray) -> None:
        self.secants.pairs.clear()
        self._move_to(self.objective.at(w, self.schedule.request(self.model.diagonal)))

    def _move_to(self, point: Point, previous: Point | None = None) -> None:
        self.point = point
        if point.request is not None:
            self.model = curvature_at(point, self.objective)
            if self.damped and self.model.complete:
                self.model.damp(self.objective.terms.least_subgradient(point.w, point.gradient))
            self.reach = Reach(point, self.objective.spread)
            if self.model.complete and not self._needs_secants(point, previous):
                self.secants.pairs.clear()
                return
        if previous is not None and not self.schedule.by_column:
            self.secants.add(point.w - previous.w, point.gradient - previous.gradient)

    def _needs_secants(self, point: Point, previous: Point | None) -> bool:
        """Along nearly aliased columns, gradients show curvature that a Hessian rounds away."""
        assert isinstance(self.model, BlockCurvature)
        near = previous is not None and previous.value - point.value < 1e-4 * point.value
        return near and self.objective.terms.smooth and self.model.factors[0].singular
