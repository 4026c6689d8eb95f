"""Dual coordinate ascent under an L2 penalty (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013).

It keeps W = −Xᵀ·(s·G)/l2 and improves one row's multipliers at a time. It needs a handful of sweeps when rows
are nearly orthogonal, as in text, or when few of them matter; otherwise it gives up early.

The intercept is the weight of a constant column whose penalty is re-centred on it after every sweep, which is
the method of multipliers for the constraint that a free intercept adds.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.certificate import Point, Witness
from hingeline.data import matrix
from hingeline.lanes import width_for
from hingeline.problem import Problem
from hingeline.solvers.costs import pass_cost
from hingeline.solvers.dual_part import Part, Walk
from hingeline.solvers.iterate import Goal, Iterate, Proposal

_FEWEST_SWEEPS = 9
_FILLED_BY_A_THREAD = 1 << 17  # weights


def dual_ascent(problem: Problem, start: Proposal | None, goal: Goal, seed: int) -> Iterator[Iterate]:
    rows = Walk.of(problem, np.float32 if goal.gap > 5e-6 else np.float64)
    parts = [Part(problem, rows, columns, goal, seed) for columns in _shares(problem)]
    if start is not None:
        multipliers, intercept = (
            _starting_multipliers(problem, start),
            start.point.b + rows.centre @ start.point.W,
        )
        problem.team.map(lambda part: part.start_from(multipliers, intercept), parts)
    gaps: list[float] = []
    while True:
        objective, gap = map(float, np.sum(problem.team.map(Part.advance, parts), axis=0))
        gaps.append(min(1.0, max(0.0, gap / objective)) if objective > 0 else 1.0)
        yield Iterate(objective, gaps[-1], partial(_propose, problem, rows, parts))
        if len(gaps) >= _FEWEST_SWEEPS and _is_hopeless(gaps, goal, _patience(problem, parts)):
            return


def _shares(problem: Problem) -> list[slice]:
    """Whole registers of columns for each thread."""
    n_outputs = problem.shape[1]
    registers = -(-n_outputs // len(width_for(n_outputs)))
    count = 1 if problem.loss.joint else min(problem.team.size, registers)
    step = min(-(-n_outputs // count), -(-registers // count) * len(width_for(n_outputs)))
    return [slice(first, min(first + step, n_outputs)) for first in range(0, n_outputs, step)]


def _starting_multipliers(problem: Problem, start: Proposal) -> np.ndarray:
    if isinstance(start.memory, np.ndarray):
        return start.memory.astype(np.float64)
    whole, loss = problem.whole, problem.loss
    assert whole is not None
    if loss.shape.kinked:  # its slopes say nothing of the rows on the margin, which matter most
        return np.zeros((len(whole.labels), loss.n_outputs))
    scores = matrix.scores(whole.X, *start.point)
    return loss.shape.at(loss.form.excess(scores, loss.form.targets(whole.labels, scores)))[1]


def _propose(problem: Problem, rows: Walk, parts: list[Part]) -> Proposal:
    W, multipliers = np.empty(problem.shape), np.empty((problem.rows.shape[0], problem.shape[1]), rows.dtype)
    b = np.concatenate([part.intercept for part in parts], dtype=np.float64)

    def fill(features: slice) -> None:
        for part in parts:
            W[features, part.columns] = part.W[features, : part.size]

    problem.team.map(fill, problem.team.shares(len(W), least=_FILLED_BY_A_THREAD // W.shape[1]))
    for part in parts:
        multipliers[:, part.columns] = part.multipliers[:, : part.size]
    constant = np.flatnonzero((problem.spread == 0) & (problem.centre != rows.centre))
    b += problem.centre[constant] @ W[constant] - (rows.centre @ W if rows.centre.any() else 0)
    W[constant] = 0
    return Proposal(Point(W, b), Witness(problem.rows.anchored(multipliers), None), multipliers)  # type: ignore[attr-defined]


def _patience(problem: Problem, parts: list[Part]) -> float:
    """About how many of these iterations Newton's method would cost."""
    assert problem.whole is not None
    n_features, n_outputs = problem.shape
    if problem.loss.degree is None:
        return 200 if is_sparse(problem.whole.X) else 60
    # It is at its worst when the multipliers in use are too few to give every weight some curvature.
    few_in_use = sum(np.count_nonzero(part.multipliers) for part in parts) < n_features * n_outputs
    if few_in_use and (problem.loss.joint or n_features > 200):
        return 2_000
    factorings = 40 * (n_features * n_outputs) ** 3 if problem.loss.joint and problem.loss.shape.kinked else 0
    return min(2_000, 60 + factorings / pass_cost(problem))


def _is_hopeless(gaps: list[float], goal: Goal, patience: float) -> bool:
    """Whether, at the rate of the last third of the iterations, the goal is more than `patience` away."""
    if goal.last_resort:
        patience = 5_000
    if len(gaps) < patience / 20:
        return False
    span = len(gaps) // 3
    now, before = min(gaps[-span:]), min(gaps[:-span])
    if now <= 1e-15 or now >= before:
        return True
    return (
        not goal.last_resort and span * math.log(max(now / goal.gap, 1)) / math.log(before / now) > patience
    )
