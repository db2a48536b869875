"""Fits by the textbook solvers."""

import warnings
from typing import Any

import numpy as np

from .. import textbook
from ..inference.point import PointFit
from ..sources.memory import MemorySource
from ..sources.table import Table
from ..status import Status
from ..tables.arrays import ArrayDesign
from ..tables.design import Design
from .reading import shows_progress
from .scaling import moments
from .settings import FitSettings


def fit_textbook(
    design: Design | ArrayDesign, source: MemorySource, settings: FitSettings
) -> tuple[PointFit, textbook.Result]:
    """The result's coefficients are the intercept, if any, then those of the scaled columns."""
    if source.n_classes > 2:
        raise ValueError(
            f"--solver {settings.solver} takes two classes, and the target has {source.n_classes}. "
            "Pass --positive, or --solver sgd with --C, or leave out --solver."
        )
    # A step that the user chose is meant for the units that the user sees.
    has_step = bool(settings.given("step", "decay"))
    standardise = not has_step if settings.standardize is None else settings.standardize
    table, ones = source.table, int(design.intercept)
    mean, scale = np.zeros(table.n_columns), np.ones(table.n_columns)
    if standardise:
        mean, scale = moments(design, source)
        mean[table.n_dense * ones :] = 0
    dense = np.ones((table.n_rows, ones + table.n_dense))
    for j in range(table.n_dense):
        dense[:, ones + j] = (table.dense[j] - mean[j]) / scale[j]
    sparse = table.sparse
    if sparse is not None and standardise:
        sparse = sparse.copy()
        sparse.data /= scale[table.n_dense :][sparse.indices]

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        result = _solve(Table(dense, sparse), source.labels, settings)
    if result.status is Status.DIVERGED:
        raise ValueError(result.message)
    coef = result.coef[ones:] / scale
    values = np.append(coef, result.coef[:ones].sum() - coef @ mean)
    account = {
        "solver": settings.solver,
        "standardized": standardise,
        "status": str(result.status),
        "updates": result.iterations,
        "log_loss": result.cost,
    }
    return PointFit(design, values[None], None, account), result


def _solve(table: Table, y: np.ndarray, settings: FitSettings) -> textbook.Result:
    step: Any = settings.step
    if settings.decay is not None:
        step = textbook.Decay(settings.decay, settings.step or 0.0)
    solver: Any = {"newton": textbook.newton, "gd": textbook.gradient_descent}.get(settings.solver)
    options = {
        "iterations" if solver else "epochs": settings.epochs,
        "step": step,
        "reduction": settings.reduction,
        "start": None if settings.start is None else np.full(table.n_columns, settings.start),
        "tol": settings.tol,
        "time_limit": settings.time_limit,
        "progress": shows_progress(),
    }
    if solver is None:
        solver = textbook.sgd
        options |= {
            "rule": "plain" if settings.solver == "sgd" else settings.solver,
            "batch_size": settings.batch_size,
            "replace": settings.replace,
            "seed": settings.seed,
        }
    return solver(table, y, **{name: value for name, value in options.items() if value is not None})
