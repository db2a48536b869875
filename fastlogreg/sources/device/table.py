"""X on a device, read a block at a time through the array API, widened to float64 and centred."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..table import Table
from .arrays import is_device_array, namespace, plain, to_host

# Values in a block. Larger blocks take more memory, and smaller ones more kernel launches.
_FEWEST_VALUES, _MOST_VALUES = 2**25, 2**27
_BLOCKS = 32  # between those limits


class DeviceTable(Table):
    """A dense 2-D array on a device. Of a table's methods, it has `dense_rows` and the check.

    If its rows were copied from an `origin`, that names any bad cell.
    """

    def __init__(self, X: Any, origin: DeviceTable | None = None) -> None:
        self._origin = origin
        self.X, (self.xp, self.device) = plain(X), namespace(X)
        if X.ndim != 2:
            raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
        if self.xp.isdtype(X.dtype, "complex floating"):
            raise ValueError(f"Complex data not supported: X has dtype {X.dtype}.")
        if str(self.device).startswith("mps"):
            raise ValueError("Sums need float64, which Apple's GPUs lack. Pass X.cpu().")
        self.n_rows, self.n_columns = X.shape
        self.n_dense, self.n_sparse, self.n_stored = self.n_columns, 0, 0
        self.names = self.csr = self.sparse = None

    def put(self, values: Any) -> Any:
        """Values from the host, or from this device, as float64 on this device."""
        if not is_device_array(values):
            values = np.array(values, np.float64)  # PyTorch refuses read-only and reversed views
        return self.xp.asarray(plain(values), dtype=self.xp.float64, device=self.device)

    def check_values(self) -> None:
        Table.check_values(self._origin or self)

    def dense_rows(self, rows: np.ndarray | slice) -> np.ndarray:
        chosen = rows if isinstance(rows, slice) else self.xp.asarray(rows, device=self.device)
        return to_host(self.X[chosen]).astype(np.float64)

    def spans(self, n_outputs: int, n_rows: int | None = None) -> list[slice]:
        """Blocks of all the rows, or of a list of `n_rows` of them."""
        width = self.n_columns + 8 * n_outputs  # the link keeps several values for each score
        values = min(max(self.n_rows * width // _BLOCKS, _FEWEST_VALUES), _MOST_VALUES)
        height = values // width + 1
        return [slice(at, at + height) for at in range(0, n_rows or self.n_rows or 1, height)]

    def centred(self, rows: Any, shift: Any) -> Any:
        xp, block = self.xp, self.X[rows]
        if shift is None or not xp.isdtype(block.dtype, "real floating"):
            block = xp.astype(block, xp.float64, copy=False)
        return block if shift is None else block - shift  # widens as it subtracts

    def blocks(
        self, coef: np.ndarray, centre: np.ndarray | None, offsets: Any
    ) -> Iterator[tuple[slice, Any, Any]]:
        """Each span of rows, with its centred columns and its scores."""
        slopes, intercepts = self.put(coef[:, :-1].T), self.put(coef[:, -1])
        shift = None if centre is None else self.put(centre)
        for rows in self.spans(len(coef)):
            block = self.centred(rows, shift)
            scores = block @ slopes + intercepts
            yield rows, block, scores if offsets is None else scores + offsets[rows]

    def predict(self, coef: np.ndarray, offsets: Any = None) -> Any:
        """The scores, on the device. `coef` has the intercepts as a last column."""
        offsets = None if offsets is None else self.put(offsets)
        scores = self.xp.concat([scores for _, _, scores in self.blocks(coef, None, offsets)])
        if not self.xp.all(self.xp.isfinite(scores)):
            self.check_values()
        return scores
