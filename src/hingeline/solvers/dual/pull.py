"""A ridge for each column that pulls its weights to where they last were: the proximal point method.

A row's step is short because it moves common columns, although thousands of other rows will undo that. A pull
in proportion to a column's mass keeps it still meanwhile, and costs it little, as its loss curves as much.
The pull also gives pure L1 the ridge that dual ascent needs. Moving its centre after each sweep leads to the
true optimum (Rockafellar 1976; with a sweep for each move, Chambolle et al. 2018).
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.base.jit import bare_kernel
from hingeline.base.shrinking import shrunk
from hingeline.objective.problem import Problem

_FLOOR = 1  # median masses, added to each: a few rare columns would otherwise shorten their rows' steps
# Heavy columns are few, so cost the rows little, and whole fields of them have far to drift together.
_RANK_POWER = 0.3
_SAMPLED = 1_000  # columns, for their median
# A column that L1 holds well at 0 is pulled ever harder, until it hardly shortens its rows' steps.
_NEAR, _NEAR_AT_RELEASE, _FREEZING, _FROZEN = 0.9, 0.98, 3.0, 30.0
_MOST_PUSH = 0.1  # of the threshold; a larger excess is noise, which a push would only mirror


class _State(NamedTuple):
    centre: np.ndarray
    held: np.ndarray  # what the pull adds to W
    masses: np.ndarray  # each column's weighted sum of squares
    shape: np.ndarray  # its pull at a strength of 1
    frost: np.ndarray
    scales: np.ndarray


class Pull:
    """W holds −gradient + pull·centre, in units of `unit`. A weight is that, shrunk, times its scale."""

    def __init__(
        self, problem: Problem, masses: np.ndarray, W: np.ndarray, size: int, unit: float, threshold: float
    ) -> None:
        self._W, self._size, self._unit = W, size, unit
        self._ridge, self._threshold = problem.penalty.l2 / unit, threshold
        held = masses[masses > 0]
        median = np.median(held[:: 1 + len(held) // _SAMPLED]) if len(held) else 1.0
        octaves = np.frexp(masses / median + 1)[1]
        heavier = np.bincount(octaves)[::-1].cumsum()[::-1] / len(masses)
        shape = (masses * (heavier**_RANK_POWER)[octaves] + _FLOOR * median) / unit
        self._state = _State(np.zeros_like(W), np.zeros_like(W), masses, shape, *np.ones((2, len(W))))
        self.centre, self.scales = self._state.centre, self._state.scales
        self.strength = 1.0
        self.mass = 0.0  # the rows' weighted squared norms, in the scales
        self.distance = 0.0  # of the last move, squared and in the pull's norm
        self.drift = 0.0  # how far the gradients then missed the penalty's, times the weights' sizes

    @property
    def gradient(self) -> np.ndarray:
        """The loss's at the multipliers, negated."""
        return (self._W[:, : self._size] - self._state.held[:, : self._size]) * self._unit

    @property
    def dimension(self) -> float:
        """About how many weights the rows' norms, in the scales, are spread over."""
        shares = self._state.masses * self.scales
        return self._size * float(shares.sum() ** 2 / (shares @ shares or 1))

    def hold(self, freezes: bool = True) -> None:
        """At the present strength, about the same centre."""
        self._renew(None, 1.0, _NEAR * freezes, _FREEZING, 0.0)

    def move(self, momentum: float) -> None:
        """To the present weights, and that share of the same way again."""
        self.distance, self.drift = self._renew(momentum, 1.0, _NEAR, _FREEZING, 0.0)

    def release(self, share: float) -> None:
        """To this share of the strength, so that the rows' steps take the noise out of the gradients.

        Those beyond the threshold are aimed as far inside it, which soon brings their steps to an end.
        """
        self._renew(None, share, _NEAR_AT_RELEASE, _FROZEN, _MOST_PUSH)

    def _renew(self, momentum: float | None, share: float, near: float, freezing: float, push: float) -> Any:
        penalty = self._ridge, self._threshold
        limits = near * self._threshold, freezing, push * self._threshold
        move = momentum is not None, momentum or 0.0
        self.mass, *sums = _renew(
            self._W, self._size, self._state, move, self.strength * share, penalty, limits
        )
        return [each * self._unit for each in sums]


@bare_kernel
def _renew(W: Any, size: int, state: Any, move: Any, strength: float, penalty: Any, limits: Any) -> Any:
    (centre, held, masses, shape, frost, scales), (ridge, threshold) = state, penalty
    (near, freezing, most_push), (moves, momentum) = limits, move
    mass = distance = drift = 0.0
    for feature in range(len(W)):
        is_near = False
        for output in range(size):
            old, gradient = centre[feature, output], W[feature, output] - held[feature, output]
            new = scales[feature] * shrunk(W[feature, output], threshold) if moves else old
            pull = 1 / scales[feature] - ridge
            distance += pull * (new - old) ** 2
            drift += abs((pull * new - held[feature, output]) * new)
            W[feature, output], centre[feature, output] = gradient, new
            held[feature, output] = new + momentum * (new - old) * (new != 0)
            is_near |= (new != 0) | (abs(gradient) >= near)
        frost[feature] = 1.0 if is_near else min(_FROZEN, frost[feature] * freezing)
        pull = strength * shape[feature] * frost[feature]
        scales[feature] = 1 / (ridge + pull)
        mass += masses[feature] * scales[feature]
        for output in range(size):
            push = min(max(shrunk(W[feature, output], threshold), -most_push), most_push)
            held[feature, output] = pull * held[feature, output] + push
            W[feature, output] += held[feature, output]
    return mass, distance, drift
