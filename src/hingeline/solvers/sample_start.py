"""With very many rows for each weight, the first steps are taken on a sample of them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hingeline.arrays import to_host
from hingeline.data.rows import MemoryRows
from hingeline.problem import Problem
from hingeline.solvers.iterate import Goal, Iterate, Proposal, Solver, first_within

_ROWS_A_WEIGHT, _SHARE, _FEWEST_ROWS = 60, 0.1, 50_000
_MOST_STEPS = 25
_SEED = 8_314_159  # not one that the user's own labels may have been drawn with


def from_a_sample(solver: Solver, problem: Problem, start: Proposal | None, goal: Goal) -> Iterator[Iterate]:
    rows, n_weights = problem.rows, math.prod(problem.shape) + problem.shape[1]
    count = max(_ROWS_A_WEIGHT * n_weights, int(_SHARE * rows.shape[0]))
    # A kink takes its steps to settle the multipliers, which each row has to find for itself.
    repays = rows.shape[0] >= max(4 * count, _FEWEST_ROWS) and not problem.loss.shape.kinked
    if start is None and repays and isinstance(rows, MemoryRows):
        sample = replace(problem, rows=_sample(rows, count, problem.shape[1]))
        enough = n_weights / count / 10  # a tenth of the sample's own error
        iterate = first_within(solver(sample, None, Goal(enough)), enough, _MOST_STEPS)
        start = iterate.propose()._replace(witness=None)
    yield from solver(problem, start, goal)


def _sample(rows: MemoryRows, count: int, n_outputs: int) -> MemoryRows:
    """As many rows of each class, weighted to stand for the rest."""
    labels, weights = to_host(rows.whole.labels), to_host(rows.whole.weights)
    totals = np.bincount(labels, weights)
    chance = (
        weights * np.divide(count / len(totals), totals, out=np.zeros_like(totals), where=totals > 0)[labels]
    )
    chosen = np.flatnonzero(np.random.default_rng(_SEED).random(len(chance), np.float32) < chance)
    block = rows.whole.sample(chosen, weights[chosen] / np.minimum(chance[chosen], 1))
    return MemoryRows.of(block, n_outputs, rows.team)
