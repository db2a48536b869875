"""The per-row state of dual coordinate ascent, which stays beside the rows."""

import numpy as np

from ..kernels.dual import ascend
from .memory import MemorySource

_START = 20.0  # a logit at which a row adds next to nothing to the coefficients
_INTERCEPT_SHARE = 0.05  # of a row's squared length; more slows the rows, less the intercept
_SPAN_VALUES = 2**25  # stored values between returns to Python


class DualAscent:
    """For two classes, sparse columns alone, labels of 0 or 1, and one L2 strength."""

    def __init__(self, source: MemorySource, l2: float, start: np.ndarray, intercept: bool) -> None:
        """`start` is zero but for its intercept, the last."""
        assert source.table.csr is not None
        self.csr, self.l2, self.w = source.table.csr, l2, start.copy()
        self.rows = np.arange(source.n_rows) if source.rows is None else source.rows
        self.logits = np.where(source.own(source.labels) > 0, _START, -_START)
        self.terms = np.zeros((source.n_rows, 3))
        self.terms[:, 0] = (1.0 if source.weights is None else source.own(source.weights)) / l2
        self.terms[:, 1] = 0.0 if source.offsets is None else source.own(source.offsets)[:, 0]
        self.terms[:, 2] = -1.0
        row_values = source.n_stored / source.n_rows
        some = self.csr.values[:: source.table.n_stored // 1000 + 1].astype(np.float64)
        self.stiffness = intercept * _INTERCEPT_SHARE * row_values * float(np.mean(some**2))
        self.span = int(_SPAN_VALUES / (row_values + 20)) + 1
        self.pull = 0.0  # what the rows have added to the intercept
        self.rng = np.random.default_rng(0)

    def epoch(self) -> float:
        """Visit every row once, and return how much the dual objective rose."""
        order, rise = self.rng.permutation(len(self.rows)), 0.0
        before = self.w[-1]
        for first in range(0, len(order), self.span):
            visits = order[first : first + self.span]
            rise += ascend(
                self.csr, visits, self.rows, self.terms, self.logits, self.w, self.stiffness
            )
        # The intercept is penalised here, about a centre that follows it; so in the end it is free.
        self.pull += self.w[-1] - before
        self.w[-1] += self.pull
        return rise * self.l2
