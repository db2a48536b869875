"""What a textbook solver returns."""

from dataclasses import dataclass, field

import numpy as np

from ..status import Status


@dataclass(frozen=True, eq=False)
class History:
    """The recorded moments of a run, from its start to its end: one entry of each array apiece."""

    cost: np.ndarray  # mean log loss over all rows
    coef: np.ndarray  # (records, columns)
    seconds: np.ndarray  # since the first update began
    updates: np.ndarray  # so far
    passes: np.ndarray  # the same, in epochs

    def __len__(self) -> int:
        return len(self.cost)


@dataclass(frozen=True, eq=False)
class Result:
    """The coefficients after `iterations` updates, always finite, and why the run ended there."""

    coef: np.ndarray
    status: Status
    iterations: int
    message: str
    history: History = field(repr=False)

    @property
    def cost(self) -> float:
        """The mean log loss at `coef`."""
        return float(self.history.cost[-1])
