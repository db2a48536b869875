"""The textbook's Newton method: no intercept, no penalty, and the exact Hessian at every step."""

import numpy as np

from ..runs import steps
from ..runs.run import ROUNDING, Run
from ..sources.base import LARGEST_VALUE, Sums
from ..sources.memory import MemorySource
from ..sources.rowwise import plain_sums
from ..status import Status


def _solve(H: np.ndarray, g: np.ndarray) -> np.ndarray:
    """The least solution of `H @ step = g`, in units that give `H` a diagonal of ones."""
    unit = np.sqrt(H.diagonal())
    unit[unit == 0] = 1
    values, vectors = np.linalg.eigh(H / unit / unit[:, None])
    kept = np.abs(values) > steps.ALIASED * values[-1]
    return vectors[:, kept] @ ((g / unit) @ vectors[:, kept] / values[kept]) / unit


class Newton:
    """It works on sums over the rows; a `Run` is told means."""

    def __init__(self, source: MemorySource, damped: bool) -> None:
        self._source, self._damped = source, damped
        self._at_zero = plain_sums(source, np.zeros(source.n_columns), hessian=True)
        self._steepest = self._hessian(self._at_zero) / source.n_rows  # no Hessian is greater
        if not self._steepest.diagonal().max() * source.n_rows <= LARGEST_VALUE**2 / 4:
            source.check_values()
        self._scale = np.sqrt(self._steepest.diagonal())
        self._scale[self._scale == 0] = 1

    @staticmethod
    def _hessian(sums: Sums) -> np.ndarray:
        assert sums.curvature is not None
        return sums.curvature

    def _evaluate(self, w: np.ndarray) -> Sums:
        return plain_sums(self._source, w, hessian=True) if w.any() else self._at_zero

    def _step(self, w: np.ndarray, sums: Sums) -> tuple[np.ndarray, bool]:
        """A step that leads downhill, and whether it is so small that it is the last."""
        n_rows, scale = self._source.n_rows, self._scale
        g, H = sums.gradient / n_rows, self._hessian(sums) / n_rows
        size = 1 + np.abs(w * scale).max()
        slope, reach = np.abs(g / scale).max(), steps.NEWTON_REACH * size
        step = _solve(H, g)
        unexplained = np.abs((g - H @ step) / scale).max()
        if not unexplained <= slope / 2 + ROUNDING:  # H has underflowed
            step = _solve(H + slope / reach * self._steepest, g)
        length = np.abs(step * scale).max()
        small = length <= steps.NEWTON_LAST_STEP * size
        last = small and g @ step <= steps.NEWTON_LAST_FALL * sums.loss / n_rows
        return step / max(1, length / reach), last

    def _search(
        self, w: np.ndarray, sums: Sums, step: np.ndarray
    ) -> tuple[np.ndarray, Sums] | None:
        """Halve the step until the loss falls. The first try is likely, so it gets a Hessian."""
        for halvings in range(steps.NEWTON_HALVINGS):
            there = plain_sums(self._source, w - step, hessian=halvings == 0)
            if there.loss <= sums.loss * (1 + ROUNDING) - steps.ARMIJO * (sums.gradient @ step):
                return w - step, self._evaluate(w - step) if halvings else there
            step = step / 2
        return None

    def descend(self, run: Run, w: np.ndarray) -> None:
        n_rows, sums = self._source.n_rows, self._evaluate(w)
        run.note_cost(sums.loss / n_rows)
        while run.going and not run.test(sums.gradient / n_rows):
            if sums.loss < steps.SEPARATED_LOSS:
                return run.stop(Status.SEPARATED)
            if self._damped and not sums.loss <= self._at_zero.loss * (1 + ROUNDING):
                w, sums = np.zeros_like(w), self._at_zero  # better, and not underflowed
            elif not np.isfinite(sums.loss):
                return
            else:
                step, last = self._step(w, sums)
                if not self._damped:
                    step = np.linalg.pinv(self._hessian(sums)) @ sums.gradient
                if last:
                    run.moved(w - step)
                    return run.stop(Status.CONVERGED)
                if not self._damped:
                    w, sums = w - step, self._evaluate(w - step)
                elif found := self._search(w, sums, step):
                    w, sums = found
                else:
                    return run.stop(Status.STALLED)
            run.moved(w)
            run.note_cost(sums.loss / n_rows)
