"""Dual coordinate ascent over sparse rows: each row in turn gets its best probability."""

import math

import numpy as np

from .jit import kernel
from .linear import Csr, add_sparse_row, sparse_dot
from .raw import prefetch

_MOST_NEWTON_STEPS = 40


@kernel
def ascend(
    sparse: Csr,
    order: np.ndarray,
    rows: np.ndarray,
    terms: np.ndarray,
    logits: np.ndarray,
    w: np.ndarray,
    intercept_stiffness: float,
) -> float:
    """Visit the rows at `order`, and return how much the dual objective rose.

    The probabilities `a = sigmoid(logits)` give `w = X.T @ (reach * (y - a))`. A row of `terms`
    holds its `reach` (weight over l2), its offset and its squared length, which is filled in on
    the first visit. The last of `w` is the intercept, whose column is `sqrt(intercept_stiffness)`.
    """
    rise, last, final = 0.0, len(w) - 1, len(order) - 1
    for visit in range(len(order)):
        i = order[visit]
        start, end = np.uint64(sparse.starts[rows[i]]), np.uint64(sparse.starts[rows[i] + 1])
        following = order[min(visit + 1, final)]
        ahead = np.int64(sparse.starts[rows[following]]) - np.int64(start)
        prefetch(np.int64(terms.ctypes.data) + following * terms.strides[0])
        if terms[i, 2] < 0:
            length = 0.0
            for stored in range(start, end):
                length += np.float64(sparse.values[stored]) ** 2
            terms[i, 2] = length
        reach, stiffness = terms[i, 0], terms[i, 0] * (terms[i, 2] + intercept_stiffness)
        score = sparse_dot(sparse, start, end, w, False, ahead) + w[last] + terms[i, 1]
        # Solve t + stiffness * (sigmoid(t) - old) = score, inside a bracket that always holds it.
        t = logits[i]
        old = new = 1 / (1 + math.exp(-t))
        low, high = score - stiffness * (1 - old), score + stiffness * old
        miss = first_miss = t - score
        for _ in range(_MOST_NEWTON_STEPS):
            low, high = (low, min(high, t)) if miss > 0 else (max(low, t), high)
            t -= miss / (1 + stiffness * new * (1 - new))
            t = t if low <= t <= high else (low + high) / 2
            new = 1 / (1 + math.exp(-t))
            miss = t + stiffness * (new - old) - score
            if abs(miss) <= 0.01 * min(abs(first_miss), 1.0) + 1e-13:
                break
        logits[i] = t
        rise += reach * (old - new) * first_miss / 2
        add_sparse_row(sparse, start, end, reach * (old - new), w, False)
        w[last] += reach * (old - new) * intercept_stiffness
    return rise
