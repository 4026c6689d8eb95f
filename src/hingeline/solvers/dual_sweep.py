"""One compiled sweep of dual coordinate ascent: each row is read once, for all classes at once."""

from typing import Any

import numpy as np

from hingeline.data.csr import add_row, row_times
from hingeline.jit import kernel
from hingeline.lanes import higher, largest, load, store, total, zeros
from hingeline.losses.forms import NO_RIVAL
from hingeline.solvers.dual_steps import row_step


@kernel
def sweep(
    matrix: Any, order: Any, rows: Any, state: Any, n_columns: int, joint: bool, lift: float, step: Any, width: Any
) -> None:
    """Update the rows in `order`. `lift` is the square of the constant column that carries the intercept."""
    data, indices, indptr = matrix
    labels, reaches, squared_norms = rows  # a reach is the row's weight over l2
    W, b, multipliers, costs, gaps = state
    work = np.zeros((5, W.shape[1]), W.dtype)
    u, old, new, scratch, offsets = work[0:1], work[1:2], work[2:3], work[3:4], work[4:5]
    for column in range(W.shape[1]):
        offsets[0, column] = 0 if column < n_columns else NO_RIVAL
    columns = range(0, W.shape[1], len(width))
    for row in order:
        start, stop, label = indptr[row], indptr[row + 1], labels[row]
        for column in columns:
            scores = row_times(data, indices, start, stop, W, column, width) + load(b, 0, column, width)
            store(u, 0, column, scores + load(offsets, 0, column, width))
            store(old, 0, column, load(multipliers, row, column, width))
        own = 0 <= label < n_columns
        if joint:
            own_score, u[0, label] = u[0, label], NO_RIVAL
            for column in columns:
                store(u, 0, column, load(u, 0, column, width) - own_score)
        elif own:
            u[0, label] = -u[0, label]

        q = max(reaches[row] * (squared_norms[row] + lift), 1e-12)
        costs[row], gaps[row] = row_step(step, u, old, new, scratch, q, width)

        moved = zeros(W, width)
        for column in columns:
            a = load(new, 0, column, width)
            store(multipliers, row, column, a)
            change = (load(old, 0, column, width) - a) * reaches[row]
            store(scratch, 0, column, change)
            moved += change
        if own:
            scratch[0, label] = -total(moved) if joint else -scratch[0, label]
        for column in columns:
            change = load(scratch, 0, column, width)
            if largest(higher(change, 0 - change)) > 0:
                add_row(data, indices, start, stop, W, column, change, width)
                store(b, 0, column, load(b, 0, column, width) + change * lift)


@kernel
def squared_norms(data: Any, indptr: Any) -> np.ndarray:
    norms = np.zeros(len(indptr) - 1)
    for row in range(len(norms)):
        norm = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            norm += data[np.uint64(entry)] ** 2
        norms[row] = norm
    return norms
