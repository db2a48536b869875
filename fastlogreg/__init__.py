"""Logistic regression at the speed of memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import plot as plot
    from . import reference
    from .estimators import LogisticRegression, LogisticRegressionCV, regularization_path
    from .inference import logit
    from .model_file import load, save
    from .textbook import (
        Decay,
        gradient,
        gradient_descent,
        hessian,
        log_likelihood,
        loss,
        newton,
        sample_gradients,
        sgd,
        sigmoid,
    )

__version__ = "0.1.0"

# `plot` is left out so that `import *` works without Matplotlib.
__all__ = [
    "Decay",
    "LogisticRegression",
    "LogisticRegressionCV",
    "gradient",
    "gradient_descent",
    "hessian",
    "load",
    "log_likelihood",
    "logit",
    "loss",
    "newton",
    "reference",
    "regularization_path",
    "sample_gradients",
    "save",
    "sgd",
    "sigmoid",
]

_SUBMODULES = ("plot", "reference")
_HOMES = {
    "LogisticRegression": "estimators",
    "LogisticRegressionCV": "estimators",
    "regularization_path": "estimators",
    "logit": "inference",
    "load": "model_file",
    "save": "model_file",
}


def __getattr__(name: str) -> Any:
    """Import on first use: scikit-learn, pandas and Numba each take a while."""
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(import_module(f".{_HOMES.get(name, 'textbook')}", __name__), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES})
