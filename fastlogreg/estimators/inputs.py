"""The one place where users' X, y, weights and offsets become a source, or get predictions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import validate_data

from ..sources.base import Source
from ..sources.cluster import is_dask
from ..sources.device import DeviceSource, DeviceTable, namespace, needs_device, to_host
from ..sources.memory import MemorySource
from ..sources.table import Table, as_table, readable
from .labels import class_factors, encode, encode_on_device, label_array
lazy from .chunked import chunked_training_set


class Training(NamedTuple):
    source: Source
    classes: np.ndarray


def training_set(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    class_weight: Any = None,
    estimator: Any = None,
) -> Training:
    """Check the input, and record its width and column names on `estimator` if there is one."""
    if is_dask(X) or callable(X) or isinstance(X, Iterator):
        return chunked_training_set(X, y, sample_weight, offset, class_weight, estimator)
    stays = _is_beside(X, y) and y.ndim == 1
    y, table = y if stays else label_array(to_host(y)), checked_table(X, estimator, reset=True)
    check_lengths(table, y)
    classes, codes = (encode_on_device if stays else encode)(y)
    require_two_classes(classes)
    source = weighted_source(table, codes, classes, sample_weight, offset, class_weight)
    require_two_classes(classes, source.class_weights)
    return Training(source, classes)


def weighted_source(
    table: Table,
    codes: np.ndarray,
    classes: np.ndarray,
    sample_weight: Any,
    offset: Any,
    class_weight: Any,
) -> Source:
    if isinstance(table, DeviceTable):
        return _device_source(table, codes, classes, sample_weight, offset, class_weight)
    weights = checked_weights(sample_weight, table.n_rows)
    if class_weight is not None:
        totals = np.bincount(codes, weights, len(classes))
        factors = class_factors(class_weight, classes, totals)[codes]
        weights = factors if weights is None else np.multiply(factors, weights, out=factors)
    offsets = checked_offsets(offset, table.n_rows, 1 if len(classes) == 2 else len(classes))
    return MemorySource(table, codes, len(classes), weights, offsets)


def _is_beside(X: Any, values: Any) -> bool:
    """Whether these are real numbers in the library and on the device of `X`."""
    if not (needs_device(X) and needs_device(values)) or namespace(X) != namespace(values):
        return False
    return not namespace(X)[0].isdtype(values.dtype, "complex floating")


def _device_source(
    table: DeviceTable, codes: Any, classes: np.ndarray, weights: Any, offsets: Any, by_class: Any
) -> DeviceSource:
    """Weights and offsets that are plainly sound stay where they are; the host judges others."""
    xp, n_rows, n_outputs = table.xp, table.n_rows, 1 if len(classes) == 2 else len(classes)
    stay = _is_beside(table.X, weights) and weights.shape == (n_rows,)
    if not (stay and xp.min(weights) >= 0 and 0 < xp.max(weights) < np.inf):
        weights = checked_weights(weights, n_rows)
    shapes = [(n_rows, n_outputs)] + [(n_rows,)] * (n_outputs == 1)
    stay = _is_beside(table.X, offsets) and offsets.shape in shapes
    if not (stay and xp.all(xp.isfinite(offsets))):
        offsets = checked_offsets(offsets, n_rows, n_outputs)
    source = DeviceSource(table, codes, len(classes), weights, offsets)
    if by_class is None:
        return source
    return source.reweighted(class_factors(by_class, classes, source.class_weights))


def check_lengths(table: Table, y: np.ndarray) -> None:
    if len(y) != table.n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {table.n_rows} "
            f"rows and y has {len(y)}."
        )


def require_two_classes(classes: np.ndarray, class_weights: np.ndarray | None = None) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"A fit needs samples of at least 2 classes, but y has only one class: {classes[0]}."
        )
    if class_weights is not None and np.count_nonzero(class_weights) < 2:
        raise ValueError("A fit needs at least 2 classes, but the weights leave only one class.")


def checked_table(X: Any, estimator: Any, reset: bool) -> Table:
    """`X` as a table. Its names are recorded on `estimator` if `reset`, and else held to it."""
    table = DeviceTable(X) if needs_device(X) else as_table(to_host(X))
    for size, unit in (table.n_rows, "sample"), (table.n_columns, "feature"):
        if not size:
            shape = table.n_rows, table.n_columns
            raise ValueError(
                f"Found array with 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
            )
    if estimator is None:
        return table
    if table.names is not None or hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    if reset:
        estimator.n_features_in_ = table.n_columns
    return table


def checked_weights(sample_weight: Any, n_rows: int, whole: bool = True) -> np.ndarray | None:
    """Unless these rows are the `whole` data, they may all have no weight."""
    if sample_weight is None:
        return None
    weights = readable(to_host(sample_weight), "sample_weight")
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    weights = np.broadcast_to(weights, n_rows) if weights.ndim else np.full(n_rows, weights)
    largest = weights.max(initial=0)
    if not (weights.min(initial=0) >= 0 and largest < np.inf):
        row = ((weights >= 0) & (weights < np.inf)).argmin()
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if whole and not largest:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def checked_offsets(offset: Any, n_rows: int, n_outputs: int) -> np.ndarray | None:
    """`(n_rows, n_outputs)`. With two classes, a number or a 1-D array will do."""
    if offset is None:
        return None
    offsets = readable(to_host(offset), "offset")
    if n_outputs == 1 and offsets.shape in ((), (n_rows,)):
        offsets = offsets[:, None] if offsets.ndim else np.full((n_rows, 1), offsets)
    if offsets.shape != (n_rows, n_outputs):
        wanted = (n_rows,) if n_outputs == 1 else (n_rows, n_outputs)
        raise ValueError(f"offset has shape {offsets.shape}, but must have shape {wanted}.")
    finite = np.isfinite(offsets)
    if not finite.all():
        raise ValueError(f"offset is NaN or infinite at row {finite.all(axis=1).argmin()}.")
    return offsets


def predict_scores(estimator: Any, X: Any, offset: Any, probabilities: bool) -> np.ndarray:
    """`(n_rows, n_outputs)` scores, or a probability for each class."""
    table = checked_table(X, estimator, reset=False)
    coef, intercept = fitted_coef(estimator, table.n_columns), to_host(estimator.intercept_)
    offsets = checked_offsets(offset, table.n_rows, len(coef))
    return table.scores(coef, intercept, offsets=offsets, probabilities=probabilities)


def dense_coef(estimator: Any) -> np.ndarray:
    """`coef_` as a 2-D NumPy array. One that was set by hand may be 1-D."""
    coef = to_host(estimator.coef_)
    return np.array(coef.toarray() if hasattr(coef, "toarray") else coef, copy=None, ndmin=2)


def fitted_coef(estimator: Any, n_columns: int) -> np.ndarray:
    """`dense_coef`, if it is for this many columns."""
    coef = dense_coef(estimator)
    if n_columns != coef.shape[1]:
        raise ValueError(
            f"X has {n_columns} features, but {type(estimator).__name__} is expecting "
            f"{coef.shape[1]} features as input."
        )
    return coef
