"""How good predicted probabilities are, through scikit-learn's displays."""

from typing import Any

import numpy as np
lazy from sklearn.calibration import CalibrationDisplay
lazy from sklearn.metrics import RocCurveDisplay

from .canvas import Axes, axes, plain
from .labels import encode, note_missing


def roc(
    y: Any,
    probability: Any,
    *,
    positive: Any = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve and the area under it.

    `probability` is that of the label `positive` (of two numbers, by default the larger), or a
    table with a column for each class. Three classes or more get a curve each, against the rest.
    Call it again with the same `ax` and another `name` to compare models.
    """
    events, missing = _events(y, probability, positive, name)
    ax = axes(ax)
    note_missing(ax, missing)
    for label, happened, p in events:
        RocCurveDisplay.from_predictions(
            happened, p, name=label, ax=ax, plot_chance_level=not ax.lines
        )
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    return ax


def calibration(
    y: Any,
    probability: Any,
    *,
    positive: Any = None,
    name: str | None = None,
    bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """The observed share of events against the predicted one, in `bins` groups of equal size.

    The other arguments are those of `roc`.
    """
    events, missing = _events(y, probability, positive, name)
    ax = axes(ax)
    note_missing(ax, missing)
    for label, happened, p in events:
        CalibrationDisplay.from_predictions(
            happened, p, n_bins=bins, strategy="quantile", name=label, ax=ax
        )
    ax.set(xlabel="predicted probability", ylabel="observed share")
    return ax


def _events(
    y: Any, probability: Any, positive: Any, name: str | None
) -> tuple[list[tuple[str, np.ndarray, np.ndarray]], int]:
    """(label, whether the event happened, its probability) for each curve; and rows left out."""
    (classes, codes), p = encode(y), np.asarray(probability, dtype=float)
    if p.shape[:1] != codes.shape:
        raise ValueError(f"There are {len(codes)} labels, but probability has shape {p.shape}.")
    if len(classes) < 2:
        raise ValueError(f"y needs two classes or more, but has only {classes}.")
    if positive is not None and positive not in classes:
        raise ValueError(f"positive={positive!r} is not among the labels of y, {classes}.")
    # A data frame's columns, as from logit's predict, need not be in sorted order.
    headers = list(getattr(probability, "columns", []))
    columns = headers if set(classes) <= set(headers) else classes
    evident = classes[1:] if len(columns) == 2 else classes
    wanted = evident if positive is None else [positive]
    if not (p.shape[1:] == (len(columns),) or (p.ndim == 1 and len(wanted) == 1)):
        raise ValueError(f"y has {len(classes)} classes, but probability has shape {p.shape}.")
    # Sorted order would mirror the curve of "case" against "control", and nothing would show it.
    if p.ndim == 1 and positive is None and isinstance(classes[0], str):
        raise ValueError(f"Say with positive= which of {classes} the probability is of.")
    whole = (codes >= 0) & ~np.isnan(p.reshape(len(p), -1)).any(axis=1)
    events = []
    for label in wanted:
        title = label if name is None else name if len(wanted) == 1 else f"{name}: {label}"
        own = p if p.ndim == 1 else p[:, columns.index(label)]
        events.append((plain(title), codes[whole] == classes.index(label), own[whole]))
    return events, int((~whole).sum())
