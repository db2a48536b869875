"""Fits and predictions on Dask collections."""

import os
import signal
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastlogreg import LogisticRegression
from fastlogreg.kernels.threads import thread_count
from fastlogreg.solvers.penalty import Penalty
from fastlogreg.solvers.solve import solve
from fastlogreg.sources.cluster import Blocks
from tests.sources.kinds import KINDS, assert_same_fit, dask_array, dask_frame, make_data

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_arrays_are_fitted_and_predicted_as_in_memory(cluster, form, n_classes):
    X, y, _, weights, offsets = make_data(3000, n_classes, extras=True)
    blocks, y = dask_array(X, form), y * 10 - 5
    found = LogisticRegression().fit(blocks, da.from_array(y, 700), weights, da.from_array(offsets))
    assert_same_fit(found, LogisticRegression().fit(X, y, weights, offsets))
    for method in METHODS:
        lazy, expected = (getattr(found, method)(each, offsets) for each in (blocks, X))
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_allclose(lazy.compute(), expected, rtol=1e-9)
    assert found.score(blocks, y, weights) == pytest.approx(found.score(X, y, weights))


def test_blocks_of_the_sparse_package():
    X, y, *_ = make_data()
    blocks = dask_array(X, pytest.importorskip("sparse").COO.from_numpy)
    assert_same_fit(LogisticRegression().fit(blocks, y), LogisticRegression().fit(X, y))


@pytest.mark.parametrize("labels", ["series", "array", "memory"])
def test_a_filtered_frame_from_parquet(cluster, tmp_path, labels):
    X, y, *_ = make_data()
    table = pd.DataFrame(X, columns=list("abcdefg")).assign(y=np.array(["no", "yes"])[y])
    dd.from_pandas(table, 12).to_parquet(tmp_path, write_index=False)
    frame, table = (each[each.b < 3] for each in (dd.read_parquet(tmp_path), table))
    columns = list("abcdefg")
    y = table.y if labels == "memory" else frame.y
    y = y.astype(object).to_dask_array() if labels == "array" else y
    found = LogisticRegression().fit(frame[columns], y)
    assert_same_fit(found, LogisticRegression().fit(table[columns], table.y))
    assert list(found.feature_names_in_) == columns
    assert_array_equal(found.predict(frame[columns]).compute(), found.predict(table[columns]))
    assert found.score(frame[columns], y) == pytest.approx(found.score(table[columns], table.y))


def test_prediction_reads_nothing_until_it_is_computed():
    X, y, *_ = make_data()
    model, seen = LogisticRegression().fit(X, y), []
    blocks = dask_array(X).map_blocks(lambda block: seen.append(1) or block, meta=X[:0])
    lazy, expected = model.predict_proba(blocks), model.predict_proba(X)
    assert not seen
    model.fit(X, 1 - y)
    assert_array_equal(lazy.compute(), expected)
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(blocks[:, :3])


def test_blocks_are_computed_once_and_worked_on_there_with_one_thread(cluster, tmp_path):
    def logged(block):
        with open(tmp_path / "log", "a") as log:
            log.write(".")
        return block

    X, y, *_ = make_data()
    blocks = dask_array(X).map_blocks(logged, meta=X[:0])
    LogisticRegression().fit(blocks, y)
    assert len((tmp_path / "log").read_text()) == blocks.npartitions
    places = Blocks(blocks).total(lambda chunk: {(os.getpid(), thread_count())}, set.union)
    assert places <= {(pid, 1) for pid in cluster.run(os.getpid).values()}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_sums_form_a_tree_that_no_worker_changes(request, on_cluster):
    def joined(parts):
        return reduce("({} {})".format, parts)

    if on_cluster:
        request.getfixturevalue("cluster")
    blocks = Blocks(da.arange(40, chunks=1))
    groups = range(16), range(16, 32), range(32, 40)
    for _ in range(2):  # by the second read, the blocks have their places
        assert blocks.total(lambda chunk: chunk[0][0], "({} {})".format) == joined(
            map(joined, groups)
        )


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_worker_killed_during_a_fit_changes_no_bit(cluster):
    source = KINDS["cluster"](make_data(20_000), None)
    expected = solve(source, Penalty(1.0))
    held, pids = cluster.has_what(), cluster.run(os.getpid)
    victims = [pids[max(held, key=lambda worker: len(held[worker]))]]

    def kill(value):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)

    found = solve(source, Penalty(1.0), report=kill)
    assert not victims
    assert found.iterations > 2
    assert found.centred.tobytes() == expected.centred.tobytes()
    cluster.wait_for_workers(2, timeout=120)  # its nanny starts another


def test_bad_input_is_refused_with_the_cause():
    X, y, *_ = make_data()
    with pytest.raises(ValueError, match="X has 3000 rows, but y has 2999"):
        LogisticRegression().fit(dask_frame(pd.DataFrame(X)), y[1:])
    with pytest.raises(ValueError, match="requires y"):
        LogisticRegression().fit(dask_array(X))
    X[905, 2] = np.inf
    with pytest.raises(ValueError, match=r"block 5.*infinity at row 5, column 2"):
        LogisticRegression().fit(dask_array(X), y)
