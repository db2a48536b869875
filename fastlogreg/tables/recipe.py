"""How a model's own files were read, so that files to predict are read the same way."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .design import Design
from .frame import Level
lazy from .files import FileTable, Precedent, ReadOptions, open_files
lazy from .reading.scan import pa

_WHOLE_NUMBER = re.compile(r"\+?(-?[0-9]+)(?:[.,]0*)?")


@dataclass(frozen=True)
class Recipe:
    """Plain values. `columns` is empty where the files were LIBSVM."""

    columns: Sequence[str] = ()
    header: bool = True
    decimal: str | None = None
    na: Sequence[tuple[str | None, str]] = ()  # a column, or None for all, and a value
    not_na: Sequence[str] = ()
    ids: Sequence[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)  # the columns of weights, trials, ...
    first_index: int | None = None  # the LIBSVM index of x1

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Recipe:
        recipe = cls(**saved)
        texts = [*recipe.columns, *recipe.not_na, *recipe.ids, *recipe.roles.values()]
        texts += [value for _, value in recipe.na]
        choices = recipe.decimal in (None, ".", ",") and recipe.first_index in (None, 0, 1)
        if not choices or not all(isinstance(text, str) for text in texts):
            raise ValueError("its account of the fitted files is malformed")
        return recipe

    def table(self, paths: Any, design: Design, options: Any = None) -> Any:
        """A `FileTable`, read with the stored settings beside any `ReadOptions`."""
        options = options or ReadOptions()
        options = replace(
            options, na=[*self.na, *options.na], not_na=[*self.not_na, *options.not_na]
        )
        precedent = Precedent(self.columns, self.header, self.decimal, design.target.name)
        return FileTable(open_files(paths, options), options, precedent if self.columns else None)


class Spellings:
    """The first spelling of each level, which later ones are changed to.

    One file's 1.000000 is another's 1, and its True another's true. Labels also ignore case.
    """

    def __init__(self, known: Iterable[Level] = (), *, fold_case: bool = False) -> None:
        self._fold_case = fold_case
        self._exact = {str(level): str(level) for level in known}
        self._by_key = {self._key(level): level for level in reversed(self._exact)}

    def _key(self, level: str) -> str:
        if match := _WHOLE_NUMBER.fullmatch(level):
            return match[1]
        folded = level.casefold()
        return folded if self._fold_case or folded in ("true", "false") else level

    def __call__(self, level: str) -> str:
        return self._exact.get(level) or self._by_key.setdefault(self._key(level), level)

    @classmethod
    def of_design(cls, design: Design) -> dict[str, Spellings]:
        """For each text column that is a category or the target as it stands."""
        found = {
            factor.column: cls(factor.levels)
            for factor in design.factors
            if factor.column and factor.levels and design.types[factor.column] == "text"
        }
        if design.target.labels and len(design.target_columns) == 1:
            found[design.target_columns[0]] = cls(design.target.labels, fold_case=True)
        return found


def respelt(batches: Iterable[Any], spellings: Mapping[str, Spellings]) -> Iterator[Any]:
    """Arrow batches, with one spelling for each level of the text columns named."""
    for batch in batches:
        for name, spell in spellings.items():
            at = batch.schema.get_field_index(name)
            if at < 0 or batch.schema.field(at).type != pa.string():
                continue
            encoded = batch.column(at).dictionary_encode()
            levels = encoded.dictionary.to_pylist()
            if (spelt := [spell(level) for level in levels]) != levels:
                batch = batch.set_column(at, name, pa.array(spelt).take(encoded.indices))
        yield batch
