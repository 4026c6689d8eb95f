"""The classes of float32 rows at the speed of float32, with the answers of float64."""

from typing import Any

import numpy as np

from hingeline.data.matrix import product
from hingeline.fitted import Fitted

_LEAST_VALUES = 2**18
_WIDTHS = range(48, 4097)  # in narrower rows there is little to save, and in wider too much doubt
MANY_CLASSES = 100  # from here a float64 product is most of the time of probabilities
_ROUNDING = 4e-6  # of the largest possible score, to float32; probabilities then keep about five digits
_WIDEST_EXPONENT = 80  # beyond it, a float32 probability would underflow


class Screen:
    """A float32 sum of d products is off by at most about d · 2⁻²⁴ · ‖x‖‖w‖, in whatever order it is taken.
    So only a row whose best class leads by less than twice that needs float64."""

    @classmethod
    def of(cls, X: Any, W: Any, b: np.ndarray) -> "Screen | None":
        """For the classes, if it would be quicker."""
        is_single = isinstance(X, np.ndarray) and X.dtype == np.float32 and isinstance(W, np.ndarray)
        return cls(W, b) if is_single and X.size >= _LEAST_VALUES and X.shape[1] in _WIDTHS else None

    @classmethod
    def for_probabilities(cls, X: Any, W: Any, fitted: Fitted) -> "Screen | None":
        is_many = len(fitted.intercept) >= MANY_CLASSES and not fitted.is_multilabel
        return cls.of(X, W, fitted.intercept) if is_many else None

    def __init__(self, W: np.ndarray, b: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            self._W, self._b = W.astype(np.float32), np.asarray(b, np.float32)
            self._longest = _length(np.einsum("jk,jk->k", self._W, self._W).max())
        self._error = 1.01 * (len(W) + 2) * 2**-24

    def guess(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, and the rows where it may be wrong, which include any that are not finite."""
        _, classes, is_sure, _ = self._judged(X)
        return classes, np.flatnonzero(~is_sure)

    def scores(self, X: np.ndarray, sharpness: float) -> tuple[np.ndarray, np.ndarray]:
        """In float32, and the rows that need float64 all the same for their probabilities."""
        scores, classes, is_sure, size = self._judged(X)
        with np.errstate(invalid="ignore", over="ignore"):
            spread = scores[np.arange(len(X)), classes] - scores.min(axis=1)
            is_fine = (sharpness * size * 2**-24 <= _ROUNDING) & (sharpness * spread < _WIDEST_EXPONENT)
        return scores, np.flatnonzero(~(is_sure & is_fine))

    def _judged(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        with np.errstate(invalid="ignore", over="ignore"):
            scores = product(X, self._W)
            scores += self._b
            if scores.shape[1] == 1:
                classes, lead = (scores[:, 0] > 0).astype(np.intp), np.abs(scores[:, 0])
            else:
                classes = scores.argmax(axis=1)
                flat, starts = scores.reshape(-1), np.arange(0, scores.size, scores.shape[1])
                best, flat[starts + classes] = flat[starts + classes], -np.inf
                lead, flat[starts + classes] = best - flat[starts + scores.argmax(axis=1)], best
            size = _length(np.vecdot(X, X)) * self._longest + np.abs(self._b).max()
            return scores, classes, lead > 2 * self._error * size, size


def _length(square: Any) -> Any:
    """Large enough to cover underflow. The square overflows before a product of two lengths could."""
    return np.sqrt(square) + 1e-15
