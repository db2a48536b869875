"""The step under L1 or bounds: the exact minimum of the quadratic model plus those terms.

Coordinate descent finds which coefficients are zero or at a bound. Where correlated columns make it
crawl, Newton steps on the others finish the job.
"""

from collections.abc import Sequence

import numpy as np

from ..kernels.coordinates import Costs, Quadratic, sweep
from ..kernels.simd import padded
from .curvature import Curvature, Factor
from .objective import Point
from .secants import Secant

_MOST_ROUNDS = 20
_FACE_STEPS = 10  # in a row, while each runs into a kink or a bound
_SWEEPS, _ROUGH_SWEEPS = 50, 12  # between Newton steps, which cost about as much
_MOST_SECANTS = 5  # more cost Python time and save few passes
_EXACT, _ROUGH = 1e-10, 1e-3  # the last sweep's share of the fall, near the optimum and far away
_WILD = 10  # times the objective: a model that promises so much is singular
_RESOLVED = 1e-13  # of the diagonal: fainter curvature along a step is rounding


class _Model:
    """The corrected curvature model, over the coefficients at `places`."""

    def __init__(self, model: Curvature, secants: Sequence[Secant], places: np.ndarray) -> None:
        self.blocks, self.places, self.added = model.blocks, places, model.added[places]
        self.diagonal = self.added.copy()
        if self.blocks.size:
            self.diagonal += self.blocks.diagonal(0, 1, 2).ravel()[places]
        terms = model.intercept_terms(places)
        self.rank = terms.shape[1]
        self.low_rank = np.zeros((padded(self.rank + 2 * len(secants)), len(places)))
        self.low_rank[: self.rank] = terms.T
        self.signs = np.ones(len(self.low_rank))
        self.scale = 1.0  # the model is this times what is stored
        pairs = [(step[places], change[places], product) for step, change, product in secants]
        if pairs and model.scalable:
            step, change, product = pairs[-1]
            moved = np.flatnonzero(step)
            modelled = change[moved] @ self.solve(moved, change[moved])
            self.scale = 1 / model.limit_scale(product / modelled)
        for step, change, product in pairs:  # the BFGS updates, unrolled
            image = self.times(step)
            if (modelled := step @ image) > _RESOLVED * (step**2 @ self.diagonal):
                self.low_rank[self.rank] = change / np.sqrt(product * self.scale)
                self.low_rank[self.rank + 1] = image / np.sqrt(modelled)
                self.signs[self.rank + 1] = -1
                self.rank += 2

    def by_blocks(self, step: np.ndarray) -> np.ndarray:
        n_blocks, size, _ = self.blocks.shape
        spread = np.zeros(n_blocks * size)
        if size:
            spread[self.places] = step
        return (self.blocks @ spread.reshape(n_blocks, size, 1)).ravel()

    def times(self, step: np.ndarray) -> np.ndarray:
        low_rank = self.low_rank[: self.rank]
        image = self.added * step + (self.signs[: self.rank] * (low_rank @ step)) @ low_rank
        return image + self.by_blocks(step)[self.places] if self.blocks.size else image

    def solve(self, free: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Solve with the rows and columns `free` of the model, by Woodbury's identity."""
        low_rank = self.low_rank[: self.rank, free]
        sides = np.vstack([right, low_rank])
        if self.blocks.size:
            owners, within = np.divmod(self.places[free], self.blocks.shape[1])
            for block in np.unique(owners):
                mine = owners == block
                matrix = self.blocks[block][np.ix_(within[mine], within[mine])]
                sides[:, mine] = Factor(matrix, self.added[free][mine]).solve(sides[:, mine].T).T
        else:
            sides /= self.added[free]
        if not self.rank:
            return sides[0]
        core = np.diag(self.signs[: self.rank]) + low_rank @ sides[1:].T
        return sides[0] - np.linalg.lstsq(core, low_rank @ sides[0])[0] @ sides[1:]

    def for_kernel(self) -> Quadratic:
        diagonal = np.maximum(self.diagonal + self.signs @ self.low_rank**2, 1e-12 * self.diagonal)
        low_rank = np.ascontiguousarray(self.low_rank.T)
        return Quadratic(self.blocks, self.places, self.added, low_rank, self.signs, diagonal)


def _newton_on_face(model: _Model, costs: Costs, w: np.ndarray) -> tuple[np.ndarray, bool]:
    """Move towards the minimum over the coefficients that are at no kink and no bound.

    Also say whether the move was cut short by one.
    """
    free = np.flatnonzero(((w != 0) | (costs.l1 == 0)) & (costs.lower < w) & (w < costs.upper))
    here, kinked = w[free], costs.l1[free] > 0
    slope = (costs.gradient + model.times(w - costs.origin) + costs.l1 * np.sign(w))[free]
    direction = -model.solve(free, slope)
    lower = np.where(kinked & (here > 0), np.maximum(costs.lower[free], 0), costs.lower[free])
    upper = np.where(kinked & (here < 0), np.minimum(costs.upper[free], 0), costs.upper[free])
    with np.errstate(divide="ignore", over="ignore"):
        room = np.abs((np.where(direction > 0, upper, lower) - here) / direction).min(initial=1.0)
    # Clipping a long step frees many coefficients at once; stopping at the first edge always gains.
    for length in (*(t for t in (1.0, 0.3, 0.1) if t > room), room * (1 + 1e-12)):
        moved = w.copy()
        moved[free] = np.clip(here + length * direction, lower, upper)
        step = moved - w
        if slope @ step[free] + step @ model.times(step) / 2 < 0:
            return moved, room < 1
    return w, False


def proximal_target(curvature: Curvature, secants: Sequence[Secant], point: Point) -> np.ndarray:
    """The coefficients that minimise the model about `point`."""
    terms = curvature.objective.terms
    secants = list(secants)[-_MOST_SECANTS:]
    considered = np.ones(terms.shape, bool)
    if not curvature.blocks.size:  # among millions of columns, most are plainly staying at zero
        considered = ((point.w != 0) | (np.abs(point.gradient) >= terms.l1)).reshape(terms.shape)
        for pair in secants:
            considered |= pair.step.reshape(terms.shape) != 0
    considered[:, -1] = curvature.objective.intercept
    places = np.flatnonzero(considered)
    model = _Model(curvature, secants, places)
    quadratic = model.for_kernel()
    costs = Costs(
        point.w[places],
        point.gradient[places] / model.scale,
        terms.l1[places] / model.scale,
        terms.lower[places],
        terms.upper[places],
    )

    def levelled(w: np.ndarray) -> np.ndarray:
        whole = point.w.copy()
        whole[places] = w
        return terms.level(whole)

    def fall_to(w: np.ndarray) -> float:
        step = w - costs.origin
        kinks = costs.l1 @ (np.abs(w) - np.abs(costs.origin))
        return -float(step @ (costs.gradient + model.times(step) / 2) + kinks)

    def tolerance(fallen: float) -> float:
        """A step that gains much will be followed by others, so it need not be exact."""
        if not curvature.complete:
            return _ROUGH
        return min(max(1e-2 * fallen * model.scale / point.value, _EXACT), _ROUGH)

    w, best, fallen = costs.origin.copy(), costs.origin, 0.0
    for _ in range(_MOST_ROUNDS if curvature.complete else 2):
        step, before = w - costs.origin, fallen
        products = model.by_blocks(step), model.signs * (model.low_rank @ step)
        for _ in range(_SWEEPS if curvature.complete else _ROUGH_SWEEPS):
            fall = sweep(quadratic, costs, w, *products)
            fallen += fall
            if fall <= tolerance(fallen) * fallen:
                return levelled(w)
        if curvature.complete:  # no other model knows that levelling is free
            w = levelled(w)[places]
        for _ in range(_FACE_STEPS):
            w, blocked = _newton_on_face(model, costs, w)
            if not blocked:
                break
        fallen = fall_to(w)
        if not before < fallen < np.inf:  # rounding has taken over
            break
        best = w.copy()
        if fallen - before < 100 * tolerance(fallen) * fallen or fallen > _WILD * point.value:
            break
    return levelled(best)
