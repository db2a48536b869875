"""Two columns as a plane: the labelled points, and where each fit changes its answer."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import narwhals as nw
import numpy as np
from scipy.special import logit

from .canvas import Axes, axes, labelled, legend, plain
from .labels import encode, note_missing

# More points than this only cover each other, and draw slowly.
MAX_POINTS = 4_000
# A rare class keeps this many, so that it stays in the picture.
MIN_POINTS_PER_CLASS = 200
# Lines along each side of the grid on which boundaries are traced.
GRID = 200
COLOURS = tuple(f"C{k}" for k in range(10))
DASHES = ("-", "--", "-.", ":")
GREYS = ("0.7", "0.25", "0.5")


class Plane:
    """The labelled rows, in the two columns that vary. Others, such as ones, must be constant."""

    def __init__(self, X: Any, y: Any, names: Sequence[str] | None) -> None:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        self.frame = frame if isinstance(frame, nw.DataFrame) else None
        values = np.asarray(X if self.frame is None else self.frame.to_numpy(), dtype=float)
        classes, codes = encode(y)
        if values.ndim != 2 or len(values) != len(codes):
            raise ValueError(f"There are {len(codes)} labels, but X has shape {values.shape}.")
        whole = np.isfinite(values).all(axis=1)
        self.members = {c: np.flatnonzero(whole & (codes == k)) for k, c in enumerate(classes)}
        self.count = sum(map(len, self.members.values()))
        if not self.count:
            raise ValueError("No row has all its values and a label.")
        self.values, self.first = values, values[whole.argmax()]
        varies = ((values != self.first) & whole[:, None]).any(axis=0)
        self.shown = [0, 1] if len(varies) == 2 else np.flatnonzero(varies).tolist()
        if len(self.shown) != 2:
            raise ValueError(f"A plane needs two columns that vary, but X has {len(self.shown)}.")
        if names is None:
            names = ["x1", "x2"] if self.frame is None else [frame.columns[j] for j in self.shown]
        if len(names) != 2:
            raise ValueError(f"The axes need two names, not {len(names)}.")
        self.names = [plain(name) for name in names]

    def draw(self, ax: Axes, colours: Sequence[str] = COLOURS) -> None:
        rng = np.random.default_rng(0)
        crowded = self.count > MAX_POINTS // 4
        styles = zip(cycle(colours), cycle("o^sDvP*"))
        for (label, rows), (colour, marker) in zip(self.members.items(), styles, strict=False):
            quota = max(MIN_POINTS_PER_CLASS, MAX_POINTS * len(rows) // self.count)
            kept = rng.choice(rows, quota, replace=False) if quota < len(rows) else rows
            note = f" ({len(kept):,} of {len(rows):,} drawn)" if len(kept) < len(rows) else ""
            ax.scatter(
                *self.values[kept][:, self.shown].T,
                s=8 if crowded else 22,
                alpha=0.5 if crowded else 0.85,
                color=colour,
                marker=marker,
                linewidths=0,
                zorder=2 - len(rows) / self.count,  # rare classes lie on top
                label=plain(label) + note,
            )
        ax.set(xlabel=self.names[0], ylabel=self.names[1])
        note_missing(ax, len(self.values) - self.count)

    def rows_at(self, across: np.ndarray, up: np.ndarray) -> Any:
        """A table like `X` with a row for each point."""
        rows = np.tile(self.first, (across.size, 1))
        rows[:, self.shown] = np.column_stack([across.ravel(), up.ravel()])
        if self.frame is None:
            return rows
        columns = dict(zip(self.frame.columns, rows.T, strict=True))
        return nw.from_dict(columns, backend=self.frame.implementation).to_native()


def points(X: Any, y: Any, *, names: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Scatter the two columns of `X`, by class. A long table is drawn from a seeded sample.

    `names` labels the two axes; the default is a data frame's own.
    """
    plane = Plane(X, y, names)
    ax = axes(ax)
    plane.draw(ax)
    legend(ax)
    return ax


def boundaries(
    fits: Any,
    X: Any,
    y: Any,
    *,
    expand: Callable[[Any], Any] | None = None,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The points, and the line along which each fit changes its most probable class.

    `fits` is one fit or a dict of them by name: estimators or pipelines, results of `logit` or of
    a textbook solver, or coefficient vectors. A vector that is one longer than a row starts with
    the intercept. `expand` turns rows like those of `X` into the columns that the fits were given.
    """
    plane = Plane(X, y, names)
    ax = axes(ax)
    named = labelled(fits)
    # Colour tells several fits apart; otherwise it is free for the classes.
    several = len(named) > 1
    plane.draw(ax, GREYS if several else COLOURS)
    sides = [np.linspace(low, high, GRID) for low, high in (ax.get_xlim(), ax.get_ylim())]
    across, up = np.meshgrid(*sides)
    rows = plane.rows_at(across, up)
    rows = rows if expand is None else expand(rows)
    for k, (label, fit) in enumerate(named):
        colour = f"C{k}" if several else "black"
        dashes = DASHES[k % len(DASHES)]
        # Where two fits agree, the line with more gaps lies on top, so that both show.
        style = {"colors": colour, "linestyles": dashes, "zorder": 3 + DASHES.index(dashes) / 10}
        leads = _leads(_scores(fit, rows))
        crossed = [lead for lead in leads if lead.min() < 0 < lead.max()]
        for lead in crossed:
            surface = lead.reshape(across.shape)
            ax.contour(across, up, surface, [0], linewidths=1.6, **style)
        if not crossed:
            label = f"{label or 'boundary'} (out of view)"
        ax.plot([], [], color=colour, linestyle=dashes, label=label)
    legend(ax)
    return ax


def _scores(fit: Any, rows: Any) -> np.ndarray:
    """Log-odds, shape (n,), or a score for each class, shape (n, K)."""
    if hasattr(fit, "decision_function"):
        return np.asarray(fit.decision_function(rows))
    if hasattr(fit, "predict"):
        edge = np.finfo(float).eps
        p = np.clip(np.asarray(fit.predict(rows), dtype=float), edge, 1 - edge)
        return logit(p) if p.ndim == 1 else np.log(p)
    coef, rows = np.asarray(getattr(fit, "coef", fit), dtype=float), np.asarray(rows)
    width = rows.shape[1]
    if coef.shape not in [(width,), (width + 1,)]:
        raise ValueError(
            f"Coefficients of shape {coef.shape} do not fit rows of {width} columns. "
            "Give several fits as a dict, and derived columns through expand=."
        )
    return rows @ coef[-width:] + coef[:-width].sum()


def _leads(scores: np.ndarray) -> list[np.ndarray]:
    """Surfaces that cross zero at the boundaries: each class's lead over the best of the rest."""
    if scores.ndim == 1:
        return [scores]
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return [np.where(own == best, own - second, own - best) for own in scores.T]
