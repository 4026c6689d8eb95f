"""A sweep of sparse rows with one output, in which a register's lanes hold rows instead of classes.

A short row's time goes on waiting: for its score, its step, and the columns that it shares with the last row.
So a few rows step at once, from the same weights (Takáč et al. 2013). Rows that are alike then overshoot
together, which is measured as their steps are added, and decides how many the next batch has.
"""

from typing import Any

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import higher, load, prefetch, store, total, zeros
from hingeline.base.shrinking import shrunk
from hingeline.data.csr_kernels import entries_of, row_times, value_at
from hingeline.solvers.dual.steps import row_step
from hingeline.solvers.dual.sweep import FLATTEST_ROW, caution_for, prefetch_row

LANES = 8
_WIDTH, _ONE = (0,) * LANES, (0,)
# What the rows add to each other's scores, over what they add to their own. Even relaxed steps bear this.
_MOST_OVERSHOOT = 0.15
_MEMORY, _CALM_BATCHES = 0.97, 32  # of that ratio, from batch to batch; and those before another row joins


@bare_kernel
def sweep_in_batches(
    matrix: Any,
    order: Any,
    rows: Any,
    state: Any,
    work: Any,
    give: float,
    bias: float,
    boost: float,
    threshold: Any,
    scales: Any,
    step: Any,
) -> None:
    """The loss itself shortens a step as `give` more squared norm would. The rest is as in `sweep`."""
    data, indices, indptr = matrix
    labels, row_Cs, squared_norms = rows
    W, b, multipliers, costs, gaps = state
    u, old, new, scratch, q, scores, norms = work
    first, batch, calm, shared, own = 0, 1, 0, 0.0, 0.0
    while first < len(order):
        count = min(batch, len(order) - first)
        for lane in range(count):
            _prefetch_later_rows(matrix, order, first + lane, rows, state, scales)
            row = np.uint64(order[first + lane])
            start, stop = indptr[row], indptr[row + np.uint64(1)]
            score, norm = row_times(data, indices, start, stop, W, 0, _ONE, (threshold, scales))
            scores[0, lane] = total(score) + b[0, 0]
            norms[0, lane] = (squared_norms[row] if scales is None else norm) + bias
            u[0, lane], old[0, lane] = scores[0, lane] * _sign(labels[row]), multipliers[row, 0]
            q[0, lane] = caution_for(boost) * boost * row_Cs[row] * norms[0, lane]
        reach = higher(load(q, 0, 0, _WIDTH), FLATTEST_ROW)
        row_costs, row_gaps = row_step(step, u, old, new, scratch, reach, _WIDTH)
        store(u, 0, 0, row_costs)
        store(old, 0, 0, row_gaps)
        for lane in range(count):
            row = np.uint64(order[first + lane])
            costs[row], gaps[row] = u[0, lane], old[0, lane]
            # The multiplier is read again, as a row can come twice in a batch.
            change = (multipliers[row, 0] - new[0, lane]) * (boost * row_Cs[row] * _sign(labels[row]))
            if change != 0:
                score = _add_and_score(data, indices, entries_of(indptr, row), W, change, threshold, scales)
                shared += change * (score + b[0, 0] - scores[0, lane]) * (lane > 0)
                own += change * change * (norms[0, lane] + give)
                multipliers[row, 0], b[0, 0] = new[0, lane], b[0, 0] + change * bias
        store(u, 0, 0, zeros(u, _WIDTH))  # idle lanes take steps too, which must stay finite
        store(old, 0, 0, zeros(u, _WIDTH))
        first, calm, shared, own = first + count, calm + 1, shared * _MEMORY, own * _MEMORY + 1e-200
        if shared > _MOST_OVERSHOOT * own:
            batch, calm, shared = max(1, batch // 2), 0, 0.0
        elif calm == _CALM_BATCHES:
            batch, calm, shared = min(LANES, batch + 1), 0, shared * (abs(shared) > 1e-200)


@bare_inline
def _sign(label: int) -> int:
    """Of the score in a row's excess."""
    return 2 * (label != 0) - 1


@bare_inline
def _add_and_score(
    data: Any, indices: Any, entries: Any, W: Any, change: float, threshold: Any, scales: Any
) -> float:
    """Add a row times `change` to W, and give its score just before."""
    w, factor, score = W.flat, W.dtype.type(change), W.dtype.type(0)
    for entry in entries:
        feature, value = indices[entry], W.dtype.type(value_at(data, entry))
        weight = w[feature] if threshold is None else shrunk(w[feature], W.dtype.type(threshold))
        score += weight * (value if scales is None else value * scales[feature])
        w[feature] += factor * value
    return score


@bare_inline
def _prefetch_later_rows(matrix: Any, order: Any, turn: int, rows: Any, state: Any, scales: Any) -> None:
    """Those of the next batches, which the processor cannot foresee."""
    (data, indices, indptr), last = matrix, len(order) - 1
    near = np.uint64(order[np.uint64(min(turn + LANES, last))])
    prefetch(indptr, order[np.uint64(min(turn + 2 * LANES, last))])
    prefetch(rows[0], near)
    prefetch(rows[1], near)
    prefetch(state[2], near)
    prefetch(state[3], near)
    prefetch(state[4], near)
    if scales is None:
        prefetch(rows[2], near)
    prefetch_row(data, indices, indptr[near], indptr[near + np.uint64(1)])
