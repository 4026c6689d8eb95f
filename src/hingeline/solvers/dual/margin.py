"""Repairs a hinge's dual point by coordinate ascent on the rows near the margin.

Late in a fit by `newton`, each row that crosses the margin leaves a whole row in the gradient. That costs the
gap far more than it costs the objective, and a few visits to its neighbours' multipliers take it out.
"""

from dataclasses import replace

import numpy as np

from hingeline.data import matrix
from hingeline.data.rows import anchor_of, anchored
from hingeline.objective.certificate import Witness, with_multipliers
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal
from hingeline.solvers.dual.part import Part
from hingeline.solvers.dual.walk import Walk
from hingeline.solvers.state import State

_NEAR_ROWS = 2  # for each weight or row on the margin, whichever are more; further rows are only disturbed
_SWEEPS, _MOST_ROUNDS = 4, 100  # the visits to spend, in sweeps of all rows


def with_settled_margin(problem: Problem, state: State) -> State:
    """For sparse rows with one output, where `dual` could run."""
    whole, form, witness = problem.in_memory, problem.loss.form, state.witness_for(problem)
    multipliers = anchor_of(with_multipliers(problem, state.point, witness))
    assert multipliers is not None
    scores = matrix.scores(whole.X, *state.point)
    is_on = (multipliers > 0) & (multipliers < 1)
    distances = np.where(is_on, 0, np.abs(1 + form.excess(scores, form.targets(whole.labels, scores))))[:, 0]
    count = min(len(scores), _NEAR_ROWS * max(int(is_on.sum()), problem.n_weights))
    near = np.argpartition(distances, count - 1)[:count]
    part = Part(problem, Walk.of(problem, 64), slice(0, 1), Goal(0.0), 1)
    part.start_from(multipliers, state.point.b)
    part.settle(near, min(_SWEEPS * len(scores) // count, _MOST_ROUNDS))
    return replace(state, witness=Witness(anchored(problem.rows, part.multipliers), None, witness.sigma))
