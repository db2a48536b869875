"""The JIT policy: options and the on-disk cache."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

config: Any = numba.config  # its settings are made at import, unseen by a type checker
# Numba's own annotation counts the typing context as an argument of every call.
intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic

# A callee inherits whatever it does not set from its first caller, so everything is set.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},  # the full set would delete NaN checks and reorder sums
    "_nrt": False,  # kernels allocate nothing, so arrays need no atomic reference counts
    "no_cfunc_wrapper": True,
}

# Numba stamps a cache with the caller's file alone, and so misses changes to callees.
_STAMP = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    + str(config.BOUNDSCHECK).encode()
).digest()


class _ForgivingCache(FunctionCache):
    """A cache whose damage or lack of space costs a compilation, never a fit."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _STAMP

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It gets all its memory from the caller."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _ForgivingCache(function)
    return compiled


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Like `routine`, for a few instructions in an inner loop."""
    return register_jitable(**_OPTIONS, forceinline=True)(function)
