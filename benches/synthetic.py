"""Seeded tables whose labels are drawn from a logistic model. Each function returns (X, y)."""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter

# The standard deviation of the true scores: at 2, about 78% of two-class labels are predictable.
SIGNAL = 2.0
TOPICS = 50
TOPIC_SHARE = 0.3


def draw_labels(rng, X, *, classes=2, true_share=1.0, shift=0.0):
    """Labels from random coefficients on `true_share` of the columns; `shift` moves the odds."""
    columns = X.shape[1]
    coef = np.zeros((columns, 1 if classes == 2 else classes))
    true = rng.choice(columns, max(1, round(true_share * columns)), replace=False)
    coef[true] = rng.standard_normal((len(true), coef.shape[1]))
    scores = X @ coef
    scores = SIGNAL * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if classes == 2:
        return (scores[:, 0] + shift > rng.logistic(size=len(scores))).astype(np.int64)
    return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def normal_columns(rng, rows, columns, correlation):
    """Standard normal columns, of which those k apart have correlation `correlation ** k`."""
    X = rng.standard_normal((rows, columns))
    if not correlation:
        return X
    fresh = np.sqrt(1 - correlation**2)
    X[:, 0] /= fresh
    return lfilter([fresh], [1, -correlation], X, axis=1)


def gaussian(rows, columns, *, correlation=0.0, seed=0, **labels):
    """Standardised columns. Other keywords go to `draw_labels`."""
    rng = np.random.default_rng(seed)
    X = normal_columns(rng, rows, columns, correlation)
    return X, draw_labels(rng, X, **labels)


def raw(rows, columns, *, correlation=0.9, seed=0, **labels):
    """Columns as measured: every third is log-normal, units span 0.1 to 1,000, none is centred."""
    rng = np.random.default_rng(seed)
    X = normal_columns(rng, rows, columns, correlation)
    np.exp(X[:, ::3], out=X[:, ::3])
    y = draw_labels(rng, X, **labels)
    X += rng.uniform(0, 5, columns)
    X *= 10 ** rng.uniform(-1, 3, columns)
    return X, y


def tfidf(rows, columns, *, tokens=91, seed=0, **labels):
    """Unit-length tf-idf rows of Zipf-distributed words; 91 tokens are about 80 distinct words.

    Each document takes a share of its tokens from its topic's own words, so columns correlate.
    """
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(seed)
    lengths = 1 + rng.poisson(rng.gamma(4, (tokens - 1) / 4, rows))
    document = np.repeat(np.arange(rows, dtype=np.int32), lengths)
    rank = ((columns + 1) ** rng.random(len(document))).astype(np.int32) - 1
    topic_start = rng.integers(columns, size=TOPICS)[rng.integers(TOPICS, size=rows)]
    rank += topic_start[document] * (rng.random(len(document)) < TOPIC_SHARE)
    # A real vocabulary is in alphabetical order, which scatters the frequent words.
    word = rng.permutation(columns).astype(np.int32)[rank % columns]
    counts = sparse.csr_matrix((np.ones(len(word)), (document, word)), shape=(rows, columns))
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    return X, draw_labels(rng, X, **{"true_share": 0.1} | labels)


def with_category(rows, levels, *, columns=5, seed=0):
    """Numeric columns, then a category's codes; its commonest level is 10 times its rarest."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    frequency = 10 ** rng.random(levels)
    codes = rng.choice(levels, rows, p=frequency / frequency.sum())
    y = draw_labels(rng, X, shift=0.5 * rng.standard_normal(levels)[codes])
    return np.column_stack([X, codes]), y
