"""A fitted estimator as plain JSON values."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

# Of a search, the coefficients of every fold and C are left out: they dwarf the model.
_ATTRIBUTES = (
    *("classes_", "coef_", "intercept_", "n_features_in_", "feature_names_in_"),
    *("n_iter_", "n_passes_", "converged_", "C_", "Cs_", "l1_ratio_", "l1_ratios_", "scores_"),
    *("alpha_", "alphas_", "solver_"),
)
_ARRAY_KINDS = "biufUO"


def estimator_to_dict(model: Any) -> dict[str, Any]:
    check_is_fitted(model)
    parameters = {}
    for name, value in model.get_params(deep=False).items():
        try:
            parameters[name] = _encoded(value)
        except TypeError:
            warnings.warn(
                f"The parameter {name} is a {type(value).__name__}, which a model file cannot "
                "hold. Predictions do not need it; the loaded model will have the default.",
                stacklevel=3,
            )
    fitted = {name: getattr(model, name) for name in _ATTRIBUTES if hasattr(model, name)}
    if sparse.issparse(model.coef_):
        fitted["coef_"] = model.coef_.toarray()
    return {"parameters": parameters, "fitted": {name: _encoded(v) for name, v in fitted.items()}}


def estimator_from_dict(cls: type, saved: Mapping[str, Any]) -> Any:
    model = cls(**{name: _decoded(value) for name, value in saved["parameters"].items()})
    for name, value in saved["fitted"].items():
        if name not in _ATTRIBUTES:
            raise KeyError(name)
        setattr(model, name, _decoded(value))
    (n_classes,), width = model.classes_.shape, model.n_features_in_
    n_outputs = 1 if n_classes == 2 else n_classes
    for name, shape in (("coef_", (n_outputs, width)), ("intercept_", (n_outputs,))):
        values = getattr(model, name)
        if n_classes < 2 or values.shape != shape or not np.isfinite(values).all():
            raise ValueError(f"{name} must hold finite numbers in the shape {shape}")
    if hasattr(model, "feature_names_in_") and model.feature_names_in_.shape != (width,):
        raise ValueError(f"there must be {width} feature names")
    return model


def _encoded(value: Any) -> Any:
    """What JSON lacks becomes an object whose first key says what it was."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encoded(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encoded(list(value))}
    if isinstance(value, dict):
        return {"pairs": [_encoded(list(pair)) for pair in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_KINDS:
        is_plain = value.dtype.kind == "f" and np.isfinite(value).all()
        items = value.tolist() if is_plain else _encoded(value.tolist())
        return {"array": items, "dtype": "U" if value.dtype.kind == "U" else value.dtype.name}
    raise TypeError(f"A model file cannot hold a {getattr(value, 'dtype', type(value).__name__)}.")


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "tuple" in value:
        return tuple(_decoded(value["tuple"]))
    if "pairs" in value:
        return dict(_decoded(value["pairs"]))
    dtype = np.dtype(str(value["dtype"]))
    if dtype.kind not in _ARRAY_KINDS or dtype.itemsize > 8:
        raise ValueError(f"{value['dtype']!r} is no type for an array")
    return np.array(_decoded(value["array"]), dtype)
