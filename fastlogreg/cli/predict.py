"""The `predict` command."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..model_file import load
from ..tables.files import open_files
from ..tables.reading.scan import pa
from . import printable
from .reading import check_output, read_options
from .scorers import Scored, score_files
from .scores import Outcomes, decisions, describe
from .settings import PredictSettings
from .writing import write_batches


def predict(settings: PredictSettings) -> None:
    model = load(settings.model)
    files = open_files(settings.files, read_options(settings))
    check_output(settings.output, [settings.model, *(file.name for file in files)])
    classes = model.classes_.tolist() if hasattr(model, "classes_") else model.classes
    if settings.threshold is not None and len(classes) > 2:
        raise ValueError(f"--threshold needs two classes, and the model has {len(classes)}.")
    tally = Tally([str(label) for label in classes], settings.threshold)
    write_batches(tally.batches(score_files(model, files, settings)), settings.output)
    sys.stdout.flush()
    stream = sys.stderr if settings.output is None else sys.stdout
    print(json.dumps(tally.fields(), indent=1) if settings.json else tally.text(), file=stream)


class Tally:
    """Turns scored rows into the output's columns, and counts them on the way."""

    def __init__(self, classes: list[str], threshold: float | None) -> None:
        self._classes, self._threshold = classes, 0.5 if threshold is None else threshold
        self._n_rows = self._n_empty = self._n_unseen = 0
        self._outcomes: list[Outcomes] = []
        self._notes: dict[str, None] = {}
        self._unseen: dict[str, Any] = {}
        self._scorable = True

    def batches(self, parts: Iterable[Scored]) -> Iterator[Any]:
        for part in parts:
            p = part.probability
            empty = np.isnan(p if p.ndim == 1 else p[:, 0])
            self._n_rows += len(p)
            self._n_empty += int(empty.sum())
            self._n_unseen += part.n_unseen
            self._unseen |= part.unseen | self._unseen
            if part.note is not None:
                self._notes[part.note] = None
            if part.outcomes is not None:
                self._outcomes.append(part.outcomes)
            self._scorable &= part.outcomes is not None
            names = ["probability"] if p.ndim == 1 else [f"probability_{c}" for c in self._classes]
            arrays = [pa.array(column, mask=empty) for column in p.reshape(len(p), -1).T]
            codes = pa.array(decisions(p, self._threshold), mask=empty)
            names, arrays = [*names, "prediction"], [*arrays, pa.array(self._classes).take(codes)]
            ids = [f"{name}_id" if name in names else name for name in part.ids]
            yield pa.record_batch([*part.ids.values(), *arrays], names=[*ids, *names])
        if not self._n_rows:
            raise ValueError("The files have no data rows.")

    def _scores(self) -> dict[str, Any] | None:
        if not self._scorable or not any(part.n_rows for part in self._outcomes):
            return None
        return Outcomes.joined(self._outcomes).scores(self._threshold)

    def fields(self) -> dict[str, Any]:
        scores = self._scores() or {"n_rows": 0}
        return {
            "classes": self._classes,
            "n_scored": scores["n_rows"],
            **scores,
            "n_rows": self._n_rows,
            "n_missing": self._n_empty - self._n_unseen,
            "n_unseen": self._n_unseen,
            "unseen": self._unseen,
            "notes": list(self._notes),
        }

    def text(self) -> str:
        lines = [f"Predicted {self._n_rows - self._n_empty:,} of {self._n_rows:,} rows."]
        if len(self._classes) == 2:
            lines[0] += f" The probability is that of {self._classes[1]}."
        if self._n_empty:
            lines.append(
                f"Left empty: {self._n_empty - self._n_unseen:,} with a missing value, "
                f"{self._n_unseen:,} with a level that the fit never saw."
            )
        lines += [
            f"Column {name!r} has a new level, {level!r}." for name, level in self._unseen.items()
        ]
        if scores := self._scores():
            lines.append(f"Scores on {scores['n_rows']:,} labelled rows: {describe(scores)}.")
        return printable("\n".join([*lines, *self._notes]))
