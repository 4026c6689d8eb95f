"""The steps of the interior-point method. With no kink in the loss or the penalty, it is Newton's method.

Each step factors the whole Hessian, so it is for problems with few weights or few rows. It takes about
twenty steps whatever C and the penalty are, where the method of multipliers can take thousands.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.curvature.factors import Apply
from hingeline.solvers.interior.barrier import Maxima, Move
from hingeline.solvers.interior.point import InteriorPoint
from hingeline.solvers.state import State

MOST_STEPS, _LAST_STEPS = 100, 500  # it seldom needs 60, so another solver takes over, if there is one
_ROUNDING = 1e-14  # Σ p·t over the objective
_NEAR_ROUNDING = 1e-6  # from here on, the equations are solved a second time
# The share of p·t to aim at. A short step shows that some are near 0 too soon, so the next aims higher.
_USUAL_CENTRING, _CAUTIOUS_CENTRING = 0.04, 0.4
_CLEARANCE = 0.05  # the share of the way to the boundary that a step leaves
_SHORTEST_STEP = 1e-6  # only rounding error leaves less room
_CORRECTIONS, _AMPLE_ROOM, _LEAST_GAIN = 3, 0.9, 1.01  # each costs a solve, so it has to lengthen the step
_LONGER, _FURTHER = 1.5, 0.2  # the step that a correction hopes for; an outlier further off cannot be mended
_SPREAD = 10  # a p·t further than this factor from the rest is an outlier
_CHEAP_FACTOR = 60  # with so few columns × linked outputs, a correction costs as much as a new step


class _Step(NamedTuple):
    direction: np.ndarray
    moves: list[Move]
    room: float
    curvature: float  # along the direction


def interior_method(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    point, length, unsettled = InteriorPoint(problem, start.point if start else None), 1.0, np.inf
    for _ in range(_LAST_STEPS if goal.last_resort else MOST_STEPS):
        yield point.iterate()
        left = (point.gap + (0 if point.is_kinked else unsettled)) / point.objective
        if left < _ROUNDING:
            return
        if point.terms:
            step, length = _step_inside(point, length, refine=point.is_kinked and left < _NEAR_ROUNDING)
        else:
            step, length = _newton_step(point, point.factored(), [], refine=False), 1.0
        if not (length > _SHORTEST_STEP and np.isfinite(step.curvature)):
            return
        length, unsettled = point.advance(step.direction, step.moves, length, step.curvature), step.curvature
        if length < _SHORTEST_STEP:
            return


def _step_inside(point: InteriorPoint, last_length: float, refine: bool) -> tuple[_Step, float]:
    """A step straight for the optimum shows where to aim, and what its model left out (Mehrotra 1992)."""
    terms, solve, gap = point.terms, point.factored(), point.gap
    straight = _newton_step(point, solve, [None] * len(terms), refine=False)
    length, left_out = min(1, straight.room), [move.shares * move.slacks for move in straight.moves]
    left = max(0.0, 1 - length + length**2 * sum(map(Maxima.total, terms, left_out)) / gap)
    centring = min(left**3, max(_USUAL_CENTRING, _CAUTIOUS_CENTRING * (1 - last_length) ** 2))
    product = centring * gap / sum(term.count for term in terms)
    products = [product - min(1, 2 * length) * each for each in left_out]
    step = _newton_step(point, solve, products, refine)
    for _ in range(_CORRECTIONS if point.n_linked > _CHEAP_FACTOR else 0):
        if step.room > _AMPLE_ROOM:
            break
        products = [
            _centred(*each, product, step.room) for each in zip(terms, step.moves, products, strict=True)
        ]
        corrected = _newton_step(point, solve, products, refine)
        if corrected.room < _LEAST_GAIN * step.room:
            break
        step = corrected
    return step, min(1, step.room * (1 - min(_CLEARANCE, max(left, _SHORTEST_STEP))))


def _centred(term: Maxima, move: Move, products: np.ndarray, product: float, room: float) -> np.ndarray:
    """New aims for the few p·t that a longer step would leave far from the rest (Gondzio 1996)."""
    reached = np.multiply(*term.after(move, min(1, _LONGER * room + _FURTHER)))
    return products + np.maximum(
        np.clip(reached, product / _SPREAD, product * _SPREAD) - reached, -_SPREAD * product
    )


def _newton_step(point: InteriorPoint, solve: Apply, products: list, refine: bool) -> _Step:
    terms = point.terms
    aims = list(map(Maxima.aim, terms, products))
    gradient = point.gradient([aim.shares for aim in aims])
    direction = -solve(gradient)
    moves = list(map(Maxima.follow, terms, aims, point.changes(direction)))
    if refine:
        shares = [term.shares + move.shares for term, move in zip(terms, moves, strict=True)]
        direction -= solve(point.gradient(shares, direction))
        moves = list(map(Maxima.follow, terms, aims, point.changes(direction)))
    return _Step(
        direction, moves, min(map(Maxima.room, terms, moves), default=1), -float(np.vdot(gradient, direction))
    )
