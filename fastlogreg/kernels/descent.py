"""Gradient descent on a table so small that a call from Python would outlast a pass."""

import numpy as np

from .jit import kernel
from .linear import Csr, Span, add_scores, add_transposed
from .link import apply_link
from .rowwise import clear_scores
from .rules import Pace, Rule, descend_once, record
from .tiles import Rows, Tile, load_tile


@kernel
def descend(
    rows: Rows,
    sparse: Csr | None,
    tile: Tile,
    centre: np.ndarray,
    n_rows: int,
    pace: Pace,
    rule: Rule,
    tol: float,
    first: int,
    count: int,
    gradient: np.ndarray,
    coef: np.ndarray,
    every: int,
    trace: np.ndarray,
) -> int:
    """Make iterations `first` to `first + count`, and return how many were made.

    They end early when no entry of the mean gradient exceeds `tol`. After each multiple of `every`
    the coefficients go to the next line of `trace`.
    """
    line, wait = 0, every - first % every
    for done in range(count):
        for start in range(0, n_rows, tile.height):
            span = Span(rows.chosen, start, min(tile.height, n_rows - start))
            if done == 0 or n_rows > tile.height:
                load_tile(rows, centre, tile, start, span.n_rows)
            clear_scores(tile, span.n_rows)
            add_scores(sparse, span, tile, coef)
            apply_link(tile, span.n_rows)
            add_transposed(sparse, span, tile, gradient, False)
        for entry in gradient:
            if not abs(entry) / n_rows <= tol:
                break
        else:
            return done
        descend_once(pace, rule, first + done, n_rows, gradient, coef)
        wait -= 1
        if wait == 0:
            record(coef, trace, line)
            line, wait = line + 1, every
    return count
