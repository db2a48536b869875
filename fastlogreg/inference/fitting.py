"""`logit`: from the user's arguments to a design and a source, and from those to a result."""

import sys
import warnings
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

lazy from sklearn.exceptions import ConvergenceWarning

from ..sources.base import Source
from ..tables.arrays import ArrayDesign
from ..tables.design import Design
from ..tables.formula import Columns
from ..tables.frame import listing
from .arguments import Arguments
from .chunked import is_elsewhere, learn_elsewhere
from .coefficients import Facts
from .conditioning import Remainders
from .estimation import find_optimum, null_loss, serial_blas
from .observations import Observations, Roles
from .paths import is_path, read_for_fit
from .result import LogitFit
from .sandwich import sandwich

COVARIANCES = ("classic", "HC0", "HC1")


def logit(
    formula: Any,
    data: Any = None,
    *,
    positive: Any = None,
    reference: Mapping[str, Any] | None = None,
    weights: Any = None,
    sampling_weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    cov: str = "classic",
    cluster: Any = None,
    firth: bool = False,
) -> LogitFit:
    """Fit a logistic regression by maximum likelihood, with standard errors.

    Call it as `logit("admit ~ gre + C(rank)", data)`, where `data` is a pandas, Polars or Arrow
    table or the path of a file, or as `logit(X, y)`. Rows with a missing value are dropped.
    Beyond memory, the table or X may be a Dask collection, or a function that yields chunks.

    positive: the label that counts as 1.
    reference: the base level of each category named, or of the target.
    weights: frequencies, as if each row were repeated.
    sampling_weights: survey weights; they imply robust errors.
    trials: the target then counts successes out of this many.
    offset: added to each row's log-odds.
    cov: "classic", or the robust "HC0" or "HC1".
    cluster: each row's group, for cluster-robust errors.
    firth: use Firth's penalised likelihood, whose estimates are finite under separation.

    `weights`, `sampling_weights`, `trials`, `offset` and `cluster` are arrays or column names.
    """
    given = {
        "weights": weights,
        "sampling_weights": sampling_weights,
        "trials": trials,
        "offset": offset,
        "cluster": cluster,
    }
    options: dict[str, Any] = {"positive": positive, "reference": reference}
    if has_formula := isinstance(formula, str | Columns):
        caller, from_file = sys._getframe(1), is_path(data)
        options |= {"context": ChainMap(caller.f_locals, caller.f_globals), "from_file": from_file}
        data = read_for_fit(data, formula, given) if from_file else data
    named = {role: role for role, values in given.items() if values is not None}
    check_options(Roles(**named), cov, firth)
    if is_elsewhere(data if has_formula else formula):
        return fit_source(*learn_elsewhere(formula, data, given, options), cov=cov, firth=firth)
    arguments = Arguments.of(formula, data, given)
    frame, _, roles = arguments

    def attempt(screen: bool) -> LogitFit:
        design = arguments.learn([frame], screen=screen, **options)
        source = Observations(design, roles, frame, screen)
        return fit_source(design, roles, source, cov=cov, firth=firth)

    # A search for NaN would cost a read of the table, and the solver's first pass finds any.
    with suppress(ValueError):
        return attempt(screen=False)
    return attempt(screen=True)


def check_options(roles: Roles, cov: str, firth: bool) -> None:
    if cov not in COVARIANCES and not (cov == "cluster" and roles.cluster is not None):
        raise ValueError(
            f"cov must be one of {listing(COVARIANCES)}, not {cov!r}. For cluster-robust errors, "
            "pass cluster."
        )
    if firth and _is_robust(roles, cov):
        raise ValueError(
            "Firth's intervals and p-values come from the likelihood, so it does not combine with "
            "robust errors, clusters or sampling weights."
        )


def fit_source(
    design: Design | ArrayDesign,
    roles: Roles,
    source: Source,
    *,
    cov: str = "classic",
    firth: bool = False,
) -> LogitFit:
    """Fit any source whose parts are `Observations` of this design and these roles."""
    check_options(roles, cov, firth)
    classes = design.target.classes
    if not design.names and not design.intercept:
        raise ValueError("The model has no terms to fit.")
    if absent := [c for c, weight in zip(classes, source.class_weights, strict=True) if not weight]:
        raise ValueError(f"No row with any weight has the class {listing(absent)}.")
    robust = _is_robust(roles, cov)
    kind = "classic" if not robust else "HC1" if cov == "HC1" else "HC0"
    with serial_blas(source):
        optimum = find_optimum(source, design.order, design.intercept, robust=robust, firth=firth)
        estimate, tally, n_clusters = optimum.estimate, optimum.tally, 0
        matrix, meat = estimate.cov, optimum.meat
        if remainders := Remainders.of(optimum):
            matrix, meat = remainders.examine(optimum, robust)
        if robust:
            sizes = tally.n_observations, len(estimate.estimable)
            matrix, n_clusters = sandwich(matrix, meat, len(classes) - 1, kind, *sizes)
        estimate = replace(estimate, cov=remainders.narrowed(matrix) if remainders else matrix)
        without_terms = null_loss(optimum.likelihood, design.intercept, roles.offset is not None)
    if not optimum.converged:
        warnings.warn(
            "logit did not converge; its numbers may be wrong.", ConvergenceWarning, stacklevel=4
        )
    facts = Facts(
        n_rows=source.n_rows,
        n_dropped=design.n_dropped,
        n_observations=tally.n_observations,
        n_separated=optimum.n_separated,
        n_clusters=n_clusters,
        log_likelihood=tally.log_ways - optimum.loss,
        null_log_likelihood=tally.log_ways - without_terms,
        saturated_log_likelihood=tally.log_ways + tally.saturated,
        penalized_log_likelihood=tally.log_ways - optimum.point.loss if firth else None,
        cov=kind,
        sampled=roles.sampling_weights is not None,
        offset=roles.offset,
        converged=bool(optimum.converged),
    )
    return LogitFit(design, estimate, facts, optimum._replace(meat=None))


def _is_robust(roles: Roles, cov: str) -> bool:
    return cov != "classic" or roles.cluster is not None or roles.sampling_weights is not None
