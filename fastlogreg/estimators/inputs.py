"""The one place where users' X, y, weights and offsets become a source, or get predictions."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import validate_data

from ..sources.base import Source
from ..sources.memory import MemorySource
from ..sources.table import Table, as_table, readable
from .labels import class_factors, encode, label_array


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
    y, table = label_array(y), checked_table(X, estimator, reset=True)
    if len(y) != table.n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {table.n_rows} "
            f"rows and y has {len(y)}."
        )
    classes, codes = encode(y)
    if len(classes) < 2:
        raise ValueError(
            f"A fit needs samples of at least 2 classes, but y has only one class: {classes[0]}."
        )
    source = weighted_source(table, codes, classes, sample_weight, offset, class_weight)
    if np.count_nonzero(source.class_weights) < 2:
        raise ValueError("A fit needs at least 2 classes, but the weights leave only one class.")
    return Training(source, classes)


def weighted_source(
    table: Table,
    codes: np.ndarray,
    classes: np.ndarray,
    sample_weight: Any,
    offset: Any,
    class_weight: Any,
) -> MemorySource:
    weights = checked_weights(sample_weight, table.n_rows)
    if class_weight is not None:
        totals = np.bincount(codes, weights, len(classes))
        factors = class_factors(class_weight, classes, totals)[codes]
        weights = factors if weights is None else np.multiply(factors, weights, out=factors)
    offsets = checked_offsets(offset, table.n_rows, 1 if len(classes) == 2 else len(classes))
    return MemorySource(table, codes, len(classes), weights, offsets)


def checked_table(X: Any, estimator: Any, reset: bool) -> Table:
    """`X` as a table. Its names are recorded on `estimator` if `reset`, and else held to it."""
    table = as_table(X)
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


def checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = readable(sample_weight, "sample_weight")
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    weights = np.broadcast_to(weights, n_rows) if weights.ndim else np.full(n_rows, weights)
    largest = weights.max()
    if not (weights.min() >= 0 and largest < np.inf):
        row = ((weights >= 0) & (weights < np.inf)).argmin()
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if not largest:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def checked_offsets(offset: Any, n_rows: int, n_outputs: int) -> np.ndarray | None:
    """`(n_rows, n_outputs)`. With two classes, a number or a 1-D array will do."""
    if offset is None:
        return None
    offsets = readable(offset, "offset")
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
    table, coef = checked_table(X, estimator, reset=False), estimator.coef_
    coef = coef.toarray() if hasattr(coef, "toarray") else np.asarray(coef)
    if table.n_columns != coef.shape[1]:
        raise ValueError(
            f"X has {table.n_columns} features, but {type(estimator).__name__} is expecting "
            f"{coef.shape[1]} features as input."
        )
    offsets = checked_offsets(offset, table.n_rows, len(coef))
    return table.scores(coef, estimator.intercept_, offsets=offsets, probabilities=probabilities)
