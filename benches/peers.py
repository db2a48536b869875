"""One adapter for each peer, which states our objective in that library's terms."""

from dataclasses import replace
from functools import cache, partial

import joblib
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from . import synthetic
from .problem import FOLDS, Answer, Entrant, Problem, along, fitted, searched

# The tolerance, not a count, must end each run.
MAX_ITER = 20_000
# A Hessian of more coefficients than this takes gigabytes.
MAX_HESSIAN = 10_000


def answer(problem, model):
    return Answer(fitted(problem.C, model.coef_, model.intercept_))


def matrix(table):
    """For peers that take no data frames; the conversion counts in their time."""
    return table if sparse.issparse(table) else np.asarray(table)


def strength(problem, C):
    """The penalty's factor beside a mean loss."""
    return 1 / (C * problem.total_weight)


def fit_sklearn(table, problem, tol, **options):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(
        alpha=1 / problem.C,
        l1_ratio=problem.l1_ratio,
        tol=tol,
        max_iter=MAX_ITER,
        random_state=0,
        **options,
    )
    return answer(problem, model.fit(table, problem.y, problem.weights))


def fit_intelex(table, problem, tol):
    from sklearnex.linear_model import LogisticRegression

    # Its tolerance bounds the summed gradient, where scikit-learn's bounds the mean.
    model = LogisticRegression(C=problem.C, tol=tol * len(problem.y), max_iter=MAX_ITER)
    return answer(problem, model.fit(table, problem.y))


def glum_model(problem, tol, **options):
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(
        family="binomial", l1_ratio=problem.l1_ratio, gradient_tol=tol, **options
    )


def fit_glum(table, problem, tol):
    model = glum_model(problem, tol, alpha=strength(problem, problem.C))
    return answer(problem, model.fit(table, problem.y, problem.weights))


def fit_cyanure(table, problem, tol):
    from cyanure.estimators import Classifier

    l1, l2 = strength(problem, problem.C) * np.array([problem.l1_ratio, 1 - problem.l1_ratio])
    if l1 and l2:
        penalty = {"penalty": "elasticnet", "lambda_1": l1, "lambda_2": l2}
    else:
        penalty = {"penalty": "l1" if l1 else "l2", "lambda_1": l1 + l2}
    model = Classifier(loss="logistic", tol=tol, max_iter=MAX_ITER, verbose=False, **penalty)
    model.fit(matrix(table), problem.y)
    return Answer(fitted(problem.C, model.coef_.T, model.intercept_))


def skglm_model(problem, tol, **options):
    from skglm import SparseLogisticRegression

    alpha = strength(problem, problem.C)
    return SparseLogisticRegression(alpha, problem.l1_ratio, tol, MAX_ITER, **options)


def by_columns(table):
    """skglm reads a column at a time, and leaves the layout to its caller."""
    return table.tocsc() if sparse.issparse(table) else np.asfortranarray(table)


def fit_skglm(table, problem, tol):
    return answer(problem, skglm_model(problem, tol).fit(by_columns(table), problem.y))


@cache
def compile_skglm():
    X, y = synthetic.gaussian(100, 3)
    for table in X, sparse.csr_matrix(X):
        fit_skglm(table, Problem(table, y, l1_ratio=1.0), 1e-6)


def fit_snapml(table, problem, tol):
    from snapml import LogisticRegression

    model = LogisticRegression(
        regularizer=1 / problem.C,
        penalty="l1" if problem.l1_ratio else "l2",
        dual=not problem.l1_ratio,
        fit_intercept=True,
        tol=tol,
        max_iter=MAX_ITER,
        n_jobs=joblib.cpu_count(),
    )
    return answer(problem, model.fit(matrix(table), problem.y))


def needs(*conditions):
    return lambda problem: all(condition(problem) for condition in conditions)


def binary(problem):
    return problem.classes == 2


def smooth(problem):
    return problem.l1_ratio == 0


def pure_penalty(problem):
    return problem.l1_ratio in (0, 1)


def penalised(problem):
    return np.inf > problem.C


def unweighted(problem):
    return problem.weights is None


def dense(problem):
    return not problem.is_sparse


def narrow(problem):
    coefficients = problem.X.shape[1] * (1 if binary(problem) else problem.classes)
    return coefficients <= MAX_HESSIAN


def sklearn_peer(name, tol, *conditions, **options):
    fit = partial(fit_sklearn, **{"solver": name} | options)
    return Entrant(name, "sklearn.linear_model", fit, tol, needs(*conditions))


# liblinear and snapml penalise the intercept, so on some problems they cannot reach the optimum.
PEERS = {
    peer.name: peer
    for peer in [
        sklearn_peer("newton-cholesky", 1e-2, smooth, narrow),
        sklearn_peer("newton-cd-gram", 1e-2, narrow),
        sklearn_peer("newton-cd", 1e-2),
        sklearn_peer("newton-cg", 1e-3, smooth),
        sklearn_peer("lbfgs", 1e-3, smooth),
        Entrant(
            "intelex",
            "sklearnex.linear_model",
            fit_intelex,
            1e-3,
            needs(smooth, dense, unweighted, penalised),  # otherwise it calls scikit-learn
        ),
        Entrant("glum", "glum", fit_glum, 1e-2, needs(binary, narrow)),
        Entrant("cyanure", "cyanure.estimators", fit_cyanure, 1e-1, needs(unweighted, penalised)),
        Entrant(
            "skglm",
            "skglm",
            fit_skglm,
            1e-3,
            needs(binary, unweighted, penalised),
            compile=compile_skglm,
        ),
        Entrant(
            "snapml", "snapml", fit_snapml, 1e-2, needs(binary, unweighted, penalised, pure_penalty)
        ),
        sklearn_peer("liblinear", 1e-1, binary, penalised, pure_penalty, intercept_scaling=10),
        sklearn_peer(
            "liblinear-dual", 1.0, binary, penalised, smooth, solver="liblinear", dual=True
        ),
        sklearn_peer("sag", 1e-2, smooth),
        sklearn_peer("saga", 1e-2),
    ]
}


def peers_for(problem, likely=()):
    """The peers that can state `problem`: those in `likely`, then the usual winners of its kind."""
    rows, columns = problem.X.shape
    if not smooth(problem):
        usual = ["cyanure", "skglm", "liblinear", "newton-cd", "glum", "saga"]
    elif problem.is_sparse and columns > rows and binary(problem):
        usual = ["newton-cg", "snapml", "liblinear-dual", "liblinear", "cyanure"]
    elif problem.is_sparse:
        usual = ["newton-cg", "cyanure", "liblinear", "lbfgs", "sag"]
    elif columns > 200 or not binary(problem):
        usual = ["newton-cg", "intelex", "cyanure", "lbfgs"]
    else:
        usual = ["newton-cholesky", "intelex", "lbfgs", "glum"]
    order = dict.fromkeys([*likely, *usual, *PEERS])
    return [PEERS[name] for name in order if PEERS[name].accepts(problem)]


def search_sklearn(table, problem, tol, solver, jobs):
    from sklearn.linear_model import LogisticRegressionCV

    model = LogisticRegressionCV(
        Cs=problem.Cs,
        l1_ratios=(problem.l1_ratio,),
        cv=FOLDS,
        scoring="neg_log_loss",
        solver=solver,
        tol=tol,
        max_iter=MAX_ITER,
        n_jobs=jobs,
    )
    # The cores go either to the folds or to BLAS.
    with joblib.parallel_config("threading"), threadpool_limits(1 if jobs else None):
        model.fit(table, problem.y)
    return searched(model)


def path_glum(table, problem, tol):
    alphas = strength(problem, problem.Cs)
    model = glum_model(problem, tol, alpha_search=True, alpha=list(alphas)).fit(table, problem.y)
    return along(problem.Cs, model.coef_path_, model.intercept_path_)


def path_skglm(table, problem, tol):
    model, table, fits = skglm_model(problem, tol, warm_start=True), by_columns(table), {}
    for C in problem.Cs:
        model.set_params(alpha=strength(problem, C)).fit(table, problem.y)
        fits |= fitted(C, model.coef_.copy(), model.intercept_)
    return Answer(fits)


def logit_statsmodels(table, problem, tol):
    from statsmodels.api import Logit, add_constant

    fit = Logit(problem.y, add_constant(table)).fit(tol=tol, disp=False)
    return Answer(fitted(np.inf, fit.params[1:], fit.params[0]), standard_errors=fit.bse)


def logit_glum(table, problem, tol):
    model = glum_model(problem, tol, alpha=0, drop_first=True, robust=False)
    errors = model.fit(table, problem.y).std_errors(table, problem.y, dispersion=1)
    return answer(problem, model)._replace(standard_errors=errors)


SEARCH_PEERS = [
    replace(PEERS[solver], name=solver + suffix, fit=partial(search_sklearn, solver=solver, jobs=n))
    for solver in ["newton-cholesky", "lbfgs", "newton-cg"]
    for suffix, n in [("+jobs", -1), ("", None)]
]
PATH_PEERS = [replace(PEERS["skglm"], fit=path_skglm), replace(PEERS["glum"], fit=path_glum)]
STATSMODELS_LOGIT = Entrant("statsmodels", "statsmodels.api", logit_statsmodels, 1e-1)
GLUM_LOGIT = replace(PEERS["glum"], fit=logit_glum)
