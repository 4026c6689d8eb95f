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
_SOFT_LOADING = 2 * _LOADING  # more, as a soft softmax fit is short either way, so has less to save
# What `newton` takes for each sweep of the easiest fit: more with an elastic net on many classes, or a kink.
_SMOOTH_PASSES, _PROXIMAL_PASSES, _KINKED_PASSES = 3, 6, 20
# They double at this loss for each weight, as a margin leaves most directions flat; and grow sixfold at most.
_FLAT_LOSS, _FLATTEST_LOSS = 0.25, 0.01
# An elastic net's multipliers must first grow until the weights leave 0: the sweeps double at this share.
_DOUBLING_SHARE = 0.1


class Outlook(NamedTuple):
    """What a solver's steps so far say of the optimum."""

    objective: float
    share_in_use: float = 1.0  # of the weights


def sweeps_are_cheaper(problem: Problem, outlook: Outlook | None = None) -> bool:
    objective, share = outlook or Outlook(_USUAL_LOSS * problem.columns.total_weight)
    mean_loss = objective / problem.columns.total_weight
    return _dual_price(problem, mean_loss, share) < _newton_price(problem, mean_loss)


def _dual_price(problem: Problem, mean_loss: float, share_in_use: float) -> float:
    has_margin = problem.loss.has_margin
    sweep = pass_cost(problem) + (_VISIT + has_margin * _REVISITS * mean_loss) * problem.rows.shape[0]
    crowding = _loss_a_weight(problem, mean_loss) / (_DOUBLING_MARGIN_LOSS if has_margin else _DOUBLING_LOSS)
    creeping = _DOUBLING_SHARE * (1 - share_in_use) / (share_in_use + 1 / problem.n_weights)
    stiff = stiffness(problem)
    sweeps = 1 + min(stiff * mean_loss / _DOUBLING_STIFFNESS, crowding + creeping)
    return _LOADING + (0 if has_margin else _SOFT_LOADING / (1 + stiff)) + sweeps * sweep


def _newton_price(problem: Problem, mean_loss: float) -> float:
    loss, is_proximal = problem.loss, problem.penalty.kinked
    if loss.shape.kinked and (loss.joint or is_proximal):
        passes = _KINKED_PASSES
    else:
        passes = _PROXIMAL_PASSES if is_proximal and loss.n_outputs > 1 else _SMOOTH_PASSES
    flatness = loss.has_margin * _FLAT_LOSS / max(_loss_a_weight(problem, mean_loss), _FLATTEST_LOSS)
    return passes * (1 + math.sqrt(flatness)) * pass_cost(problem)


def _loss_a_weight(problem: Problem, mean_loss: float) -> float:
    return mean_loss * problem.rows.shape[0] / problem.n_weights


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
