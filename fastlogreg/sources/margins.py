"""What a step does to the margins: the scores of rows' own classes less those of the others."""

from typing import Any

import numpy as np

from .base import Movement

_FLAT = 700.0  # past this margin, curvature underflows to zero
_DECISIVE = 12.0  # past this margin, the other class has a chance of under 1 in 100,000


def margin_movement(scores: Any, changes: Any, labels: Any, xp: Any = np) -> Movement:
    """From `(n_rows, n_outputs)` scores and their changes. A fractional label is both classes."""
    if not len(labels):
        return Movement()
    if scores.shape[1] == 1:
        margins = xp.concat([scores[:, 0], -scores[:, 0]])
        rises = xp.concat([changes[:, 0] * (labels > 0), -changes[:, 0] * (labels < 1)])
    else:
        own = xp.astype(labels, xp.int64)[:, None]
        margins, rises = (xp.take_along_axis(a, own, axis=1) - a for a in (scores, changes))
    extremes = (
        xp.max(xp.abs(rises) * (margins < _FLAT)),
        xp.max(rises),
        -xp.min(rises),
        -xp.min(rises * (margins < _DECISIVE)),
    )
    return Movement(*(max(float(each), 0.0) for each in extremes))
