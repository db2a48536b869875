"""Which columns are combinations of earlier ones, judged from their Gram matrix."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

# A combination v of unit-length columns counts as zero when v'Gv is under this times v'v. It is
# some hundred times the rounding of a Gram matrix, and keeps a cubic in calendar years.
ZERO_COMBINATION = 1e-13
NEGLIGIBLE_SHARE = 1e-6  # of a null vector; smaller entries are rounding
BLOCK = 64  # columns orthogonalised at a time: trades Python steps against work outside BLAS


class Dependence(NamedTuple):
    """Column k of `null` is a zero combination, with a 1 at `dependent[k]` and 0 at the others."""

    independent: np.ndarray
    dependent: np.ndarray
    null: np.ndarray
    involved: np.ndarray  # as `null`, without the entries that are only rounding

    def without_dependent(self, vector: np.ndarray) -> np.ndarray:
        """The equivalent coefficients that are zero at each dependent column."""
        return vector - self.null @ vector[self.dependent]


def dependence(gram: np.ndarray, order: np.ndarray) -> Dependence:
    """Gram-Schmidt over the columns listed in `order`, passing over each dependent one.

    The test is on the whole combination, not on the pivot: where a duration is the difference of
    two times, the pivot's rounding is a million times its own column's.
    """
    unit = gram[np.ix_(order, order)]
    scale = np.sqrt(np.where(unit.diagonal() > 0, unit.diagonal(), 1.0))
    unit /= np.outer(scale, scale)
    size = len(order)
    basis = np.zeros((size, size))
    kept = np.ones(size, dtype=bool)
    for start in range(0, size if safe_inverse(unit) is None else 0, BLOCK):
        stop = min(start + BLOCK, size)
        earlier = basis[:stop, np.flatnonzero(kept[:start])]
        block = np.eye(stop, stop - start, -start)
        for _ in range(2):  # the second round removes what rounding left of the first
            block -= earlier @ (earlier.T @ (unit[:stop, :stop] @ block))
        products = block.T @ unit[:stop, :stop] @ block
        for j in range(stop - start):
            length = products[j, j]
            kept[start + j] = length > ZERO_COMBINATION * (block[:, j] @ block[:, j])
            if kept[start + j]:
                shares = products[j, j + 1 :] / length
                block[:, j + 1 :] -= np.outer(block[:, j], shares)
                products[j + 1 :, j + 1 :] -= np.outer(products[j + 1 :, j], shares)
                block[:, j] /= np.sqrt(length)
        basis[:stop, start:stop] = block
    combinations = basis[:, ~kept]
    real = np.abs(combinations) > NEGLIGIBLE_SHARE
    null = np.zeros((2, len(gram), combinations.shape[1]))
    null[:, order] = np.stack([combinations, combinations * real]) / scale[:, None] * scale[~kept]
    return Dependence(order[kept], order[~kept], *null)


def safe_inverse(
    matrix: np.ndarray, tolerance: float = 100 * ZERO_COMBINATION
) -> np.ndarray | None:
    """The inverse of a symmetric matrix, or None unless it is clearly positive definite."""
    if not matrix.size:
        return matrix
    factor, failed = lapack.dpotrf(matrix.T)  # the units of the columns do not affect it
    if failed:
        return None
    upper, failed = lapack.dpotri(factor, overwrite_c=True)
    if failed or not (upper.diagonal() * matrix.diagonal()).max() * tolerance < 1:
        return None
    inverse = upper + upper.T
    np.fill_diagonal(inverse, upper.diagonal())
    return np.ascontiguousarray(inverse.T)
