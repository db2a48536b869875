"""Pictures of data, fits and solvers. Each function takes `ax=` and returns the axes it drew on."""

from .curves import coefficients, costs, regularization_path
from .forest import odds_ratios
from .plane import boundaries, points
from .quality import calibration, roc

__all__ = [
    "boundaries",
    "calibration",
    "coefficients",
    "costs",
    "odds_ratios",
    "points",
    "regularization_path",
    "roc",
]
