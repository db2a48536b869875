"""LIBSVM files: a label, then `index:value` for each value that is not zero."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from sklearn.datasets import load_svmlight_file

from .opening import LocalFile

_NUMBER = r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?"
_is_row = re.compile(rf"{_NUMBER}(\s+qid:\d+)?(\s+\d+:{_NUMBER})*").fullmatch


@dataclass(frozen=True)
class SparseRows:
    X: Any  # CSR; column j holds index j, whether the files count from 0 or from 1
    labels: np.ndarray
    spellings: dict[float, str]  # of the labels in the first lines, such as "+1"


def _first_rows(file: LocalFile) -> list[str]:
    rows = (line.partition("#")[0].strip() for line in file.head()[0])
    return [row for row in rows if row]


def is_libsvm(file: LocalFile) -> bool:
    rows = [] if file.is_parquet else _first_rows(file)[:20]
    return any(":" in row for row in rows) and 2 * sum(bool(_is_row(r)) for r in rows) > len(rows)


def read_libsvm(files: Sequence[LocalFile]) -> SparseRows:
    parts = []
    spellings: dict[float, str] = {}
    for file in files:
        with file.open(as_text=True) as text:
            try:
                X, labels = load_svmlight_file(_Lines(text), zero_based=True)
            except (ValueError, OverflowError) as error:
                raise ValueError(f"{file.name} is not valid LIBSVM: {error}") from None
        if not (np.isfinite(X.data).all() and np.isfinite(labels).all()):
            raise ValueError(f"{file.name} holds a value that is not a finite number.")
        parts.append((X, labels))
        for row in _first_rows(file):
            spellings.setdefault(float(row.split()[0]), row.split()[0])
    width = max(X.shape[1] for X, _ in parts)
    for X, _ in parts:
        X.resize(X.shape[0], width)
    X = sparse.vstack([X for X, _ in parts], format="csr") if len(parts) > 1 else parts[0][0]
    return SparseRows(sparse.csr_array(X), np.concatenate([y for _, y in parts]), spellings)


class _Lines:
    """Lines of text as the bytes that scikit-learn reads, whatever ended them in the file."""

    def __init__(self, text: Any) -> None:
        self.read = text.read  # scikit-learn takes anything with this attribute for a file
        self._text = text

    def __iter__(self) -> Any:
        return map(str.encode, self._text)
