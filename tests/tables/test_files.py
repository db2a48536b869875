import bz2
import gzip
import lzma
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fastlogreg.tables.files import FileTable, ReadOptions, open_files, read_table
from fastlogreg.tables.reading import scan
from fastlogreg.tables.reading.libsvm import is_libsvm, read_libsvm

CLEAN = "age,pay,city,y\n30,1200.5,Rome,no\n41,-80.25,Besançon,yes\n52,7,Rome,yes\n"
ROWS = [[30, 1200.5, "Rome", "no"], [41, -80.25, "Besançon", "yes"], [52, 7, "Rome", "yes"]]
SEMICOLONS = CLEAN.replace(",", ";")
LONG = 60_000  # rows: past the head from which types are learnt


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def assert_clean(frame):
    assert list(frame) == ["age", "pay", "city", "y"]
    assert frame.to_numpy().tolist() == ROWS


SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr and byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "aligned on a web page": CLEAN.replace(",", "\u00a0", 3).replace(",", "\u00a0 "),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "quoted": "".join(f'"{line}"\n'.replace(",", '","') for line in CLEAN.split()),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "title": "Staff, 2024\n\n" + CLEAN,
    "padded title": "Staff,,,\nRows:,3,,\n,,,\n" + CLEAN,
    "wide title": "One, two, three, four, five\n" + SEMICOLONS,
    "group names": "Facts,Money,Place,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "comments": "# exported\n" + CLEAN + "# end\n",
    "empty rows": CLEAN.replace("no\n", "no\n\n   \n,,,\n") + ",,,\n\n",
    "joined files": CLEAN.replace("no\n", "no\nage,pay,city,y\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "padded cells": CLEAN.replace("Rome", " Rome\u00a0").replace("pay", "pay "),
    "decomposed accents": CLEAN.replace("ç", "c\u0327"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_clean_table(saved, text):
    assert_clean(read_table(saved(text)))


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.csv.gz", gzip.compress),
        ("t.CSV.BZ2", bz2.compress),
        ("t.xz", lzma.compress),
        ("t.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
        ("y=7/d[1]'; --.csv", bytes),
    ],
)
def test_compression_and_odd_names(saved, name, pack):
    assert_clean(read_table(saved(pack(CLEAN.encode()), name)))


@pytest.mark.parametrize("separator", [", ", " ,", " , "])
@pytest.mark.parametrize("rows", [[[30, 88, 0], [7, 40, 1]], [[30.736, 88.391, 0], [7.125, 4, 1]]])
def test_spaces_beside_commas_do_not_make_them_decimal_marks(saved, separator, rows):
    text = "".join(separator.join(map(str, row)) + "\n" for row in [["a", "b", "y"], *rows])
    frame = read_table(saved(text))
    assert list(frame) == ["a", "b", "y"]
    assert frame.to_numpy().tolist() == rows


def test_a_text_column_does_not_keep_its_batch_alive(saved):
    table = FileTable.open(saved(CLEAN))
    (batch,) = table.batches()
    held = pa.array(table.gather([batch])["city"])
    assert held.equals(batch["city"])
    assert held.buffers()[-1].address != batch["city"].buffers()[-1].address


def test_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert_clean(read_table(tmp_path / "t.zip"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path)
    assert_clean(read_table(path, encoding=encoding))


@pytest.mark.parametrize("text", [CLEAN, SEMICOLONS.replace(".", ",")])
def test_no_header(saved, text):
    path = saved(text.partition("\n")[2])
    frame = read_table(path)
    assert list(frame) == ["x1", "x2", "x3", "x4"]
    assert frame.to_numpy().tolist() == ROWS
    assert_clean(read_table(path, names=["age", "pay", "city", "y"]))


def test_a_first_row_that_is_mostly_missing_is_not_a_title(saved):
    assert len(read_table(saved("1,,,\n2,3,4,0\n5,6,7,1\n"))) == 3


def test_a_table_of_words_alone(saved):
    rows = "red,no\nblue,yes\nred,yes\nblue,no\n"
    assert list(read_table(saved("colour,y\n" + rows))) == ["colour", "y"]
    assert len(read_table(saved(rows))) == 4
    assert len(read_table(saved(rows * 2))) == 8
    joined = saved(("colour,y\n" + rows) * 2)
    with pytest.raises(ValueError, match="--header"):
        read_table(joined)
    assert len(read_table(joined, header=True)) == 8
    assert len(read_table(saved(("\ufeffcolour,y\n" + rows * LONG) * 2))) == 8 * LONG


@pytest.mark.parametrize("text", [",a,y\n0,1.5,0\n1,2.5,1\n", '"a" "y"\n"1" 1.5 0\n"2" 2.5 1\n'])
def test_row_names_of_pandas_and_r(saved, text):
    table = FileTable.open(saved(text))
    assert table.row_names == ["x1"]
    assert table.read()["a"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,y\n", "no data rows"),
        ("0,1,2\n5,3,0\n7,1,1\n", "--header or --no-header"),
        ("a,a,y\n1,2,0\n", "2 columns named 'a'"),
        ("a,y\n1,0\n2\n3,1\n4,0\n", "data row 2 has 1 fields"),
        ("a,y\n1,0\n2,1,9\n3,1\n4,0\n", "data row 2 has 3 fields"),
        ("a,y\n1,0\nlots,1\n3,1\n", "data row 2: 'lots' in column 'a'"),
        ("a,y\n1,0\ninf,1\n3,1\n", "data row 2: 'inf'"),
        ('a,y\n"1,234",0\n7,1\n', "--decimal"),
        ("a;y\n1.234;0\n7;1\n", "--decimal"),
        ("c,a,y\nu,1,0\nv,2,1\nv,2,1\nTotal,5,2\n", "totals"),
        ('a,y\n1,no\n2,"yes\n3,no\n', "unclosed quote"),
        ("a,y\n" + "".join(f"{i} kg,0\n" for i in range(30)), "'0 kg'"),
        ("1 1:0.5\n0 2:1\n", "LIBSVM"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(text))


def test_options_settle_the_doubt(saved):
    path = saved('a,y\n"1,234",0\n7,1\n')
    assert read_table(path, decimal=",")["a"].tolist() == [1.234, 7]
    assert read_table(path, decimal=".")["a"].tolist() == [1234, 7]
    path = saved("0,1,2\n5,3,0\n7,1,1\n")
    assert [len(read_table(path, header=header)) for header in (True, False)] == [2, 3]
    assert_clean(read_table(saved("a,b,c,d\n" + CLEAN), skip=1))


def test_missing_values(saved):
    path = saved("a;b;c\n1,5;-200,0;NA\n?;2;None\n-200;NA;\nx;1;u\n")
    frame = read_table(path, na=[(None, "x"), ("b", "-200")])
    assert frame.isna().to_numpy().tolist() == [[0, 1, 1], [1, 0, 0], [0, 1, 1], [1, 0, 0]]
    assert read_table(path, ["c"], not_na=["NA"])["c"][0] == "NA"


def test_surprises_far_down_a_file(saved):
    start = "a,c,y\n" + "1,u,0\n" * LONG
    frame = read_table(saved(start + '2.6,"two\nlines",1\r\n'))
    assert frame.iloc[-1].tolist() == [2.6, "two\nlines", 1]
    assert len(frame) == LONG + 1
    with pytest.raises(ValueError, match=f"data row {LONG + 1}: 'x'"):
        read_table(saved(start + "x,u,1\n"))
    with pytest.raises(ValueError, match="--encoding"):
        read_table(saved(start.encode() + "1,é,1\n".encode("cp1252")))


@pytest.mark.parametrize("row", ["1,u", "1,u,0,9", "1,u,0,9,9", "inf,u,0", "Total,u,9"])
@pytest.mark.parametrize("columns", [["a"], ["c", "y"]])
def test_a_bad_row_far_down_is_named_whichever_columns_are_read(saved, row, columns):
    path = saved("a,c,y\n" + "1,u,0\n" * LONG + row + "\n")
    if row.startswith("inf") and "a" not in columns:
        assert len(read_table(path, columns)) == LONG + 1
    else:
        with pytest.raises(ValueError, match=f"row {LONG + 1}|Line: {LONG + 2}|totals"):
            read_table(path, columns)


def test_batches_keep_order_and_schema_when_the_scan_restarts(saved, monkeypatch):
    monkeypatch.setattr(scan, "BATCH_CELLS", 1)
    rows = "".join(f"{i},u\n" for i in range(LONG))
    text = f'a,c\n\n{rows}\n \n{LONG},"u\nv"\n'
    batches = list(FileTable.open(saved(text)).batches())
    assert len(batches) > 10
    assert pa.Table.from_batches(batches)["a"].to_pylist() == list(range(LONG + 1))


def test_a_file_with_more_rows_than_its_size_suggests(saved, monkeypatch):
    monkeypatch.setattr(scan, "BATCH_CELLS", 1)
    text = "a,c\n" + "".join(f"{i // 1000},{'u' * 20}\n" for i in range(LONG))
    frame = read_table(saved(gzip.compress(text.encode()), "t.csv.gz"))
    np.testing.assert_array_equal(frame["a"], np.arange(LONG) // 1000)


def test_rows_of_bare_separators_can_be_kept_except_at_the_end(saved):
    table = FileTable.open(saved("a,c\n1,u\n,\n\n2,v\n,\n"))
    frame = pa.Table.from_batches(table.batches(keep_empty_rows=True)).to_pandas()
    np.testing.assert_array_equal(frame["a"], [1, np.nan, 2])


@pytest.mark.parametrize("end", [-12, 30])
def test_a_truncated_archive_is_named(saved, end):
    rows = "a,y\n" + "".join(f"{i},0\n" for i in range(LONG))
    with pytest.raises(ValueError, match=r"cut\.csv\.gz"):
        read_table(saved(gzip.compress(rows.encode())[:end], "cut.csv.gz"))


def test_many_files_match_columns_by_name(saved, tmp_path):
    saved("age,pay,city,y\n30,1200.5,Rome,no\n", "1.csv")
    saved("Y;city;pay;age\nyes;Besançon;-80,25;41\n", "2.csv")
    saved("52,7,Rome,yes\n", "3.csv")
    assert_clean(read_table(tmp_path))
    assert_clean(read_table(tmp_path / "*.csv"))
    saved("age,city,y\n1,Rome,no\n", "4.csv")
    with pytest.raises(ValueError, match=r"4\.csv has no column 'pay'"):
        read_table(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"5\.csv"):
        read_table(tmp_path / "5.csv")


def test_parquet(tmp_path):
    path = tmp_path / "age=1" / "t[1].parquet"
    path.parent.mkdir()
    pd.DataFrame(ROWS, columns=["age", "pay", "city", "y"]).to_parquet(path)
    assert_clean(read_table(path))
    assert FileTable.open(path).read({"pay": "text"})["pay"].tolist() == ["1200.5", "-80.25", "7"]
    with pytest.raises(ValueError, match="data row 1: 'Rome'"):
        FileTable.open(path).read({"city": "number"})
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"t\[1\]\.parquet"):
        read_table(path)


def test_parquet_types(tmp_path):
    columns = {
        "price": pa.array([Decimal("0.10"), Decimal("7.00"), None]),
        "band": pa.array([2.0, np.nan, 0.5], pa.float32()),
        "day": pa.array([datetime(2024, 1, 31), None, datetime(2024, 1, 31, 0, 0, 0, 50)]),
        "spelt": [" 1.5", "NA", None],
        "emp.rate": [2**60 + 1, None, 3],
        "level": pa.array(["NA", "u", None]).dictionary_encode(),
        "nested": [[1], [2], []],
    }
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = FileTable.open(tmp_path / "t.parquet")
    numbers = table.read(dict.fromkeys(["spelt", "price", "emp.rate"], "number"))
    expected = [[1.5, np.nan, np.nan], [0.1, 7, np.nan], [2**60, np.nan, 3]]
    np.testing.assert_array_equal(numbers.T, expected)
    (text,) = table.batches(dict.fromkeys(["price", "band", "day", "level"], "text"))
    assert list(text.to_pydict().values()) == [
        ["0.10", "7", None],
        ["2", None, "0.5"],
        ["2024-01-31 00:00:00", None, "2024-01-31 00:00:00.000050"],
        ["NA", "u", None],
    ]
    with pytest.raises(ValueError, match=r"'nested'.*--drop"):
        table.types()


def test_thousands_of_columns(saved):
    cells = [[f"g{j}" for j in range(3000)], [""] + ["1"] * 2999, map(str, range(3000))]
    frame = read_table(saved("".join(",".join(row) + "\n" for row in cells)))
    np.testing.assert_array_equal(frame, [[np.nan] + [1] * 2999, range(3000)])


def test_names_are_never_sql(saved):
    frame = read_table(saved(""""a""); DROP x; --",b',c.d\n1,2,3\n"""), na=[(None, "');--")])
    assert frame.to_dict("list") == {'a"); DROP x; --': [1], "b'": [2], "c.d": [3]}


def test_libsvm(saved):
    paths = [saved("+1 qid:3 1:0.5 3:2 # note\r-1 2:1\r", "a"), saved("\ufeff-1 4:7", "b")]
    files = open_files(paths, ReadOptions())
    assert all(map(is_libsvm, files))
    rows = read_libsvm(files)
    assert rows.X.toarray().tolist() == [[0, 0.5, 0, 2, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 7]]
    assert [rows.spellings[label] for label in rows.labels] == ["+1", "-1", "-1"]


def test_one_table_saved_two_ways(shared_data):
    first, second = (
        read_table(shared_data / "as_saved" / name).iloc[:, 2:]
        for name in ("AirQualityUCI.csv", "AirQualityUCI_cr.csv")
    )
    assert first.shape == (9357, 13)
    pd.testing.assert_frame_equal(first, second)
