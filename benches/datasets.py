"""The named cases of the race.

    case = CASES["raw"]
    X, y = case.load()              # or case.load(small=True)
    LogisticRegression(**case.params).fit(X, y)

Full-size arrays are cached in $FASTLOGREG_DATA/cache; delete it after changing a generator.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import sparse

from . import real, synthetic


@dataclass(frozen=True)
class Data:
    """A table, made by `make(*size)` or, for a quick check, by `make(*small_size)`."""

    name: str
    make: Callable
    size: tuple
    small_size: tuple

    def load(self, small=False):
        """(X, y). Raises `real.Missing` where a real set is absent."""
        folder = real.data_folder()
        if small or folder is None:
            return self.make(*(self.small_size if small else self.size))
        path = folder / "cache" / self.name
        if not path.exists():
            write_cache(path, *self.make(*self.size))
        dense = path / "X.npy"
        X = np.load(dense) if dense.exists() else sparse.load_npz(path / "X.npz")
        return X, np.load(path / "y.npy")


def write_cache(path, X, y):
    # Renamed when whole, so that an interrupted run leaves no half of a table.
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.mkdir(parents=True)
    if sparse.issparse(X):
        sparse.save_npz(draft / "X.npz", X, compressed=False)
    else:
        np.save(draft / "X.npy", X)
    np.save(draft / "y.npy", y)
    draft.rename(path)


@dataclass(frozen=True)
class Case:
    """A table, the estimator's parameters, and how many times faster than the peers we aim to be.

    `likely` names the peers to try first, which lets the race abandon the others sooner.
    """

    title: str
    data: Data
    target: float | None
    likely: tuple[str, ...] = ()
    params: dict = field(default_factory=dict)
    dtype: type = np.float64

    def load(self, small=False):
        X, y = self.data.load(small)
        return X.astype(self.dtype, copy=False), y


correlated = partial(synthetic.gaussian, correlation=0.9)
few_true = partial(synthetic.gaussian, correlation=0.5, true_share=0.05)

TALL = Data("tall", synthetic.gaussian, (2_000_000, 50), (20_000, 10))
RAW = Data("raw", synthetic.raw, (1_000_000, 100), (10_000, 20))
WIDE = Data("wide", correlated, (40_000, 1_500), (2_000, 100))
TINY = Data("tiny", partial(synthetic.raw, correlation=0.0), (1_000, 20), (1_000, 20))
TFIDF = Data("tfidf", synthetic.tfidf, (200_000, 100_000), (4_000, 2_000))
CLASSES = Data("classes", partial(correlated, classes=10), (200_000, 100), (3_000, 10))
FEW_TRUE = Data("few_true", few_true, (100_000, 500), (5_000, 40))
SEARCH = Data("search", correlated, (200_000, 50), (1_000, 5))
PATH = Data("path", few_true, (20_000, 200), (500, 10))
CATEGORY = Data("category", synthetic.with_category, (1_000_000, 1_000), (5_000, 20))
US_FLIGHTS = Data("us_flights", real.us_flights, (1_500_000,), (10_000,))
NY_FLIGHTS = Data("ny_flights", real.new_york_flights, (327_346,), (5_000,))
IMDB = Data("imdb", real.imdb, (25_000,), (500,))
FASHION = Data("fashion", real.fashion_mnist, (60_000,), (300,))
NEWSGROUPS = Data("newsgroups", real.newsgroups, (12_000,), (200,))

CASES = {
    "tall": Case("2M x 50, independent standardised columns", TALL, 6, ("intelex", "lbfgs")),
    "raw": Case("1M x 100, correlated, skewed, unscaled", RAW, 25, ("glum", "newton-cholesky")),
    # Its target is our own time on "raw": peers that sum in float32 miss the optimum.
    "raw32": Case("the same in float32", RAW, None, ("newton-cholesky",), dtype=np.float32),
    "wide": Case("40k x 1,500, correlated", WIDE, 3, ("cyanure", "intelex")),
    "tiny": Case("1,000 x 20, unscaled", TINY, 2, ("newton-cholesky",)),
    "us_flights": Case("US flights in file order, 1.5M x 100", US_FLIGHTS, 12, ("glum",)),
    "ny_flights": Case(
        "New York flights, 327k x 141, rare levels", NY_FLIGHTS, 6, ("newton-cholesky", "glum")
    ),
    "tfidf": Case("sparse tf-idf, 200k x 100k, C=10", TFIDF, 8, ("newton-cg",), {"C": 10.0}),
    "imdb": Case(
        "IMDB words and bigrams, 25k x 439k, C=10", IMDB, 3, ("snapml", "newton-cg"), {"C": 10.0}
    ),
    "classes": Case("10 classes, 200k x 100, correlated", CLASSES, 10, ("newton-cg",)),
    "fashion": Case("Fashion-MNIST, 60k x 784, C=0.1", FASHION, 8, ("cyanure",), {"C": 0.1}),
    "l1": Case(
        "L1, 100k x 500, 5% true columns, C=0.01",
        FEW_TRUE,
        8,
        ("cyanure", "skglm"),
        {"C": 0.01, "l1_ratio": 1.0},
    ),
    "l1_tfidf": Case("L1, the sparse tf-idf set, C=1", TFIDF, 4, ("skglm",), {"l1_ratio": 1.0}),
}
