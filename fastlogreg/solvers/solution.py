"""What the default solver returns."""

from typing import NamedTuple

import numpy as np

from ..status import Status


class Solution(NamedTuple):
    coef: np.ndarray  # (n_outputs, n_columns)
    intercept: np.ndarray  # (n_outputs,)
    status: Status
    iterations: int
    passes: float  # reads of the data, with samples counted by their share
    loss: float  # summed, without the penalty
    centre: np.ndarray  # what was subtracted from each column
    centred: np.ndarray  # (n_outputs, n_columns + 1): the coefficients as a source takes them
    direction: np.ndarray | None  # like `centred`; under separation, the loss falls along it


def recentred(coef: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The same model, for columns that have `centre` subtracted."""
    return np.concatenate([coef[:, :-1], (coef[:, -1] + coef[:, :-1] @ centre)[:, None]], axis=1)
