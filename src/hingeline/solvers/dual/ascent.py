"""Dual coordinate ascent (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013).

It keeps W = −Xᵀ·(s·G)/l2 and improves one row's multipliers at a time. It needs a handful of sweeps when rows
are nearly orthogonal, as in text, or when few of them matter. Tall rows and pure L1 need what `pull.py` adds.

The intercept is the weight of a constant column whose penalty is re-centred on it after every sweep, which is
the method of multipliers for the constraint that a free intercept adds.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from hingeline.base.lanes import width_for
from hingeline.base.threads import even_runs
from hingeline.data import matrix
from hingeline.data.rows import anchored
from hingeline.objective.certificate import Point, Witness
from hingeline.objective.problem import Problem
from hingeline.solvers.contract import Goal, Iterate
from hingeline.solvers.curvature.costs import gram_price, pass_cost
from hingeline.solvers.dual import CHEAP_BLOCK, curvature_of, has_a_firm_ridge, stiffness
from hingeline.solvers.dual.part import Estimate, Part
from hingeline.solvers.dual.pulled_part import PulledPart
from hingeline.solvers.dual.walk import Walk
from hingeline.solvers.state import State

_FINEST_FLOAT32_GAP = 5e-6  # rounding builds up in W, which is never worked out afresh
_VALUES_FOR_A_THREAD = 100_000  # fewer are swept in about the time it takes to wake it
_FILLED_BY_A_THREAD = 1 << 17  # weights; fewer take about as long as waking it
# Before a rate is judged: three for each third, and this of the patience.
_FEWEST_SWEEPS, _TRIAL_SHARE = 9, 1 / 20
_STALL_SHARE = 0.5  # a hinge's gap stands still for as long as two near copies trade their multipliers
# About how many sweeps `newton` would cost: with a Hessian, without one, and at its worst.
_DENSE_SWEEPS, _SPARSE_SWEEPS, _WORST_SWEEPS = 60, 200, 2_000
_L1_SWEEPS = 300  # the same for L1's descent on the columns, where sweeps are slow too
# And for its proof alone, for each multiplier in use over each weight in use.
_COLUMN_SWEEPS, _KINKED_COLUMN_SWEEPS = 20, 100
_PROOF_SWEEPS = 20.0  # that a failed release of a pull costs, with the wait for the next
_FACTORINGS = 40  # of a Hessian, that `newton` needs for a loss with a margin
_LAST_SWEEPS = 5_000  # the patience when no solver follows


def dual_ascent(
    problem: Problem, start: State | None, goal: Goal, pulled: bool, is_last: bool
) -> Iterator[Iterate]:
    """It gives up when stuck, or unless it `is_last`, when slow."""
    rows = Walk.of(problem, 32 if goal.gap > _FINEST_FLOAT32_GAP else 64, pulled)
    shares = _shares(problem, pulled)
    parts = [
        (PulledPart if pulled else Part)(
            problem, rows, columns, goal, _row_threads(problem, pulled) if len(shares) == 1 else 1
        )
        for columns in shares
    ]
    if start is not None:
        multipliers, (W, b) = _starting_multipliers(problem, start), start.point
        intercept = b if rows.centre is None else b + rows.centre @ W
        problem.team.map(lambda part: part.start_from(multipliers, W, intercept), parts)
    gaps: list[float] = []
    estimates = dict.fromkeys(parts, Estimate(0.0, math.inf))
    while True:
        due = _unfinished(estimates, goal) if len(parts) > problem.team.size else parts
        estimates.update(zip(due, problem.team.map(lambda part: part.advance(), due), strict=True))
        objective, gap, error = map(float, np.sum(list(estimates.values()), axis=0))
        gap, error = (min(1.0, max(0.0, each / objective)) if objective > 0 else 1.0 for each in (gap, error))
        yield Iterate(objective, gap, partial(_state, problem, rows, parts), error if pulled else math.inf)
        if not any(part.is_released for part in due):  # the weights then stand still
            gaps.append(min(gap, error) * objective)  # relative ones hide progress while the objective falls
        if len(gaps) >= _FEWEST_SWEEPS:
            patience = _patience(problem, parts)
            if not is_last and _PROOF_SWEEPS * max(part.failed_proofs for part in due) > patience:
                return
            if pulled and problem.is_sparse and not has_a_firm_ridge(problem):
                patience = _L1_SWEEPS
            elif problem.is_sparse and problem.loss.shape.kinked and len(gaps) < _STALL_SHARE * patience:
                continue
            if _is_hopeless([each / (objective or 1) for each in gaps], goal.gap, is_last, patience):
                return


def _unfinished(estimates: dict[Part, Estimate], goal: Goal) -> list[Part]:
    """All of them, if each seems finished and yet the driver asks for more."""
    unfinished = [part for part, each in estimates.items() if each.gap > goal.gap * each.objective]
    return unfinished or list(estimates)


def _shares(problem: Problem, pulled: bool) -> list[slice]:
    """Whole registers of columns for each thread."""
    n_outputs = problem.shape[1]
    if pulled and not problem.is_sparse:  # a row fills the registers, and each class has its own margin
        return even_runs(n_outputs, n_outputs)
    registers = -(-n_outputs // len(width_for(n_outputs)))
    count = 1 if problem.loss.joint else min(problem.team.size, registers)
    step = min(-(-n_outputs // count), -(-registers // count) * len(width_for(n_outputs)))
    return [slice(first, min(first + step, n_outputs)) for first in range(0, n_outputs, step)]


def _row_threads(problem: Problem, pulled: bool) -> int:
    """How many share the rows. Two need up to 1.5 times the sweeps, and more gain only on soft rows."""
    if not pulled and (not problem.is_sparse or problem.loss.shape.kinked):  # a hinge's time goes on revisits
        return 1
    n_values = problem.rows.n_values
    useful = 2 if pulled else max(2, 1 + 1 / max(stiffness(problem), 1 / problem.team.size))
    copies_repaid = n_values // max(_VALUES_FOR_A_THREAD, problem.shape[0])
    return max(1, min(problem.team.size, int(useful), copies_repaid))


def _starting_multipliers(problem: Problem, start: State) -> np.ndarray:
    if start.multipliers is not None:
        return start.multipliers.astype(np.float64)
    whole, loss = problem.in_memory, problem.loss
    if loss.shape.kinked:  # its slopes say nothing of the rows on the margin, which matter most
        return np.zeros((len(whole.labels), loss.n_outputs))
    scores = matrix.scores(whole.X, *start.point)
    return loss.shape.at(loss.form.excess(scores, loss.form.targets(whole.labels, scores)))[1]


def _state(problem: Problem, rows: Walk, parts: list[Part]) -> State:
    W, multipliers = np.empty(problem.shape), np.empty((problem.rows.shape[0], problem.shape[1]), rows.dtype)
    b = np.concatenate([part.intercept for part in parts], dtype=np.float64)

    def fill(features: slice) -> None:
        for part in parts:
            W[features, part.columns] = part.weights(features)[:, : part.size]

    problem.team.map(fill, problem.team.shares(len(W), least=_FILLED_BY_A_THREAD // W.shape[1]))
    for part in parts:
        multipliers[:, part.columns] = part.multipliers[:, : part.size]
    if rows.centre is not None:
        b -= rows.centre @ W
    elif problem.fit_intercept and len(far := problem.columns.far):
        constant = far[problem.spread[far] == 0]
        b += problem.centre[constant] @ W[constant]
        W[constant] = 0
    return State(problem.C, Point(W, b), Witness(anchored(problem.rows, multipliers), None), multipliers)


def _patience(problem: Problem, parts: list[Part]) -> float:
    """About how many of these iterations the solver that follows would cost."""
    loss = problem.loss
    if problem.is_sparse and not has_a_firm_ridge(problem):
        used = sum(np.count_nonzero(part.weights(slice(None))) for part in parts)
        tallness = sum(curvature_of(problem, part.multipliers)[1] for part in parts) / max(1, used)
        sweeps = _KINKED_COLUMN_SWEEPS if loss.shape.kinked else _COLUMN_SWEEPS
        return min(_SPARSE_SWEEPS, sweeps * max(1, tallness))
    if not loss.has_margin or (problem.is_sparse and problem.penalty.kinked):  # few columns stay in use
        return _SPARSE_SWEEPS if problem.is_sparse else _DENSE_SWEEPS
    # It is at its worst when the multipliers in use are too few to give every weight some curvature.
    few_in_use = sum(np.count_nonzero(part.multipliers) for part in parts) < problem.n_weights
    if few_in_use and (loss.joint or problem.shape[0] > CHEAP_BLOCK):
        return _WORST_SWEEPS
    passes = problem.n_weights**3 / pass_cost(problem) if loss.joint and loss.shape.kinked else 0
    if problem.is_sparse:
        passes += gram_price(problem, problem.rows.shape[0], problem.shape[1], exact=True).cost
    return min(_WORST_SWEEPS, _DENSE_SWEEPS + _FACTORINGS * passes)


def _is_hopeless(gaps: list[float], goal: float, is_last: bool, patience: float) -> bool:
    """Whether, at the rate of the last third of the iterations, the goal is more than `patience` away."""
    if len(gaps) < _TRIAL_SHARE * (_LAST_SWEEPS if is_last else patience):
        return False
    span = len(gaps) // 3
    now, before = min(gaps[-span:]), min(gaps[:-span])
    if not np.finfo(float).resolution < now < before:
        return True
    return not is_last and span * math.log(now / goal) / math.log(before / now) > patience
