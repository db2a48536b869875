"""A factor: one variable of a model, numeric or categorical, and what was learnt about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..extras import require
from .expression import Expression
from .frame import (
    ColumnType,
    Frame,
    Labels,
    Level,
    as_column,
    pd,
    plain_level,
    to_labels,
    to_numbers,
    type_of,
)

# A numeric factor's columns, by the suffix that each adds to the factor's name.
Numbers = dict[str, np.ndarray]


@dataclass
class Factor:
    """The column called `name`, or an `expression` with that text.

    Once learnt, a category has `levels`, the reference first, and any other has `suffixes`.
    """

    name: str
    expression: Expression | None = None
    categorical: bool | None = None  # None until the data decides
    levels: list[Level] | None = None
    suffixes: list[str] | None = None
    spans_rows: bool = False  # so that it has no meaning on other rows than those fitted

    @property
    def column(self) -> str | None:
        """The column's name, if the values are one column as it stands."""
        return self.name if self.expression is None else self.expression.column

    @property
    def columns(self) -> list[str]:
        return [self.name] if self.expression is None else self.expression.columns

    def values(self, frame: Frame, types: Mapping[str, ColumnType]) -> Labels | Numbers:
        if self.expression is not None and self.column is None:
            return self._computed(self.expression, frame, types)
        column = self.columns[0]
        if self.categorical is None:
            self.categorical = types[column] == "text"
        return frame.labels(column) if self.categorical else {"": frame.numbers(column)}

    def _computed(
        self, expression: Expression, frame: Frame, types: Mapping[str, ColumnType]
    ) -> Labels | Numbers:
        result = expression.evaluate(frame, types)
        if isinstance(result, np.ndarray) and result.ndim == 2:
            result = dict(enumerate(result.T))
        several = isinstance(result, dict | pd.DataFrame)
        parts = {f"[{key}]": part for key, part in result.items()} if several else {"": result}
        if any(np.shape(part) != (frame.n_rows,) for part in parts.values()):
            raise ValueError(f"{self.name} does not give one value for each row.")
        parts = {suffix: as_column(part) for suffix, part in parts.items()}
        if self.categorical is None:
            self.categorical = not several and type_of(parts[""]) == "text"
        if self.categorical and several:
            raise ValueError(f"{self.name} has several columns, so it cannot be a category.")
        # `x > 1` is False where x is missing, but the row is still unknown.
        missing = np.zeros(frame.n_rows, dtype=bool)
        for column in [] if expression.handles_missing else self.columns:
            missing |= frame.missing(column)
        if self.categorical:
            labels = to_labels(parts[""])
            return Labels(np.where(missing, -1, labels.codes), labels.levels, labels.ordered)
        numbers = {suffix: to_numbers(part, self.name) for suffix, part in parts.items()}
        if missing.any():
            return {suffix: np.where(missing, np.nan, x) for suffix, x in numbers.items()}
        return numbers

    @cached_property
    def _category_options(self) -> tuple[Any, Any]:
        return (None, None) if self.expression is None else self.expression.category_options()

    @property
    def declared_levels(self) -> list[Level] | None:
        """The levels listed in `C(x, levels=...)`."""
        levels = self._category_options[1]
        return None if levels is None else [plain_level(level) for level in levels]

    def _contrasts(self, reduced: bool) -> Any:
        """formulaic's object for the contrasts named in `C(...)`, where they apply."""
        contrasts = self._category_options[0]
        if contrasts is None or not reduced or len(self.levels or ()) < 2:
            return None
        library = require("formulaic.transforms.contrasts", "stats")
        contrasts = contrasts() if isinstance(contrasts, type) else contrasts
        is_ready = isinstance(contrasts, library.Contrasts)
        return contrasts if is_ready else library.CustomContrasts(contrasts)

    def names(self, reduced: bool) -> list[str]:
        """Its model columns. A `reduced` category has contrasts, and any other has indicators."""
        if self.levels is None:
            return [self.name + suffix for suffix in self.suffixes or []]
        if (contrasts := self._contrasts(reduced)) is not None:
            form = contrasts.get_factor_format(self.levels)
            fields = contrasts.get_coding_column_names(self.levels)
            return [form.format(name=self.name, field=field) for field in fields]
        if reduced:
            return [f"{self.name}[T.{level}]" for level in self.levels[1:]]
        return [f"{self.name}[{level}]" for level in self.levels]

    def coding(self, reduced: bool) -> sp.csr_array:
        """The matrix from its levels, or numeric columns, to its model columns."""
        if (contrasts := self._contrasts(reduced)) is not None:
            return sp.csr_array(contrasts.get_coding_matrix(self.levels, sparse=True))
        width = len(self.levels or self.suffixes or ())
        skipped = int(reduced and self.levels is not None)
        columns = np.arange(width - skipped, dtype=np.int32)
        starts = np.maximum(np.arange(width + 1, dtype=np.int32) - skipped, 0)
        return sp.csr_array((np.ones(len(columns)), columns, starts), (width, len(columns)))

    @property
    def reference(self) -> int | None:
        """The index of the level that its contrasts compare the others with, if there is one."""
        uncoded = np.flatnonzero(abs(self.coding(reduced=True)).sum(axis=1) == 0)
        return int(uncoded[0]) if uncoded.size else None

    def require_repeatable(self) -> None:
        if self.spans_rows:
            raise ValueError(
                f"{self.name} depends on the other rows, so it would mean something else on new "
                "ones. Use center() or scale(), or compute it as a column first."
            )

    def to_dict(self) -> dict[str, Any]:
        saved: dict[str, Any] = {"name": self.name}
        if self.expression is not None:
            self.expression.check_safe()
            saved["transforms"] = [transform.state for transform in self.expression.transforms]
        if self.levels is not None:
            return saved | {"levels": self.levels}
        return saved | {"suffixes": self.suffixes}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], types: Mapping[str, ColumnType]) -> Factor:
        factor = cls(str(saved["name"]), categorical="levels" in saved)
        if "transforms" in saved:
            factor.expression = Expression(factor.name, types, states=list(saved["transforms"]))
            factor.expression.check_safe()
        elif factor.name not in types:
            raise ValueError(f"The column {factor.name!r} has no stored type.")
        if factor.categorical:
            factor.levels = [plain_level(level) for level in saved["levels"]]
        else:
            factor.suffixes = [str(suffix) for suffix in saved["suffixes"]]
        return factor


def incomplete_rows(
    name: str, values: Labels | Numbers, frame: Frame, *, refuse_infinity: bool
) -> np.ndarray | None:
    """A mask of the rows without a usable value, or None if there is no such row."""
    if isinstance(values, Labels):
        return values.codes < 0 if values.codes.min(initial=0) < 0 else None
    mask = None
    for suffix, x in values.items():
        with np.errstate(all="ignore"):
            if x.dtype.kind != "f" or np.isfinite(x.sum()):  # one read, and no temporary
                continue
        if refuse_infinity and np.isinf(x).any():
            row = frame.first_row + int(np.isinf(x).argmax())
            raise ValueError(f"{name + suffix!r} is infinite in row {row} (counting from 0).")
        mask = ~np.isfinite(x) if mask is None else mask | ~np.isfinite(x)
    return mask
