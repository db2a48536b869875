"""Penalised fits, and the cross-validation that chooses or scores their C."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inference.observations import Observations
from ..inference.point import PointFit
from ..progress import progress_bar
from ..solvers.penalty import Penalty
from ..solvers.solution import Solution
from ..solvers.solve import DEFAULT_TOL, solve, solve_path
from ..sources.base import Source
from ..status import Status
from ..tables.arrays import ArrayDesign
from ..tables.design import Design
from ..tables.frame import listing
from . import splits
from .reading import shows_progress
from .scaling import moments
from .scores import Outcomes
from .settings import FitSettings
lazy from ..solvers.stochastic import solve_by_sgd

CANDIDATES = np.logspace(-4, 4, 17)  # values of C, from the strongest penalty
MAX_ITERATIONS = 1000


def path(
    design: Design | ArrayDesign, source: Source, Cs: Sequence[float], settings: FitSettings
) -> Iterator[Solution]:
    return solve_path(
        source, _penalties(design, source, Cs, settings), **_options(design, settings)
    )


def _penalties(
    design: Design | ArrayDesign, source: Source, Cs: Sequence[float], settings: FitSettings
) -> list[Penalty]:
    """To penalise a standardised column's coefficient is to scale the penalty on the original's."""
    scale: Any = 1.0 if settings.standardize is False else moments(design, source)[1]
    ratio = settings.l1_ratio or 0.0
    return [Penalty((1 - ratio) / C * scale**2, ratio / C * scale) for C in Cs]


def _options(design: Design | ArrayDesign, settings: FitSettings) -> dict[str, Any]:
    tol = DEFAULT_TOL if settings.tol is None else settings.tol
    return {"intercept": design.intercept, "tol": tol, "max_iterations": MAX_ITERATIONS}


def _solve(design: Design | ArrayDesign, source: Any, C: float, settings: FitSettings) -> Solution:
    (penalty,), options = _penalties(design, source, [C], settings), _options(design, settings)
    with progress_bar(shows_progress(), "steps") as advance:
        options["report"] = lambda objective: advance(1, objective)
        if settings.solver == "auto":
            return solve(source, penalty, **options)
        options["max_iterations"] = settings.epochs or MAX_ITERATIONS
        rng = np.random.default_rng(settings.seed)
        return solve_by_sgd(source, penalty, start=None, rng=rng, **options)


def fit_penalised(
    design: Design | ArrayDesign,
    source: Source,
    C: float,
    offset: str | None,
    settings: FitSettings,
) -> PointFit:
    if not source.class_weights.all():
        absent = np.array(design.target.classes)[source.class_weights == 0]
        raise ValueError(f"No row with any weight has the class {listing(absent)}.")
    solution = _solve(design, source, C, settings)
    if solution.status is not Status.CONVERGED:
        warnings.warn(f"The fit did not converge ({solution.status}).", stacklevel=1)
    return PointFit(
        design,
        np.column_stack([solution.coef, solution.intercept]),
        offset,
        {
            "solver": settings.solver,
            "C": C,
            "l1_ratio": settings.l1_ratio or 0.0,
            "standardized": settings.standardize is not False,
            "status": str(solution.status),
        },
    )


@dataclass(frozen=True)
class Search:
    Cs: list[float]
    best: float
    outcomes: Outcomes  # each row's, from a fit that never saw it


def cross_validate(
    design: Design | ArrayDesign, source: Observations, settings: FitSettings
) -> Search:
    """The best C's own loss would flatter it, so a fold is scored at the C that the others pick."""
    assert settings.cv is not None
    Cs = CANDIDATES.tolist() if settings.C is None else [settings.C]
    groups = None if source.clusters is None else source.clusters.codes
    strata = np.rint(source.labels).astype(np.int16)
    folds = splits.folds(splits.deal(strata, groups, settings.seed), settings.cv)
    tests = [source.subset(np.flatnonzero(folds == k)) for k in range(settings.cv)]
    solutions: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in tests]
    with progress_bar(shows_progress(), "fits", len(tests) * len(Cs)) as advance:
        for k, found in enumerate(solutions):
            train = source.subset(np.flatnonzero(folds != k))
            if not train.class_weights.all():
                rare = np.array(design.target.classes)[train.class_weights == 0]
                raise ValueError(f"The class {listing(rare)} has too few rows to cross-validate.")
            for solution in path(design, train, Cs, settings):
                found.append((solution.centred, solution.centre))
                advance(1, None)
    losses = np.array(
        [
            [test.evaluate(*each).loss for each in found]
            for test, found in zip(tests, solutions, strict=True)
        ]
    )
    parts = []
    for k, test in enumerate(tests):
        choice = np.delete(losses, k, axis=0).sum(axis=0).argmin()
        coef, centre = solutions[k][choice]
        p = test.scores(coef, centre, probabilities=True)
        weights = None if source.weights is None else test.own(source.weights)
        parts.append(
            Outcomes.of(p[:, 1] if p.shape[1] == 2 else p, test.own(source.labels), weights)
        )
    return Search(Cs, Cs[losses.sum(axis=0).argmin()], Outcomes.joined(parts))
