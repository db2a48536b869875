"""What `fit` prints, as text or as JSON."""

import json
import math
from pathlib import Path
from typing import Any

from ..inference.point import PointFit
from ..tables.frame import listing
from . import in_flags, printable
from .penalised import Search
from .scores import Outcomes, describe
from .settings import FitSettings

MAX_PRINTED = 200  # coefficients without errors; --json has all of them


class Report:
    def __init__(self, model: Any, n_rows: int, notes: list[str]) -> None:
        self._model, self._n_rows, self._notes = model, n_rows, notes
        self._lines: list[str] = []
        self._fields: dict[str, Any] = {}

    def add_search(self, search: Search, settings: FitSettings) -> None:
        scores = search.outcomes.scores()
        self._fields["cv"] = {"folds": settings.cv, **scores}
        if len(search.Cs) > 1:
            edge = ", which is at an end" * (search.best in (search.Cs[0], search.Cs[-1]))
            self._lines.append(
                f"Cross-validation chose C = {search.best:g}, "
                f"from {search.Cs[0]:g} to {search.Cs[-1]:g}{edge}."
            )
        self._lines.append(f"Scores over {settings.cv} folds: {describe(scores)}.")

    def add_holdout(self, outcomes: Outcomes, n_held: int) -> None:
        scores, unscored = outcomes.scores(), n_held - outcomes.n_rows
        self._fields["holdout"] = {**scores, "n_unscored": unscored}
        self._lines.append(f"Scores on {outcomes.n_rows:,} held-out rows: {describe(scores)}.")
        if unscored:
            self._lines.append(f"{unscored:,} more have a missing value or an unseen level.")

    def add_pictures(self, paths: list[Path]) -> None:
        self._fields["plots"] = [str(path) for path in paths]
        self._lines.append(f"Pictures in {paths[0].parent}: {', '.join(p.name for p in paths)}.")

    def as_text(self) -> str:
        model = self._model
        body = self._point_summary() if isinstance(model, PointFit) else in_flags(model.summary())
        return printable("\n".join([*self._notes, body, *self._lines]))

    def _point_summary(self) -> str:
        model, how = self._model, self._model.settings
        target, coef = model.design.target, model.coef
        if "C" in how:
            method = f"C = {how['C']:g}, l1_ratio = {how['l1_ratio']:g}"
        else:
            method = f"solver {how['solver']}, {how['updates']:,} updates"
            method += f", log loss {how['log_loss']:.6g}"
        if len(model.classes) > 2:
            event = f"Classes of {target.name}: {listing(model.classes)}."
        elif target.labels:
            event = f"Event: {target.name} = {target.labels[-1]} counts as 1."
        else:
            event = f"Event: {target.name} counts the successes out of trials."
        notes = ["Numbers were standardised for the fit; coefficients are in the original units."]
        notes = notes if how["standardized"] else []
        table = coef.to_frame() if coef.ndim == 1 else coef
        if len(table) > MAX_PRINTED:
            sizes = table.abs().max(axis=1)
            table = table[sizes.rank(method="first", ascending=False) <= MAX_PRINTED]
            notes.append(f"These are the largest {MAX_PRINTED} of {len(coef):,}; --json has all.")
        if how.get("l1_ratio"):
            notes.append(f"{(coef.to_numpy() == 0).sum():,} of {coef.size:,} coefficients are 0.")
        return "\n".join(
            [
                f"Logistic regression ({method}): {how['status']}.",
                event,
                f"Rows: {self._n_rows:,} used, {model.design.n_dropped:,} dropped for missing "
                "values.",
                "",
                table.rename_axis(index=None, columns=None).to_string(float_format="{:.6g}".format),
                "",
                *notes,
            ]
        ).rstrip()

    def as_json(self) -> str:
        model = self._model
        fields = {
            "target": model.design.target.name,
            "classes": model.classes,
            "n_rows": self._n_rows,
            "n_dropped": model.design.n_dropped,
            "coef": _by_term(model.coef),
        }
        if isinstance(model, PointFit):
            fields |= model.settings
        else:
            interval = model.conf_int()
            columns = {"se": model.se, "z": model.z, "p": model.p}
            columns |= {"lower": interval["lower"], "upper": interval["upper"]}
            fields |= {name: _by_term(values) for name, values in columns.items()}
            measures = ("log_likelihood", "deviance", "null_deviance", "aic", "bic")
            fields |= {name: _finite(getattr(model, name)) for name in measures}
            signs = _flat(model.coef)
            fields["aliased"] = model.aliased
            fields["diverging"] = {term: f"{signs[term]:+}" for term in model.diverging}
            fields["converged"] = model.converged
        return json.dumps(fields | self._fields | {"notes": self._notes}, indent=1, allow_nan=False)


def _flat(values: Any) -> dict[str, float]:
    """With three classes or more, keys are "class:term"."""
    series = values if values.ndim == 1 else values.unstack()
    return {
        ":".join(map(str, key)) if isinstance(key, tuple) else key: value
        for key, value in series.items()
    }


def _by_term(values: Any) -> dict[str, float | None]:
    return {term: _finite(value) for term, value in _flat(values).items()}


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
