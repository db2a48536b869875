"""Fits from a function or an iterator of chunks."""

import gc
import os
import sqlite3
import tempfile
import threading
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastlogreg import LogisticRegression, regularization_path
from fastlogreg.sources import excerpt
from fastlogreg.sources.chunked import take_census
from fastlogreg.sources.chunks import Stream
from fastlogreg.sources.excerpt import Chunk
from fastlogreg.sources.spill import Spill
from fastlogreg.sources.table import Table
from tests.exact import Problem
from tests.sources.kinds import assert_same_fit, cuts, make_data


def chunks_of(*arrays):
    n_rows = arrays[0].shape[0]
    return lambda: (tuple(a[i:j] for a in arrays) for i, j in pairwise(cuts(n_rows)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("called", [False, True], ids=["function", "iterator"])
def test_chunks_give_the_fit_in_memory(form, n_classes, called):
    X, y, _, weights, offsets = make_data(3000, n_classes, extras=True)
    arrays = form(X), np.array(["d", "bb", "ccc", "a"])[y], weights, offsets
    chunks = chunks_of(*arrays)
    options = {"class_weight": "balanced", "l1_ratio": 0.5, "C": 0.01}
    found = LogisticRegression(**options).fit(chunks() if called else chunks)
    assert_same_fit(found, LogisticRegression(**options).fit(*arrays))


def test_frames_give_their_names_and_a_path_takes_chunks():
    X, y, *_ = make_data()
    X = pd.DataFrame(X, columns=list("abcdefg"))
    assert list(LogisticRegression().fit(chunks_of(X, y)).feature_names_in_) == list("abcdefg")
    found, expected = (regularization_path(*given, Cs=4) for given in ([chunks_of(X, y)], [X, y]))
    assert_allclose(found.coefs, expected.coefs, atol=1e-4)


@pytest.mark.parametrize("height", [40, 50_000])
def test_rows_sorted_by_label_take_few_reads(height, monkeypatch):
    monkeypatch.setattr(excerpt, "_USUAL_BYTES", 0)  # so that the sample is a small share
    X, y, *_ = make_data(30_000 if height == 40 else 300_000)
    reads = []

    def chunks():
        reads.append(1)
        return ((X[at : at + height], y[at : at + height]) for at in range(0, len(y), height))

    model = LogisticRegression().fit(chunks)
    assert Problem(X, y, 1.0).gap(model.coef_, model.intercept_) < 1e-8
    assert len(reads) <= 6


def test_a_reader_may_refill_its_buffer_and_be_tied_to_its_thread():
    X, y, *_ = make_data(4000)
    database = sqlite3.connect(":memory:")  # refuses any other thread
    buffer = np.empty((500, 7))

    def chunks():
        for at in range(0, 4000, 500):
            database.execute("select 1")
            buffer[:] = X[at : at + 500]
            yield buffer, y[at : at + 500]

    expected = LogisticRegression().fit(X, y)
    assert_same_fit(LogisticRegression().fit(chunks), expected)
    assert_same_fit(LogisticRegression().fit(chunks()), expected)
    database.close()


def test_the_next_chunk_is_read_during_the_work_on_this_one():
    second_read = threading.Event()

    def read():
        yield "first"
        second_read.set()
        yield "second"

    assert Stream(read).total(lambda chunk: [second_read.wait(30)]) == [True, True]


def test_the_sample_is_uniform_and_bounded_however_long_the_stream(monkeypatch):
    monkeypatch.setattr(excerpt, "_USUAL_BYTES", 24 * 4000)
    edges = np.cumsum(np.random.default_rng(0).integers(500, 1500, 1000))

    def read():
        for first, last in pairwise([0, *edges]):
            rows = np.arange(first, last)
            yield Chunk(Table(rows[:, None]), rows)

    drawn = take_census(Stream(read), lambda chunk: 0).excerpt
    assert sum(len(piece.keys) for piece in drawn.pieces) < 8000
    table, labels, *_ = drawn.rows(lambda: None)
    assert_array_equal(table.dense[:, 0], labels)
    assert len(labels) > 2000
    assert_allclose(np.histogram(labels, 5, (0, edges[-1]))[0], len(labels) / 5, rtol=0.1)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="lists open files as Linux does")
def test_a_spill_has_no_name_and_ends_with_the_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def n_open():
        links = (os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd"))
        return sum(link.startswith(str(tmp_path)) for link in links)

    def chunks():
        yield from chunks_of(*make_data()[:2])()
        assert n_open()
        assert not os.listdir(tmp_path)

    gc.disable()
    try:
        LogisticRegression().fit(chunks())
        assert not n_open()
    finally:
        gc.enable()


def test_a_spill_does_not_take_a_failure_for_the_end():
    def chunks():
        yield np.arange(3)
        raise ConnectionError("lost")

    spill = Spill(chunks())
    assert next(iter(spill)).tolist() == [0, 1, 2]
    for _ in range(2):
        with pytest.raises(ConnectionError, match="lost"):
            list(spill)


X, Y = np.arange(8.0).reshape(4, 2), np.array([0, 1, 1, 0])


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([], "no chunk"),
        ([(X[:0], Y[:0])], "every chunk is empty"),
        ([(X, 0 * Y), (X, 0 * Y)], "only one class"),
        ([(X, Y), (X[:, :1], Y)], "one has 2 columns and another 1"),
        ([(X, Y), (sparse.csr_array(X), Y)], "dense and another sparse"),
        ([(X, Y), (X, Y, Y)], "only some have weights"),
        ([(X, Y), (X, Y.astype(str))], r"labels \[0, 1\] and another \['0', '1'\]"),
        ([(pd.DataFrame(X, columns=list(c)), Y) for c in ("ab", "ba")], "one has the columns"),
        ([(X, Y), (X, Y[:3])], "chunk 1.*4 rows and y has 3"),
        ([(X, Y, Y + 1), (X, Y, -Y)], "chunk 1.*not negative.*row 1"),
        ([(X, Y), (np.where(X == 5, np.nan, X), Y)], "chunk 1.*NaN at row 2, column 1"),
    ],
)
def test_bad_chunks_are_refused_with_the_cause(chunks, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(lambda: chunks)


def test_misuse_is_refused_with_the_cause():
    spent = iter([(X, Y)])
    with pytest.raises(ValueError, match=r"no chunk.*afresh"):
        LogisticRegression().fit(lambda: spent)
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="changed during the fit"):
        LogisticRegression().fit(lambda: [(rng.random((999, 2)), rng.integers(0, 2, 999))])
    with pytest.raises(ValueError, match="each holds its own y"):
        LogisticRegression().fit(lambda: [(X, Y)], Y)
    with pytest.raises(TypeError, match=r"must be \(X, y\).*ndarray"):
        LogisticRegression().fit(lambda: [X])
