"""When a solver may work in float32, and when a centred copy of X pays for itself."""

import math
from functools import partial

import numpy as np

from hingeline.arrays import Array, is_sparse
from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.data.rows import Rows, Sums
from hingeline.problem import Problem

_FREE_COPY_BYTES = 32 << 20


def working_bits(problem: Problem, gap: float) -> int:
    """32 where its rounding should stay far below the gap. A solver that stalls there moves up to 64."""
    if problem.is_small or gap < 1e-7:
        return 64
    columns, spread = problem.columns, problem.spread
    # An offset that is not taken out beforehand swamps the digits that tell rows apart.
    centred = problem.fit_intercept and _copy_is_affordable(problem, 32)
    offset = not centred and has_offsets(problem)
    # Rounding in the gradient, squared and over the penalty, is a floor under the gap.
    noisy = 1e-12 * problem.C * spread.sum() > gap
    out_of_range = spread.max() > 1e20 or not 1e-10 < columns.total_weight / problem.rows.shape[0] < 1e10
    return 64 if offset or noisy or out_of_range else 32


def with_working_copy(problem: Problem, rows: Rows, bits: int) -> tuple[Rows, bool]:
    """The rows with a centred copy in that precision if it is affordable, and whether it was."""
    affordable = _copy_is_affordable(problem, bits)
    if problem.whole is None:
        return rows, False
    return rows.update(partial(_copy, problem.centre, bits if affordable else 0))[0], affordable


def has_offsets(problem: Problem) -> bool:
    return bool(((problem.columns.mean**2 > 1e3 * problem.columns.variance) & (problem.spread > 0)).any())


def _copy_is_affordable(problem: Problem, bits: int) -> bool:
    """A small copy is, and so is one of half X's size, which also halves the time of a pass."""
    whole = problem.whole
    if whole is None or isinstance(whole.X, np.memmap):
        return False
    if is_sparse(whole.X):  # a dense copy is slower, so it has to be needed
        return has_offsets(problem) and math.prod(whole.X.shape) * 8 <= _FREE_COPY_BYTES
    return whole.X.size * bits // 8 <= max(_FREE_COPY_BYTES, whole.X.nbytes // 2)


def _is_ready(X: Array, bits: int) -> bool:
    return isinstance(X, np.ndarray) and X.dtype == f"f{bits // 8}" and X.flags.c_contiguous


def _copy(centre: np.ndarray, bits: int, block: Block) -> tuple[Block, Sums]:
    if not bits:
        return block._replace(centred=None), ()
    if block.centred is not None and block.centred.itemsize * 8 == bits:
        return block, ()
    if _is_ready(block.X, bits) and not centre.any():
        return block._replace(centred=block.X), ()
    X = matrix.dense_rows(block.X, np.arange(block.X.shape[0]), 64) if is_sparse(block.X) else block.X
    centred = np.empty(X.shape, f"f{bits // 8}")
    return block._replace(centred=np.subtract(X, centre, out=centred, casting="same_kind")), ()
