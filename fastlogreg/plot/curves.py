"""Costs and coefficients along a solver's run, or along a range of penalties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.collections import LineCollection

from .canvas import Axes, axes, labelled, legend, plain

# A longer curve is drawn as the range of its values in this many stretches, a pixel or so each.
STRETCHES = 1_000
# As many as there are colours.
MAX_NAMED_LINES = 10
# More than this are a solid band around zero, and draw slowly.
MAX_GREY_LINES = 1_000

_CLOCKS = {
    "pass": ("passes", "passes over the data"),
    "time": ("seconds", "seconds"),
    "update": ("updates", "updates"),
}


def costs(runs: Any, *, by: str = "pass", ax: Axes | None = None) -> Axes:
    """The mean log loss of a textbook solver's result, or of a dict of them by name.

    `by` is "pass", "time" or "update".
    """
    field, title = _clock(by)
    ax = axes(ax)
    for label, run in labelled(runs):
        history = _history(run)
        ax.plot(*_thinned(getattr(history, field), history.cost), label=label)
    ax.set(xlabel=title, ylabel="mean log loss")
    ax.locator_params(axis="x", nbins=6)  # labels such as 0.0025 touch at the default spacing
    legend(ax)
    return ax


def coefficients(
    run: Any,
    *,
    by: str = "update",
    names: Sequence[str] | None = None,
    columns: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each coefficient of a textbook solver's result as the run went on.

    `names` has a name for every coefficient, and `columns` picks which to draw.
    """
    field, title = _clock(by)
    history = _history(run)
    width = history.coef.shape[1]
    names = [f"w{j}" for j in range(width)] if names is None else list(names)
    if len(names) != width:
        raise ValueError(f"There are {width} coefficients but {len(names)} names.")
    columns = list(range(width) if columns is None else columns)
    ax = axes(ax)
    _lines(ax, getattr(history, field), history.coef[:, columns], [names[j] for j in columns])
    ax.set(xlabel=title, ylabel="coefficient")
    return ax


def regularization_path(path: Any, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """The coefficients of `fastlogreg.regularization_path`'s result against C.

    With three classes or more, `label` picks one class; the default draws them all.
    """
    count, blocks, width = path.coefs.shape
    names = [f"x{j + 1}" for j in range(width)]
    names = names if path.feature_names is None else list(path.feature_names)
    classes = np.asarray(path.classes).tolist()[-blocks:]
    if label is not None and label not in classes:
        raise ValueError(f"The path has coefficients for {classes}, not for {label!r}.")
    if label is not None or blocks == 1:
        coefs = path.coefs[:, 0 if label is None else classes.index(label)]
    else:
        coefs = path.coefs.reshape(count, -1)
        names = [f"{each}: {name}" for each in classes for name in names]
    ax = axes(ax)
    ax.axhline(0, color="0.6", linewidth=0.8)
    _lines(ax, path.Cs, coefs, names)
    ax.set(xscale="log", xlabel="C (larger is a weaker penalty)", ylabel="coefficient")
    return ax


def _clock(by: str) -> tuple[str, str]:
    if by not in _CLOCKS:
        raise ValueError(f"by must be one of {list(_CLOCKS)}, not {by!r}.")
    return _CLOCKS[by]


def _history(run: Any) -> Any:
    if not hasattr(run, "history"):
        raise TypeError(
            f"A {type(run).__name__} has no history. Give a result of gradient_descent, sgd or "
            "newton."
        )
    return run.history


def _lines(ax: Axes, x: np.ndarray, values: np.ndarray, names: Sequence[str]) -> None:
    """A line for each column of `values`: the largest in colour and by name, the rest in grey."""
    sizes = np.abs(values).max(axis=0)
    order = np.argsort(-sizes, kind="stable")
    for j in np.sort(order[:MAX_NAMED_LINES]):
        ax.plot(*_thinned(x, values[:, j]), label=plain(names[j]))
    rest = [j for j in order[MAX_NAMED_LINES:] if sizes[j] > 0]
    if rest:
        grey = rest[:MAX_GREY_LINES]
        lines = [np.column_stack(_thinned(x, values[:, j])) for j in grey]
        label = f"next {len(grey):,}" + (f" of {len(rest):,}" if len(grey) < len(rest) else "")
        ax.add_collection(
            LineCollection(lines, colors="0.8", linewidths=0.6, label=label, zorder=1)
        )
    legend(ax)


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fewer points that draw the same picture: unlike every k-th point, they keep each spike."""
    if len(x) <= 4 * STRETCHES:
        return x, y
    # The geometric edges keep the start of the curve sharp on a logarithmic axis.
    last = len(x) - 1
    edges = np.r_[np.linspace(0, last, STRETCHES), np.geomspace(1, last, STRETCHES)]
    starts = np.unique(edges.astype(np.intp))
    ranges = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    return np.repeat(x[starts], 2), ranges.ravel()
