"""When a solver may work in float32, and when a centred copy of X pays for itself."""

from functools import partial

from hingeline.data import matrix
from hingeline.data.block import Block
from hingeline.data.rows import Rows, Sums
from hingeline.objective.problem import Problem

_FREE_COPY_BYTES = 32 << 20  # nobody misses this much memory
_FINEST_GAP = 1e-7  # float32's own rounding
_SQUARED_ROUNDING = 1e-12  # of a float32 gradient
_WIDEST = 1e10  # the product of three numbers this large is still within float32's range


def working_bits(problem: Problem, gap: float) -> int:
    """32 where its rounding should stay far below the gap. A solver that stalls there moves up to 64."""
    if (
        problem.is_small or gap < _FINEST_GAP or problem.is_sparse_with_one_output
    ):  # its products are no slower
        return 64
    # An offset that is not taken out beforehand swamps the digits that tell rows apart.
    offset = problem.has_offsets and not (problem.fit_intercept and _copy_is_affordable(problem, 32))
    # Rounding in the gradient, squared and over the penalty, is a floor under the gap.
    noisy = _SQUARED_ROUNDING * problem.C * problem.spread.sum() > gap
    mean_weight = problem.columns.total_weight / problem.rows.shape[0]
    out_of_range = problem.spread.max() > _WIDEST**2 or not 1 / _WIDEST < mean_weight < _WIDEST
    return 64 if offset or noisy or out_of_range else 32


def with_working_copy(problem: Problem, rows: Rows, bits: int) -> tuple[Rows, bool]:
    """The rows with a centred copy in that precision if it is affordable, and whether it was."""
    if problem.whole is None:
        return rows, False
    affordable = _copy_is_affordable(problem, bits)
    return rows.update(partial(_copy, problem, bits if affordable else 0))[0], affordable


def _copy_is_affordable(problem: Problem, bits: int) -> bool:
    """A small copy is, and so is one of half X's size, which also halves the time of a pass."""
    if problem.whole is None:
        return False
    n_values = problem.rows.shape[0] * problem.shape[0]
    if problem.is_sparse:  # a dense copy is slower, so it has to be needed
        return problem.has_offsets and n_values * 8 <= _FREE_COPY_BYTES
    return n_values * bits // 8 <= max(_FREE_COPY_BYTES, n_values * problem.whole.X.dtype.itemsize // 2)


def _copy(problem: Problem, bits: int, block: Block) -> tuple[Block, Sums]:
    if block.centred is not None and block.centred.itemsize * 8 == bits:
        return block, ()
    return block._replace(centred=matrix.centred(block.X, problem.centre, bits) if bits else None), ()
