"""A matrix in place of a data frame: the design whose columns are used as they come."""

from collections.abc import Iterable, Mapping, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..sources.table import as_table
from .design import Design, Rows, Unseen
from .factor import Factor
from .formula import Columns
from .frame import Frame, Level, is_frame
from .streams import Remote
from .target import Target
from .terms import Term

TARGET = "y"
_GAPS = "X"  # a column that is missing wherever a row of the matrix has a missing value


class MatrixFrame(Frame):
    """A dense or sparse matrix, with a frame that holds its target and any weights."""

    def __init__(self, matrix: Any, y: Any, first_row: int = 0) -> None:
        self.matrix = _as_matrix(matrix)
        y = np.ravel(y) if np.shape(y)[1:] == (1,) else y
        self._start([TARGET], self.matrix.shape[0], first_row)
        self._columns[TARGET] = self._checked(TARGET, y)

    def screened(self) -> Frame:
        """This frame with the column that marks rows with NaN."""
        if _GAPS not in self._columns:
            gaps = _incomplete(self.matrix, refuse_infinity=True, first_row=self.first_row)
            self._columns[_GAPS] = np.where(gaps, np.nan, 0)
        return self


class ArrayDesign:
    """The part of `Design` that a fit uses, for a matrix whose columns are x1, x2, ..."""

    intercept = True
    recipe: Any = None
    factors: Sequence[Factor] = ()
    terms: Sequence[Term] = ()
    references: Mapping[str, Level] = frozendict()

    def __init__(self, n_columns: int, target_design: Design) -> None:
        self._target_design = target_design
        self.target: Target = target_design.target
        self.n_dropped = target_design.n_dropped
        self.names = [f"x{j + 1}" for j in range(n_columns)]
        self.order = list(range(n_columns))
        self.formula = f"{TARGET} ~ {' + '.join(self.names) or 1}"

    @classmethod
    def learn(
        cls, chunks: Iterable[Any], *, required: Sequence[str], screen: bool, **options: Any
    ) -> ArrayDesign:
        """`chunks` are `MatrixFrame`s, and the options are those of `Design.learn`."""
        widths = set()

        def frames() -> Any:
            for chunk in chunks:
                widths.add(chunk.matrix.shape[1])
                yield chunk.screened() if screen else chunk

        data = frames()
        if isinstance(chunks, Remote):
            data = Remote(chunks.frames.map(methodcaller("screened")), next(data))
        required = [*required, *[_GAPS] * screen]
        design = Design.learn(Columns(TARGET, ()), data, required=required, **options)
        if len(widths) > 1:
            raise ValueError(f"The chunks differ in their number of columns: {sorted(widths)}.")
        return cls(widths.pop(), design)

    def encode(self, data: Any, *, unseen: Unseen = "error") -> Rows:
        matrix = _as_matrix(data)
        if matrix.shape[1] != len(self.names):
            raise ValueError(f"X has {matrix.shape[1]} columns, but the fit had {len(self.names)}.")
        gaps = _incomplete(matrix, refuse_infinity=False)
        return Rows(as_table(matrix[~gaps]), ~gaps) if gaps.any() else Rows(as_table(matrix), None)

    def encode_for_fit(self, data: Any, *, required: Sequence[str], screen: bool) -> Rows:
        rows = self._target_design.encode_for_fit(
            data.screened() if screen else data, required=[*required, *[_GAPS] * screen]
        )
        return Rows(as_table(rows.select(data.matrix)), rows.kept, rows.labels)

    def labels(self, y: Any) -> np.ndarray:
        return self._target_design.labels({TARGET: y})

    def to_dict(self) -> dict[str, Any]:
        return {"n_columns": len(self.names), "target_design": self._target_design.to_dict()}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> ArrayDesign:
        return cls(int(saved["n_columns"]), Design.from_dict(saved["target_design"]))


def _as_matrix(data: Any) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    matrix = data.tocsr() if sp.issparse(data) else np.asarray(data)
    if matrix.dtype.kind not in "biuf":
        try:
            matrix = matrix.astype(np.float64)
        except (TypeError, ValueError) as error:
            advice = "" if is_frame(data) else " For categories, pass a data frame."
            raise ValueError(f"X must hold real numbers: {error}.{advice}") from None
    if matrix.ndim not in (1, 2):
        raise ValueError(f"X must be a matrix, but its shape is {matrix.shape}.")
    return matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix


def _incomplete(matrix: Any, refuse_infinity: bool, first_row: int = 0) -> np.ndarray:
    """Which rows hold NaN or infinity. Either survives a product with zero."""
    if matrix.dtype.kind != "f":
        return np.zeros(matrix.shape[0], dtype=bool)
    if sp.issparse(matrix):
        as_table(matrix)  # checks the indices, which SciPy's product trusts
    with np.errstate(invalid="ignore"):
        gaps = np.isnan(matrix @ np.zeros(matrix.shape[1], dtype=matrix.dtype))
    if refuse_infinity and gaps.any():
        cells = sp.coo_array(matrix[gaps])
        if (infinite := np.isinf(cells.data)).any():
            row = first_row + np.flatnonzero(gaps)[cells.row[infinite][0]]
            column = cells.col[infinite][0] + 1
            raise ValueError(f"'x{column}' is infinite in row {row} (counting from 0).")
    return gaps
