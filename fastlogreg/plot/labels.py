"""Class labels, of any type and with gaps."""

from numbers import Real
from typing import Any

import numpy as np

from .canvas import Axes

# Ten colours and seven markers make this many different looks.
MAX_CLASSES = 70


def encode(y: Any) -> tuple[list[Any], np.ndarray]:
    """The sorted classes, and each row's index among them, or -1 where its label is missing."""
    y = np.asarray(y)
    if y.ndim != 1:
        raise ValueError(f"y must hold one label for each row, but its shape is {y.shape}.")
    labels = y.tolist()
    classes = sorted(filter(_is_present, set(labels)))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} different labels; a plot shows {MAX_CLASSES}.")
    index = {label: code for code, label in enumerate(classes)}
    return classes, np.array([index.get(label, -1) for label in labels], dtype=np.intp)


def _is_present(label: Any) -> bool:
    """False for None, NaN and pandas' NA."""
    return isinstance(label, str | bytes | Real | np.bool_) and label == label


def note_missing(ax: Axes, count: int) -> None:
    if count:
        ax.set_title(f"rows left out for a missing value: {count:,}", loc="right", size="small")
