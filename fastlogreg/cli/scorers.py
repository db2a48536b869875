"""From files to probabilities, for each kind of saved model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..inference.observations import Roles
from ..tables.design import Design
from ..tables.files import ColumnType, FileTable
from ..tables.frame import Frame, Labels, pd
from ..tables.reading.libsvm import is_libsvm, read_libsvm
from ..tables.reading.opening import LocalFile
from ..tables.recipe import Recipe, Spellings, respelt
from ..tables.target import Target
from .reading import column_named, columns_named, counted, read_options, spelt_labels
from .scores import Outcomes
from .settings import PredictSettings


@dataclass
class Scored:
    """One batch of rows."""

    probability: np.ndarray  # the event's, or a column for each of three classes or more
    ids: dict[str, Any] = field(default_factory=dict)
    n_unseen: int = 0
    unseen: dict[str, Any] = field(default_factory=dict)  # one such level of each category
    outcomes: Outcomes | None = None
    note: str | None = None

    def compare(self, labels: Callable[[], np.ndarray], frame: Frame, roles: Roles) -> None:
        """Labels that do not suit the model cost the scores, but not the predictions."""
        try:
            self.outcomes = Outcomes.in_frame(self.probability, labels(), frame, roles)
        except ValueError as error:
            self.note = f"No scores. {error}"


def score_files(model: Any, files: list[LocalFile], settings: PredictSettings) -> Iterator[Scored]:
    if isinstance(getattr(model, "design", None), Design):
        return _by_design(model, files, settings)
    matrix = MatrixModel(model)
    return (_from_libsvm if is_libsvm(files[0]) else _from_table)(matrix, files, settings)


def _by_design(model: Any, files: list[LocalFile], settings: PredictSettings) -> Iterator[Scored]:
    design = model.design
    if settings.target is not None:
        raise ValueError(f"This model knows its target, {design.target.name!r}. Omit --target.")
    recipe = design.recipe or Recipe()
    table = recipe.table(files, design, read_options(settings))
    roles = Roles(**recipe.roles)
    ids = [name for name in recipe.ids if table.has(name)]
    ids = list(dict.fromkeys([*ids, *columns_named(settings.id, table.columns)]))

    types = _file_types(design, design.predictors)
    if (offset := getattr(model, "facts", model).offset) is not None:
        types[offset] = "number"
    needed = [*design.target_columns, *filter(None, [roles.trials])]
    labelled = all(map(table.has, needed)) and bool(design.target.labels or roles.trials)
    if labelled:
        weights = filter(None, [roles.weights, roles.sampling_weights, roles.trials])
        types |= dict.fromkeys(filter(table.has, weights), "number")
        types |= _file_types(design, design.target_columns)

    times = [name for name in design.predictors if design.types[name] == "time"]
    for batch, copied in _batches(table, types, ids, Spellings.of_design(design)):
        frame = Frame(batch)
        for name in times:
            frame = frame.with_column(name, _as_times(frame.series(name), name))
        scored = Scored(model.predict(frame, unseen="missing").to_numpy(), copied)
        if np.isnan(scored.probability).any():
            scored.n_unseen = design.encode(frame, unseen="missing").n_unseen
        if scored.n_unseen:
            scored.unseen = _unseen_examples(design, frame)
        if labelled:
            scored.compare(lambda frame=frame: design.labels(frame), frame, roles)  # type: ignore[misc]
        yield scored


def _file_types(design: Design, names: list[str]) -> dict[str, ColumnType]:
    """Booleans and times are read as text, and converted later."""
    return {name: "number" if design.types[name] == "number" else "text" for name in names}


def _unseen_examples(design: Design, frame: Frame) -> dict[str, Any]:
    examples = {}
    for factor in design.factors:
        if isinstance(labels := factor.values(frame, design.types), Labels):
            new = labels.positions(factor.levels or [], unseen=-2) == -2
            if new.any():
                examples[factor.column or factor.name] = labels.levels[labels.codes[new.argmax()]]
    return examples


def _as_times(text: Any, name: str) -> Any:
    times = pd.to_datetime(text.astype(object), format="ISO8601", errors="coerce")
    if len(wrong := text[times.isna() & text.notna()]):
        raise ValueError(f"Column {name!r} must hold dates like 2024-01-31, not {wrong.iloc[0]!r}.")
    return times


def _batches(
    table: FileTable, types: dict[str, ColumnType], ids: list[str], spellings: dict[str, Spellings]
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each batch, and its identifiers as the file spells them."""
    batches = table.batches(types, keep_empty_rows=True, verbatim=ids)
    for batch in counted(respelt(batches, spellings)):
        copied = dict(zip(ids, batch.columns[len(types) :], strict=True))
        yield batch.select(range(len(types))), copied


class MatrixModel:
    """A model of numeric columns alone: an estimator, or a fit to a matrix or to LIBSVM files."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._design = design = getattr(model, "design", None)
        self.names = getattr(model, "feature_names_in_", None)
        self.width = model.n_features_in_ if design is None else len(design.names)
        self.target = Target("y", model.classes_.tolist()) if design is None else design.target
        self.spellings = Spellings(self.target.labels, fold_case=True)
        self.first_index = design.recipe.first_index if design and design.recipe else None

    def score(self, X: Any, labels: Any) -> Scored:
        if self._design is not None:
            scored = Scored(self._model.predict(X).to_numpy())
        else:
            scored = Scored(self._estimator_probabilities(X))
        if labels is not None:
            frame = Frame({"y": labels})
            scored.compare(lambda: self.target.codes(frame.labels("y")), frame, Roles())
        return scored

    def _estimator_probabilities(self, X: Any) -> np.ndarray:
        p = np.full((X.shape[0], len(self.target.labels)), np.nan)
        complete = ~np.isnan(X @ np.zeros(self.width))
        if complete.any():
            rows = X[complete]
            named = self.names is not None
            p[complete] = self._model.predict_proba(
                pd.DataFrame(rows, columns=self.names) if named else rows
            )
        return p[:, 1] if p.shape[1] == 2 else p


def _from_table(
    model: MatrixModel, files: list[LocalFile], settings: PredictSettings
) -> Iterator[Scored]:
    table = FileTable(files, read_options(settings))
    ids = columns_named(settings.id, table.columns)
    target = None if settings.target is None else column_named(settings.target, table.columns)
    if model.names is not None:
        features = list(model.names)
    else:
        features = [name for name in table.columns if name not in (*ids, *table.row_names, target)]
        if len(features) != model.width:
            raise ValueError(
                f"The model takes {model.width} unnamed columns, and {files[0].name} has "
                f"{len(features)}. Name any others with --target or --id."
            )
    types: dict[str, ColumnType] = dict.fromkeys(features, "number")
    if target is not None:
        types[target] = "text"
    for batch, copied in _batches(table, types, ids, {target: model.spellings} if target else {}):
        X = np.column_stack([batch[name].to_numpy() for name in features])
        scored = model.score(X, None if target is None else batch[target].to_pandas())
        scored.ids = copied
        yield scored


def _from_libsvm(
    model: MatrixModel, files: list[LocalFile], settings: PredictSettings
) -> Iterator[Scored]:
    if model.names is not None or settings.given("id", "target"):
        raise ValueError(f"{files[0].name} is LIBSVM, which has no named columns.")
    rows = read_libsvm(files)
    first = model.first_index if settings.first_index is None else settings.first_index
    has_zero = 0 in rows.X.indices
    if first is None and not has_zero and rows.X.shape[1] <= model.width:
        raise ValueError(
            f"{files[0].name} could count its indices from 0 or from 1. Pass --first-index."
        )
    first = int(not has_zero) if first is None else first
    X = rows.X[:, first : first + model.width]
    X.resize(X.shape[0], model.width)
    scored = model.score(X, spelt_labels(rows, model.spellings))
    if (ignored := rows.X.nnz - X.nnz) and scored.note is None:
        scored.note = f"Ignored {ignored:,} values at indices that the fit never saw."
    yield scored
