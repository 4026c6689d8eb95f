"""The classes of float32 rows at the speed of float32, with the answers of float64."""

from typing import Any

import numpy as np

from hingeline.data.matrix import product

_LEAST_VALUES = 2**18
_WIDTHS = range(48, 4097)  # in narrower rows there is little to save, and in wider too much doubt


class Screen:
    """A float32 sum of d products is off by at most about d · 2⁻²⁴ · ‖x‖‖w‖, in whatever order it is taken.
    So only a row whose best class leads by less than twice that needs float64."""

    @staticmethod
    def suits(X: Any) -> bool:
        is_single = isinstance(X, np.ndarray) and X.dtype == np.float32
        return is_single and X.size >= _LEAST_VALUES and X.shape[1] in _WIDTHS

    def __init__(self, W: np.ndarray, b: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            self._W, self._b = W.astype(np.float32), np.asarray(b, np.float32)
            self._longest = _length(np.einsum("jk,jk->k", self._W, self._W).max())
        self._error = 1.01 * (len(W) + 2) * 2**-24

    def guess(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, and the rows where it may be wrong, which include any that are not finite."""
        with np.errstate(invalid="ignore", over="ignore"):
            scores = product(X, self._W)
            scores += self._b
            if scores.shape[1] == 1:
                classes, lead = (scores[:, 0] > 0).astype(np.intp), np.abs(scores[:, 0])
            else:
                classes = scores.argmax(axis=1)
                flat, starts = scores.reshape(-1), np.arange(0, scores.size, scores.shape[1])
                lead, flat[starts + classes] = flat[starts + classes], -np.inf
                lead -= flat[starts + scores.argmax(axis=1)]
            size = _length(np.vecdot(X, X)) * self._longest + np.abs(self._b).max()
            return classes, np.flatnonzero(~(lead > 2 * self._error * size))


def _length(square: Any) -> Any:
    """Large enough to cover underflow. The square overflows before a product of two lengths could."""
    return np.sqrt(square) + 1e-15
