"""Each column's mean and standard deviation, for fits that standardise."""

from functools import partial

import numpy as np

from ..sources.base import Form, Request, Source
from ..sources.memory import MemorySource
from ..tables.arrays import ArrayDesign
from ..tables.design import Design

_CONSTANT = 1e-12  # a variance this small beside the mean square is rounding


def moments(design: Design | ArrayDesign, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and deviations. A level's indicator or a constant has deviation 1."""
    centre = source.profile.centre
    first, second = source.total(partial(_sums, centre))
    mean, square = first[:-1] / first[-1], second[:-1] / first[-1]
    variance = square - mean**2
    deviation = np.sqrt(np.where(variance > _CONSTANT * square, variance, 1.0))
    for term in design.terms:
        if all(factor.categorical for factor in term.factors):
            deviation[term.columns.start : term.columns.stop] = 1.0
    return centre + mean, deviation


def _sums(centre: np.ndarray, part: MemorySource) -> np.ndarray:
    """At zero coefficients all rows curve alike, so the Hessian's diagonal holds the moments."""
    labels = np.broadcast_to(np.uint8(0), part.table.n_rows)
    bare = MemorySource(part.table, labels, 2, part.weights, rows=part.rows)
    sums = bare.evaluate(np.zeros((1, part.n_columns + 1)), centre, Request(Form.DIAGONAL))
    assert sums.curvature is not None
    return sums.curvature.reshape(2, -1)
