"""Our entrants: one for each public way into the library, with default settings."""

import contextlib
import io
import json
from functools import cache

import numpy as np
from scipy import sparse

import fastlogreg

from . import synthetic
from .problem import FOLDS, Answer, Entrant, Problem, along, fitted, searched


def fit_estimator(table, problem, _):
    model = fastlogreg.LogisticRegression(C=problem.C, l1_ratio=problem.l1_ratio)
    model.fit(table, problem.y, problem.weights)
    return Answer(fitted(problem.C, model.coef_, model.intercept_), float(model.n_passes_))


def search(table, problem, _):
    model = fastlogreg.LogisticRegressionCV(Cs=problem.Cs, cv=FOLDS)
    model.fit(table, problem.y)
    return searched(model)._replace(passes=float(model.n_passes_))


def path(table, problem, _):
    found = fastlogreg.regularization_path(
        table, problem.y, Cs=problem.Cs, l1_ratio=problem.l1_ratio
    )
    passes = float(np.sum(found.n_passes))
    return along(found.Cs, found.coefs, found.intercepts)._replace(passes=passes)


def logit_answer(fit):
    coef = fit.coef.to_numpy()
    return Answer(fitted(np.inf, coef[1:], coef[0]), standard_errors=fit.se.to_numpy())


def logit_of_arrays(table, problem, _):
    return logit_answer(fastlogreg.logit(table, problem.y))


def logit_of_formula(frame, problem, _):
    return logit_answer(fastlogreg.logit("y ~ " + " + ".join(frame), frame.assign(y=problem.y)))


def with_ones(problem):
    return np.column_stack([np.ones(len(problem.y)), problem.X])


def newton(table, problem, _):
    coef = fastlogreg.newton(table, problem.y).coef
    return Answer(fitted(np.inf, coef[1:], coef[0]))


def command(file, problem, _):
    """`fastlogreg fit FILE --json`, in this process: `benches.startup` times a new one."""
    from fastlogreg.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as output:
        if status := main(["fit", str(file), "--json"]):
            raise RuntimeError(f"the command ended with status {status}")
    intercept, *coef = json.loads(output.getvalue())["coef"].values()
    return Answer(fitted(np.inf, coef, intercept))


@cache
def load_kernels():
    X, y = synthetic.gaussian(100, 3)
    for table in X, sparse.csr_matrix(X):
        fit_estimator(table, Problem(table, y), None)


def door(module, fit, **options):
    return Entrant("fastlogreg", f"fastlogreg.{module}", fit, compile=load_kernels, **options)


ESTIMATOR = door("estimators", fit_estimator)
SEARCH = door("estimators", search)
PATH = door("estimators", path)
LOGIT = door("inference", logit_of_arrays)
FORMULA = door("inference", logit_of_formula)
NEWTON = door("textbook", newton, form=with_ones)
COMMAND = door("cli", command)
