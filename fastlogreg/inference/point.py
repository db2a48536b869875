"""A fit that has coefficients but no standard errors: a penalised one, or an unfinished descent."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..solvers.likelihood import Parameters
from ..tables.arrays import ArrayDesign
from ..tables.design import Design, Unseen
from ..tables.frame import pd
from .estimation import Estimate
from .prediction import predictions


@dataclass(eq=False)
class PointFit:
    """`values` has a row for each output: one for two classes, else one for each class.

    A row holds the coefficients of the design's columns, in original units, then the intercept.
    """

    design: Design | ArrayDesign
    values: np.ndarray
    offset: str | None  # the column that held it
    settings: dict[str, Any]  # how it was fitted, for the reader

    @property
    def classes(self) -> list[Any]:
        return self.design.target.classes

    @property
    def coef(self) -> Any:
        """By term; with three classes or more, a column for each class."""
        design = self.design
        terms = ["Intercept"] * design.intercept + [design.names[j] for j in design.order]
        listed = self.values[:, [-1] * design.intercept + list(design.order)]
        index = pd.Index(terms, name="term")
        if len(listed) == 1:
            return pd.Series(listed[0], index, name="coef")
        return pd.DataFrame(listed.T, index, pd.Index(self.classes, name="class"))

    @cached_property
    def _estimate(self) -> Estimate:
        parameters = Parameters(np.zeros(len(self.design.names)), len(self.classes))
        theta = parameters.from_source(self.values)
        return Estimate(parameters, theta, *np.zeros((5, 0)))

    def predict(self, new: Any, *, unseen: Unseen = "error", offset: Any = None) -> Any:
        """Probabilities, as from the result of `logit`."""
        return predictions(self.design, self._estimate, new, None, unseen, offset, self.offset)

    def to_dict(self) -> dict[str, Any]:
        return {
            "matrix" if isinstance(self.design, ArrayDesign) else "design": self.design.to_dict(),
            "values": self.values.tolist(),
            "offset": self.offset,
            "settings": self.settings,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> PointFit:
        design: Design | ArrayDesign
        if "matrix" in saved:
            design = ArrayDesign.from_dict(saved["matrix"])
        else:
            design = Design.from_dict(saved["design"])
        n_classes = len(design.target.classes)
        shape = 1 if n_classes == 2 else n_classes, len(design.names) + 1
        values = np.array(saved["values"], dtype=np.float64)
        if values.shape != shape or not np.isfinite(values).all():
            raise ValueError(f"values must be {shape[0]} by {shape[1]} finite numbers")
        return cls(design, values, saved["offset"], dict(saved["settings"]))
