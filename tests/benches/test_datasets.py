import numpy as np
import pytest
from scipy import sparse
from scipy.stats import skew

from benches import datasets, real, synthetic


@pytest.mark.parametrize("make", [synthetic.raw, synthetic.tfidf])
def test_cache_gives_back_the_table(make, tmp_path, monkeypatch):
    monkeypatch.setenv(real.FOLDER_VARIABLE, str(tmp_path))
    datasets.Data("table", make, (50, 9), ()).load()
    X, y = datasets.Data("table", None, (50, 9), ()).load()
    made_X, made_y = make(50, 9)
    assert sparse.issparse(X) == sparse.issparse(made_X)
    assert (made_X != X).sum() == 0
    np.testing.assert_array_equal(y, made_y)


def test_absent_set_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv(real.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(real.Missing, match=r"vega-datasets.*FASTLOGREG_DATA"):
        datasets.CASES["us_flights"].load()


def test_tables_match_their_titles():
    X, _ = synthetic.raw(5_000, 30)
    assert np.corrcoef(X[:, 1], X[:, 2])[0, 1] == pytest.approx(0.9, abs=0.02)
    assert skew(X[:, 0]) > 3
    assert X.std(axis=0).max() > 1_000 * X.std(axis=0).min()
    words, _ = synthetic.tfidf(2_000, 100_000)
    assert words.nnz / 2_000 == pytest.approx(80, abs=3)
