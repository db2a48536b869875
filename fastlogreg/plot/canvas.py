"""What every picture needs: axes, safe labels and a legend."""

from collections.abc import Mapping
from typing import Any

from ..extras import require

# Matplotlib is optional, so its Axes class cannot be named here.
Axes = Any


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")
    return ax


def plain(name: object) -> str:
    """A user's name as a label. Matplotlib reads $...$ as a formula and hides labels like _this."""
    text = str(name).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def labelled(fits: Any) -> list[tuple[str | None, Any]]:
    """(label, fit) pairs from a mapping of names to fits, or from one fit, which needs no label."""
    if isinstance(fits, Mapping):
        return [(plain(name), fit) for name, fit in fits.items()]
    return [(None, fits)]


def legend(ax: Axes) -> None:
    """A legend, if anything has a label."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="best", fontsize="small")
