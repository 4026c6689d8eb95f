"""Inverses of positive definite matrices, as factors that are applied by matrix products."""

from collections.abc import Callable

import numpy as np

from hingeline.threads import Team

_DIRECT_SIZE = 48
_WORK_FOR_A_THREAD = 1 << 24


class Inverse:
    """(matrix + diag(extra))⁻¹ on the free coordinates, and 0 on the rest. It overwrites `matrix`."""

    def __init__(self, matrix: np.ndarray, extra: np.ndarray, free: np.ndarray) -> None:
        diagonal = np.maximum(matrix.diagonal(), 0) + extra
        # A unit diagonal makes rounding independent of the columns' scales.
        self._scale = np.divide(free, np.sqrt(diagonal), out=np.zeros(len(free)), where=diagonal > 0)[:, None]
        scale = self._scale.astype(matrix.dtype)
        matrix *= scale
        matrix *= scale.T
        jitter = 20 * np.finfo(matrix.dtype).eps
        self._factor = np.zeros_like(matrix)
        while True:
            np.fill_diagonal(matrix, 1 + jitter)
            try:
                _invert_cholesky(matrix, self._factor)
                return
            except np.linalg.LinAlgError:  # rounding made it indefinite
                if jitter > 1:
                    raise
                jitter *= 30

    def times(self, columns: np.ndarray) -> np.ndarray:
        scaled = columns * self._scale
        size = np.abs(scaled).max() or 1.0  # keeps a tiny gradient within float32's range
        return (self._factor.T @ (self._factor @ (scaled / size).astype(self._factor.dtype))) * (
            self._scale * size
        )

    def columns(self, places: list[int]) -> np.ndarray:
        """These columns of the inverse, as rows."""
        return (self._factor[:, places].T @ self._factor) * (self._scale[places] * self._scale.T)


def in_shares_of_classes(
    team: Team, solve: Callable[[np.ndarray, slice], np.ndarray]
) -> Callable[[np.ndarray], np.ndarray]:
    """`solve(some columns, which they are)` on all the columns, a share for each thread."""

    def apply(columns: np.ndarray) -> np.ndarray:
        result = np.empty_like(columns)

        def fill(share: slice) -> None:
            result[:, share] = solve(columns[:, share], share)

        team.map(fill, team.shares(columns.shape[1], max(32, _WORK_FOR_A_THREAD // len(columns) ** 2)))
        return result

    return apply


def _invert_cholesky(matrix: np.ndarray, out: np.ndarray) -> None:
    """out = L⁻¹, where L·Lᵀ = matrix. By halves, so that it runs at the speed of a matrix product.

    NumPy has no triangular solve, and SciPy's would bring a second BLAS into the loop.
    """
    if len(matrix) <= _DIRECT_SIZE:
        out[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    half = len(matrix) // 2
    first, second = out[:half, :half], out[half:, half:]
    _invert_cholesky(matrix[:half, :half], first)
    below = matrix[half:, :half] @ first.T
    _invert_cholesky(matrix[half:, half:] - below @ below.T, second)
    out[half:, :half] = -second @ (below @ first)
