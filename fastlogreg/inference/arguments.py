"""From `logit`'s arguments, or one chunk of each, to a frame that holds them all."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..sources.device import to_host
from ..tables.arrays import ArrayDesign, MatrixFrame
from ..tables.design import Design
from ..tables.formula import Columns
from ..tables.frame import Frame, as_frame, is_frame, pd
from .observations import Roles


class Arguments(NamedTuple):
    frame: Frame
    model: str | Columns | None  # None for a matrix, whose columns are used as they come
    roles: Roles

    @classmethod
    def of(cls, formula: Any, data: Any, given: Mapping[str, Any]) -> Arguments:
        """`formula` and `data` may be X and y. `given` has the weights and such, by role."""
        model: str | Columns | None
        if isinstance(formula, str | Columns):
            frame, model = as_frame(data), formula
        elif is_frame(formula):
            frame, target = _attached(as_frame(formula), "y", data, getattr(data, "name", None))
            model = Columns(target)
        else:
            frame, model = MatrixFrame(to_host(formula), to_host(data)), None
        names = {}
        for role, values in given.items():
            if values is not None:
                frame, names[role] = _attached(frame, f"<{role}>", to_host(values))
        return cls(frame, model, Roles(**names))

    def learn(self, frames: Any, **options: Any) -> Design | ArrayDesign:
        """From `frames`, of which this is one. The options are those of `Design.learn`."""
        options |= {"counts": self.roles.trials is not None, "required": self.roles.columns}
        if self.model is None:
            return ArrayDesign.learn(frames, **options)
        return Design.learn(self.model, frames, **options)


def _attached(frame: Frame, role: str, values: Any, name: Any = None) -> tuple[Frame, str]:
    """The name of a column that holds `values`, which may be that name, one number or an array."""
    if isinstance(values, str):
        return frame, values
    if np.ndim(values) == 0:
        values = np.broadcast_to(values, frame.n_rows)
    elif np.shape(values)[1:] == (1,):
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.asarray(values)[:, 0]
    frame.check_aligned(role, values)
    name = name if isinstance(name, str) and name else role
    while name in frame.names:
        name += "_"
    return frame.with_column(name, values), name
