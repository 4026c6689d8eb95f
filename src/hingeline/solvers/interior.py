"""A primal-dual interior-point method. With no kink in the loss or the penalty, it is Newton's method.

Each step factors the whole Hessian, so it is for problems with few weights or few rows. It takes about
twenty steps whatever C and the penalty are, where the method of multipliers can take thousands.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hingeline.problem import Problem
from hingeline.solvers.barrier import Maxima, Move
from hingeline.solvers.dense_systems import Solve
from hingeline.solvers.interior_point import InteriorPoint
from hingeline.solvers.iterate import Goal, Iterate, Proposal

MOST_STEPS = 100  # before another solver takes over
_ROUNDING = 1e-14  # Σ p·t over the objective
_NEAR_ROUNDING = 1e-6  # from here on, the equations are solved a second time
_USUAL_CENTRING = 0.04  # the share of p·t to aim at
_CLEARANCE = 0.05  # the share of the way to the boundary that a step leaves
_SHORTEST_STEP = 1e-6
_CORRECTIONS = 3
_CHEAP_FACTOR = 60  # with so few columns × linked outputs, a correction costs as much as a new step


class _Step(NamedTuple):
    direction: np.ndarray
    moves: list[Move]
    room: float
    curvature: float  # along the direction


def interior_method(problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    point, length, unsettled = InteriorPoint(problem, start and start.point), 1.0, np.inf
    for _ in range(MOST_STEPS * (5 if goal.last_resort else 1)):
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
    # A short step shows that some p·t are near 0 too soon, so the next keeps more to the middle.
    centring = min(left**3, max(_USUAL_CENTRING, 0.4 * (1 - last_length) ** 2))
    product = centring * gap / sum(term.count for term in terms)
    products = [product - min(1, 2 * length) * each for each in left_out]
    step = _newton_step(point, solve, products, refine)
    for _ in range(_CORRECTIONS if point.n_linked > _CHEAP_FACTOR else 0):
        if step.room > 0.9:
            break
        products = [
            _centred(*each, product, step.room) for each in zip(terms, step.moves, products, strict=True)
        ]
        corrected = _newton_step(point, solve, products, refine)
        if corrected.room < 1.01 * step.room:
            break
        step = corrected
    return step, min(1, step.room * (1 - min(_CLEARANCE, max(left, 1e-6))))


def _centred(term: Maxima, move: Move, products: np.ndarray, product: float, room: float) -> np.ndarray:
    """New aims for the few p·t that a longer step would leave far from the rest (Gondzio 1996)."""
    reached = np.multiply(*term.after(move, min(1, 1.5 * room + 0.2)))
    return products + np.maximum(np.clip(reached, product / 10, product * 10) - reached, -10 * product)


def _newton_step(point: InteriorPoint, solve: Solve, products: list, refine: bool) -> _Step:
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
