"""Any function of one array, behind the methods that an optimiser needs of an objective."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hingeline.errors import InputError


class Function:
    """`function` returns a number, or the pair (number, gradient). `gradient` is a function or an array."""

    def __init__(self, function: Callable[[np.ndarray], Any], gradient: Any = None) -> None:
        if not callable(function):
            raise InputError(f"expected an Objective or a function, not {type(function).__name__}")
        self.function, self.gradient = function, gradient

    def __call__(self, point: np.ndarray) -> np.ndarray:
        """The value in the function's own precision, which tells a checker how far to nudge."""
        value = np.asarray(self._pair(point)[0])
        if value.size != 1 or value.dtype.kind not in "fiu":
            raise InputError(f"the function must return one finite number at this point, not {value}")
        return value

    def value_at(self, point: np.ndarray) -> float:
        return float(self(point).item())

    def has_gradient(self, point: np.ndarray) -> bool:
        return self.gradient is not None or self._pair(point)[1] is not None

    def gradient_at(self, point: np.ndarray) -> np.ndarray:
        found = self._pair(point)[1] if self.gradient is None else self.gradient
        slopes = np.asarray(found(point.copy()) if callable(found) else found, dtype=float)
        if slopes.shape != point.shape:
            raise InputError(f"the gradient has shape {slopes.shape}, but the point has {point.shape}")
        return slopes

    @staticmethod
    def split(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whole point counts as W, and there is no b."""
        return point, np.zeros(0)

    def _pair(self, point: np.ndarray) -> tuple[Any, Any]:
        result = self.function(np.array(point))  # a copy, in case the function changes it
        return result if isinstance(result, tuple) and len(result) == 2 else (result, None)
