"""Probabilities for new rows, and their confidence intervals."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp, ndtri, softmax

from ..solvers.separation import LARGE_MARGIN
from ..sources.cluster import Blocks, is_dask
from ..sources.device import to_host
from ..sources.table import Table
from ..tables.arrays import ArrayDesign
from ..tables.design import Design, Rows, Unseen
from ..tables.frame import Frame, as_frame, is_frame, pd
from .estimation import Estimate
from .firth import score_variances
from .paths import is_path, read_for_prediction

# A score that moves this much along the direction of separation rests on an infinite coefficient.
_MOVED = 1e-6 * LARGE_MARGIN


def check_level(level: Any) -> float:
    if isinstance(level, str) or not 0 < level < 1:
        raise ValueError(f"A confidence level lies between 0 and 1, such as 0.95; not {level!r}.")
    return float(level)


def critical_value(level: float) -> float:
    return float(ndtri((1 + check_level(level)) / 2))


def predictions(
    design: Design | ArrayDesign,
    estimate: Estimate,
    new: Any,
    interval: Any,
    unseen: Unseen,
    offset: Any,
    offset_column: str | None,
) -> Any:
    if is_path(new) or is_dask(new):
        of_chunk = partial(_of_chunk, design, estimate, interval, unseen, offset_column)
        if is_dask(new):
            return _lazily(of_chunk, new, offset)
        if isinstance(design, Design):
            frames = read_for_prediction(new, design, offset_column if offset is None else offset)
            return _in_batches(of_chunk, frames, offset)
    new, offset = to_host(new), to_host(offset)
    frame = as_frame(new) if isinstance(design, Design) or is_frame(new) else None
    rows = design.encode(frame if isinstance(design, Design) else new, unseen=unseen)
    offsets = _offsets(frame, rows, offset_column if offset is None else offset, offset is None)
    if offsets is not None and estimate.parameters.n_classes > 2:
        raise ValueError("An offset needs a target of two classes.")
    known = None if offsets is None else np.nan_to_num(offsets, posinf=0, neginf=0)
    found = {"probability": estimate.parameters.probabilities(rows.table, estimate.theta, known)}
    if interval not in (None, False):
        level = 0.95 if interval is True or interval == "confidence" else interval
        found["lower"], found["upper"] = _bounds(estimate, rows.table, known, level)
    for name, values in found.items():
        if offsets is not None:
            values[~np.isfinite(offsets[:, 0])] = np.nan
        found[name] = rows.spread(values)
    index, classes = None if frame is None else frame.index, design.target.classes
    if len(classes) == 2:
        table = pd.DataFrame({name: values[:, 1] for name, values in found.items()}, index)
    else:
        columns = pd.MultiIndex.from_product([list(found), classes])
        table = pd.DataFrame(np.hstack(list(found.values())), index, columns)
    return table if len(found) > 1 else table["probability"]


def _of_chunk(
    design: Design | ArrayDesign,
    estimate: Estimate,
    interval: Any,
    unseen: Unseen,
    offset_column: str | None,
    chunk: Sequence[Any],
) -> Any:
    new, offset = chunk
    return predictions(design, estimate, new, interval, unseen, offset, offset_column)


def _in_batches(predict: Callable[[Any], Any], frames: Iterable[Frame], offset: Any) -> Any:
    """Of a file, only the predictions are held."""
    offset, parts, last = np.asarray(offset) if np.ndim(offset) else offset, [], 0
    for frame in frames:
        last += frame.n_rows
        parts.append(
            predict([frame, offset[frame.first_row : last] if np.ndim(offset) else offset])
        )
    if np.ndim(offset) and len(offset) != last:
        raise ValueError(f"offset has shape {np.shape(offset)}, but there are {last} rows.")
    if not parts:
        raise ValueError("The file has no data rows.")
    return pd.concat(parts, ignore_index=True)


def _lazily(predict: Callable[[Any], Any], new: Any, offset: Any) -> Any:
    """A Dask series or frame, with a partition for each block of `new`."""
    no_rows = new._meta if is_frame(new._meta) else np.empty((0, *new.shape[1:]))
    like = predict([no_rows, offset if isinstance(offset, str | None) else 0])
    return Blocks(new, keep=False).beside(offset, "offset").lazily(predict, like)


def _offsets(frame: Frame | None, rows: Rows, offset: Any, implied: bool) -> np.ndarray | None:
    """A column for the table's rows. `implied` says that `offset` is the fit's own column name."""
    if offset is None:
        return None
    if isinstance(offset, str):
        if frame is None or (implied and offset not in frame.names):
            raise ValueError(
                f"The fit had an offset, and the new rows have no column {offset!r}. Pass offset: "
                "an array, a column's name, or 0."
            )
        offset = frame.numbers(offset)
    elif frame is not None:
        frame.check_aligned("offset", offset)
    n_rows = rows.table.n_rows if rows.kept is None else len(rows.kept)
    if np.shape(offset) not in ((), (n_rows,)):
        raise ValueError(f"offset has shape {np.shape(offset)}, but there are {n_rows} rows.")
    return rows.select(np.broadcast_to(np.asarray(offset, dtype=np.float64), n_rows))[:, None]


def _bounds(
    estimate: Estimate, table: Table, offsets: np.ndarray | None, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wald's interval for each class's log-odds against the rest, as probabilities."""
    parameters, z = estimate.parameters, critical_value(level)
    scores = parameters.scores(table, estimate.theta, offsets)
    classes, rivals = range(parameters.n_classes), partial(np.delete, scores.T, axis=0)
    log_odds = scores - np.transpose([logsumexp(rivals(k), axis=0) for k in classes])
    slopes = (np.insert(-softmax(rivals(k), axis=0), k, 1.0, axis=0)[1:] for k in classes)
    margins = z * np.sqrt(score_variances(parameters, estimate.cov, table, slopes)).T
    lower, upper = expit(log_odds - margins), expit(log_odds + margins)
    if estimate.direction.any():
        moved = (abs(parameters.scores(table, estimate.direction)) > _MOVED).any(axis=1)
        lower[moved] = upper[moved] = np.nan
    return lower, upper
