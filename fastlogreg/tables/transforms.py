"""Transforms that learn from the data, such as `scale(x)`, fed one chunk at a time."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import comb

from ..extras import require

MAX_DEGREE = 20  # beyond this, powers of a column are collinear to rounding


class Transform:
    """One call in a formula. Until `finish`, calling it only learns, and returns its input.

    `state` is all that it has learnt, as plain JSON values.
    """

    def __init__(self, name: str, state: dict[str, Any] | None = None) -> None:
        self.name = name
        self.state = state
        self._options: tuple[tuple[Any, ...], dict[str, Any]] = ((), {})
        self._seen: list[np.ndarray] = []

    def __call__(self, values: Any, *args: Any, **kwargs: Any) -> Any:
        x = np.asarray(values, dtype=np.float64)
        if x.ndim != 1:
            raise ValueError(f"{self.name}() takes one column")
        if self.state is not None:
            return self._apply(self.state, x, *args, **kwargs)
        self._options = args, kwargs
        if (finite := x[np.isfinite(x)]).size:
            self._observe(finite)
        return x

    def finish(self) -> None:
        if not self._seen:
            raise ValueError(f"{self.name}() has no values to learn from: all are missing.")
        self.state = self._learnt()
        self._seen, self._options = [], ((), {})

    def absorb(self, other: Any) -> None:
        """Learn what a copy of this transform has learnt from other rows."""
        if other._seen:
            self._options, self._seen = other._options, self._seen + other._seen

    def _observe(self, x: np.ndarray) -> None:
        raise NotImplementedError

    def _learnt(self) -> dict[str, Any]:
        raise NotImplementedError

    def _apply(self, state: dict[str, Any], x: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError


class _Moments(Transform):
    """Learns R of the QR factorisation of [1, t, t^2, ...], with t = x - shift.

    R of all rows is R of the chunks' stacked factors, so memory does not grow with the rows.
    """

    def _degree(self) -> int:
        return 1

    def _observe(self, x: np.ndarray) -> None:
        if not self._seen:
            self._shift = float(x.mean())
            self._seen = [np.zeros((self._degree() + 1,) * 2)]
        powers = np.vander(x - self._shift, self._degree() + 1, increasing=True)
        self._seen = [np.asarray(np.linalg.qr(np.vstack([*self._seen, powers]), mode="r"))]

    def absorb(self, other: Any) -> None:
        if not self._seen:
            vars(self).update(vars(other))
        elif other._seen:
            power = np.arange(self._degree() + 1)
            gaps, distance = np.maximum(power - power[:, None], 0), other._shift - self._shift
            binomial = comb(power, power[:, None]) * distance**gaps  # (t + distance)^k, in t
            stacked = np.vstack([*self._seen, other._seen[0] @ binomial])
            self._seen = [np.asarray(np.linalg.qr(stacked, mode="r"))]

    def _learnt(self) -> dict[str, Any]:
        r = self._seen[0]
        return {"shift": self._shift, "r": (r * np.copysign(1, np.diag(r))[:, None]).tolist()}


class _Scale(_Moments):
    def _apply(self, state: dict[str, Any], x: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        def scale(center: Any = True, scale: Any = True, ddof: float = 1) -> np.ndarray:
            (root_n, first), (_, spread) = state["r"]
            mean = state["shift"] + first / root_n
            origin = mean if center is True else float(center)
            if scale is True:
                scale = np.hypot(spread, root_n * (mean - origin)) / np.sqrt(root_n**2 - ddof)
            return (x - origin) / (float(scale) or 1.0)

        def standardize(center: Any = True, rescale: Any = True, ddof: float = 0) -> np.ndarray:
            return scale(center, rescale, ddof)

        def center() -> np.ndarray:
            return scale(scale=False)

        forms: dict[str, Any] = {"scale": scale, "standardize": standardize, "center": center}
        return forms[self.name](*args, **kwargs)


class _Poly(_Moments):
    """Polynomials that are orthonormal over the fitted rows, as R's `poly`."""

    @staticmethod
    def _settings(degree: int = 1, raw: bool = False) -> tuple[int, bool]:
        if not 1 <= degree <= MAX_DEGREE:
            raise ValueError(f"the degree of poly() must be from 1 to {MAX_DEGREE}")
        return degree, raw

    def _degree(self) -> int:
        return self._settings(*self._options[0], **self._options[1])[0]

    def _apply(self, state: dict[str, Any], x: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        degree, raw = self._settings(*args, **kwargs)
        if raw:
            return np.vander(x, degree + 1, increasing=True)[:, 1:]
        r = np.array(state["r"])
        if (np.diag(r) <= 1e-12 * np.linalg.norm(r, axis=0)).any():
            raise ValueError("the degree of poly() must be less than the number of distinct values")
        powers = np.vander(x - state["shift"], degree + 1, increasing=True)
        basis = solve_triangular(r, powers.T, trans="T", check_finite=False)
        return {power: basis[power] for power in range(1, degree + 1)}


class _Spline(Transform):
    """formulaic's splines. Knots are quantiles, so learning holds this one column in memory."""

    def _observe(self, x: np.ndarray) -> None:
        self._seen.append(x)

    def _learnt(self) -> dict[str, Any]:
        state: dict[str, Any] = {}
        self._basis(state, np.concatenate(self._seen), *self._options[0], **self._options[1])
        return {key: np.asarray(value).tolist() for key, value in state.items()}

    def _basis(self, state: dict[str, Any], x: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        spline = require("formulaic.transforms", "stats").TRANSFORMS[self.name]
        # As in R, a new value beyond the fitted range still gets a prediction.
        return spline(x, *args, **{"extrapolation": "extend", **kwargs}, _state=state)

    def _apply(self, state: dict[str, Any], x: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        finite = np.isfinite(x)
        state = {key: np.array(v) if isinstance(v, list) else v for key, v in state.items()}
        basis = self._basis(state, np.where(finite, x, state["knots"][0]), *args, **kwargs)
        return {field: np.where(finite, column, x) for field, column in basis.items()}


TRANSFORMS: dict[str, type[Transform]] = {
    **dict.fromkeys(("center", "scale", "standardize"), _Scale),
    "poly": _Poly,
    **dict.fromkeys(("bs", "cc", "cr", "cs"), _Spline),
}
