"""From labels of any type to class numbers, without sorting millions of them."""

import warnings
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from ..kernels.threads import Spans, map_pieces
from ..sources.device import namespace, to_host

_BLOCK = 100_000  # labels; larger temporaries would leave the cache and be mapped afresh
_GLIMPSE = 512  # labels from which the classes are guessed
_FEW_CLASSES = 24  # up to here, a comparison for each class beats a sort


def label_array(y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        y = y[:, 0]
    if y.ndim != 1:
        raise ValueError(f"y should be a 1d array, got an array of shape {y.shape} instead.")
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    return y


def encode(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    if y.dtype == object:
        return _encode_objects(y)
    classes = np.unique(y[:: len(y) // _GLIMPSE + 1])
    if len(classes) <= _FEW_CLASSES:
        _check_classes(classes, y)
        codes, others = _compare(y, classes)
        if not others:
            return classes, codes
        classes = np.union1d(classes, np.concatenate(others))
    else:
        classes = np.unique(y)
    _check_classes(classes, y)
    if len(classes) <= _FEW_CLASSES:
        return classes, _compare(y, classes)[0]
    return classes, classes.searchsorted(y).astype(np.min_scalar_type(len(classes)))


def encode_on_device(y: Any) -> tuple[np.ndarray, Any]:
    """`encode` for a 1-D array on a device, where the places stay if the classes are few."""
    xp = namespace(y)[0]
    for some in y[:: len(y) // _GLIMPSE + 1], y:
        classes = np.unique(to_host(xp.unique_values(some) if some is y else some))
        if len(classes) > _FEW_CLASSES or not np.isfinite(classes).all():
            break
        _check_classes(classes, classes)
        matches = [y == label for label in classes.tolist()]
        codes = xp.astype(matches[-1], xp.uint8) * (len(classes) - 1)
        for code in range(1, len(classes) - 1):
            codes += xp.astype(matches[code], xp.uint8) * code
        if xp.all(reduce(or_, matches)):
            return classes, codes
    return encode(to_host(y))


def _compare(y: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's place among `classes`, and any labels that are not among them."""
    codes = np.empty(len(y), np.uint8)
    others: list[np.ndarray] = []

    def compare(spans: Spans) -> None:
        for start, end in spans:
            for first in range(start, end, _BLOCK):
                labels = y[first : min(first + _BLOCK, end)]
                known, places = labels == classes[0], codes[first : first + len(labels)]
                places.fill(0)
                for code in range(1, len(classes)):
                    matches = labels == classes[code]
                    known |= matches
                    places += matches.view(np.uint8) * np.uint8(code)
                if not known.all():
                    others.append(np.unique(labels[~known]))

    map_pieces(compare, len(y), 0.3 * len(classes))
    return codes, others


def _check_classes(classes: np.ndarray, y: np.ndarray) -> None:
    if classes.dtype.kind != "f":
        return
    if not np.isfinite(classes).all():
        row = np.isfinite(y).argmin()
        raise ValueError(f"y contains {'NaN' if np.isnan(y[row]) else 'infinity'} at row {row}.")
    if (fractions := classes[classes != np.rint(classes)]).size:
        raise ValueError(
            f"Unknown label type: continuous. y holds values such as {fractions[:3].tolist()}, "
            "but a classifier needs class labels."
        )


def _encode_objects(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = y.tolist()
    distinct = set(labels)
    if all(isinstance(label, bool | np.bool_) for label in distinct):
        return encode(y.astype(bool))
    if not all(isinstance(label, str) for label in distinct):
        row = next(row for row, label in enumerate(labels) if not isinstance(label, str))
        raise ValueError(
            f"Unknown label type: y holds Python objects, and {labels[row]!r} at row {row} is not "
            "text. Drop missing labels, or give y a numeric dtype."
        )
    codes = {label: code for code, label in enumerate(sorted(distinct))}
    dtype = np.min_scalar_type(len(codes))
    return np.array(list(codes), object), np.fromiter(map(codes.get, labels), dtype, len(y))


def class_factors(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The weight of each class, given the total sample weight of each."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        shares = totals * np.count_nonzero(totals) / totals.sum()
        return np.divide(1, shares, out=np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}.")
    labels = classes.tolist()
    unweighted = [label for label in labels if label not in class_weight]
    # A fold may lack a class that has a weight, but that with a class that has none is a slip.
    if unweighted and len(labels) - len(unweighted) != len(class_weight):
        raise ValueError(f"The classes, {unweighted}, are not in class_weight.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative: {class_weight!r}.")
    return factors
