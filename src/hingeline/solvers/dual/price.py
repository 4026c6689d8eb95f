"""What dual ascent on dense rows is likely to cost, beside `newton`.

Only rows that keep some loss have multipliers to settle, and the objective bounds their number. They settle
quickly if each barely moves the scores of the rest, or if there are many weights for each of them.
"""

import math
from typing import NamedTuple

import numpy as np

from hingeline.objective.problem import Problem
from hingeline.solvers.curvature.costs import CALL, pass_cost
from hingeline.solvers.dual import SAMPLED_ROWS, stiffness
from hingeline.solvers.state import State

# The figures are fitted to timings of both solvers on embeddings, pixels, tables and made-up classes.
_USUAL_LOSS = 0.3  # of a row at the optimum, until a solver shows otherwise
_LOSS_IN_USE = 0.3  # the same for each multiplier that the first sweeps use
# The easiest fit's sweeps double at this `stiffness` times the mean loss, or at this loss for each weight.
_DOUBLING_STIFFNESS = 1.5
_DOUBLING_LOSS, _DOUBLING_MARGIN_LOSS = 0.04, 2  # a margin's idle multipliers need no visits
# For each sweep, in the units of `pass_cost`: a visit to a row, the revisits for each unit of a margin's
# loss, and a share of loading the kernels.
_VISIT, _REVISITS, _LOADING = 6_000, 24_000, 3 * CALL
_SMOOTH_PASSES, _KINKED_PASSES = 3, 20  # that `newton` takes for each sweep of the easiest fit
# They double at this loss for each weight, as a margin leaves most directions flat; and grow sixfold at most.
_FLAT_LOSS, _FLATTEST_LOSS = 0.25, 0.01
# An elastic net's multipliers must first grow until the weights leave 0: the sweeps double at this share.
_DOUBLING_SHARE = 0.1
_PROXIMAL_PASSES = 2  # as many times more, under that penalty, when each class needs a descent of its own


class Outlook(NamedTuple):
    """What a solver's steps so far say of the optimum."""

    objective: float
    share_in_use: float = 1.0  # of the weights


def sweeps_are_cheaper(problem: Problem, outlook: Outlook | None = None) -> bool:
    loss, n_rows, one_pass = problem.loss, problem.rows.shape[0], pass_cost(problem)
    objective, share = outlook or Outlook(_USUAL_LOSS * problem.columns.total_weight)
    mean_loss = objective / problem.columns.total_weight
    loss_a_weight = mean_loss * n_rows / problem.n_weights
    sweep, doubling_loss = one_pass + _VISIT * n_rows, _DOUBLING_LOSS
    is_proximal = problem.penalty.kinked
    passes: float = (
        _PROXIMAL_PASSES * _SMOOTH_PASSES if is_proximal and loss.n_outputs > 1 else _SMOOTH_PASSES
    )
    if loss.shape.kinked and (loss.joint or is_proximal):
        passes = _KINKED_PASSES
    if loss.has_margin:
        sweep, doubling_loss = sweep + _REVISITS * mean_loss * n_rows, _DOUBLING_MARGIN_LOSS
        passes *= 1 + math.sqrt(_FLAT_LOSS / max(loss_a_weight, _FLATTEST_LOSS))
    crowding = loss_a_weight / doubling_loss + _DOUBLING_SHARE * (1 - share) / (share + 1 / problem.n_weights)
    sweeps = 1 + min(stiffness(problem) * mean_loss / _DOUBLING_STIFFNESS, crowding)
    return _LOADING + sweeps * sweep < passes * one_pass


def outlook_of(problem: Problem, state: State) -> Outlook:
    """From some of the rows, after a sweep or two. Their dual objective lies below the optimum.

    That rises slowly on stiff rows, but a margin's multipliers soon show which of them keep some loss.
    """
    assert state.multipliers is not None
    step = 1 + len(state.multipliers) // SAMPLED_ROWS
    weights, multipliers = step * problem.in_memory.weights[::step], state.multipliers[::step]
    dual = (weights @ problem.loss.shape.dual(multipliers)).sum() - problem.penalty.value(state.point.W)
    in_use = (weights @ (multipliers > 0)).sum() if problem.loss.has_margin else 0
    share = np.count_nonzero(state.point.W) / problem.n_weights if problem.penalty.kinked else 1.0
    # While L1 holds the weights at 0, every multiplier is in use.
    return Outlook(float(max(dual, _LOSS_IN_USE * in_use * share)), float(share))
