"""Logistic regression at the speed of memory."""

# scikit-learn, pandas and Numba each take a while to import.
lazy from . import plot as plot
lazy from . import reference
lazy from .estimators import LogisticRegression, LogisticRegressionCV, regularization_path
lazy from .inference import logit
lazy from .model_file import load, save
lazy from .textbook import (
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
