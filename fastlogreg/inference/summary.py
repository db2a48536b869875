"""The printed summary of a fit, for a terminal and for a notebook."""

import html
import textwrap
from typing import Any

import numpy as np

from ..tables.frame import listing, pd
lazy from .result import LogitFit

WIDTH = 100
MAX_NAMED = 12  # terms named in one note; the table marks them all

_ERRORS = {
    "classic": "classic",
    "HC0": "robust (HC0)",
    "HC1": "robust (HC1)",
}


class Summary(str):
    """The summary's text. `table` holds its numbers, and a notebook shows it as HTML."""

    table: Any
    _html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarise(fit: LogitFit, level: float) -> Summary:
    table = fit.table(level)
    head, notes = _head(fit), [*_measures(fit), *_notes(fit)]
    cells = _cells(table, level)
    text = [*_wrapped(head), "", *_aligned(cells), "", *_wrapped(notes)]
    summary = Summary("\n".join(text))
    summary.table = table
    above, below = ("<br>".join(html.escape(line) for line in lines) for lines in (head, notes))
    shown = pd.DataFrame(cells[1:], columns=cells[0]).to_html(index=False, border=0)
    summary._html = f'<div class="tex2jax_ignore"><p>{above}</p>{shown}<p>{below}</p></div>'
    return summary


def _head(fit: LogitFit) -> list[str]:
    facts, target = fit.facts, fit.design.target
    kind = "Logistic regression" if len(fit.classes) == 2 else "Multinomial logistic regression"
    kind += " with Firth's correction" if facts.firth else ""
    if not target.labels:
        event = f"Event: {target.name} counts the successes out of trials."
    elif len(fit.classes) == 2:
        others = ", ".join(map(str, target.labels[:-1][:MAX_NAMED]))
        others += ", ..." if len(target.labels) > MAX_NAMED + 1 else ""
        event = f"Event: {target.name} = {target.labels[-1]} counts as 1; the base is {others}."
    else:
        event = f"Base class: {target.name} = {fit.classes[0]}. Each other is compared with it."
    rows = f"Rows: {fit.n_rows:,} used, {fit.n_dropped:,} dropped for missing values."
    if facts.n_observations != fit.n_rows:
        rows += f" Their weights stand for {facts.n_observations:,.10g} observations."
    errors = _ERRORS[facts.cov]
    if facts.n_clusters:
        errors = f"cluster-robust, {facts.n_clusters:,} clusters"
    errors += ", with sampling weights" if facts.sampled else ""
    errors += "; intervals and p-values from the penalised likelihood" if facts.firth else ""
    formula = textwrap.shorten(fit.design.formula, 3 * WIDTH, placeholder=" ...")
    return [f"{kind}: {formula}", event, rows, f"Standard errors: {errors}."]


def _measures(fit: LogitFit) -> list[str]:
    measures = {
        "Log-likelihood": fit.log_likelihood,
        "penalised": fit.penalized_log_likelihood,
        "deviance": fit.deviance,
        "null deviance": fit.null_deviance,
    }
    criteria = {"AIC": fit.aic, "BIC": fit.bic, "pseudo R-squared (McFadden)": fit.pseudo_r2}
    lines = [
        ", ".join(
            f"{name} {round(value, 4) + 0.0:.4f}"
            for name, value in group.items()
            if value is not None and np.isfinite(value)
        )
        for group in (measures, criteria)
    ]
    return [f"{line[0].upper()}{line[1:]}." for line in lines if line]


def _notes(fit: LogitFit) -> list[str]:
    notes = []
    lone = {factor.name for factor in fit.design.factors if len(factor.levels or ()) == 1}
    bases = [
        f"{name} = {level}" + " (its only level)" * (name in lone)
        for name, level in fit.design.references.items()
    ]
    if bases:
        notes.append(f"Reference levels: {', '.join(bases)}.")
    if fit.aliased:
        notes.append(
            f"Aliased, as combinations of earlier terms: {listing(fit.aliased, MAX_NAMED)}. "
            "The rest is fitted without them."
        )
    if fit.diverging:
        notes.append(
            f"Separation: the estimate is infinite for {listing(fit.diverging, MAX_NAMED)}. Rows "
            f"predicted perfectly: {fit.facts.n_separated:,}. Any other terms hold their limit "
            "values. Use firth=True for finite estimates."
        )
    if not fit.converged:
        notes.append("The fit did not converge, so these numbers may be wrong.")
    return notes


def _cells(table: Any, level: float) -> list[list[str]]:
    """The table as text, with its header first."""
    tail = 50 * (1 - level)
    header = ["coef", "se", "z", "p", f"{tail:g}%", f"{100 - tail:g}%"]
    rows = [["", *header]]
    for key, (coef, se, z, p, lower, upper) in zip(table.index, table.to_numpy(), strict=True):
        name = ": ".join(map(str, key)) if isinstance(key, tuple) else key
        if np.isfinite(coef):
            p_text = "<2e-16" if p < 2e-16 else f"{p:.3g}"
            figures = [
                f"{coef:.6g}",
                f"{se:.6g}",
                f"{z:.2f}",
                p_text,
                f"{lower:.4g}",
                f"{upper:.4g}",
            ]
        else:
            figures = ["aliased" if np.isnan(coef) else f"{coef:+}", *[""] * 5]
        rows.append([name, *figures])
    return rows


def _aligned(cells: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, figures, widths, strict=True)]).rstrip()
        for name, *figures in cells
    ]


def _wrapped(lines: list[str]) -> list[str]:
    options: dict[str, Any] = {"break_on_hyphens": False, "break_long_words": False}
    return [textwrap.fill(line, WIDTH, subsequent_indent="  ", **options) for line in lines]
