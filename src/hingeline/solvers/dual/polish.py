"""Dual coordinate ascent on single (row, class) pairs, for the hinge losses.

After a few sweeps nearly all of a hinge's multipliers rest at 0, and the few others need many more visits. A
visit to one pair reads one or two classes' weights instead of all of them.
"""

from typing import Any

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import prefetch
from hingeline.base.shrinking import shrunk
from hingeline.data.csr_kernels import entries_of, value_at
from hingeline.solvers.dual.sweep import FETCHED_VALUES
from hingeline.solvers.loops import add, dot, random_below

_LONGEST_REST = 15  # rounds, as a mask of bits; a pair at rest must still notice when the others move
_TYPICAL = 0.5  # of the mean gap: a pair with more is visited again at once
_SCAN_COST = 0.02  # of a visit, for passing over a pair at rest


@bare_kernel
def polish(
    X: Any,
    stored: Any,
    packed: bool,
    pairs: Any,
    groups: Any,
    rows: Any,
    state: Any,
    bias: float,
    threshold: Any,
    step: Any,
    limits: Any,
    work: Any,
) -> None:
    """Visit each group of `pairs` in rounds, until its gap is under `enough` a pair or its visits are spent.

    The rows are a dense `X`, or `stored` as CSR's three arrays, and the other is None.
    W is (classes, features) here. A pair with little to gain sits out ever more rounds.
    """
    enough, visits_per_pair, seed = limits
    gaps, rests, due = work
    random = np.uint64(seed)
    for group in range(len(groups) - 1):
        first, count = groups[group], groups[group + 1] - groups[group]
        visits, turn, gap = 0.0, 0, np.inf
        while visits < visits_per_pair * count and gap > enough * count:
            n_due = 0
            for pair in range(first, first + count):
                if turn & rests[pair] == 0:  # put it at a random place among those due
                    random, place = random_below(random, n_due + 1)
                    due[n_due] = due[place]
                    due[place] = pair
                    n_due += 1
            typical = _TYPICAL * gap / count if turn else enough
            for place in range(n_due):
                pair = due[place]
                _prefetch(X, pairs, due, place, n_due, rows, state[2])
                gaps[pair] = _visit(
                    X, stored, packed, pairs[0, pair], pairs[1, pair], rows, state, bias, threshold, step
                )
                rests[pair] = 0 if gaps[pair] > typical else min(2 * rests[pair] + 1, _LONGEST_REST)
            gap = _sum(gaps[first : first + count])
            visits, turn = visits + n_due + _SCAN_COST * count, turn + 1


@bare_inline
def _prefetch(X: Any, pairs: Any, due: Any, place: int, count: int, rows: Any, multipliers: Any) -> None:
    """The order is random, so the processor cannot foresee these reads."""
    near, far = due[min(place + 2, count - 1)], due[min(place + 5, count - 1)]
    prefetch(pairs, far)
    prefetch(pairs, far + pairs.shape[1])
    row = pairs[0, near]
    prefetch(rows[0], row)
    prefetch(rows[1], row)
    prefetch(rows[2], row)
    prefetch(multipliers, row * multipliers.shape[1] + pairs[1, near])
    if X is not None:
        for feature in range(0, min(X.shape[1], FETCHED_VALUES), 16):
            prefetch(X, row * X.shape[1] + feature)


@bare_inline
def _visit(
    X: Any,
    stored: Any,
    packed: bool,
    row: int,
    output: int,
    rows: Any,
    state: Any,
    bias: float,
    threshold: Any,
    step: Any,
) -> float:
    """Update one multiplier, and give its share of the gap before that."""
    labels, row_Cs, squared_norms = rows
    W, b, multipliers = state
    label, old, steepest = labels[row], multipliers[row, output], step.steepest
    sign = -1.0 if ((label >> output) & 1 if packed else label == output) else 1.0
    excess = sign * (_dot(X, stored, row, W, output, threshold) + b[0, output])
    q = row_Cs[row] * (squared_norms[row] + bias) / step.relaxation
    if step.joint:
        excess -= _dot(X, stored, row, W, label, threshold) + b[0, label]
        q *= 2
    if step.coupled:
        steepest = old + max(1 - _sum(multipliers[row]), 0.0)
    slope = 1 + step.overshoot + excess - step.softness * old
    multipliers[row, output] = min(max(old + slope / (q + step.softness + 1e-12), 0.0), steepest)
    change = row_Cs[row] * (old - multipliers[row, output])
    if change != 0:
        _add(X, stored, row, W, output, sign * change)
        b[0, output] += sign * change * bias
        if step.joint:
            _add(X, stored, row, W, label, -change)
            b[0, label] -= change * bias
    best = min(max(old + slope / (step.softness + 1e-30), 0.0), steepest) - old
    return row_Cs[row] * best * (slope - step.softness * best / 2)


@bare_inline
def _dot(X: Any, stored: Any, row: int, W: Any, output: int, threshold: Any) -> float:
    total = W.dtype.type(0)
    if X is not None:
        total = dot(X[row], W[output], threshold)
    if stored is not None:
        data, indices, indptr = stored
        for entry in entries_of(indptr, row):
            weight = W[np.uint64(output), indices[entry]]
            weight = weight if threshold is None else shrunk(weight, W.dtype.type(threshold))
            total += W.dtype.type(value_at(data, entry)) * weight
    return total


@bare_inline
def _add(X: Any, stored: Any, row: int, W: Any, output: int, factor: float) -> None:
    if X is not None:
        add(X[row], W[output], factor)
    if stored is not None:
        data, indices, indptr = stored
        for entry in entries_of(indptr, row):
            W[np.uint64(output), indices[entry]] += W.dtype.type(factor) * W.dtype.type(value_at(data, entry))


@bare_inline
def _sum(values: Any) -> float:
    total = 0.0
    for place in range(len(values)):
        total += values[place]
    return total
