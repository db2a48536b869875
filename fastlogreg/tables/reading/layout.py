"""Where the table is in a text file: its separator, title rows, header and width.

DuckDB's sniffer is not asked, since it splits `1,5;2,5` at the commas and can pass over data rows
as titles. The head of the file is parsed with the `csv` module instead.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .cells import is_number, is_plain_number, mostly_numbers
from .options import MISSING_NUMBER, Precedent, ReadOptions

WHITESPACE = " "
WORD = '"[^"]*"|[^ \t\u00a0]+'  # a table copied from a web page has no-break spaces
SEPARATORS = ("\t", ";", "|", ",")  # the comma loses a tie: it is also a decimal mark
SNIFFED_LINES = 200

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    skip: int  # records above the first data row
    names: list[str]
    header: Row  # as the file spells it; empty if there is none
    row_names: bool  # the header leaves the first column unnamed, as pandas and R do
    fields: int  # the most that a row has, counting empty ones at its end
    sample: list[Row]


def find_layout(
    file: str, lines: list[str], whole: bool, options: ReadOptions, precedent: Precedent | None
) -> Layout:
    """Read the layout from the first `lines`, which are the `whole` file or not."""
    skip = options.skip or 0
    separator = options.separator or _find_separator(lines[skip:][:SNIFFED_LINES], precedent)
    try:
        records = _split(lines, separator)[: None if whole else -1]
        if (
            whole
            and separator != WHITESPACE
            and _split([*lines, "\n", "."], separator)[-1] != ["."]
        ):
            raise csv.Error("it runs to the end of the file")
    except csv.Error as error:
        raise ValueError(f"{file} is not a table, or has an unclosed quote: {error}.") from None
    numbered = [(i, row) for i, row in enumerate(records) if i >= skip and any(row)]
    if not numbered:
        raise ValueError(f"{file} is empty{f' below line {skip}' * bool(skip)}.")
    usual = _usual_length([row for _, row in numbered])
    if separator == WHITESPACE:
        numbered = [(i, _without_hash(row, usual)) for i, row in numbered]
    numbered = [(i, row) for i, row in numbered if len(row) == usual or not _is_comment(row)]
    rows = [row for _, row in numbered]

    top, header = _find_top(file, rows, usual, options, precedent)
    sample = rows[top + header :]
    given = rows[top] if header else []
    if len(given) == usual - 1 and _counts_rows([row[0] for row in sample]):
        given = ["", *given]  # R's write.table
    width = max(map(_filled_length, [given, *(row for row in sample if len(row) == usual)]))
    if header and options.names is None and width > len(given):
        raise ValueError(
            f"{file} has {len(given)} names in its header ({', '.join(given[:3])}, ...) but "
            f"{width} fields in its rows. Pass --names, --separator or --skip."
        )
    names = _name_columns(file, given, width, usual, options, precedent)
    return Layout(
        separator,
        skip=numbered[top][0] + header,
        names=names,
        header=given[:width],
        row_names=header and options.names is None and given[0] in ("", "Unnamed: 0"),
        fields=max(len(names), *map(len, rows[top:])),
        sample=[row for row in sample if len(row) >= len(names) and row != given],
    )


def _split(lines: list[str], separator: str) -> list[Row]:
    if separator == WHITESPACE:
        return [[word.strip('"') for word in re.findall(WORD, line.strip())] for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader]


def _find_separator(lines: list[str], precedent: Precedent | None) -> str:
    """The one that gives the most rows the same number of fields."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")] or lines

    def agreement(separator: str) -> float:
        try:
            rows = [row for row in _split(lines, separator) if row]
        except csv.Error:
            return 0
        usual = _usual_length(rows)
        return sum(len(row) == usual for row in rows) / len(rows) if usual > 1 else 0

    if lines and precedent and lines[0].strip().strip('"') in precedent.columns:
        return "\t"  # a single column
    best = max(SEPARATORS, key=agreement)
    if best == "," and _has_spaced_decimal_commas(lines[len(lines) // 2 :]):
        return WHITESPACE
    return best if agreement(best) >= 0.5 or agreement(WHITESPACE) <= 0.5 else WHITESPACE


def _has_spaced_decimal_commas(lines: list[str]) -> bool:
    """True for `1,5 2,5`, but not for `1, 5, 2`, whose words are numbers too."""
    words = _split(lines, WHITESPACE)
    if not all(len(row) > 1 and all(map(is_number, row)) for row in words):
        return False
    return not all(is_plain_number(cell) for row in _split(lines, ",") for cell in row if cell)


def _usual_length(rows: list[Row]) -> int:
    lengths = Counter(len(row) for row in rows if not _is_comment(row)) or Counter(map(len, rows))
    return max(lengths, key=lambda length: (lengths[length], length), default=0)


def _is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#")


def _without_hash(row: Row, usual: int) -> Row:
    """NumPy's savetxt writes its header as a comment."""
    is_header = row[0] == "#" and len(row) == usual + 1 and not any(map(is_number, row))
    return row[1:] if is_header else row


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _filled_length(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _counts_rows(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(c.isdigit() or not is_number(c) for c in cells)


def _find_top(
    file: str, rows: list[Row], usual: int, options: ReadOptions, precedent: Precedent | None
) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    if precedent and options.header is not False:
        known = {name.casefold() for name in precedent.columns if not is_number(name)}
        matches = [sum(cell.casefold() in known for cell in row) for row in rows[:SNIFFED_LINES]]
        top = matches.index(max(matches))
        if 2 * matches[top] >= min(_filled(rows[top]), len(precedent.columns)):
            return top, True

    def is_header(at: int) -> bool | None:
        below = [row for row in rows[at + 1 : at + SNIFFED_LINES] if len(row) == usual]
        return _looks_like_header(rows[at], below, options)

    top = 0
    if options.skip is None:
        used = max((_filled(row) for row in rows[len(rows) // 2 :]), default=0)
        full = (len(row) >= min(usual - 1, used) and 2 * _filled(row) > used for row in rows)
        top = next((i for i, is_full in enumerate(full) if is_full), 0)
        while (  # a title that has separators, or names for groups of columns
            top + 2 < len(rows)
            and _filled(rows[top]) < _filled(rows[top + 1]) == used
            and any(map(is_number, rows[top + 2]))
            and is_header(top + 1)
        ):
            top += 1
    header = options.header
    if header is None:
        header = False if precedent and not precedent.header else is_header(top)
    if header is None:
        raise ValueError(
            f"In {file}, the row that begins {', '.join(rows[top][:4])} could be a header or "
            "data. Pass --header or --no-header, or --skip for lines above the table."
        )
    if not header:  # above a table without a header, a row with a number may be data
        top = next((i for i in range(top) if any(map(is_number, rows[i]))), top)
    return top, header


def _looks_like_header(row: Row, below: list[Row], options: ReadOptions) -> bool | None:
    """True for words above columns of numbers, False for numbers there, None if in doubt."""
    repeats, below = row in below, [other for other in below if other != row]
    if not below:
        return not any(map(is_number, row)) and not repeats
    missing = {*MISSING_NUMBER, *(value for _, value in options.na)}
    offset = max(len(below[0]) - len(row), 0) if _counts_rows([r[0] for r in below]) else 0
    columns = list(zip(*below, strict=True))[offset:]
    numbers, words, recurring, text = [], 0, 0, 0
    odd_label = False
    for at, (cell, column) in enumerate(zip(row, columns, strict=False)):
        values = [value for value in column if value not in missing]
        if cell in missing or not values:
            continue
        if not mostly_numbers(values):
            text += 1
            recurring += cell in values
            is_label = at in (0, len(columns) - 1) and 20 * len(set(values)) <= len(values) >= 40
            odd_label |= is_label and len(set(values)) <= 3 and cell not in values
        elif is_number(cell):
            numbers.append(cell)
        else:
            words += 1
    if not numbers:
        if words or 2 * recurring >= text:
            return words > 0
        return None if repeats else True  # files joined with their headers, or a common row
    if _is_numbering(numbers):
        return True if words or odd_label else None
    return None if words or odd_label else False


def _is_numbering(cells: list[str]) -> bool:
    """Names such as 0, 1, 2 or 2019, 2020."""
    if not all(cell.isdigit() for cell in cells):
        return False
    values = [int(cell) for cell in cells]
    starts_well = (values[0] <= 1 and len(values) > 2) or (values[0] > 1900 and len(values) > 1)
    return starts_well and all(b == a + 1 for a, b in pairwise(values))


def _name_columns(
    file: str, given: Row, width: int, usual: int, options: ReadOptions, precedent: Precedent | None
) -> list[str]:
    candidates: list[Sequence[str]] = []
    if options.names is not None:
        candidates.append(options.names)
    elif precedent and not given:
        candidates.append(precedent.columns)
    if precedent and not given and not precedent.header:
        candidates.append([name for name in candidates[0] if name != precedent.optional])
    if candidates:
        names = next((list(each) for each in candidates if width <= len(each) <= usual), None)
        if names is None:
            raise ValueError(
                f"{file} has {width} columns, but {len(candidates[0])} were expected "
                f"({', '.join(candidates[0][:4])}, ...). Pass --names with a name for each."
            )
    else:
        padded = [" ".join(name.split()) for name in given] + [""] * width
        names = [padded[i] or f"x{i + 1}" for i in range(width)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{file} has {count} columns named {name!r}. Pass --names with a name for each, "
            "or --no-header if the first row is data."
        )
    return names
