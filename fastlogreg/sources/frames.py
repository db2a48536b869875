"""Data frames as tables, column by column, so that the frame is not copied."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .table import Table, readable


def frame_table(data: Any) -> Table | None:
    """A table over a pandas, Polars or Arrow frame, or None if `data` is none of these."""
    if nw.dependencies.is_pandas_dataframe(data):
        names, dtypes = list(data.columns), set(data.dtypes)
        if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
            return Table(sparse=data.sparse.to_coo().tocsr(), names=names)
        dtype = dtypes.pop() if data._mgr.nblocks == 1 else None
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return Table(data.to_numpy(), names=names)  # pandas is slow to hand out columns
        columns = [_pandas_column(column) for _, column in data.items()]
    else:
        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            return None
        names = frame.columns
        columns = [column.to_numpy() for column in frame.iter_columns()]
    numbers = [readable(a, f"Column {name!r}") for name, a in zip(names, columns, strict=True)]
    return Table(numbers, names=names, n_rows=len(data))


def _pandas_column(column: Any) -> np.ndarray:
    nullable = not isinstance(column.dtype, np.dtype) or column.dtype == object
    if nullable and column.hasnans:
        return column.to_numpy(object, na_value=np.nan)
    return column.to_numpy()
