"""The pictures of `fit --plot`: each one that the fit allows."""

from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import plot
from ..extras import require
from ..inference.observations import Observations
from ..inference.point import PointFit
from ..tables.design import Design
from ..tables.frame import pd
from .penalised import Search, path
from .scaling import moments
from .scores import Outcomes
from .settings import FitSettings

DOTS_PER_INCH = 130
WEIGHTED_DRAWS = 200_000  # the curves take no weights, so rows are drawn in proportion to them
_STANDARDISED = "coefficient, per standard deviation"


def draw_all(
    model: Any,
    source: Observations,
    outcomes: Outcomes,
    seen: bool,
    run: Any,
    search: Search | None,
    settings: FitSettings,
) -> list[Path]:
    """`seen` says that the outcomes are those of the fitted rows."""
    assert settings.plot is not None
    require("matplotlib", "plot").use("agg")
    pictures = [
        (
            "odds_ratios",
            plot.odds_ratios(_as_estimator(model) if isinstance(model, PointFit) else model),
        ),
        *_quality(model, outcomes, "fitted rows" if seen else "held-out rows"),
        *_boundary(model, source),
    ]
    if run is not None:
        names = ["Intercept"] * model.design.intercept + model.design.names
        course = plot.coefficients(run, names=names)
        if model.settings["standardized"]:
            course.set_ylabel(_STANDARDISED)
        pictures += [("cost", plot.costs(run)), ("coefficients", course)]
    if search is not None and len(search.Cs) > 1:
        pictures.append(("path", _path(model, source, search, settings)))
    paths = []
    for name, ax in pictures:
        paths.append(settings.plot / f"{name}.png")
        ax.figure.savefig(paths[-1], dpi=DOTS_PER_INCH)
        require("matplotlib.pyplot", "plot").close(ax.figure)
    return paths


def _as_estimator(model: PointFit) -> Any:
    order = model.design.order
    names = [model.design.names[j] for j in order]
    return SimpleNamespace(
        coef_=model.values[:, order], classes_=model.classes, feature_names_in_=names
    )


def _quality(model: Any, outcomes: Outcomes, name: str) -> Iterator[tuple[str, Any]]:
    p, codes, weights = outcomes.probability, outcomes.codes, outcomes.weights
    if np.ptp(weights):
        rows = np.random.default_rng(0).choice(len(p), WEIGHTED_DRAWS, p=weights / weights.sum())
        p, codes = p[rows], codes[rows]
    if not np.ptp(codes):
        return
    options: dict[str, Any] = {"name": name}
    if p.ndim == 1:
        y, probability = codes, p
    else:
        y, probability = np.array(model.classes)[codes], pd.DataFrame(p, columns=model.classes)
    yield "roc", plot.roc(y, probability, **options)
    yield "calibration", plot.calibration(y, probability, **options)


def _boundary(model: Any, source: Observations) -> Iterator[tuple[str, Any]]:
    """Only a model of two numeric columns has a plane to draw it in."""
    design, roles = model.design, source.roles
    if not isinstance(design, Design) or roles.offset is not None or roles.trials is not None:
        return
    is_numeric = [design.types[name] == "number" for name in design.predictors]
    if is_numeric != [True, True] or any(factor.categorical for factor in design.factors):
        return
    X = pd.DataFrame({name: source.frame.numbers(name) for name in design.predictors})
    X = X if source.kept is None else X[source.kept]
    yield "boundary", plot.boundaries(model, X, np.array(model.classes)[source.labels])


def _path(model: PointFit, source: Observations, search: Search, settings: FitSettings) -> Any:
    design = model.design
    coefs = np.array([each.coef for each in path(design, source, search.Cs, settings)])
    coefs *= moments(design, source)[1]
    along = SimpleNamespace(
        Cs=np.array(search.Cs), coefs=coefs, classes=model.classes, feature_names=design.names
    )
    ax = plot.regularization_path(along)
    ax.axvline(search.best, color="0.3", linestyle=":")
    ax.set_ylabel(_STANDARDISED)
    return ax
