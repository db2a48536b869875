"""Step settings: the rules' constants, and how a step shrinks as a run goes on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from . import arguments
from .order import Batches

RULES = ("plain", "adam", "rmsprop", "adagrad")

# PyTorch's defaults.
DEFAULT_RATES = {"adam": 1e-3, "rmsprop": 1e-2, "adagrad": 1e-2}
ADAM_BETA1, ADAM_BETA2, ADAM_EPS = 0.9, 0.999, 1e-8
RMSPROP_ALPHA, RMSPROP_EPS = 0.99, 1e-8
ADAGRAD_EPS = 1e-10

# Updates before SGD's default step begins to fade: early progress against the noise that is left.
STEADY_UPDATES = 100


@dataclass(frozen=True)
class Decay:
    """The step `a / (1 + epoch + position) + floor`, with both counted from 0."""

    a: float
    floor: float = 0.0

    def __post_init__(self) -> None:
        if not arguments.amount("a", self.a) + arguments.amount("floor", self.floor):
            raise ValueError("Decay needs a or floor above 0.")


class Schedule(NamedTuple):
    """The step `a / (1 + epoch + position) + floor / sqrt(1 + fade * update)`."""

    a: float
    floor: float
    fade: float = 0.0


def safe_schedule(batches: Batches, n_columns: int, largest: float, mean: float) -> Schedule:
    """One over the curvature of a batch's mean loss, fading where batches are noisy.

    `largest` and `mean` are those of the rows' squared lengths. A row's curvature is at most a
    quarter of its squared length.
    """
    length = mean + (largest - mean) / batches.size
    step = 4 / length if length else 1.0
    if batches.size == batches.n_rows:
        return Schedule(0.0, step)
    return Schedule(0.0, step, 1 / (batches.size * (STEADY_UPDATES + n_columns)))


@dataclass(frozen=True)
class Steps:
    """A solver's `step`, `rule` and `reduction`, checked."""

    step: float | Decay | None
    rule: str
    reduction: str

    def __post_init__(self) -> None:
        arguments.choice("rule", self.rule, RULES)
        arguments.choice("reduction", self.reduction, ("mean", "sum"))
        if not isinstance(self.step, Decay | None) and not arguments.amount("step", self.step):
            raise ValueError("step must be above 0.")

    @property
    def from_data(self) -> bool:
        return self.step is None and self.rule == "plain"

    @property
    def averaged(self) -> bool:
        """The step from the data is for a mean, and would only undo a sum."""
        return self.reduction == "mean" or self.from_data

    def schedule(
        self, batches: Batches, n_columns: int, row_lengths: Callable[[], tuple[float, float]]
    ) -> Schedule:
        if isinstance(self.step, Decay):
            return Schedule(float(self.step.a), float(self.step.floor))
        if self.from_data:
            return safe_schedule(batches, n_columns, *row_lengths())
        return Schedule(0.0, float(self.step or DEFAULT_RATES[self.rule]))


# Newton's longest step, as a multiple of the coefficients: fewer steps against more halvings.
NEWTON_REACH = 1e4
NEWTON_HALVINGS = 60
ARMIJO = 1e-4
# Newton has converged when its step is this small beside the coefficients, and the fall that the
# step promises is this small beside the loss. Either alone can be fooled.
NEWTON_LAST_STEP, NEWTON_LAST_FALL = 1e-8, 1e-14
# Below this an eigenvalue of a unit-diagonal Hessian is rounding, relative to the largest.
ALIASED = 2e-15
# A summed loss below log 2 already proves complete separation; this leaves no doubt to see.
SEPARATED_LOSS = 1e-8
