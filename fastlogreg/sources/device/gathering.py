"""Curvature on a device, in array operations."""

from typing import Any

import numpy as np

from ...kernels.curvature import GOLDEN
from .. import costs
from ..base import Form, Request
from ..gathering import block_shares
from .arrays import to_host


def transposed(xp: Any, factors: Any, block: Any) -> Any:
    """`factors.T @ block`, as if the block ended with a column of ones."""
    return xp.concat([factors.T @ block, xp.sum(factors, axis=0)[:, None]], axis=1)


def gram(xp: Any, block: Any, c: Any) -> Any:
    """`block.T @ diag(c) @ block`, as if the block ended with a column of ones."""
    return transposed(xp, xp.concat([block * c[:, None], c[:, None]], axis=1), block)


def refuse_oversized(source: Any, form: Form) -> None:
    what = f"The Hessian of {source.n_outputs * (source.n_columns + 1):,} coefficients"
    costs.refuse_oversized(what, costs.hessian_bytes(source, form))


class Gathering:
    """The curvature of one pass, as `Request` and `Sums` define it."""

    def __init__(self, source: Any, request: Request) -> None:
        self.table, self.request = source.table, request
        put, size = source.table.put, source.n_columns + 1
        self.shares = block_shares(request.form, source.n_outputs).tolist()
        shape = (2, source.n_outputs, size)
        if request.form is not Form.DIAGONAL:
            refuse_oversized(source, request.form)
            shape = (len(self.shares), size, size)
        self.sums, self.farthest = put(np.zeros(shape)), put(0.0)
        self.importance = None if request.importance is None else put(request.importance)

    def add(self, first: int, block: Any, weights: Any, shares: Any) -> None:
        """`shares` holds each output's p, then each one's 1 - p."""
        xp, rates = self.table.xp, self.request.rates
        if self.request.form is Form.DIAGONAL:
            n_outputs = len(self.shares)
            curvatures = weights * shares[:, :n_outputs] * shares[:, n_outputs:]
            self.sums[0] += transposed(xp, curvatures, block)
            self.sums[1] += transposed(xp, curvatures, block * block)
            return
        places = xp.arange(first, first + len(block), dtype=xp.float64, device=self.table.device)
        draws, sizes = (places + 1) * GOLDEN % 1, xp.ones_like(places)
        if self.importance is not None:
            sizes = (block * block) @ self.importance[:-1] + self.importance[-1]
        for index, (a, b) in enumerate(self.shares):
            c, rows = (weights * shares[:, a : a + 1])[:, 0] * shares[:, b], block
            self.farthest = xp.maximum(self.farthest, xp.max(xp.where(c > 0, sizes, 0.0)))
            if rates is not None:
                chance = c * sizes * float(rates[index])
                (drawn,) = xp.nonzero(draws < chance)
                c, rows = c[drawn] / xp.clip(chance[drawn], max=1.0), block[drawn]
            self.sums[index] += gram(xp, rows, c)

    def results(self) -> tuple[np.ndarray, float]:
        return to_host(self.sums), float(self.farthest)
