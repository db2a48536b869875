"""Separation: which rows a model can predict perfectly, and which coefficients then diverge.

A row's margins are its own class's score minus each other's. There is separation when a direction
makes some margins positive and none negative. Margins that stay small while the likelihood is
climbed are held at zero, which leaves a smaller space of directions to climb in. When that space
stops shrinking, either it is empty or the point reached is such a direction. The proof is one of
rank, so an effect that is only large is never called infinite.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..sources.base import Source
from ..sources.memory import MemorySource
from .likelihood import Likelihood, Parameters, maximise, selection
from .rank import NEGLIGIBLE_SHARE, Dependence, dependence
from .solution import Solution

# A separated margin is near -log(CLIMB_TOLERANCE) = 20 when a climb ends: well past LARGE_MARGIN.
CLIMB_TOLERANCE = 1e-9
LARGE_MARGIN = 8.0
CERTAIN_MARGIN = 30.0  # of the stored coefficients: separated rows get 0 or 1, to 13 digits
CONSTANT_TO = 1e-13  # relative to its size, a column that varies by less is constant
RULED_OUT = 1000.0  # an offset whose exponential underflows
# For a warning, the search's Hessians and reads are worth it only in memory and up to this many
# coefficients. Otherwise the columns named are those along which the solver saw the loss fall.
MOST_SEARCHED = 2000


@dataclass(frozen=True)
class Separation:
    """`direction` gives separated margins over LARGE_MARGIN, and all others zero.

    `limit` is the likelihood at infinity along it, in which the parameters `free` are identified.
    `signs` is 1 or -1 for each diverging coefficient of the uncentred columns, else 0.
    """

    direction: np.ndarray
    signs: np.ndarray
    limit: Likelihood
    dependence: Dependence

    def finite_point(self, full: Likelihood, theta: np.ndarray) -> tuple[np.ndarray, int]:
        """Finite parameters that predict as the limit at `theta` does; and the rows separated."""
        found = full.source.total(partial(_distance_to_go, full.parameters, theta, self.direction))
        distances, counts = zip(*found, strict=True)
        return theta + max(distances) * self.direction, sum(counts)


def constant_parameters(parameters: Parameters, hessian: np.ndarray) -> np.ndarray:
    """Marks the columns that differ from their centre only by rounding, such as `a + (1 - a)`."""
    squares = hessian.diagonal().reshape(parameters.shape)
    floor = squares[:, -1:] * (CONSTANT_TO * np.append(parameters.centre, 0)) ** 2
    return (squares < floor).ravel()


def estimable_parameters(likelihood: Likelihood, listed: np.ndarray) -> Dependence:
    """Which of `listed` are aliased with earlier ones, over all the rows that have weight."""
    origin = np.zeros(likelihood.parameters.size)
    gram = replace(likelihood, view=_without_offsets_or_weights)(origin).hessian
    varies = ~constant_parameters(likelihood.parameters, gram)
    return dependence(gram * varies * varies[:, None], listed)


def find_separation(
    likelihood: Likelihood, theta: np.ndarray, estimable: np.ndarray
) -> Separation | None:
    """Search from `theta`, best near the optimum, among the parameters listed in `estimable`."""
    parameters = likelihood.parameters
    plain = replace(likelihood, unit=1.0, view=_without_offsets_or_weights)
    basis = selection(estimable, parameters.size)
    while True:
        origin = np.zeros(parameters.size)
        start = min(theta, origin, key=lambda point: plain(point, hessian=False).loss)
        theta = maximise(plain, start, basis, CLIMB_TOLERANCE).point.theta
        rest = replace(plain, view=partial(_undecided, parameters, theta))
        found = dependence(rest(origin).hessian, estimable)
        if not found.dependent.size:
            return None
        theta = found.null @ theta[found.dependent]
        if found.dependent.size >= basis.shape[1]:
            break
        basis = found.null
    limit = replace(likelihood, view=partial(_limit, parameters, theta))
    return Separation(theta, _signs(parameters, theta, found.involved), limit, found)


def diverging_columns(source: Source, solution: Solution) -> np.ndarray:
    """The columns whose coefficients have no finite optimum, after a fit that ended SEPARATED.

    There are none if the search shows that the effects are only large.
    """
    assert solution.direction is not None
    moves = np.abs(solution.direction).max(axis=0)  # exactly zero where a penalty or bound holds
    parameters = Parameters(solution.centre, source.n_classes)
    if isinstance(source, MemorySource) and parameters.size <= MOST_SEARCHED:
        likelihood = Likelihood(source, parameters)
        has_intercept = bool(moves[-1] or solution.centre.any())
        listed = parameters.places(np.flatnonzero(moves[:-1]), has_intercept)
        aliasing = estimable_parameters(likelihood, listed)
        theta = np.zeros(parameters.size)
        theta[listed] = parameters.from_source(solution.centred)[listed]
        found = find_separation(likelihood, aliasing.without_dependent(theta), aliasing.independent)
        signs = np.zeros(parameters.size) if found is None else found.signs
        return np.flatnonzero(signs.reshape(parameters.shape)[:, :-1].any(axis=0))
    effects = moves[:-1] * source.profile.spread
    return np.flatnonzero(effects > 1e-4 * effects.max())


def _signs(parameters: Parameters, direction: np.ndarray, null: np.ndarray) -> np.ndarray:
    """A coefficient diverges if the rows that are left cannot determine it."""
    moved = parameters.original(null)
    rounding = NEGLIGIBLE_SHARE * replace(parameters, centre=-abs(parameters.centre)).original(
        abs(null)
    )
    diverges = (abs(moved) > rounding).any(axis=1)
    return np.where(diverges, np.copysign(1, parameters.original(direction)), 0).astype(int)


def _margins(
    parameters: Parameters, theta: np.ndarray, part: MemorySource, offsets: bool = False
) -> np.ndarray:
    """(rows, classes); zero for a row without weight, or with both successes and failures."""
    scores = parameters.scores(part.table, theta, part.offsets if offsets else None)
    labels = part.labels.astype(np.intp)
    margins = np.take_along_axis(scores, labels[:, None], axis=1) - scores
    margins[labels != part.labels] = 0
    if part.weights is not None:
        margins[part.weights == 0] = 0
    return margins


def _without_offsets_or_weights(part: MemorySource) -> MemorySource:
    """Neither decides whether there is separation, and either can hide it."""
    weights = None if part.weights is None else (part.weights > 0).astype(np.float64)
    return MemorySource(part.table, part.labels, part.n_classes, weights, rows=part.rows)


def _ruling_out(part: MemorySource, ruled_out: np.ndarray) -> MemorySource:
    """The same rows, in which each class marked in `ruled_out` is no longer a possibility."""
    undecided = ruled_out.sum(axis=1) < part.n_classes - 1
    weights = undecided * (1.0 if part.weights is None else part.weights)
    offsets = part.offsets
    if part.n_classes > 2:
        offsets = (0.0 if offsets is None else offsets) - RULED_OUT * ruled_out
    return MemorySource(part.table, part.labels, part.n_classes, weights, offsets, part.rows)


def _undecided(parameters: Parameters, theta: np.ndarray, part: MemorySource) -> MemorySource:
    ruled_out = _margins(parameters, theta, part) > LARGE_MARGIN
    return _ruling_out(_without_offsets_or_weights(part), ruled_out)


def _limit(parameters: Parameters, direction: np.ndarray, part: MemorySource) -> MemorySource:
    return _ruling_out(part, _margins(parameters, direction, part) > LARGE_MARGIN / 2)


def _distance_to_go(
    parameters: Parameters, theta: np.ndarray, direction: np.ndarray, part: MemorySource
) -> list[tuple[float, int]]:
    rates = _margins(parameters, direction, part)
    separated = rates > LARGE_MARGIN / 2
    short = CERTAIN_MARGIN - _margins(parameters, theta, part, offsets=True)[separated]
    return [((short / rates[separated]).max(initial=0.0), int(separated.any(axis=1).sum()))]
