"""Predictions that stay where X is: lazy for a Dask collection, and on the device for an array."""

import copy
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..sources.cluster import Blocks, is_dask
from ..sources.device import (
    DeviceTable,
    class_logs,
    is_device_array,
    namespace,
    needs_device,
    to_host,
)
from .inputs import checked_offsets, checked_table, fitted_coef


def wherever_x_is[Method: Callable[..., Any]](method: Method) -> Method:
    """Extend `method(self, X, offset)` from data in memory to Dask and device arrays."""

    @wraps(method)
    def anywhere(self: Any, X: Any, offset: Any = None) -> Any:
        if type(X) is np.ndarray or not (is_dask(X) or is_device_array(X)):
            return method(self, X, offset)
        check_is_fitted(self)
        return (_lazily if is_dask(X) else _on_device)(self, method.__name__, X, offset)

    return cast(Method, anywhere)


def _lazily(estimator: Any, method: str, X: Any, offset: Any) -> Any:
    coef = fitted_coef(estimator, X.shape[1] if X.ndim == 2 else 1)
    model = copy.copy(estimator)  # a refit before the result is computed must not change it
    model.n_jobs = None
    shapes = {"predict": (), "decision_function": (len(coef),) * (len(coef) > 1)}
    dtype = to_host(model.classes_).dtype if method == "predict" else np.float64
    empty = np.empty((0, *shapes.get(method, (len(model.classes_),))), dtype)
    blocks = Blocks(X, keep=False).beside(offset, "offset")
    return blocks.lazily(partial(_predict_block, getattr(model, method), empty), empty)


def _predict_block(predict: Callable[..., Any], empty: np.ndarray, chunk: list[Any]) -> np.ndarray:
    return predict(*chunk) if chunk[0].shape[0] else empty


def dask_accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> float:
    """In one read, so that no prediction leaves its worker."""
    blocks = Blocks(X, keep=False).beside(offset, "offset").beside(y, "y")
    hits, weight = blocks.beside(sample_weight, "sample_weight").total(partial(_hits, estimator))
    return float(hits / weight)


def _hits(estimator: Any, chunk: list[Any]) -> np.ndarray:
    X, offset, y, weights = chunk
    weights = np.broadcast_to(1.0 if weights is None else weights, len(y))
    if not weights.any():
        return np.zeros(2)
    return weights.sum() * np.array([estimator.score(X, y, weights, offset), 1])


def _on_device(estimator: Any, method: str, X: Any, offset: Any) -> Any:
    if not needs_device(X):
        return like(X, getattr(estimator, method)(to_host(X), offset), method != "predict")
    table = checked_table(X, estimator, reset=False)
    assert isinstance(table, DeviceTable)
    xp, coef = table.xp, fitted_coef(estimator, table.n_columns)
    offsets = checked_offsets(offset, table.n_rows, len(coef))
    scores = table.predict(np.column_stack([coef, to_host(estimator.intercept_)]), offsets)
    if method == "predict":
        best = (
            xp.astype(scores[:, 0] > 0, xp.int64) if len(coef) == 1 else xp.argmax(scores, axis=1)
        )
        classes = like(X, estimator.classes_, floats=False)
        return classes[best if is_device_array(classes) else to_host(best)]
    if method == "decision_function":
        return like(X, scores[:, 0] if len(coef) == 1 else scores)
    logs = class_logs(xp, scores)
    return like(X, logs if method == "predict_log_proba" else xp.exp(logs))


def like(X: Any, values: Any, floats: bool = True) -> Any:
    """`values` in the library and on the device of `X`, unless they are text.

    As in scikit-learn, `floats` are float32 if `X` is, and else float64.
    """
    if not is_device_array(values) and values.dtype.kind not in "biuf":
        return values
    xp, device = namespace(X)
    dtype = (xp.float32 if X.dtype == xp.float32 else xp.float64) if floats else None
    return xp.asarray(values, dtype=dtype, device=device)


def place_results(estimator: Any, X: Any, y: Any) -> None:
    """After a fit to a device array, coefficients follow `X` and classes follow `y`."""
    if is_device_array(X):
        estimator.coef_ = like(X, estimator.coef_)
        estimator.intercept_ = like(X, estimator.intercept_)
        if is_device_array(y):
            estimator.classes_ = like(y, estimator.classes_, floats=False)
