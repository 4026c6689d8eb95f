"""Which solvers run, from the problem's shape and from what the first steps show."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from hingeline.data.matrix import is_mostly_zeros
from hingeline.data.rows import MOST_HELD_SCORES
from hingeline.data.scratch import fits_in_memory
from hingeline.errors import InputError
from hingeline.objective.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.contract import ASTRAY, Goal, Iterate, Solver
from hingeline.solvers.curvature.costs import has_costly_grams
from hingeline.solvers.dual import (
    CHEAP_BLOCK,
    DUAL,
    DUAL_ON_AXES,
    SOFT,
    has_a_firm_ridge,
    has_unlike_rows,
    is_tall,
    stiffness,
)
from hingeline.solvers.dual.price import Outlook, outlook_of, sweeps_are_cheaper
from hingeline.solvers.dual.relief import repays_a_pull
from hingeline.solvers.interior import INTERIOR, MOST_COPIED_VALUES, step_cost
from hingeline.solvers.interior.steps import MOST_STEPS
from hingeline.solvers.primal import LBFGS
from hingeline.solvers.projection import huge_columns
from hingeline.solvers.proximal import COORDINATE, PROXIMAL_NEWTON
from hingeline.solvers.proximal.stages import weakness
from hingeline.solvers.sgd import SGD, default_epochs
from hingeline.solvers.state import State

SOLVERS = (LBFGS, PROXIMAL_NEWTON, DUAL, COORDINATE, INTERIOR, SGD)

_MOST_ITERATIONS = 5_000  # a fit that needs more is as good as stuck
_TRIAL_SWEEPS = 2  # they bring the dual objective to about half of the optimum
_WEAK = 2  # the `weakness` from which most weights come into use
# The rest guess where `newton` draws level, which `python -m benchmarks --solver` puts to the test.
# The most that an interior step may cost, in passes: more where `newton` would need more steps.
_SMOOTH_STEP, _KINKED_STEP, _WEAK_L1_STEP = 25, 80, 500
_TALL_STEP = 1_200  # times the rows for each weight, as many rows on the margin make a hinge nearly smooth
_TALL = 20  # rows for each weight, from which a rotation of thin rows costs next to nothing
_STIFF_COLUMN = 300  # its curvature over the ridge's, up to which plain sweeps cost less than a rotation
_FULL_REGISTER = 16  # with fewer classes, a sweep's vector lanes are partly idle


def _is_small_and_smooth(problem: Problem) -> bool:
    if not problem.is_small or problem.loss.shape.kinked:
        return False
    # A strong L1 penalty leaves `newton` few of a wide problem's columns.
    few_in_use = problem.shape[0] > problem.rows.shape[0] and 0 < weakness(problem) <= _WEAK
    return step_cost(problem) <= _SMOOTH_STEP and not few_in_use


def _is_small_and_kinked(problem: Problem) -> bool:
    return problem.is_small and problem.loss.shape.kinked and step_cost(problem) <= _KINKED_STEP


def _is_kinked_under_weak_l1(problem: Problem) -> bool:
    if not (problem.loss.shape.kinked and weakness(problem) > _WEAK):
        return False
    return step_cost(problem) <= min(_WEAK_L1_STEP, _TALL_STEP / _rows_a_weight(problem))


def _has_many_thin_columns(problem: Problem) -> bool:
    """Huge ones, such as two timestamps, can be nearly equal and yet both matter, which stalls a descent."""
    return (
        has_costly_grams(problem) and is_mostly_zeros(problem.in_memory.X) and len(huge_columns(problem)) < 2
    )


def _has_nearly_orthogonal_rows(problem: Problem) -> bool:
    """As they are, or under a pull. With cheap Gram matrices they are left to `newton`."""
    if not (problem.is_sparse and has_a_firm_ridge(problem) and has_costly_grams(problem)):
        return False
    if has_unlike_rows(problem):
        return True
    return repays_a_pull(problem) and (problem.loss.shape.kinked or len(huge_columns(problem)) < 2)


def _has_soft_sparse_tags(problem: Problem) -> bool:
    is_sparse_tags = problem.loss.packed and problem.is_sparse
    return is_sparse_tags and has_a_firm_ridge(problem) and stiffness(problem) <= SOFT


def _has_tall_independent_fields(problem: Problem) -> bool:
    if DUAL.unmet(problem) or problem.has_a_kink or not _has_nearly_orthogonal_rows(problem):
        return False
    from hingeline.solvers.curvature.fields import Fields, look_independent

    return bool(is_tall(problem) and look_independent(problem.in_memory.X) and Fields(problem))


def _has_few_dense_rows_that_matter(problem: Problem, outlook: Outlook | None = None) -> bool:
    loss = problem.loss
    if problem.is_sparse or not has_a_firm_ridge(problem):
        return False
    if problem.rows.shape[0] * loss.n_outputs > MOST_HELD_SCORES:  # it holds a multiplier for each
        return False
    if problem.rows.n_values > MOST_COPIED_VALUES:  # only a margin's many Hessians outweigh a large copy
        is_sure = loss.shape.kinked or outlook is not None
        if not (loss.has_margin and is_sure and _has_room_for_a_copy(problem)):
            return False
    if loss.shape.kinked and not (loss.joint or problem.penalty.kinked):  # each class has its own few rows
        is_wide = loss.n_outputs >= _FULL_REGISTER // (2 if loss.packed else 1)  # blocks are seldom full
        if is_wide or not _repays_a_rotation(problem):
            return _has_room_for_a_copy(problem)
    return sweeps_are_cheaper(problem, outlook)


def _dual_on_trial(problem: Problem, start: State | None, goal: Goal) -> Iterator[Iterate]:
    """It ends if its first sweeps show that many rows matter after all."""
    sweeps = DUAL.run(problem, start, goal)
    for iterate in islice(sweeps, _TRIAL_SWEEPS):
        yield iterate
        outlook = outlook_of(problem, iterate.state()) if iterate.gap >= ASTRAY else None
        if outlook and not _has_few_dense_rows_that_matter(problem, outlook):
            return
    yield from sweeps


_DUAL_ON_TRIAL = DUAL._replace(run=_dual_on_trial)


def _has_a_few_dense_hinges(problem: Problem) -> bool:
    """Each is solved apart, on a copy of X."""
    loss = problem.loss
    if problem.is_sparse or not loss.shape.kinked or loss.joint or loss.packed:
        return False
    return loss.n_outputs < _FULL_REGISTER and _repays_a_rotation(problem) and _has_room_for_a_copy(problem)


def _repays_a_rotation(problem: Problem) -> bool:
    """Unless the rows are tall and thin, plain sweeps may be done sooner."""
    rows_a_weight = _rows_a_weight(problem)
    is_thin = problem.shape[0] <= CHEAP_BLOCK and rows_a_weight >= _TALL
    return is_thin or stiffness(problem) * rows_a_weight > _STIFF_COLUMN


def _has_room_for_a_copy(problem: Problem) -> bool:
    """With a few numbers for each score."""
    return fits_in_memory(8 * (problem.rows.n_values + 8 * problem.rows.shape[0] * problem.shape[1]))


def _rows_a_weight(problem: Problem) -> float:
    """Within one independent problem."""
    return problem.rows.shape[0] / (problem.n_weights if problem.loss.joint else problem.shape[0])


class Rule(NamedTuple):
    applies: Callable[[Problem], bool]
    solver: Solver | None  # None is `newton` alone
    reason: str
    proofs_only: bool = False  # a rough fit would not repay its preparation


# The first rule wins that applies, and whose solver's needs are met. `newton` follows if that gives up.
RULES = (
    Rule(_is_small_and_smooth, INTERIOR, "exact Newton steps reach rounding error in the fewest calls"),
    Rule(_is_small_and_kinked, INTERIOR, "smoothing a kink takes hundreds of steps to reach rounding error"),
    Rule(_is_kinked_under_weak_l1, INTERIOR, "its count of steps does not grow with C"),
    Rule(lambda problem: problem.is_small, None, "loading a kernel would take longer than the fit"),
    Rule(_has_soft_sparse_tags, DUAL, "a dozen sweeps serve all, where `newton` factorises for each"),
    Rule(_has_tall_independent_fields, None, "a diagonal, with the fields apart, is nearly the Hessian"),
    Rule(_has_nearly_orthogonal_rows, DUAL, "one row's step barely disturbs the others, so few sweeps do"),
    Rule(_has_many_thin_columns, COORDINATE, "few columns come into use, and a step need read only those"),
    Rule(_has_a_few_dense_hinges, DUAL_ON_AXES, "a smoothed kink takes dozens of Hessians", proofs_only=True),
    Rule(_has_few_dense_rows_that_matter, _DUAL_ON_TRIAL, "it revisits only those, and needs no Hessian"),
)


def solvers_for(
    problem: Problem, settings: Settings, is_rough: bool = False, objective: float | None = None
) -> list[Solver]:
    """They run in this order, each when the one before gives up. `objective` is that of a similar fit."""
    if settings.solver != "auto":
        return [_named(settings.solver, problem, settings)]
    rule, general = rule_for(problem, settings, is_rough), _named("newton", problem, settings)
    first = rule.solver if rule else None
    if objective is not None and first in (None, _DUAL_ON_TRIAL):
        first = better_solver(problem, objective)
    if first is DUAL and not COORDINATE.unmet(problem) and _has_many_thin_columns(problem):
        return [DUAL, COORDINATE, general]
    return [first, general] if first else [general]


def better_solver(problem: Problem, objective: float) -> Solver | None:
    """Than `newton`, if the objective is so small that few rows can matter."""
    if problem.is_small or DUAL.unmet(problem):
        return None
    if problem.is_sparse:  # a diagonal says little once fewer rows are curved than there are weights
        n_curved = objective * problem.rows.shape[0] / problem.columns.total_weight
        is_flat = (
            n_curved < problem.n_weights and n_curved < np.count_nonzero(problem.spread) * problem.shape[1]
        )
        return DUAL if is_flat and _has_nearly_orthogonal_rows(problem) else None
    return _DUAL_ON_TRIAL if _has_few_dense_rows_that_matter(problem, Outlook(objective)) else None


def rule_for(problem: Problem, settings: Settings, is_rough: bool = False) -> Rule | None:
    # With a kink, a run of `interior` that was cut short could neither hand over nor be taken up again.
    cut_short = problem.has_a_kink and iteration_limit(problem, settings) < 2 * MOST_STEPS
    for rule in RULES:
        barred = rule.solver and (rule.solver.unmet(problem) or (cut_short and rule.solver is INTERIOR))
        if not (barred or (is_rough and rule.proofs_only)) and rule.applies(problem):
            return rule
    return None


def iteration_limit(problem: Problem, settings: Settings) -> int:
    default = default_epochs(problem.rows.shape[0]) if settings.solver == "sgd" else _MOST_ITERATIONS
    return settings.max_iter or default


def _named(name: str, problem: Problem, settings: Settings) -> Solver:
    for solver in SOLVERS:
        if solver.name == name and not (need := solver.unmet(problem)):
            return solver
    others = ", ".join(repr(solver.name) for solver in SOLVERS if not solver.unmet(problem))
    assert need is not None
    raise InputError(
        f"solver={name!r} needs {need.words}: for loss={settings.loss!r} on this data use 'auto', {others}"
    )
