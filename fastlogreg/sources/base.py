"""What solvers may ask of any source, and the messages that they get back.

Coefficients have shape `(n_outputs, n_columns + 1)` with the intercept last, and apply to columns
less their `centre`. There is one output for two classes, else one for each class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from operator import add, attrgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np

PROFILE_ROWS = 33  # a centre need only lie in the bulk of its column
LARGEST_VALUE = 1e30  # beyond it, one cell's curvature hides that of all other rows


class Form(Enum):
    """How much of the Hessian to gather."""

    DIAGONAL = auto()  # its diagonal and its intercept rows
    CLASSES = auto()  # a block for each output
    PAIRS = auto()  # a block for each pair of classes, which together make all of it


class Request(NamedTuple):
    """Curvature to gather in a pass.

    Without `rates` the blocks are exact. With them, a row whose curvature is `c` enters block `b`
    with probability `min(1, rates[b] * c * (importance . x**2))`, weighted by the inverse.
    """

    form: Form
    importance: np.ndarray | None = None  # (n_columns + 1,)
    rates: np.ndarray | None = None  # (n_blocks,)
    share_drawn: float = 1.0  # the expected mean of those probabilities, for planning threads
    noise: float = 0.0  # columns for each row that is expected to be drawn


@dataclass(slots=True)
class Sums:
    """Weighted sums over rows. They add across sources."""

    loss: float
    gradient: np.ndarray
    # Blocks `X.T diag(c) X`, with `c = weight * p_k * (1 - p_k)` for CLASSES and
    # `weight * p_k * p_l` for PAIRS, in the order of `class_pairs`. For DIAGONAL, the stack of
    # `c @ X` and `c @ X**2`.
    curvature: np.ndarray | None = None
    farthest: float = 0.0  # the largest `importance . x**2` of a row with any curvature

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            self.loss + other.loss,
            self.gradient + other.gradient,
            None if self.curvature is None else self.curvature + other.curvature,
            max(self.farthest, other.farthest),
        )


class Movement(NamedTuple):
    """How a step would change the margins between each row's class and the others."""

    reach: float = 0.0  # the largest change in size, among rows with any curvature
    gain: float = 0.0  # the largest rise
    harm: float = 0.0  # the largest fall
    near_harm: float = 0.0  # the same, among margins that are not already decisive


class Profile(NamedTuple):
    """Each column's middle and typical distance from it: 0 and 1 where that is unknown."""

    centre: np.ndarray
    spread: np.ndarray


def profile_of(dense_rows: np.ndarray, n_columns: int) -> Profile:
    """Profile the dense columns from a few rows, by medians, which outliers cannot move."""
    n_rows, n_dense = dense_rows.shape
    centre, spread = np.zeros(n_columns), np.ones(n_columns)
    if n_dense:
        with np.errstate(invalid="ignore"):
            centre[:n_dense] = np.sort(dense_rows, axis=0)[n_rows // 2]
            distance = np.sort(np.abs(dense_rows - centre[:n_dense]), axis=0)[3 * n_rows // 4]
        np.copyto(spread[:n_dense], distance, where=distance > 0)
    return Profile(centre, spread)


@cache
def class_pairs(n_outputs: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(n_outputs, 1)


def whole_hessian(blocks: np.ndarray, n_outputs: int) -> np.ndarray:
    """The Hessian over flattened coefficients, from its PAIRS blocks (or its only block)."""
    if n_outputs == 1:
        return blocks[0]
    size = blocks.shape[1]
    hessian = np.zeros((n_outputs, size, n_outputs, size))
    first, second = class_pairs(n_outputs)
    hessian[first, :, second, :] = hessian[second, :, first, :] = -blocks
    for k in range(n_outputs):  # scores that move together change nothing
        hessian[k, :, k, :] = -hessian[k].sum(axis=1)
    return hessian.reshape(n_outputs * size, -1)


class Source(ABC):
    """Rows, labels, weights and offsets, held as one or more in-memory parts."""

    n_rows: int
    n_columns: int
    n_dense: int  # the leading columns that are stored densely; only they can be centred
    n_stored: int  # values in the sparse columns
    n_classes: int
    read_cost: float = 0.0  # nanoseconds to fetch a row before a pass can start on it
    speed = block_speed = 1.0  # of a pass and of a Hessian's rows, in times that of one core

    @property
    def n_outputs(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes

    @property
    def exact_form(self) -> Form:
        return Form.CLASSES if self.n_classes == 2 else Form.PAIRS

    @abstractmethod
    def total[T](self, function: Callable[[Any], T], combine: Callable[[T, T], T] = add) -> T:
        """Combine `function(part)` over the parts, in a fixed order."""

    @abstractmethod
    def sample(self, n_rows: int) -> Source:
        """About `n_rows` rows from all over, or fewer if so many cannot be held. It is seeded."""

    def shifted(self) -> tuple[Source, np.ndarray] | None:
        """These rows less a shift, if some sparse column lies far from zero; and the shift."""
        return None

    @cached_property
    def profile(self) -> Profile:
        return self.sample(PROFILE_ROWS).profile

    @cached_property
    def class_weights(self) -> np.ndarray:
        """The total weight of each class."""
        return self.total(attrgetter("class_weights"))

    def evaluate(
        self, coef: np.ndarray, centre: np.ndarray | None = None, request: Request | None = None
    ) -> Sums:
        """Loss, gradient and any requested curvature, in one pass."""
        return self.total(methodcaller("evaluate", coef, centre, request))

    def movement(self, coef: np.ndarray, step: np.ndarray, centre: np.ndarray | None) -> Movement:
        return self.total(methodcaller("movement", coef, step, centre), wider)

    def check_values(self) -> None:
        """Raise a ValueError that names a cell which is not finite or is too large, if any is."""
        self.total(methodcaller("check_values"), _nothing)

    def hessian(self, coef: np.ndarray, centre: np.ndarray | None = None) -> np.ndarray:
        """The exact Hessian of the summed loss, over flattened coefficients."""
        blocks = self.evaluate(coef, centre, Request(self.exact_form)).curvature
        assert blocks is not None
        return whole_hessian(blocks, self.n_outputs)


def wider(a: Movement, b: Movement) -> Movement:
    return Movement(*map(max, a, b, strict=True))


def _nothing(a: None, b: None) -> None:
    return None
