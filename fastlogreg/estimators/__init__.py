"""scikit-learn's interface: check the input, call a solver, store the result."""

from .cross_validation import LogisticRegressionCV
from .logistic import LogisticRegression
from .path import regularization_path

__all__ = ["LogisticRegression", "LogisticRegressionCV", "regularization_path"]
