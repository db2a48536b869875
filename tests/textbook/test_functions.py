import inspect

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import fastlogreg
from fastlogreg import reference
from tests.textbook.problems import STORAGES, both, dense, problem, tables

FORMULAS = ["loss", "log_likelihood", "gradient", "sample_gradients", "hessian"]


@pytest.mark.parametrize("name", reference.__all__)
def test_signatures_match(name):
    assert inspect.signature(getattr(fastlogreg, name)) == inspect.signature(
        getattr(reference, name)
    )


@both
def test_sigmoid_is_accurate_over_the_whole_range(lib):
    z = np.concatenate([np.linspace(-700, 700, 300_001), [0, 1e-300, -1e4, 1e4, np.inf, -np.inf]])
    assert_allclose(lib.sigmoid(z), expit(z), rtol=2e-15, atol=0)


@both
def test_sigmoid_keeps_shape_nan_and_float32(lib):
    assert lib.sigmoid(0) == 0.5
    assert isinstance(lib.sigmoid(0), float)
    assert lib.sigmoid([]).shape == (0,)
    assert_array_equal(np.isnan(lib.sigmoid([1, np.nan])), [False, True])
    z = np.arange(-30, 30).reshape(3, 4, 5)
    for view in (z, z.T, z[::2, :, ::-2], z / 7, (z / 7).T):
        assert_allclose(lib.sigmoid(view), expit(view), rtol=2e-15)
    assert lib.sigmoid(z.astype(np.float32)).dtype == np.float32
    assert_allclose(lib.sigmoid(z.astype(np.float32)), expit(z), rtol=1e-7)
    with pytest.raises(ValueError, match="real numbers"):
        lib.sigmoid([1j])


@given(tables())
def test_formulas_match_the_reference(table):
    X, y, w = table
    before = dense(X).copy()
    for name in FORMULAS:
        ours, expected = getattr(fastlogreg, name)(X, y, w), getattr(reference, name)(X, y, w)
        assert sparse.issparse(ours) == sparse.issparse(expected)
        assert_allclose(dense(ours), dense(expected), rtol=1e-11, atol=1e-13, err_msg=name)
    assert_array_equal(dense(X), before)


@pytest.mark.parametrize("storage", ["C", "F", "csr"])
def test_formulas_match_on_a_table_cut_into_pieces(storage):
    X, y, w = problem(100_003, 21)
    X = STORAGES[storage](X)
    for name in FORMULAS:
        ours, expected = getattr(fastlogreg, name)(X, y, w), getattr(reference, name)(X, y, w)
        assert_allclose(dense(ours), dense(expected), rtol=1e-10, atol=1e-13, err_msg=name)


@both
def test_derivatives_match_finite_differences(lib):
    X, y, w = problem()

    def slope(function):
        nudges = 1e-5 * np.eye(len(w))
        return np.array([function(X, y, w + h) - function(X, y, w - h) for h in nudges]) / 2e-5

    assert_allclose(lib.gradient(X, y, w), slope(lib.loss), atol=1e-9)
    assert_allclose(lib.hessian(X, y, w), slope(lib.gradient), atol=1e-9)
    assert_allclose(lib.sample_gradients(X, y, w).mean(axis=0), lib.gradient(X, y, w))
    assert lib.log_likelihood(X, y, 0 * w) == pytest.approx(-len(y) * np.log(2))


@both
def test_extreme_scores_keep_their_precision(lib):
    X, y, tiny = [[1.0], [-1.0]], [1, 0], np.exp(-40)
    assert_allclose(lib.loss(X, y, [40]), tiny, rtol=1e-13)
    assert_allclose(lib.gradient(X, y, [40]), [-tiny], rtol=1e-13)
    assert_allclose(lib.sample_gradients(X, y, [40]), [[-tiny], [-tiny]], rtol=1e-13)
    assert_allclose(lib.hessian(X, y, [40]), [[tiny]], rtol=1e-13)
    assert lib.loss(X, y, [-1e4]) == 1e4


@both
def test_column_vectors_are_taken_as_textbooks_write_them(lib):
    X, y, w = problem()
    assert_array_equal(lib.gradient(X, y[:, None], w[:, None]), lib.gradient(X, y, w))


@both
@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("storage", ["C", "F", "csr", "frame"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_cell_is_named(lib, name, storage, value, word):
    X, y, w = problem()
    X[17, 2] = value
    with pytest.raises(ValueError, match=f"{word}.*row 17, column 2"):
        getattr(lib, name)(STORAGES[storage](X), y, w)


@both
def test_bad_arguments_are_named(lib):
    X, y, w = problem()
    out_of_range = sparse.csr_array(X)
    out_of_range.indices[5] = 99
    for arguments, words in [
        ((X, y[1:], w), "200 rows, but y"),
        ((X, y, w[1:]), "4 columns, but w"),
        ((X, 2 * y - 1, w), "0 or 1, but row .* holds -1"),
        ((X, np.where(y, 1, np.nan), w), "0 or 1"),
        ((X, y / 2, w), "holds 0.5"),
        ((X, y, w * np.nan), "w holds NaN"),
        ((X[:0], y[:0], w), "no rows"),
        ((X[:, 0], y, w), "shape|dimension"),
        ((X * 1e20, y, w * 1e300), "overflows"),
        ((out_of_range, y, w), "ind(ex|ices)"),
    ]:
        with pytest.raises(ValueError, match=words):
            lib.gradient(*arguments)


@both
def test_a_hessian_that_cannot_fit_is_refused_at_once(lib):
    X, y = sparse.eye_array(2, 5_000_000, format="csr"), [0, 1]
    with pytest.raises(MemoryError, match=r"needs .* GB"):
        lib.hessian(X, y, np.zeros(X.shape[1]))
    with pytest.raises(MemoryError, match=r"needs .* GB"):
        lib.newton(X, y)
