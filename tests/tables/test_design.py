import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from formulaic import model_matrix

from fastlogreg.tables.design import Design
from fastlogreg.tables.formula import Columns


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    n = 120
    return pd.DataFrame(
        {
            "y": rng.integers(0, 2, n),
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 9, n),
            "a b": rng.normal(size=n),
            "g": rng.choice(["red", "green", "blue"], n),
            "h": rng.choice(["u", "v"], n),
            "k": rng.integers(1, 5, n),
            "flag": rng.random(n) < 0.5,
        }
    )


def matrix(design, frame, **options):
    """The model matrix in the formula's order, read through the table's own product."""
    rows = design.encode(frame, **options)
    d = len(design.names)
    values = rows.spread(rows.table.scores(np.eye(d), np.zeros(d)))
    return pd.DataFrame(values, columns=design.names).iloc[:, design.order]


FORMULAS = [
    "y ~ x + g + z + flag",
    "y ~ .",
    "y ~ x * g * h",
    "y ~ 0 + g + h",
    "y ~ 0 + g:h",
    "y ~ g + g:h + x:g",
    "y ~ x:z + x:g",
    "y ~ C(k) + np.log(z) + `a b` + I(`a b`**2) + {x + z} + I(x > 0)",
    "y ~ C(g, Treatment('green')) * x + C(k, contr.sum) + C(h, levels=['v', 'u'])",
    "y ~ C(k, contr.poly) + C(g, Helmert) + Q('a b') + C(k // 2)",
    "y ~ center(x) + scale(z):g + standardize(k) + scale(x, center=False)",
    "y ~ poly(x, 3) * h + poly(z, 2, raw=True)",
    "y ~ bs(z, df=5) + cr(x, df=4, constraints='center')",
    "y ~ I(scale(x) * scale(z)) + poly(center(z), 2)",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_names_and_values_are_formulaics_after_chunks_and_json(formula, data):
    expected = model_matrix(formula, data).rhs
    learnt = Design.learn(formula, [data[:0], data[:1], data[1:50], data[50:]])
    loaded = Design.from_dict(json.loads(json.dumps(learnt.to_dict())))
    assert learnt.intercept == ("Intercept" in expected)
    expected = expected.drop(columns="Intercept", errors="ignore")
    for design in (Design.learn(formula, data), learnt, loaded, pickle.loads(pickle.dumps(learnt))):
        actual = matrix(design, data.drop(columns="y")[:40])
        assert list(actual) == list(expected)
        np.testing.assert_allclose(actual, expected[:40].astype(float), atol=1e-10)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pa.record_batch, dict])
def test_every_kind_of_frame(convert, data):
    holed = data.assign(g=data.g.mask(data.x > 1), k=data.k.astype("Int64").mask(data.x < -1))
    formula = "y ~ x + g * z + k + flag + I(h == 'u')"
    design = Design.learn(formula, convert(holed))
    assert design.n_dropped == (data.x.abs() > 1).sum()
    expected = matrix(Design.learn(formula, holed), holed)
    pd.testing.assert_frame_equal(matrix(design, convert(holed)), expected)


class Chunks:
    def __init__(self, data):
        self.data, self.reads = data, 0

    def __iter__(self):
        self.reads += 1
        return (self.data[start : start + 10] for start in range(0, len(self.data), 10))


@pytest.mark.parametrize(
    ("formula", "reads"), [("y ~ scale(x) * g + bs(z, df=4)", 1), ("y ~ C(center(x) > 0)", 2)]
)
def test_a_sorted_table_is_learnt_in_few_reads(formula, reads, data):
    chunks = Chunks(data.sort_values(["y", "g"]))
    design = Design.learn(formula, chunks)
    assert chunks.reads == reads
    assert design.names == Design.learn(formula, data).names
    assert design.class_counts == np.bincount(data.y).tolist()


def test_levels_come_from_complete_rows_and_comparisons_keep_missing_values(data):
    holed = data.assign(x=data.x.mask(data.g == "blue"))
    design = Design.learn("y ~ I(x > 0) + g", holed)
    assert design.names == ["I(x > 0)", "g[T.red]"]
    rows = design.encode_for_fit(holed)
    np.testing.assert_array_equal(rows.kept, data.g != "blue")
    np.testing.assert_array_equal(rows.labels, data.y[data.g != "blue"])
    assert Design.learn("y ~ np.nan_to_num(x)", holed).n_dropped == 0


def test_reference_declared_order_and_all_levels(data):
    names = Design.learn("y ~ C(k) + g", data, reference={"k": "3", "g": "red"}).names
    assert names == ["C(k)[T.1]", "C(k)[T.2]", "C(k)[T.4]", "g[T.blue]", "g[T.green]"]
    declared = data.assign(g=pd.Categorical(data.g, ["unused", "red", "green", "blue"]))
    assert Design.learn("y ~ g", declared).names == ["g[T.green]", "g[T.blue]"]
    assert Design.learn("y ~ h", data, all_levels=True).names == ["h[u]", "h[v]"]
    assert Design.learn("y ~ C(k)", data.assign(k=data.k % 2 * 1.0), from_file=True).names == [
        "C(k)[T.1]"
    ]


def test_unseen_levels(data):
    design = Design.learn("y ~ C(g, Treatment('green'))", data)
    new = pd.DataFrame({"g": ["red", "pink", None]})
    with pytest.raises(ValueError, match=r"'g' has the level 'pink' in row 1"):
        design.encode(new)
    gap = [np.nan, np.nan]
    np.testing.assert_array_equal(matrix(design, new, unseen="missing"), [[0, 1], gap, gap])
    np.testing.assert_array_equal(matrix(design, new, unseen="reference"), [[0, 1], [0, 0], gap])


def test_a_short_table_whose_columns_look_like_other_types(data):
    long = data.assign(g=data.g.map({"red": "01", "green": "2", "blue": "3A"}))
    design = Design.learn("y ~ g + C(k) + x + flag + I(g == '2')", long)
    rows = long[long.g != "3A"]
    short = rows.astype({"g": int, "k": str, "x": str, "flag": str})
    pd.testing.assert_frame_equal(matrix(design, short), matrix(design, rows))


@pytest.mark.parametrize("factor", ["I(x - x.mean())", "pd.qcut(x, 3)", "z.rank()"])
def test_a_value_that_depends_on_other_rows_is_not_computed_on_new_ones(factor, data):
    formula, options = f"y ~ {factor}", {"context": {"pd": pd}}
    design = Design.learn(formula, data, **options)
    assert design.encode_for_fit(data).table.n_rows == len(data)
    with pytest.raises(ValueError, match="depends on the other rows"):
        design.encode(data[:5])
    with pytest.raises(ValueError, match="depends on the other rows"):
        Design.learn(formula, [data[:60], data[60:]], **options)
    row_wise = Design.learn("y ~ x.clip(0, 1) + pd.cut(z, [0, 5, 9]) + {g.str[0]}", data, **options)
    assert row_wise.encode({"x": 0.5, "z": 3, "g": "red"}).table.n_rows == 1


def test_any_column_name_works_and_none_is_run(data):
    names = ["`", "a`b c", "__import__('os')", "1", "x ~ y + z", "C(k)", ""]
    frame = pd.DataFrame(dict.fromkeys(names, data.x) | {"k'": data.k % 2, "the y": data.y})
    design = Design.learn(Columns("the y", categorical=["k'"]), frame)
    loaded = Design.from_dict(design.to_dict())
    assert list(matrix(loaded, frame)) == [*names, "k'[T.1]"]


def test_columns_named_like_functions_or_with_dots(data):
    frame = data.rename(columns={"z": "log", "k": "C", "x": "Sepal.Length"})
    design = Design.learn("y ~ log(log) + C(C > 2) + abs(Sepal.Length)", frame)
    expected = np.column_stack([np.log(data.z), data.k > 2, data.x.abs()])
    np.testing.assert_allclose(matrix(design, frame), expected)


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["case", "control"], {}, ["control", "case"]),
        (["Yes", "no"], {}, ["no", "Yes"]),
        (["-1", "+1"], {}, ["-1", "+1"]),
        ([True, False], {}, [False, True]),
        ([2, 1], {}, [1, 2]),
        (["b", "a"], {"positive": "a"}, ["b", "a"]),
        ([0, 1], {"reference": {"y": 1}}, [1, 0]),
        (["a", "b", "c"], {"reference": {"y": "b"}}, ["b", "a", "c"]),
        (["a", "b", "c"], {"positive": "b"}, ["not b", "b"]),
    ],
)
def test_target_classes(labels, options, classes):
    frame = pd.DataFrame({"y": labels, "x": 1.0})
    design = Design.learn("y ~ x", frame, **options)
    assert design.target.classes == classes
    codes = design.labels(frame)
    assert codes[labels.index(classes[-1])] == len(classes) - 1
    assert set(codes) == set(range(len(classes)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + k-z", "backticks"),
        ("y ~ a b", "backticks"),
        ("y ~ . - flags", "no column 'flags'. Did you mean 'flag'"),
        ("y ~ log(zz)", "no column 'zz'"),
        ("y ~ lag2(z)", "no function 'lag2'"),
        ("x + z", "target ~ terms"),
        ("y ~ x +", "Cannot read"),
        ("y ~ y", "cannot also be a predictor"),
        ("x ~ z", "looks continuous: it holds 0"),
        ("I(y > 5) ~ z", "only one class"),
        ("y ~ log(k - 1)", "infinite in row"),
        ("y ~ commas", "holds '.*,.*' in row"),
        ("y ~ stray", "holds 'n/a' in row 7"),
        ("y ~ x + empty", "no values in 'empty'"),
        ("y ~ poly(k, 4)", "distinct values"),
    ],
)
def test_mistakes_are_named(formula, message, data):
    text = data.z.astype(str)
    frame = data.assign(x=data.x.abs() / 9, commas=text.str.replace(".", ","), empty=np.nan)
    frame = frame.assign(stray=text.mask(data.index == 7, "n/a"), **{"k-z": 1.0})
    with pytest.raises(ValueError, match=message):
        Design.learn(formula, frame)


@pytest.mark.parametrize(
    ("factor", "named"),
    [("mine(x)", "mine"), ("np.arctan(x)", "np.arctan"), ("x.abs()", "x.abs"), ("I(x * c)", "c")],
)
def test_saving_refuses_other_code_by_name(factor, named, data):
    design = Design.learn(f"y ~ {factor}", data, context={"mine": np.sin, "c": 2})
    assert design.names == [factor]
    with pytest.raises(ValueError, match=f"cannot hold {named} "):
        design.to_dict()


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}, 'w')",
        "C(x, open({path!r}, 'w'))",
        "x.to_csv({path!r})",
        "np.save({path!r}, x)",
        "I([open({path!r}, 'w') for x in [1]])",
        "I(x + 9**9**9)",
    ],
)
def test_loading_runs_no_code(code, data, tmp_path):
    saved = Design.learn("y ~ log(z) + x", data).to_dict()
    saved["factors"][0]["name"] = code.format(path=str(tmp_path / "written.npy"))
    with pytest.raises(ValueError, match="cannot hold"):
        Design.from_dict(saved)
    assert not list(tmp_path.iterdir())
