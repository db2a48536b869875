"""How cells spell numbers, and what a sample of cells says about its column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

# These patterns run in Python and in DuckDB, so they keep to the syntax that both share.
SPACERS = " '\u00a0\u202f\u2019"
MINUS = "\u2212"
PLAIN_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"


def _spelling(decimal: str, thousands: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{thousands}{SPACERS}][0-9]{{3}})+)"
    return f"[-+{MINUS}]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"


THOUSANDS = {".": ",", ",": "."}
SPELLINGS = {decimal: _spelling(decimal, thousands) for decimal, thousands in THOUSANDS.items()}

_fits = {decimal: re.compile(pattern).fullmatch for decimal, pattern in SPELLINGS.items()}
is_plain_number = re.compile(PLAIN_NUMBER).fullmatch
_is_quantity = re.compile(rf"\W{{0,3}}?({SPELLINGS['.']}|{SPELLINGS[',']})\D{{0,8}}").fullmatch

FEW_LEVELS = 20  # up to here, values such as "36 months" are a category and not a measurement


def is_number(cell: str) -> bool:
    return bool(_fits["."](cell) or _fits[","](cell))


def to_number(cell: str, decimal: str) -> float | None:
    if not _fits[decimal](cell):
        return None
    bare = re.sub(f"[{THOUSANDS[decimal]}{SPACERS}]", "", cell)
    return float(bare.replace(decimal, ".").replace(MINUS, "-"))


def mostly_numbers(cells: Iterable[str]) -> bool:
    """Whether most of these cells, or most of their distinct values, are numbers."""
    counts = Counter(cells)
    numbers = [count for cell, count in counts.items() if is_number(cell)]
    return 2 * sum(numbers) > counts.total() or 2 * len(numbers) > len(counts)


class Sample:
    """The first cells of a column, without the missing ones."""

    def __init__(self, cells: list[str]) -> None:
        self.cells = cells

    @cached_property
    def is_plain(self) -> bool:
        return all(map(is_plain_number, self.cells))

    @cached_property
    def is_numeric(self) -> bool:
        return self.is_plain or mostly_numbers(self.cells)

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the cells prove, if any: 2,5 proves the comma, 2,500 nothing."""
        if self.is_plain:
            return None if all(map(_fits[","], self.cells)) else "."
        proofs: Counter[str] = Counter()
        for cell in set(self.cells) if self.is_numeric else ():
            point, comma = _fits["."](cell), _fits[","](cell)
            if bool(point) != bool(comma):
                proofs["." if point else ","] += 1
        return max(sorted(proofs), key=proofs.__getitem__, default=None)


def refuse_quantities(column: str, levels: Collection[str]) -> None:
    """Measurements with a unit or a currency sign must not become a category each."""
    quantities = [level for level in levels if _is_quantity(level)]
    if len(quantities) > FEW_LEVELS and 2 * len(quantities) > len(levels):
        example = next((level for level in levels if not is_plain_number(level)), quantities[0])
        raise ValueError(
            f"Column {column!r} looks like numbers, but has values such as {example!r}. Save it "
            f"as plain numbers, or pass --categorical or --drop with its name."
        )


def refuse_lookalikes(column: str, levels: Iterable[str]) -> None:
    """Oslo, OSLO and Oslo. are probably one level, but codes such as b and B may be two."""
    seen: dict[str, str] = {}
    for level in levels:
        first = seen.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
        if first != level:
            raise ValueError(
                f"Column {column!r} has both {first!r} and {level!r}. Spell them alike, or pass "
                "--categorical with its name to keep them apart."
            )
