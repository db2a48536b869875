"""From scores to probabilities, losses and residuals, a vector of rows at a time."""

import math
from typing import Any

from .jit import inlined, routine
from .simd import (
    LANES,
    exponent,
    floor,
    lanes_less,
    load,
    power_of_two,
    splat,
    store,
    total,
    where_less,
)
from .tiles import LABELS, WEIGHTS, Tile

# ln 2 in two parts; the first has so few bits that its multiples are exact.
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_UNDERFLOW = -708.0
_ROOT_TWO = math.sqrt(2)
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(14, 0, -1))
_ATANH_SERIES = tuple(2 / (2 * n + 1) for n in range(9, -1, -1))


@inlined
def _polynomial(terms: tuple[float, ...], x: Any) -> Any:
    """An even number of terms, highest first. Odd and even powers are two short chains."""
    odd, even, square = splat(terms[0]), splat(terms[1]), x * x
    for n in range(2, len(terms), 2):
        odd, even = odd * square + terms[n], even * square + terms[n + 1]
    return odd * x + even


@inlined
def exp_negative(x: Any) -> Any:
    """`exp(x)` for `x <= 0` to 2 ulp, as `2**k * exp(r)`. It underflows to 0 and keeps NaN."""
    k = floor(x * (1 / (_LN2_HIGH + _LN2_LOW)) + 0.5)
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    return where_less(x, _UNDERFLOW, 0.0, (1.0 + r * _polynomial(_EXP_SERIES, r)) * power_of_two(k))


@inlined
def log1p(x: Any) -> Any:
    """`log(1 + x)` for `x >= 0`, as `k ln 2 + 2 atanh(s)`. Tiny `x` keeps all its digits."""
    k = exponent((x + 1.0) * _ROOT_TWO)
    scale = power_of_two(k)
    s = (x + (1.0 - scale)) / (x + (1.0 + scale))
    return k * (_LN2_HIGH + _LN2_LOW) + s * _polynomial(_ATANH_SERIES, s * s)


@inlined
def logistic(z: Any) -> Any:
    """`sigmoid(z)`, `sigmoid(-z)` and `exp(-|z|)`, each with full relative accuracy."""
    e = exp_negative(-abs(z))
    larger = 1.0 / (1.0 + e)
    smaller = e * larger
    return where_less(z, 0.0, smaller, larger), where_less(z, 0.0, larger, smaller), e


@routine
def _binary(tile: Tile, count: int) -> float:
    # Rows of weight 0 or 1 share one logarithm, of the product of their `1 + e`. It is kept less
    # 1, so tiny losses survive, and a tile has too few rows for it to overflow.
    losses, product = splat(0.0), splat(0.0)
    for i in range(0, count, LANES):
        z = load(tile.scores, i)
        y = load(tile.targets, LABELS * tile.height + i)
        weight = load(tile.targets, WEIGHTS * tile.height + i)
        p, q, e = logistic(z)
        store(tile.shares, i, p)
        store(tile.shares, tile.height + i, q)
        store(tile.scores, i, weight * (p * (1.0 - y) - q * y))  # p - y would vanish at z = 40
        losses += weight * z * where_less(z, 0.0, -y, 1.0 - y)
        if lanes_less(0.0, abs(weight * (1.0 - weight))):
            losses += weight * log1p(e)
        else:
            product += weight * e * (1.0 + product)
    return total(losses + log1p(product))


@routine
def _softmax(tile: Tile, count: int) -> float:
    n_classes, height = tile.n_outputs, tile.height
    losses = splat(0.0)
    for i in range(0, count, LANES):
        y = load(tile.targets, LABELS * height + i)
        weight = load(tile.targets, WEIGHTS * height + i)
        top = load(tile.scores, i)
        for k in range(1, n_classes):
            z = load(tile.scores, k * height + i)
            top = where_less(top, z, z, top)
        # The sum is kept without the top class's 1, so that 1 - p and tiny losses survive.
        rest, ties, shortfall = splat(0.0), splat(-1.0), splat(0.0)
        for k in range(n_classes):
            z = load(tile.scores, k * height + i) - top
            e = exp_negative(z)
            store(tile.shares, k * height + i, e)
            rest += where_less(z, 0.0, e, z)
            ties += where_less(z, 0.0, 0.0, 1.0)
            shortfall -= where_less(abs(y - float(k)), 0.5, z, 0.0)
        rest += ties
        scale = 1.0 / (1.0 + rest)
        for k in range(n_classes):
            e = load(tile.shares, k * height + i)
            p, q = e * scale, (rest + (1.0 - e)) * scale
            store(tile.shares, k * height + i, p)
            store(tile.shares, (n_classes + k) * height + i, q)
            store(tile.scores, k * height + i, weight * where_less(abs(y - float(k)), 0.5, -q, p))
        losses += weight * (log1p(rest) + shortfall)
    return total(losses)


@inlined
def apply_link(tile: Tile, count: int) -> float:
    """Return the weighted log loss, fill `shares`, and turn `scores` into `weight * (p - y)`.

    With one output the link is logistic and `y` may be a fraction; else it is softmax.
    """
    return _binary(tile, count) if tile.n_outputs == 1 else _softmax(tile, count)
