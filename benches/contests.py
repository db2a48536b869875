"""Contests of each kind, from a table."""

import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import sparse

from . import doors, peers
from .problem import Contest, Problem


def given_as(form, contest):
    """The same contest, with every entrant handed `form(problem)` in place of the array."""
    ours, *others = (replace(each, form=form) for each in [contest.ours, *contest.peers])
    return Contest(contest.problem, ours, others)


def fit(X, y, *, likely=(), **objective):
    problem = Problem(X, y, **objective)
    return Contest(problem, doors.ESTIMATOR, peers.peers_for(problem, likely))


def against_float64(X, y):
    """Our own fit of the same values in float64 is the peer."""
    twin = replace(doors.ESTIMATOR, name="fastlogreg, float64", form=lambda _: X.astype(float))
    return Contest(Problem(X, y), doors.ESTIMATOR, [twin])


def search(X, y):
    """Five folds over scikit-learn's default ten values of C."""
    return Contest(Problem(X, y, Cs=np.logspace(-4, 4, 10)), doors.SEARCH, peers.SEARCH_PEERS)


def path(X, y):
    """100 values of C over three decades, from the one at which the first column enters."""
    first = 1 / np.abs((y - y.mean()) @ X).max()
    problem = Problem(X, y, l1_ratio=1.0, Cs=first * np.logspace(0, 3, 100))
    return Contest(
        problem, doors.PATH, [peer for peer in peers.PATH_PEERS if peer.accepts(problem)]
    )


def logit(X, y, rivals=(peers.GLUM_LOGIT, peers.STATSMODELS_LOGIT)):
    return Contest(Problem(X, y, C=np.inf), doors.LOGIT, list(rivals))


def numbered_frame(X):
    import pandas as pd

    return pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(X.shape[1])])


def logit_with_category(X, y):
    """The last column of `X` holds a category's codes. Entrants get a data frame."""
    numbers, codes = X[:, :-1], X[:, -1].astype(int)
    levels = sparse.csr_matrix((np.ones(len(y)), (np.arange(len(y)), codes)))
    design = sparse.hstack([sparse.csr_matrix(numbers), levels[:, 1:]], format="csr")

    def frame(_):
        return numbered_frame(numbers).assign(group=codes).astype({"group": "category"})

    contest = Contest(Problem(design, y, C=np.inf), doors.FORMULA, [peers.GLUM_LOGIT])
    return given_as(frame, contest)


def newton(X, y):
    return replace(fit(X, y, C=np.inf), ours=doors.NEWTON)


scratch = cache(tempfile.TemporaryDirectory)


def command(X, y, suffix="csv"):
    """From a file to coefficients. Peers read it with pandas; values have four decimals."""
    import pandas as pd

    X = X.round(4)
    file = Path(scratch().name) / f"table.{suffix}"
    getattr(numbered_frame(X).assign(y=y), f"to_{suffix}")(file, index=False)

    def read_and_fit(peer, file, problem, tol):
        return peer.fit(getattr(pd, f"read_{suffix}")(file).drop(columns="y"), problem, tol)

    contest = fit(X, y, C=np.inf)
    readers = [replace(peer, fit=partial(read_and_fit, peer)) for peer in contest.peers]
    return given_as(lambda _: file, Contest(contest.problem, doors.COMMAND, readers))
