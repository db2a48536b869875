"""Checks of the textbook functions' arguments."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ..sources.table import as_table


def real_array(name: str, values: ArrayLike) -> np.ndarray:
    """`values` as an array of real numbers, in its own dtype where it has one."""
    array = np.asarray(values)
    if array.dtype == object:
        array = array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def vector(name: str, values: ArrayLike, length: int, axis: str) -> np.ndarray:
    """One value for each row or column of X. Textbooks often write it as a column vector."""
    array = real_array(name, values)
    if array.shape not in {(length,), (length, 1)}:
        raise ValueError(f"X has {length} {axis}, but {name} has shape {array.shape}.")
    return array.reshape(length)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {shape}.")
    if 0 in shape:
        raise ValueError(f"X has no {'rows' if shape[0] == 0 else 'columns'}.")


def labels(y: ArrayLike, n_rows: int) -> np.ndarray:
    array = vector("y", y, n_rows, "rows")
    valid = (array == 0) | (array == 1)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(f"y must be 0 or 1, but row {row} holds {array[row]}.")
    return array


def coefficients(w: ArrayLike | None, n_columns: int, name: str = "w") -> np.ndarray:
    """A float64 copy of `w`; zeros for None."""
    if w is None:
        return np.zeros(n_columns)
    array = vector(name, w, n_columns, "columns").astype(np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity.")
    return array


def refuse_cells(X: Any) -> None:
    """Name a cell that is NaN, infinite or too large, once a result has shown that one may be."""
    as_table(X).check_values()


def refuse_overflow(X: Any) -> NoReturn:
    """Explain why a result at finite coefficients is not finite."""
    refuse_cells(X)
    raise ValueError("The result overflows: X or w is too large.")


def count(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number, at least 0, not {value!r}.")
    return float(value)


def choice(name: str, value: str, options: Sequence[str]) -> str:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value
