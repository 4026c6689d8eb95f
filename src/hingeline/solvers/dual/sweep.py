"""One compiled sweep of dual coordinate ascent: each row is read once, for all classes at once."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import higher, largest, load, prefetch, registers_of, store, total, zeros
from hingeline.data.csr_kernels import add_row, row_times, value_at
from hingeline.objective.losses.forms import NO_RIVAL
from hingeline.solvers.dual.steps import row_step
from hingeline.solvers.loops import shuffled_next

# A boost overstates a row's effect on itself, so its step can be longer. Any that is under twice the
# boosted one, with its own relaxation, is still an ascent.
_BOOSTED_CAUTION = 0.75
FLATTEST_ROW = 1e-12  # the least that a row's step is taken to move its score, as a hinge divides by it
FETCHED_VALUES, _FETCHED_WEIGHTS = 256, 200  # further along a row, the processor has caught on by itself


@bare_kernel
def sweep(
    matrix: Any,
    order: Any,
    rows: Any,
    state: Any,
    work: Any,
    n_columns: int,
    joint: bool,
    packed: bool,
    may_idle: bool,
    bias: float,
    boost: float,
    threshold: Any,
    scales: Any,
    step: Any,
    width: Any,
) -> None:
    """Update the rows in `order`. `bias` is the square of the constant column that carries the intercept.

    W and b move `boost` times as far as the multipliers call for. With `scales`, the rows' norms are worked
    out on the way.
    """
    data, indices, indptr = matrix
    labels, row_Cs, squared_norms = rows  # a row's C is its weight over the unit of W
    W, b, multipliers, costs, gaps = state
    u, old, new, scratch, padding = work
    columns = registers_of(W, width)
    last, caution = len(order) - 1, caution_for(boost)
    for turn in range(len(order)):
        # Rows come in random order, so the reads for later ones are started while this one is worked on.
        far, near = order[np.uint64(min(turn + 4, last))], np.uint64(order[np.uint64(min(turn + 2, last))])
        row, after = np.uint64(order[turn]), np.uint64(1)
        prefetch(indptr, far)
        prefetch(labels, far)
        prefetch(row_Cs, far)
        if scales is None:
            prefetch(squared_norms, far)
        for column in columns:
            prefetch(multipliers, far * W.shape[1] + column)
        prefetch_row(data, indices, indptr[near], indptr[near + after])
        _prefetch_weights(indices, indptr[order[min(turn + 1, last)] :], W, width)
        start, stop, label = indptr[row], indptr[row + after], labels[row]
        for column in columns:
            scores, norm = row_times(data, indices, start, stop, W, column, width, (threshold, scales))
            store(u, 0, column, scores + load(b, 0, column, width) + load(padding, 0, column, width))
            store(old, 0, column, load(multipliers, row, column, width))
        own = 0 <= label < n_columns and not packed
        if packed:
            _negate_bits(u, label)
        elif joint:
            own_score, u[0, label] = u[0, label], NO_RIVAL
            for column in columns:
                store(u, 0, column, load(u, 0, column, width) - own_score)
        elif own:
            u[0, label] = -u[0, label]

        if may_idle and _is_idle(u, old, width):
            costs[row] = gaps[row] = 0
            continue
        row_C = boost * row_Cs[row]
        q = max(caution * row_C * ((squared_norms[row] if scales is None else norm) + bias), FLATTEST_ROW)
        cost, gap = row_step(step, u, old, new, scratch, q, width)
        costs[row], gaps[row] = total(cost), total(gap)

        moved = zeros(W, width)
        for column in columns:
            a = load(new, 0, column, width)
            store(multipliers, row, column, a)
            change = (load(old, 0, column, width) - a) * row_C
            store(scratch, 0, column, change)
            moved += change
        if packed:
            _negate_bits(scratch, label)
        elif own:
            scratch[0, label] = -total(moved) if joint else -scratch[0, label]
        for column in columns:
            change = load(scratch, 0, column, width)
            if largest(higher(change, 0 - change)) > 0:
                add_row(data, indices, start, stop, W, column, change)
                store(b, 0, column, load(b, 0, column, width) + change * bias)


@bare_inline
def caution_for(boost: float) -> float:
    return _BOOSTED_CAUTION if boost > 1 else 1.0


@bare_inline
def _is_idle(u: Any, multipliers: Any, width: Any) -> bool:
    """Whether every excess is past the margin, with no multiplier to take back."""
    need = zeros(u, width)
    for column in registers_of(u, width):
        need = higher(need, higher(load(u, 0, column, width) + 1, load(multipliers, 0, column, width)))
    return largest(need) <= 0


@bare_inline
def _negate_bits(values: Any, bits: int) -> None:
    while bits:
        column = trailing_zeros(bits)
        values[0, column], bits = -values[0, column], bits & (bits - 1)


@bare_inline
def prefetch_row(data: Any, indices: Any, start: int, stop: int) -> None:
    """A short row takes no loop, whose end would be mispredicted."""
    for entry in (start, min(start + 8, stop), min(start + 16, stop), stop):
        _prefetch_entry(data, indices, entry)
    for entry in range(start + 24, min(stop, start + FETCHED_VALUES), 8):
        _prefetch_entry(data, indices, entry)


@bare_inline
def _prefetch_entry(data: Any, indices: Any, entry: int) -> None:
    if data is not None:
        prefetch(data, entry)
    if indices is not None:
        prefetch(indices, entry)


@bare_inline
def _prefetch_weights(indices: Any, bounds: Any, W: Any, width: Any) -> None:
    if indices is not None and len(width) > 1:
        for entry in range(bounds[0], min(bounds[1], bounds[0] + _FETCHED_WEIGHTS)):
            for column in registers_of(W, width):
                prefetch(W, np.int64(indices[np.uint64(entry)]) * W.shape[1] + column)


@bare_kernel
def shuffle(order: Any, seed: int, window: int) -> None:
    """Several times as fast as NumPy's, which takes an eighth as long as a two-class sweep."""
    random = np.uint64(seed)
    for turn in range(len(order)):
        random, _ = shuffled_next(random, order, turn, min(turn + window, len(order)))


@bare_kernel
def write_squared_norms(data: Any, indptr: Any, norms: Any) -> None:
    for row in range(len(norms)):
        norm = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            norm += value_at(data, np.uint64(entry)) ** 2
        norms[row] = norm
