"""Each column's mean and standard deviation, for fits that standardise."""

from functools import partial

import numpy as np

from ..sources.base import Source
from ..sources.rowwise import column_moments
from ..tables.arrays import ArrayDesign
from ..tables.design import Design

_CONSTANT = 1e-12  # a variance this small beside the mean square is rounding


def moments(design: Design | ArrayDesign, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and deviations. A level's indicator or a constant has deviation 1."""
    centre = source.profile.centre
    sums = source.total(partial(column_moments, centre=centre))
    mean, square = sums[:2] / source.class_weights.sum()
    variance = square - mean**2
    deviation = np.sqrt(np.where(variance > _CONSTANT * square, variance, 1.0))
    for term in design.terms:
        if all(factor.categorical for factor in term.factors):
            deviation[term.columns.start : term.columns.stop] = 1.0
    return centre + mean, deviation
