"""Inverses of positive definite matrices, as factors that are applied by matrix products."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hingeline.base.threads import Team

Apply = Callable[[np.ndarray], np.ndarray]

_DIRECT_SIZE = 48  # LAPACK's general inverse is slow on anything larger
_LAPACK_SIZE = 1_500  # beyond it, panels are made as soon, and applied sooner
_PANEL = 128  # wide enough for full-speed products; a matrix of up to two is inverted whole, to save calls
_FIRST_JITTER, _JITTER_GROWTH = 20, 30  # in units of the last place; each retry costs a factorisation
_WORK_FOR_A_THREAD, _CLASSES_FOR_A_THREAD = 1 << 24, 32  # with less, reading the factor is the cost


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 over each positive value, and 0 for the rest."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


class Inverse:
    """(matrix + diag(extra))⁻¹ on the free coordinates, and 0 on the rest. It overwrites `matrix`.

    Any leading axes hold independent matrices. With `compiled`, it is made sooner, and suits a few columns.
    `once` says that it will be applied once, and that rounding may leave it slightly indefinite.
    """

    def __init__(
        self,
        matrix: np.ndarray,
        extra: np.ndarray,
        free: np.ndarray | bool = True,
        compiled: bool = False,
        once: bool = False,
    ) -> None:
        on_diagonal = np.einsum("...ii->...i", matrix)
        diagonal = np.maximum(on_diagonal, 0) + extra
        # A unit diagonal makes rounding independent of the columns' scales.
        self._scale = (free * reciprocal(np.sqrt(diagonal)))[..., None]
        scale = self._scale.astype(matrix.dtype, copy=False)
        matrix *= scale
        matrix *= scale.mT
        self._dtype, jitter = matrix.dtype, _FIRST_JITTER * np.finfo(matrix.dtype).eps
        while True:
            on_diagonal[:] = 1 + jitter
            try:
                self._substitute = _factored(matrix, compiled, once)
                return
            except np.linalg.LinAlgError:  # rounding made it indefinite
                if jitter > 1:
                    raise
                jitter *= _JITTER_GROWTH

    def times(self, columns: np.ndarray) -> np.ndarray:
        scaled = columns * self._scale
        if self._dtype == np.float64:
            return self._substitute(scaled) * self._scale
        size = np.abs(scaled).max() or 1.0  # keeps a tiny gradient within float32's range
        return self._substitute((scaled / size).astype(self._dtype)) * (self._scale * size)

    def columns(self, places: list[int]) -> np.ndarray:
        """These columns of the inverse, as rows."""
        return self.times(np.arange(len(self._scale))[:, None] == places).T


def in_shares_of_classes(team: Team, solve: Callable[[np.ndarray, slice], np.ndarray]) -> Apply:
    """`solve(some columns, which they are)` on all the columns, a share for each thread."""

    def apply(columns: np.ndarray) -> np.ndarray:
        result = np.empty_like(columns)

        def fill(share: slice) -> None:
            result[:, share] = solve(columns[:, share], share)

        least = max(_CLASSES_FOR_A_THREAD, _WORK_FOR_A_THREAD // len(columns) ** 2)
        team.map(fill, team.shares(columns.shape[1], least))
        return result

    return apply


class _Panel(NamedTuple):
    """A run of the columns of a Cholesky factor."""

    run: slice
    corner: np.ndarray  # the inverse of its block on the diagonal
    below: np.ndarray


def _factored(matrix: np.ndarray, compiled: bool, once: bool) -> Apply:
    if once and matrix.shape[-1] <= 2 * _PANEL:
        return partial(np.linalg.solve, matrix.mT)
    if compiled and matrix.dtype == np.float64 and matrix.shape[-1] <= _LAPACK_SIZE:
        return partial(_by_rows, np.linalg.cholesky(matrix.mT))  # LAPACK reads by columns
    factor, panels = _cholesky(matrix)
    return lambda x: _by_rows(factor, x) if compiled and x.shape[-1] == 1 else _by_panels(panels, x)


def _by_rows(factor: np.ndarray, x: np.ndarray) -> np.ndarray:
    from hingeline.solvers.loops import substitute

    factors, sides = factor.reshape(-1, *factor.shape[-2:]), np.ascontiguousarray(x.mT)
    substitute(factors, sides.reshape(len(factors), *sides.shape[-2:]))
    return sides.mT


def _by_panels(panels: list[_Panel], x: np.ndarray) -> np.ndarray:
    """Solve L·Lᵀ·result = x, which is overwritten."""
    if len(panels) == 1:  # a small matrix, where the calls are the cost
        return panels[0].corner.mT @ (panels[0].corner @ x)
    for run, corner, below in panels:
        x[..., run, :] = corner @ x[..., run, :]
        x[..., run.stop :, :] -= below @ x[..., run, :]
    for run, corner, below in reversed(panels):
        x[..., run, :] = corner.mT @ (x[..., run, :] - below.mT @ x[..., run.stop :, :])
    return x


def _cholesky(matrix: np.ndarray) -> tuple[np.ndarray, list[_Panel]]:
    """L, where L·Lᵀ = matrix. NumPy has no triangular solve, and SciPy's would bring in a second BLAS."""
    if (size := matrix.shape[-1]) <= 2 * _PANEL:
        factor = np.linalg.cholesky(matrix)
        return factor, [_Panel(slice(0, size), _inverse_factor(factor), matrix[..., size:, :])]
    factor, panels = np.empty(matrix.shape, matrix.dtype), []
    for start in range(0, size, _PANEL):
        run = slice(start, stop := min(start + _PANEL, size))
        panel = matrix[..., start:, run]
        if start:
            panel = panel - factor[..., start:, :start] @ factor[..., run, :start].mT
        factor[..., run, run] = np.linalg.cholesky(panel[..., :_PANEL, :])
        corner = _inverse_factor(factor[..., run, run])
        if stop < size:
            np.matmul(panel[..., _PANEL:, :], corner.mT, out=factor[..., stop:, run])
        panels.append(_Panel(run, corner, factor[..., stop:, run]))
    return factor, panels


def _inverse_factor(factor: np.ndarray) -> np.ndarray:
    """L⁻¹, from small blocks on the diagonal that are joined in pairs. Each round of joins is one call."""
    size, stack = factor.shape[-1], factor.shape[:-2]
    if size <= _DIRECT_SIZE:
        return np.linalg.inv(factor)
    count = 1 << ((size - 1) // (_DIRECT_SIZE // 2)).bit_length()
    padded = np.zeros((*stack, side := count * -(-size // count), side), factor.dtype)
    np.einsum("...ii->...i", padded)[:], padded[..., :size, :size] = 1, factor

    def blocks(count: int) -> np.ndarray:
        return np.einsum("...iaib->...iab", padded.reshape(*stack, *(count, side // count) * 2))

    blocks(count)[:] = np.linalg.inv(blocks(count))
    while count := count // 2:
        pairs, half = blocks(count), side // count // 2
        pairs[..., half:, :half] = -pairs[..., half:, half:] @ (
            pairs[..., half:, :half] @ pairs[..., :half, :half]
        )
    return padded[..., :size, :size]
