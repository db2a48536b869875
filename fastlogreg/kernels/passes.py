"""The fused passes: each reads its rows once."""

import numpy as np

from .curvature import Blocks, add_blocks, add_moments, flush
from .jit import kernel
from .linear import Csr, Span, add_scores, add_transposed
from .link import apply_link
from .tiles import Rows, Tile, load_tile


@kernel
def sum_rows(
    rows: Rows,
    sparse: Csr | None,
    tile: Tile,
    centre: np.ndarray,
    coef: np.ndarray,
    first: int,
    last: int,
    gradient: np.ndarray,
    moments: tuple[np.ndarray, np.ndarray],
    blocks: Blocks,
) -> float:
    """Return the weighted log loss of rows `first` to `last`, and add their gradient.

    Curvature is added to `moments` and to `blocks` unless they are empty.
    """
    loss = 0.0
    for start in range(first, last, tile.height):
        span = Span(rows.chosen, start, min(tile.height, last - start))
        load_tile(rows, centre, tile, start, span.n_rows)
        add_scores(sparse, span, tile, coef)
        loss += apply_link(tile, span.n_rows)
        add_transposed(sparse, span, tile, gradient, False)
        if moments[0].size:
            add_moments(sparse, span, tile, moments)
        if blocks.rates.size:
            add_blocks(sparse, span, tile, blocks)
    for block in range(blocks.rates.size):
        flush(blocks, block)
    return loss


@kernel
def score_rows(
    rows: Rows,
    sparse: Csr | None,
    tile: Tile,
    centre: np.ndarray,
    coef: np.ndarray,
    first: int,
    last: int,
    probabilities: bool,
    out: np.ndarray,
) -> bool:
    """Write the scores of rows `first` to `last` to `out`, and say whether all were finite.

    With `probabilities`, write one for each class instead: `1 - p` and `p` for one output.
    """
    finite = True
    n_outputs, n_written = tile.n_outputs, out.shape[1]
    for start in range(first, last, tile.height):
        span = Span(rows.chosen, start, min(tile.height, last - start))
        load_tile(rows, centre, tile, start, span.n_rows)
        add_scores(sparse, span, tile, coef)
        for i in range(span.n_rows):
            finite &= abs(tile.scores[0, i]) < np.inf
        lines = tile.scores
        if probabilities:
            apply_link(tile, span.n_rows)
            lines = tile.shares
        for k in range(n_written):
            line = k if n_written == n_outputs else 1 - k
            for i in range(span.n_rows):
                out[start + i, k] = lines[line, i]
    return finite
