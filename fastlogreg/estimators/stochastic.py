"""`solver="sgd"` and `partial_fit`: from the estimator's terms to those of the SGD solver."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..solvers.penalty import Penalty
from ..solvers.solution import Solution
from ..solvers.stochastic import solve_by_sgd
from ..sources.base import Source
from ..sources.device import to_host
from ..sources.memory import MemorySource
from .inputs import check_lengths, checked_table, fitted_coef, weighted_source
from .labels import encode, label_array
from .settings import require


def generator(random_state: Any, rows_seen: int = 0) -> np.random.Generator:
    """A new row order for each call of `partial_fit`. None is a seed too, so that fits repeat."""
    seed = 0 if random_state is None else check_random_state(random_state).randint(2**31 - 1)
    return np.random.default_rng([seed, rows_seen])


def solve_stochastic(
    source: Source, penalty: Penalty, random_state: Any, **options: Any
) -> Solution:
    if not isinstance(source, MemorySource):
        raise ValueError(
            "solver='sgd' needs X in this process's memory. Use the default solver, which reads "
            "other sources in a few passes, or give partial_fit one chunk at a time."
        )
    return solve_by_sgd(source, penalty, rng=generator(random_state), **options)


def next_chunk(
    estimator: Any, X: Any, y: Any, classes: Any, sample_weight: Any, offset: Any
) -> tuple[MemorySource, np.ndarray]:
    """The rows of one call of `partial_fit`, held to the classes and columns of earlier calls."""
    class_weight, fitted = estimator.class_weight, hasattr(estimator, "coef_")
    wanted = "a dict or None in partial_fit, since one chunk does not show the classes' shares"
    require(not isinstance(class_weight, str), "class_weight", class_weight, wanted)
    classes = _all_classes(to_host(estimator.classes_) if fitted else None, to_host(classes))
    y, table = label_array(to_host(y)), checked_table(to_host(X), estimator, reset=not fitted)
    check_lengths(table, y)
    if fitted:
        fitted_coef(estimator, table.n_columns)  # refuses another width
    present, codes = encode(y)
    places = {label: place for place, label in enumerate(classes.tolist())}
    if unknown := [label for label in present.tolist() if label not in places]:
        raise ValueError(f"y holds {unknown}, which is not among the classes {list(places)}.")
    codes = np.array([places[label] for label in present.tolist()], np.int32)[codes]
    source = weighted_source(table, codes, classes, sample_weight, offset, class_weight)
    assert isinstance(source, MemorySource)
    return source, classes


def _all_classes(known: np.ndarray | None, given: Any) -> np.ndarray:
    if given is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return known
    classes = encode(label_array(given))[0]
    if known is not None and classes.tolist() != known.tolist():
        raise ValueError(f"classes={given!r} is not the same as before, when it was {known!r}.")
    require(len(classes) > 1, "classes", given, "at least 2 classes, not one class")
    return classes
