"""Asking memory for the next tile a little at a time, while this one is loaded and computed.

A core tracks only so many misses. Asked for all at once, they would stall it, and then leave
memory idle during the arithmetic.
"""

import numpy as np

from .jit import inlined
from .raw import prefetch
from .simd import aligned_zeros

CACHE_LINE = 64
# A plan holds these fields, then the first address of each run of adjacent bytes.
_AT, _END, _RUN, _LAST_RUN, _RUN_BYTES, _PACE, _CREDIT, RUNS = range(8)
_BURST = 4 * CACHE_LINE  # a fixed length unrolls, and a longer one stalls
_UNIT = 1 << 16  # of credit, for one burst


def empty_plan(most_runs: int) -> np.ndarray:
    return aligned_zeros(RUNS + most_runs).view(np.int64)


@inlined
def begin_plan(plan: np.ndarray, n_runs: int, run_bytes: int, work: int) -> None:
    """Spread the runs that were written from `plan[RUNS]` on over `work` units."""
    plan[_AT], plan[_END], plan[_CREDIT] = 1, 0, 0
    plan[_RUN], plan[_LAST_RUN], plan[_RUN_BYTES] = RUNS - 1, RUNS + n_runs - 1, run_bytes
    plan[_PACE] = 1 + int(n_runs * (run_bytes // _BURST + 1) * float(_UNIT) / work)


@inlined
def read_ahead(plan: np.ndarray, work: int) -> None:
    """Ask for the share of the plan that goes with this much work."""
    credit, at = plan[_CREDIT] + work * plan[_PACE], plan[_AT]
    while credit > 0:
        if at > plan[_END]:
            run = plan[_RUN] + 1
            if run > plan[_LAST_RUN]:
                break
            at = plan[run]
            plan[_RUN], plan[_END] = run, at + plan[_RUN_BYTES]
        for offset in range(0, _BURST, CACHE_LINE):
            prefetch(at + offset)
        at, credit = at + _BURST, credit - _UNIT
    plan[_CREDIT], plan[_AT] = credit, at
