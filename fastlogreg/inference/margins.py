"""Average marginal effects, with their Jacobians for the delta method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..solvers.likelihood import Parameters
from ..sources.products import weighted_sum
from ..sources.table import Table
from ..tables.arrays import ArrayDesign
from ..tables.design import Design, Rows
from ..tables.factor import Factor
from ..tables.frame import Frame
from .observations import Observations

RELATIVE_STEP = 1e-5  # of a central difference: truncation and rounding are both near 1e-10
KINK = 0.01  # one-sided slopes that differ by more than this share straddle a step or a corner


@dataclass(frozen=True)
class Effect:
    """Weighted sums over rows, for each class reported. `columns` marks those it rests on."""

    value: np.ndarray
    jacobian: np.ndarray  # (classes, *parameters.shape)
    columns: np.ndarray

    def __add__(self, other: Effect) -> Effect:
        return Effect(
            self.value + other.value, self.jacobian + other.jacobian, self.columns | other.columns
        )


def add_effects(first: dict[str, Effect], second: dict[str, Effect]) -> dict[str, Effect]:
    return {name: effect + second[name] for name, effect in first.items()}


def effects_of(
    design: Design | ArrayDesign,
    parameters: Parameters,
    theta: np.ndarray,
    by_column: bool,
    part: Observations,
) -> dict[str, Effect]:
    """One part's share of the effect of each variable, or of each column with the others fixed."""
    sums = _Sums(parameters, theta, part)
    if by_column or isinstance(design, ArrayDesign):
        return {design.names[column]: sums.of_column(column) for column in design.order}
    rows = design.encode_for_fit(part.frame, required=part.roles.columns, screen=part.screen)
    effects: dict[str, Effect] = {}
    for factor in design.factors:
        of_factor = _level_effects if factor.levels else _slopes
        for name, effect in of_factor(design, factor, sums, rows):
            effects[name] = effects[name] + effect if name in effects else effect
    return effects


class _Sums:
    """Sums of probabilities and of their derivatives over one part's rows."""

    def __init__(self, parameters: Parameters, theta: np.ndarray, part: Observations) -> None:
        self.parameters, self.theta, self.part = parameters, theta, part
        self.weights = np.ones(part.n_rows) if part.weights is None else part.weights
        self.classes = range(parameters.n_classes == 2, parameters.n_classes)
        self.p = parameters.probabilities(part.table, theta, part.offsets)

    def _rates(self, p: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
        """How class k's probability moves with class m's score, times the weights."""
        for k, m in product(self.classes, range(1, self.parameters.n_classes)):
            yield k, m, self.weights * p[:, k] * ((k == m) - p[:, m])

    def _stacked(self, sums: list[np.ndarray]) -> np.ndarray:
        return np.reshape(sums, (len(self.classes), self.parameters.shape[0], -1))

    def level(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The summed probabilities if the rows were `table`, and their Jacobian."""
        p = self.parameters.probabilities(table, self.theta, self.part.offsets)
        sums = [weighted_sum(table, self.parameters.centre, rate) for *_, rate in self._rates(p)]
        return self.weights @ p[:, self.classes], self._stacked(sums)

    def _through_scores(self, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The effect of the scores changing at this rate, and its Jacobian at a fixed rate."""
        p, part = self.p, self.part
        excess = change - (p * change).sum(axis=1, keepdims=True)
        sums = []
        for k, m, rate in self._rates(p):
            bend = rate * excess[:, k] - self.weights * p[:, k] * p[:, m] * excess[:, m]
            sums.append(weighted_sum(part.table, self.parameters.centre, bend))
        return self.weights @ (p * excess)[:, self.classes], self._stacked(sums)

    def of_slopes(self, slopes: Table, columns: np.ndarray) -> Effect:
        """The effect of the marked columns changing at the rates that `slopes` holds."""
        uncentred = Parameters(np.zeros(slopes.n_columns), self.parameters.n_classes)
        theta = (self.theta.reshape(uncentred.shape) * columns).ravel()
        value, jacobian = self._through_scores(uncentred.scores(slopes, theta))
        direct = self._stacked([weighted_sum(slopes, None, r) for *_, r in self._rates(self.p)])
        return Effect(value, jacobian + direct * columns, columns)

    @cached_property
    def _unit_effects(self) -> tuple[np.ndarray, np.ndarray]:
        units = np.eye(self.parameters.n_classes)[1:]
        values, jacobians = zip(*map(self._through_scores, units), strict=True)
        return np.stack(values, axis=-1), np.stack(jacobians, axis=-1)

    def of_column(self, column: int) -> Effect:
        """The effect is linear in the column's coefficients, so all columns share their passes."""
        values, jacobians = self._unit_effects
        coef = self.theta.reshape(self.parameters.shape)[:, column]
        jacobian = jacobians @ coef
        jacobian[:, :, column] += values
        return Effect(values @ coef, jacobian, np.arange(jacobian.shape[-1]) == column)


def _level_effects(
    design: Design, factor: Factor, sums: _Sums, rows: Rows
) -> Iterator[tuple[str, Effect]]:
    """The change in probability if every row had each level, rather than the reference."""
    n_rows, base = rows.table.n_rows, factor.reference or 0

    def with_level(code: int) -> tuple[np.ndarray, ...]:
        table = design.table({**rows.parts, factor.name: [np.full(n_rows, code)]}, n_rows)
        return *sums.level(table), weighted_sum(table, None, sums.weights)

    reference = with_level(base)
    for code, level in enumerate(factor.levels or ()):
        if code != base:
            value, jacobian, moved = map(np.subtract, with_level(code), reference, strict=True)
            yield f"{factor.name}[T.{level}]", Effect(value, jacobian, moved != 0)


def _slopes(
    design: Design, factor: Factor, sums: _Sums, rows: Rows
) -> Iterator[tuple[str, Effect]]:
    """Each variable's effect through this factor. Terms are linear in each of their factors."""
    terms = [term for term in design.terms if any(each is factor for each in term.factors)]
    columns = np.zeros(len(design.names) + 1, dtype=bool)
    columns[[j for term in terms for j in term.columns]] = True
    n_rows, expression = rows.table.n_rows, factor.expression
    variables = [name for name in factor.columns if design.types[name] == "number"]
    if expression is None or expression.is_condition or factor.column or not variables:
        name = factor.column or factor.name
        if [len(term.factors) for term in terms] == [1] and len(terms[0].columns) == 1:
            yield name, sums.of_column(terms[0].columns[0])
            return
        rates = {name: [np.ones(n_rows)] * len(rows.parts[factor.name])}
    else:
        rates = {
            name: _derivative(design, factor, name, sums.part.frame, rows) for name in variables
        }
    for name, rate in rates.items():
        yield name, sums.of_slopes(design.table({**rows.parts, factor.name: rate}, n_rows), columns)


def _derivative(
    design: Design, factor: Factor, variable: str, frame: Frame, rows: Rows
) -> list[np.ndarray]:
    """Of each of the factor's columns, by differences that do not cross zero or count a jump."""
    factor.require_repeatable()
    x = frame.numbers(variable).astype(np.float64)
    spread = float(np.nanstd(rows.select(x))) if rows.table.n_rows else 0.0
    size = np.where(x == 0, spread or 1.0, np.minimum(abs(x), spread or np.inf))
    step = np.maximum(RELATIVE_STEP * size, 4 * np.spacing(abs(x)))
    sides = []
    for moved in (x + step, x - step):
        values = factor.values(frame.with_column(variable, moved), design.types)
        assert isinstance(values, dict)
        pairs = zip(values.values(), rows.parts[factor.name], strict=True)
        sides.append([(rows.select(new) - old) / rows.select(moved - x) for new, old in pairs])
    ahead, behind = np.nan_to_num(sides, nan=1e150, posinf=1e150, neginf=1e150)
    gentler = np.where(abs(ahead) < abs(behind), ahead, behind)
    slopes = np.where(abs(ahead - behind) > KINK * abs(gentler), gentler, (ahead + behind) / 2)
    return list(np.where(abs(slopes) < 1e150, slopes, 0.0))
