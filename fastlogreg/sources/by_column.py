"""The exact Hessian of a sparse table, never formed: a copy by columns and each row's curvature."""

import numpy as np
from scipy import sparse

from ..kernels.coordinates import Columns, Costs, RowTerms, sweep_columns
from .memory import MemorySource


class ColumnHessian:
    """Coordinate descent on a quadratic model. The per-row state stays here."""

    def __init__(self, source: MemorySource) -> None:
        self.source, matrix = source, source.table.sparse
        matrix = (matrix if source.rows is None else matrix[source.rows]).tocsc()
        ones = sparse.csc_array(np.ones((source.n_rows, 1)))
        matrix = sparse.hstack([matrix, ones], format="csc", dtype=np.float64)
        matrix.sum_duplicates()
        self.columns = Columns(
            matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint64)
        )

    def begin(self, coef: np.ndarray, caution: float) -> None:
        """Take the model about `coef`.

        Among many classes, a row's own is unlikely at first, so it has a steep slope and little
        curvature, and its step would be huge. It gets a share `caution` of the probability.
        """
        source = self.source
        shares = source.scores(coef, probabilities=True).T
        if source.n_outputs == 1:
            weighted, shares = shares[:1] * shares[1:], np.zeros((1, source.n_rows))
        else:
            weighted = shares = shares * (1 - caution)
            shares[source.own(source.labels).astype(np.intp), np.arange(source.n_rows)] += caution
        if source.weights is not None:
            weighted = weighted * source.own(source.weights)
        self.terms = RowTerms(
            np.ascontiguousarray(weighted),
            np.ascontiguousarray(shares),
            moves=np.zeros(shares.shape),
            mean_moves=np.zeros(source.n_rows),
        )
        self._before = np.zeros(shares.shape), np.zeros(source.n_rows)

    def quadratic_term(self) -> float:
        """`step @ hessian @ step`, for the step so far."""
        weighted, _, moves, mean_moves = self.terms
        return float(np.vdot(weighted * moves, moves - mean_moves))

    def extrapolate(self, momentum: float) -> None:
        """Lengthen the step by this share of its change since the last call."""
        for now, before in zip(self.terms[2:], self._before, strict=True):
            change = now - before
            before[:] = now
            now += momentum * change

    def sweep(
        self, places: np.ndarray, order: np.ndarray, added: np.ndarray, costs: Costs, w: np.ndarray
    ) -> None:
        """Minimise over `w[order]`, the coefficients at `places[order]`."""
        sweep_columns(self.columns, self.terms, places, order, added, costs, w)
