"""What a step does to the margins: the scores of rows' own classes less those of the others."""

import numpy as np

from .base import Movement

_FLAT = 700.0  # past this margin, curvature underflows to zero
_DECISIVE = 12.0  # past this margin, the other class has a chance of under 1 in 100,000


def margin_movement(scores: np.ndarray, changes: np.ndarray, labels: np.ndarray) -> Movement:
    """From `(n_rows, n_outputs)` scores and their changes. A fractional label is both classes."""
    if scores.shape[1] == 1:
        events, others = labels > 0, labels < 1
        margins, rises = (np.concatenate([a[events, 0], -a[others, 0]]) for a in (scores, changes))
    else:
        own = labels.astype(np.intp)[:, None]
        margins, rises = (np.take_along_axis(a, own, 1) - a for a in (scores, changes))
    return Movement(
        reach=(np.abs(rises) * (margins < _FLAT)).max(initial=0.0),
        gain=rises.max(initial=0.0),
        harm=-rises.min(initial=0.0),
        near_harm=-(rises * (margins < _DECISIVE)).min(initial=0.0),
    )
