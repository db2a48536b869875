"""Which rows each update of SGD sees."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import arguments

# Short epochs are drawn together, about this many rows at once: fewer calls against unused draws.
BLOCK_ROWS = 1 << 15


class Batches(NamedTuple):
    """How an epoch is cut into batches. Without replacement its last batch may be short."""

    n_rows: int
    size: int
    replace: bool = False

    @property
    def per_epoch(self) -> int:
        return -(-self.n_rows // self.size)

    @property
    def last_size(self) -> int:
        return self.size if self.replace else self.n_rows - (self.per_epoch - 1) * self.size

    def blocks(self, rng: np.random.Generator, updates: int) -> Iterator[np.ndarray]:
        """Arrays with a line of row numbers for each epoch; its batches follow one another."""
        n_epochs = -(-updates // self.per_epoch)
        most = max(1, BLOCK_ROWS // self.n_rows)
        for first in range(0, n_epochs, most):
            epochs = min(most, n_epochs - first)
            if self.replace:
                # A whole block is drawn, so that a short run is the beginning of a long one.
                rows = _distinct_rows(rng, self.n_rows, most * self.per_epoch, self.size)
                yield rows.reshape(most, -1)[:epochs]
            else:
                yield permutations(rng, self.n_rows, epochs)


def permutations(rng: np.random.Generator, n_rows: int, count: int) -> np.ndarray:
    """Row numbers under random high bits, sorted: a shuffle would miss the cache at every swap."""
    low_bits = np.uint64((1 << n_rows.bit_length()) - 1)
    keys = rng.bit_generator.random_raw((count, n_rows))
    keys &= ~low_bits
    keys |= np.arange(n_rows, dtype=np.min_scalar_type(n_rows))
    keys.sort(axis=1)
    keys &= low_bits
    return keys.view(np.int64)


def _distinct_rows(rng: np.random.Generator, n_rows: int, count: int, size: int) -> np.ndarray:
    """`count` independent batches, each uniform over the sets of `size` rows."""
    if 4 * size > n_rows:
        return permutations(rng, n_rows, count)[:, :size].copy()
    rows = rng.integers(n_rows, size=(count, size))
    while size > 1:
        rows.sort(axis=1)
        repeated = rows[:, 1:] == rows[:, :-1]
        if not repeated.any():
            break
        rows[:, 1:][repeated] = rng.integers(n_rows, size=np.count_nonzero(repeated))
    return rows


def sgd_batches(
    n_rows: int, epochs: int, updates: int | None, batch_size: int, replace: bool
) -> tuple[Batches, int]:
    """SGD's arguments, checked: the batches and the number of updates."""
    batches = Batches(
        n_rows, min(arguments.count("batch_size", batch_size, 1), n_rows), bool(replace)
    )
    if updates is None:
        return batches, arguments.count("epochs", epochs, 0) * batches.per_epoch
    return batches, arguments.count("updates", updates, 0)
