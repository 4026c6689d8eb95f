"""With very many rows for each weight, the first steps are taken on a sample of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hingeline.base.arrays import to_host
from hingeline.data.block import Block
from hingeline.data.rows import MemoryRows
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate, Run, first_within
from hingeline.solvers.curvature.factors import reciprocal
from hingeline.solvers.state import State

_ROWS_A_WEIGHT, _LEAST_SHARE = 60, 0.1  # the sample's optimum is then within about 1% of the true one
_FEWEST_ROWS, _MOST_SHARE = 50_000, 0.25  # or its steps cost nearly as much as those on all rows
_MOST_STEPS = 25  # it is only a start
_SEED = 8_314_159  # not one that the user's own labels may have been drawn with


def from_a_sample(run: Run, problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    rows, n_weights = problem.rows, problem.n_weights + problem.shape[1]
    count = max(_ROWS_A_WEIGHT * n_weights, int(_LEAST_SHARE * rows.shape[0]))
    # A kink takes its steps to settle the multipliers, which each row has to find for itself.
    repays = rows.shape[0] >= max(count / _MOST_SHARE, _FEWEST_ROWS) and not problem.loss.shape.kinked
    if start is None and repays and isinstance(rows, MemoryRows):
        sample = problem.on(_sample(rows.whole, count, problem.loss.packed), problem.columns)
        enough = n_weights / count / 10  # a tenth of the sample's own error
        iterate = first_within(run(sample, None, Goal(enough)), enough, _MOST_STEPS)
        start = replace(iterate.state(), witness=None)
    yield from run(problem, start, goal)


def _sample(whole: Block, count: int, packed: bool) -> Block:
    """As many rows of each class, weighted to stand for the rest."""
    labels, weights = to_host(whole.labels), to_host(whole.weights)
    if packed:  # rows are told apart by the last of their labels, which is the rarest
        labels = np.frexp(labels)[1]
    totals = np.bincount(labels, weights)
    chance = weights * (count / len(totals) * reciprocal(totals))[labels]
    chosen = np.flatnonzero(np.random.default_rng(_SEED).random(len(chance), np.float32) < chance)
    return whole.sample(chosen, weights[chosen] / np.minimum(chance[chosen], 1))
