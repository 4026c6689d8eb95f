"""Minimise a quadratic plus an L1 term, where the quadratic is dense blocks plus a matrix of low rank.

Coordinate descent finds which weights are 0. Where it is slow, as on collinear columns, a block is solved
exactly on its present signs.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.base.jit import bare_kernel
from hingeline.base.shrinking import shrunk
from hingeline.solvers.loops import add, dot, shuffled_next
from hingeline.solvers.proximal.lasso_face import Face, Slice

_MOST_ROUNDS = 8  # by then, a new model is worth more than a better minimum of this one
_LAST_GAIN = 0.1  # stop when the last sweep gains this share of the average sweep's
_SWEEPS_A_FACTOR = 40  # they cost about the same, at any size
_LEAST_DIAGONAL = 1e-8  # of the blocks' own; less is what rounding left of a difference


class Quadratic(NamedTuple):
    """The matrix blocks + diag(extra) + low·diag(signs)·lowᵀ, which is positive definite."""

    entries: np.ndarray  # the blocks, one after another
    bounds: np.ndarray  # block i holds the weights from bounds[i] to bounds[i + 1]
    extra: np.ndarray
    low: np.ndarray
    signs: np.ndarray


def minimum(
    quadratic: Quadratic,
    faces: list[Face],
    start: np.ndarray,
    gradient: np.ndarray,
    thresholds: np.ndarray,
    enough: float,
) -> tuple[np.ndarray, float]:
    """From `start`, where the quadratic has that gradient, until the violations add up to `enough`.

    Also gives the work, as a number of entries read.
    """
    diagonal = np.concatenate([face.block.diagonal() for face in faces]) + quadratic.extra
    diagonal = np.maximum(diagonal + quadratic.low**2 @ quadratic.signs, _LEAST_DIAGONAL * diagonal + 1e-300)
    # The gradient at x is slope + low·along.
    state = x, _, _ = start.copy(), gradient.copy(), np.zeros(len(quadratic.signs))
    order, tally, solving = np.arange(len(x)), np.zeros(2), 0
    for _ in range(_MOST_ROUNDS):
        if _descend(quadratic, diagonal, thresholds, state, order, _SWEEPS_A_FACTOR, enough, tally):
            break
        solving += _SWEEPS_A_FACTOR
        for face in faces:
            _solve_on_signs(quadratic, face, thresholds[face.run], state)
    return x, (tally[0] + solving) * (len(quadratic.entries) + 4 * quadratic.low.size)


def _solve_on_signs(quadratic: Quadratic, face: Face, thresholds: np.ndarray, state: Any) -> None:
    x, slope, along = state[0][face.run], state[1][face.run], state[2]
    extra, low, signs = terms = Slice(quadratic.extra[face.run], quadratic.low[face.run], quadratic.signs)
    gradient = slope + low @ along
    change = face.step(terms, x, gradient, thresholds)
    bent, turned = face.block @ change.astype(face.block.dtype) + change * extra, change @ low
    if 2 * (gradient + thresholds * np.sign(x)) @ change + change @ bent + turned**2 @ signs < 0:
        x += change
        slope += bent
        along += signs * turned


@bare_kernel
def _descend(
    quadratic: Any,
    diagonal: Any,
    thresholds: Any,
    state: Any,
    order: Any,
    n_sweeps: int,
    enough: float,
    tally: Any,
) -> bool:
    """Sweep each block in new random orders. Says whether a sweep's violations fell to `enough`.

    `tally` counts the sweeps and their gains, as violations say little where the quadratic is nearly flat.
    """
    entries, bounds, extra, low, signs = quadratic
    x, slope, along = state
    random = np.uint64(tally[0])
    for _ in range(n_sweeps):
        offset, violations, gain = 0, 0.0, 0.0
        for block in range(len(bounds) - 1):
            first, size = bounds[block], bounds[block + 1] - bounds[block]
            for turn in range(first, first + size):
                random, at = shuffled_next(random, order, turn, first + size)
                gradient = slope[at] + dot(low[at], along, None)
                target = shrunk(x[at] - gradient / diagonal[at], thresholds[at] / diagonal[at])
                change, x[at] = target - x[at], target
                if change != 0:
                    violations += abs(change) * diagonal[at]
                    gain += change * change * diagonal[at]
                    row = offset + (at - first) * size
                    add(entries[row : row + size], slope[first : first + size], change)
                    slope[at] += change * extra[at]
                    for rank in range(len(signs)):
                        along[rank] += change * signs[rank] * low[at, rank]
            offset += size * size
        tally[0] += 1
        tally[1] += gain
        if violations <= enough and tally[0] * gain <= _LAST_GAIN * tally[1]:
            return True
    return False
