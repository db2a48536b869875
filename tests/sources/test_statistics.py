"""`logit` and the command line beyond memory: the numbers must be those in memory."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import sparse

from fastlogreg import logit
from fastlogreg.cli import main
from fastlogreg.sources import device
from fastlogreg.tables import streams
from fastlogreg.tables.files import FileTable
from fastlogreg.tables.reading import scan
from tests.sources.kinds import cuts, dask_array, dask_frame, make_data, to_device

FORMULA = "y ~ poly(time, 3) + scale(center(b) ** 2) + bs(c, df=4) + group + d"
N_ROWS = 9000


@pytest.fixture(scope="module")
def table():
    """Sorted by label and time. The base level of `group` appears only near the end."""
    X, y, *_ = make_data(N_ROWS)
    rng = np.random.default_rng(5)
    table = pd.DataFrame(X, columns=list("abcdefg")).assign(
        time=1e6 + np.arange(N_ROWS) % 4000,
        group=rng.choice(["north", "south", "west"], N_ROWS),
        site=rng.integers(0, 40, N_ROWS),
        w=rng.integers(1, 4, N_ROWS),
        y=np.array(["no", "yes"])[y],
    )
    table.loc[N_ROWS - 60 :, ["group", "y"]] = [("east", "no"), ("east", "yes")] * 30
    table.loc[::97, "d"] = np.nan
    return table


@pytest.fixture
def reads(monkeypatch):
    """Makes every file count as large, and lists each read of one."""
    monkeypatch.setattr(streams, "HELD_BYTES", 1)
    monkeypatch.setattr(scan, "BATCH_CELLS", 1)
    calls, batches = [], FileTable.batches
    monkeypatch.setattr(FileTable, "batches", lambda *args: calls.append(1) or batches(*args))
    return calls


def saved(table, folder, suffix):
    path = folder / f"rows.{suffix}"
    getattr(table, f"to_{suffix}")(path, index=False)
    return path


def pieces(table):
    return (table.iloc[a:b] for a, b in pairwise(cuts(len(table))))


def assert_same(found, expected):
    assert (found.n_rows, found.n_dropped) == (expected.n_rows, expected.n_dropped)
    assert_frame_equal(found.table(), expected.table(), rtol=1e-6, atol=1e-9)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-12)
    assert found.null_deviance == pytest.approx(expected.null_deviance, rel=1e-12)


@pytest.fixture(params=["csv", "parquet", "function", "iterator", "dask", "cluster"])
def elsewhere(request, tmp_path, reads):
    if request.param == "cluster":
        request.getfixturevalue("cluster")
    if request.param in ("csv", "parquet"):
        return lambda table: saved(table, tmp_path, request.param)
    forms = {"function": lambda table: lambda: pieces(table), "iterator": pieces}
    return forms.get(request.param, dask_frame)


def test_levels_and_transforms_come_from_all_chunks(table, elsewhere):
    options = {"weights": "w", "offset": table.e.to_numpy() / 50, "cluster": "site"}
    found, expected = (logit(FORMULA, data, **options) for data in (elsewhere(table), table))
    assert "group[T.north]" in found.coef.index
    assert_same(found, expected)
    assert_series_equal(found.predict(table, offset=0), expected.predict(table, offset=0))


def test_later_questions_read_the_rows_again(table, elsewhere):
    table = table.assign(rare=(np.arange(N_ROWS) < 5) * 1.0)
    found, expected = (logit("y ~ b + group + rare", data) for data in (elsewhere(table), table))
    assert found.coef["rare"] == -np.inf
    assert_same(found, expected)
    assert_frame_equal(found.margins(), expected.margins(), rtol=1e-5, atol=1e-9)
    smaller = logit("y ~ b", elsewhere(table)), logit("y ~ b", table)
    assert_allclose(found.lr_test(smaller[0]), expected.lr_test(smaller[1]), rtol=1e-6)


def test_firth_with_three_classes(table):
    formula = "group ~ b + c"
    table = table[table.group != "east"][::20]
    assert_allclose(*(logit(formula, d, firth=True).se for d in (pieces(table), table)), 1e-6)


@pytest.mark.parametrize("kind", ["chunks", "dask", "dask-sparse", "dask-frame", "cpu", "cuda"])
@pytest.mark.parametrize("missing", [False, True])
def test_a_matrix_and_its_labels(kind, missing, monkeypatch):
    X, y, _, weights, _ = make_data(extras=True)
    X[5, 2] = np.nan if missing else 0
    monkeypatch.setattr(device.arrays, "_HOST", None)
    monkeypatch.setattr(device.table, "_FEWEST_VALUES", 10_000)
    given = {
        "chunks": lambda: [lambda: ((X[a:b], y[a:b]) for a, b in pairwise(cuts(3000)))],
        "dask": lambda: [dask_array(X), y],
        "dask-sparse": lambda: [dask_array(X, sparse.csr_array), y],
        "dask-frame": lambda: [
            dask_frame(pd.DataFrame(X).rename(columns=lambda j: f"x{j + 1}")),
            y,
        ],
    }.get(kind, lambda: [to_device(kind, X), to_device(kind, y)])()
    found, expected = (logit(*each, weights=weights, cov="HC1") for each in (given, (X, y)))
    assert_same(found, expected)


@pytest.mark.parametrize("kind", ["cpu", "cuda", "cupy"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classic_errors_need_no_copy_from_a_device(kind, n_classes, monkeypatch):
    X, y, _, weights, _ = make_data(3000, n_classes, extras=True)
    monkeypatch.setattr(device.arrays, "_HOST", None)
    with monkeypatch.context() as patch:
        patch.setattr("fastlogreg.inference.chunked._DeviceObservations.total", None)
        found = logit(to_device(kind, X), to_device(kind, y, "i8"), weights=weights)
    assert_same(found, logit(X, y, weights=weights))


def test_predictions_are_lazy_on_dask_and_streamed_from_files(table, tmp_path, reads, cluster):
    fit, offset = logit("y ~ b + d + group", table, offset="e"), table.f.to_numpy() / 9
    path = saved(table, tmp_path, "csv")
    assert_series_equal(fit.predict(dask_frame(table)).compute(), fit.predict(table))
    expected = fit.predict(table, interval=0.9, offset=offset)
    lazy = fit.predict(dask_frame(table), interval=0.9, offset=offset)
    assert_frame_equal(lazy.compute(), expected)
    assert_frame_equal(fit.predict(path, interval=0.9, offset=offset), expected)


def test_text_is_parsed_once_and_parquet_read_a_few_times(table, tmp_path, reads):
    logit(FORMULA, saved(table, tmp_path, "csv"))
    assert len(reads) == 1
    logit("y ~ b + c", saved(table, tmp_path, "parquet"))
    assert 3 < len(reads) < 10


def test_a_test_between_a_streamed_fit_and_a_held_one(table, tmp_path, reads):
    larger = logit("y ~ b + c", saved(table, tmp_path, "parquet"))
    assert larger.lr_test(logit("y ~ b", table)).df == 1
    with pytest.raises(ValueError, match="different rows"):
        larger.lr_test(logit("y ~ b", table[::-1]))


@pytest.mark.parametrize("damage", ["truncated", "missing"])
def test_a_file_damaged_between_reads_is_named(table, tmp_path, reads, damage):
    paths = [tmp_path / "first.parquet", tmp_path / "second.parquet"]
    for path in paths:
        table.to_parquet(path)
    fit = logit("y ~ b", paths)
    if damage == "truncated":
        paths[1].write_bytes(paths[1].read_bytes()[:-999])
    else:
        paths[1].unlink()
    for read in fit.margins, lambda: logit("y ~ b", paths):
        with pytest.raises((ValueError, FileNotFoundError), match=r"second\.parquet"):
            read()


def test_a_late_bad_cell_is_named_by_its_row_in_the_whole(table):
    table = table.assign(b=np.where(np.arange(N_ROWS) == 8000, np.inf, table.b))
    with pytest.raises(ValueError, match="'b' is infinite in row 8000"):
        logit("y ~ b", pieces(table))
    with pytest.raises(ValueError, match="weights has 5 values, for 9,000 rows"):
        logit("y ~ c", pieces(table), weights=np.ones(5))


def command(capsys, *arguments):
    assert main(["fit", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("flags", [[], ["--C", "0.01", "--l1-ratio", "0.5", "--weights", "w"]])
def test_the_command_line_streams_unasked(table, tmp_path, capsys, monkeypatch, request, flags):
    late = np.where(np.arange(N_ROWS) < 3000, np.nan, np.arange(N_ROWS) % 7)
    table = table.assign(late=late, blank=np.nan)
    arguments = capsys, saved(table, tmp_path, "csv"), "--target", "y", *flags
    expected = command(*arguments)
    reads = request.getfixturevalue("reads")
    monkeypatch.setattr(FileTable, "gather", None)  # nothing may be gathered
    found = command(*arguments)
    assert len(reads) == 1
    assert "late" in found["coef"]
    assert found["n_rows"] == expected["n_rows"]
    assert found["coef"] == pytest.approx(expected["coef"], rel=1e-3, abs=1e-5)


def test_a_streamed_holdout(table, tmp_path, capsys, reads):
    path = saved(table, tmp_path, "parquet")
    found = command(capsys, path, "--formula", "y ~ b + c", "--holdout", 0.25)
    assert found["n_rows"] + found["holdout"]["n_rows"] == N_ROWS
    assert found["holdout"]["n_rows"] == pytest.approx(N_ROWS / 4, rel=0.05)
    whole = logit("y ~ b + c", table)
    assert found["holdout"]["log_loss"] == pytest.approx(-whole.log_likelihood / N_ROWS, rel=0.03)
