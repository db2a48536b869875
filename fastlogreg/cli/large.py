"""Files too large to hold, which a fit reads a batch at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..inference.chunked import source_of
from ..sources.base import Source
from ..sources.chunks import Stream
from ..tables.design import Design
from ..tables.frame import Frame
from ..tables.streams import Started
from .settings import FitSettings


def can_stream(settings: FitSettings) -> bool:
    """Folds, pictures, textbook solvers and a holdout of whole clusters need all rows at hand."""
    by_cluster = settings.holdout is not None and settings.cluster is not None
    return settings.solver == "auto" and not (settings.cv or settings.plot or by_cluster)


class LargeDataset:
    """As a `Dataset`, with streams of frames where that has a frame."""

    def __init__(self, plan: Any, batches: Started) -> None:
        self._plan, self._batches = plan, batches
        plan.inspect(plan.frame(batches.first), self._frames())
        self.roles, self.recipe, self.notes = plan.roles, plan.recipe, plan.notes

    def _frames(self, seed: int = 0, low: float = 0.0, high: float = 1.0) -> Iterator[Frame]:
        """The rows whose seeded draw, uniform from 0 to 1, lies between `low` and `high`."""
        random, first_row = np.random.default_rng(seed), 0
        for batch in self._batches():
            if high - low < 1:
                draws = random.random(len(batch))
                batch = batch.filter((low <= draws) & (draws < high))
            frame = self._plan.frame(batch)
            frame.first_row, first_row = first_row, first_row + len(batch)
            yield frame

    def split(self, settings: FitSettings) -> tuple[Stream, Stream | None]:
        """Among so many rows, a plain draw holds out each class in proportion."""
        if settings.holdout is None:
            return Stream(self._frames), None
        frames = partial(self._frames, settings.seed)
        train, test = partial(frames, low=settings.holdout), partial(frames, high=settings.holdout)
        return Stream(train), Stream(test)

    def source(self, frames: Stream, all_levels: bool) -> tuple[Design, Source]:
        design = self._plan.learner()(frames, required=self.roles.columns, all_levels=all_levels)
        return design, source_of(design, self.roles, frames)
