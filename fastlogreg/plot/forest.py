"""The forest plot of odds ratios."""

from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from .canvas import Axes, axes, plain

# exp() of this still fits a float, with room for Matplotlib's margins.
MAX_LOG_ODDS = 200.0


class Effects(NamedTuple):
    """Log odds ratios by term, with interval ends that are NaN where there are none."""

    names: np.ndarray
    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def odds_ratios(
    fit: Any, *, level: float = 0.95, max_terms: int = 40, ax: Axes | None = None
) -> Axes:
    """The odds ratio of each term but the intercept, on a logarithmic axis.

    A result of `logit` gets intervals at `level`; an estimator has none. Of more than `max_terms`
    terms, those surest to be far from 1 are drawn, and the axis says so.
    """
    is_estimator = hasattr(fit, "coef_")
    effects = _of_estimator(fit) if is_estimator else _of_logit(fit, level)
    title = "odds ratio" if is_estimator else f"odds ratio, with its {100 * level:g}% interval"
    if len(effects.names) > max_terms:
        title += f"\n(the {max_terms} strongest of {len(effects.names):,} terms)"
        effects = _strongest(effects, max_terms)
    names, coef = effects.names, effects.coef
    ax = axes(ax, (6.4, 1.2 + 0.26 * max(len(names), 4)))
    place = np.arange(len(names))
    finite = np.isfinite(coef)
    ratio, lower, upper = np.exp(np.clip(effects[1:], -MAX_LOG_ODDS, MAX_LOG_ODDS))[:, finite]
    ax.axvline(1, color="0.6", linewidth=0.8)
    ax.hlines(place[finite], lower, upper, color="C0")
    ax.plot(ratio, place[finite], "o", color="C0")
    for row in place[~finite]:
        _explain(ax, row, coef[row])
    ax.set_yticks(place, [plain(name) for name in names])
    ax.set(xscale="log", xlabel=title, ylim=(max(len(names), 1) - 0.5, -0.5))
    _write_ticks_as_numbers(ax)
    return ax


def _of_estimator(model: Any) -> Effects:
    blocks, width = model.coef_.shape
    names = list(getattr(model, "feature_names_in_", [f"x{j + 1}" for j in range(width)]))
    coef = model.coef_
    if blocks > 1:
        # Softmax coefficients are odds ratios only against another class: the first, as in logit.
        coef = coef[1:] - coef[0]
        names = [f"{label}: {name}" for label in model.classes_[1:] for name in names]
    none = np.full(coef.size, np.nan)
    return Effects(np.array(names), coef.ravel(), none, none)


def _of_logit(fit: Any, level: float) -> Effects:
    if not hasattr(fit, "conf_int"):
        raise TypeError(f"Give a result of logit or a fitted estimator, not {type(fit).__name__}.")
    interval = fit.conf_int(level=level)
    coef = fit.coef if fit.coef.ndim == 1 else fit.coef.unstack()
    keys = [key if isinstance(key, tuple) else (key,) for key in coef.index]
    names = np.array([": ".join(map(str, key)) for key in keys])
    kept = np.array([key[-1] != "Intercept" for key in keys])
    lower, upper = interval.to_numpy(float).T
    return Effects(*(each[kept] for each in (names, coef.to_numpy(float), lower, upper)))


def _strongest(effects: Effects, count: int) -> Effects:
    """The terms whose intervals lie farthest from no effect, in their own order."""
    margin = np.nan_to_num((effects.upper - effects.lower) / 2)
    kept = np.sort(np.argsort(margin - np.abs(effects.coef), kind="stable")[:count])
    return Effects(*(each[kept] for each in effects))


def _explain(ax: Axes, row: int, coef: float) -> None:
    """Say why a term has no point."""
    if np.isnan(coef):
        text, across, side = "aliased", 0.01, "left"
    elif coef > 0:
        text, across, side = "infinite (separation) \N{RIGHTWARDS ARROW}", 0.99, "right"
    else:
        text, across, side = "\N{LEFTWARDS ARROW} zero (separation)", 0.01, "left"
    ax.text(across, row, text, transform=ax.get_yaxis_transform(), ha=side, va="center", color="C3")


def _write_ticks_as_numbers(ax: Axes) -> None:
    """Odds ratios are read as 0.5 and 2, not as powers of ten."""
    low, high = np.log10(ax.get_xlim())
    if high - low < 1:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    elif high - low < 3:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())
