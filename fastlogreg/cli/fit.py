"""The `fit` command."""

from typing import Any

import numpy as np

from ..extras import require
from ..inference.fitting import check_options, fit_source
from ..inference.observations import Roles
from ..model_file import save
from ..tables.arrays import TARGET, MatrixFrame
from ..tables.files import open_files
from ..tables.frame import Frame, frames_of
from . import splits
from .dataset import Dataset, read_dataset
from .large import LargeDataset
from .penalised import cross_validate, fit_penalised
from .reading import check_output, read_options
from .report import Report
from .scores import Outcomes
from .settings import FitSettings
lazy from .descents import fit_textbook
lazy from .pictures import draw_all


def fit(settings: FitSettings) -> None:
    files = open_files(settings.files, read_options(settings))
    check_output(settings.save, [file.name for file in files])
    if settings.plot is not None:
        require("matplotlib", "plot")
        settings.plot.mkdir(parents=True, exist_ok=True)
    cov = settings.cov or "classic"
    check_options(
        Roles(None, settings.sampling_weights, cluster=settings.cluster), cov, settings.firth
    )

    dataset = read_dataset(files, settings)
    train, test = _split(dataset, settings)
    source: Any  # in memory, wherever the settings need that
    design, source = dataset.source(train, all_levels=settings.penalised)
    if settings.save is not None:
        design.to_dict()  # refuses now a formula that could not be saved after the fit

    search = None if settings.cv is None else cross_validate(design, source, settings)
    model: Any
    run = None
    if settings.has_errors:
        model = fit_source(design, dataset.roles, source, cov=cov, firth=settings.firth)
    elif not settings.is_textbook:
        C = settings.C if search is None else search.best
        assert C is not None
        model = fit_penalised(design, source, C, dataset.roles.offset, settings)
    else:
        model, run = fit_textbook(design, source, settings)
    design.recipe = dataset.recipe
    if settings.save is not None:
        save(model, settings.save)

    report = Report(model, source.n_rows, dataset.notes)
    outcomes = None
    if search is not None:
        outcomes = search.outcomes
        report.add_search(search, settings)
    if test is not None:
        parts = [(_outcomes(model, each, dataset.roles), each.n_rows) for each in frames_of(test)]
        outcomes = Outcomes.joined([part for part, _ in parts])
        report.add_holdout(outcomes, sum(n_rows for _, n_rows in parts))
    if settings.plot is not None:
        seen = outcomes is None
        outcomes = outcomes or _outcomes(model, train, dataset.roles)
        report.add_pictures(draw_all(model, source, outcomes, seen, run, search, settings))
    print(report.as_json() if settings.json else report.as_text())


def _split(dataset: Dataset | LargeDataset, settings: FitSettings) -> tuple[Any, Any]:
    """The rows to fit and those to test on. The design, too, is learnt from the first alone."""
    if isinstance(dataset, LargeDataset):
        return dataset.split(settings)
    frame, roles = dataset.frame, dataset.roles
    if settings.holdout is None:
        return frame, None
    strata = np.zeros(frame.n_rows, np.int16)
    if dataset.target is not None and roles.trials is None:
        strata = frame.labels(dataset.target).codes
    groups = None if roles.cluster is None else frame.labels(roles.cluster).codes
    held = splits.held_out(splits.deal(strata, groups, settings.seed), settings.holdout)
    return dataset.take(~held), dataset.take(held)


def _outcomes(model: Any, frame: Frame, roles: Roles) -> Outcomes:
    if isinstance(frame, MatrixFrame):
        rows, labels = frame.matrix, model.design.labels(frame.series(TARGET))
    else:
        rows, labels = frame, model.design.labels(frame)
    return Outcomes.in_frame(model.predict(rows, unseen="missing").to_numpy(), labels, frame, roles)
