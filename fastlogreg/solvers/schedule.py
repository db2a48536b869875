"""Which curvature to gather, from how many rows, and when to gather it again.

Better curvature saves passes but costs some. A fit starts on the model that looks cheapest in all,
and moves up once it has spent what the next one would cost. At worst it ends as exact Newton.
"""

import math

import numpy as np

from ..sources import costs
from ..sources.base import Form, Request
from ..sources.gathering import block_shares
from ..sources.memory import MemorySource
from .curvature import unseen_curvature
from .objective import Objective

# Costs are in nanoseconds, as in `sources.costs`.
_STEP_COST = 60e3  # of Python in one step
_SMALL = 3e5  # an exact Newton step this cheap is taken every time, down to rounding
_DEAR, _PRELUDE_STEPS = 3, 3  # passes that blocks cost; steps that then come before them
_MOMENT = 2e7  # worth spending on any fit, to confirm its end on complete curvature
_MOST_BYTES = 2**32  # for a Hessian that the fit could do without
_FEWEST_DRAWN = 4  # rows a column; with fewer, a sampled Hessian is nearly singular
_EVEN_SHARE = 0.5  # rows drawn evenly, for each one drawn for its sparse columns
_E_FOLDS = 14  # by which a fit cuts its distance from the optimum
_FACE_SOLVES = 2  # factorings that a step under L1 or bounds costs
_PATIENCE = 40  # diagonal steps, before those by column where they may not be needed
_BUILDS = 2.5  # of the curvature in a typical fit
_CLASS_PASSES, _DENSE_DIAGONAL_PASSES, _SPARSE_DIAGONAL_PASSES = 30, 80, 40  # in a typical fit


class Schedule:
    def __init__(self, objective: Objective, cold: bool) -> None:
        """A `cold` fit starts from the intercepts alone."""
        self.objective, self.source = objective, objective.source
        source, (n_outputs, self.size) = self.source, objective.shape
        self.pass_cost = source.n_rows * (costs.row_cost(source) + source.read_cost)
        self.pass_cost += _STEP_COST + 15 * n_outputs * self.size
        self.step_cost = self.pass_cost  # on complete curvature
        if not objective.terms.smooth:
            self.step_cost += _FACE_SOLVES * costs.factor_cost(n_outputs * self.size)
        self.form, self.drawn = source.exact_form, math.inf  # rows drawn, for each output
        self.small = self.pass_cost + self._build_cost(self.form, math.inf) < _SMALL
        self.prelude = self.impatient = False
        self.age = self.steps_on_form = self.slow_builds = 0
        if self.small:
            self._exact = Request(self.form, np.append(objective.spread**-2, 1.0))
            return
        self.drawn = _FEWEST_DRAWN * self.size
        least = self._complete_fit_cost(self.drawn)
        while (
            cost := self._complete_fit_cost(1.5 * self.drawn)
        ) < least and self.drawn < source.n_rows * n_outputs:
            self.drawn, least = 1.5 * self.drawn, cost
        self.form = min(self._forms(), key=self._fit_cost)
        self._draw(self.drawn)
        # The first steps change the curvature most, so dear blocks for each class are put off.
        if cold and self.form is Form.CLASSES is not source.exact_form and self.price > _DEAR:
            self.form, self.prelude = Form.DIAGONAL, True

    @property
    def by_column(self) -> bool:
        """Whether steps come from the data's columns, which takes a copy of them."""
        source, terms = self.source, self.objective.terms
        if self.form is not Form.DIAGONAL or terms.smooth or self.prelude:
            return False
        if not isinstance(source, MemorySource) or source.n_dense:
            return False
        return self.impatient or (source.n_columns >= source.n_rows and not terms.l2[0])

    def _forms(self) -> list[Form]:
        """The models that fit in memory, from the roughest."""
        forms = dict.fromkeys([Form.CLASSES, self.source.exact_form])
        return [Form.DIAGONAL] + [
            form for form in forms if costs.hessian_bytes(self.source, form) < _MOST_BYTES
        ]

    def _n_added(self, form: Form, drawn: float) -> float:
        source = self.source
        return min(drawn * source.n_outputs, source.n_rows * costs.n_blocks(source, form))

    def _build_cost(self, form: Form, drawn: float) -> float:
        if form is Form.DIAGONAL:
            return self.pass_cost
        source, n_outputs = self.source, self.source.n_outputs
        factors = n_outputs * costs.factor_cost(self.size)
        if form is Form.PAIRS:
            factors = costs.factor_cost(n_outputs * self.size)
        drawing = source.n_rows * (
            0.4 * costs.n_blocks(source, form) / source.speed + 0.3 * costs.row_cost(source)
        )
        return self._n_added(form, drawn) * costs.block_row_cost(source) + drawing + factors

    def _complete_fit_cost(self, drawn: float) -> float:
        passes = _E_FOLDS / math.log(drawn / self.size)
        return passes * self.step_cost + _BUILDS * self._build_cost(self.source.exact_form, drawn)

    def _fit_cost(self, form: Form) -> float:
        if form is self.source.exact_form:
            return self._complete_fit_cost(self.drawn) + 3 * self.pass_cost
        if form is Form.CLASSES:
            drawn = _FEWEST_DRAWN * self.size
            return _CLASS_PASSES * self.pass_cost + _BUILDS * self._build_cost(form, drawn)
        sparse = self.source.n_stored > self.source.n_rows * self.source.n_dense
        return (_SPARSE_DIAGONAL_PASSES if sparse else _DENSE_DIAGONAL_PASSES) * self.pass_cost

    def _draw(self, drawn: float) -> None:
        everything = self._n_added(self.source.exact_form, math.inf)
        self.drawn = math.inf if 1.5 * drawn * self.source.n_outputs > everything else drawn

    @property
    def _drawn_now(self) -> float:
        rough = self.form is not self.source.exact_form  # more rows would not improve it
        return _FEWEST_DRAWN * self.size if rough else self.drawn

    @property
    def exact(self) -> bool:
        return self.form is self.source.exact_form and self.drawn == math.inf

    @property
    def price(self) -> float:
        """Of gathering the curvature, in steps."""
        step_cost = self.step_cost if self.form is self.source.exact_form else self.pass_cost
        return 0.0 if self.small else self._build_cost(self.form, self._drawn_now) / step_cost

    def improve(self) -> bool:
        """Move to better curvature, if there is any."""
        better, self.prelude = self._better_form(), False
        if better is not None:
            self.form, self.steps_on_form = better, 0
        elif self.form is self.source.exact_form and not self.exact:
            self._draw(4 * self.drawn)
        else:
            return False
        return True

    @property
    def can_complete(self) -> bool:
        """Whether complete curvature would take a moment, or less than the steps so far."""
        form = self.source.exact_form
        affordable = max(_MOMENT, self.objective.passes * self.pass_cost / 2)
        return (
            not self.by_column
            and form in self._forms()
            and self._build_cost(form, self.drawn) < affordable
        )

    def complete(self) -> None:
        self.form, self.steps_on_form, self.prelude = self.source.exact_form, 0, False

    def _better_form(self) -> Form | None:
        forms = self._forms()
        return next(iter(forms[forms.index(self.form) + 1 :]), None)

    def is_due(self, gains: list[float], e_folds: float, far: bool, overshot: bool) -> bool:
        """Whether the next pass should gather curvature.

        The last of the predicted `gains` has `e_folds` to go. The next step is `far` if
        it may change the curvature much, and the last one `overshot` if it met more than modelled.
        """
        self.age += 1
        self.steps_on_form += 1
        if self.small:
            return True
        self.impatient |= len(gains) >= _PATIENCE
        if self.by_column:
            return False
        if self.prelude and self.steps_on_form >= _PRELUDE_STEPS:
            return self.improve()
        price = self.price
        if self.form is not self.source.exact_form:
            better = self._better_form()
            if better is not None and self.steps_on_form > 8:
                cost = 2 * self._build_cost(better, self.drawn) / self.pass_cost
                if self.steps_on_form > cost:
                    return self.improve()
            old = self.age > 15 and self.form is Form.CLASSES
            return (
                self.age >= max(price, self.steps_on_form) / 2 and (far or old) and not self.prelude
            )
        if self.age < price / 2:
            return False
        back = min(max(self.age - 1, 1), len(gains) - 1, 4)  # single steps are erratic
        ratio = (gains[-1] / max(gains[-1 - back], 1e-300)) ** (1 / back) if back else 0.0
        fresh_ratio = max(1.5 * self.size / self.drawn, 1e-3)
        if ratio > max(0.25, 2 * fresh_ratio) and self.age <= max(1, price):
            self.slow_builds += 1
            if overshot or self.slow_builds % 4 == 0:
                self.improve()
        steps_saved = e_folds * (
            1 / math.log(fresh_ratio) - 1 / math.log(min(max(ratio, 1e-9), 0.9))
        )
        return (far and price < 4) or steps_saved > price + 0.3

    def request(self, diagonal: np.ndarray | None) -> Request:
        """What to gather, given any estimate of the diagonal of the loss's Hessian."""
        self.age = 0
        if self.small:
            return self._exact
        if self.form is Form.DIAGONAL:
            return Request(self.form)
        objective, source = self.objective, self.source
        if diagonal is None:
            shares = source.class_weights[-source.n_outputs :] / objective.weight
            squares = np.append(objective.spread**2, 1.0)
            squares[source.n_dense : -1] = source.n_stored / source.n_rows / self.size
            diagonal = np.outer(objective.weight * shares * (1 - shares), squares)
        # A row's importance is its leverage, were the columns uncorrelated.
        l2 = objective.terms.l2[: self.size]
        importance = 1 / (diagonal.mean(axis=0) + l2 + unseen_curvature(objective))
        if self.exact:
            return Request(self.form, importance)
        # A reference level's rows store nothing, yet they alone tell the intercept from the levels.
        importance[-1] *= 1 + _EVEN_SHARE * (source.n_columns - source.n_dense)
        leverage = np.maximum(diagonal @ importance, 1e-6)
        rates = self._drawn_now / np.maximum(leverage, 1e-3 * leverage.max())
        if self.form is Form.PAIRS:
            rates = rates[block_shares(self.form, source.n_outputs)].mean(axis=1)
        share = self._n_added(self.form, self._drawn_now) / self._n_added(self.form, math.inf)
        return Request(self.form, importance, rates, share, self.size / self._drawn_now)
