"""Which solvers to run, from the problem's shape. Compiled solvers are imported only when chosen."""

from functools import partial

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.errors import InputError
from hingeline.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.costs import interior_step_cost
from hingeline.solvers.interior import MOST_STEPS, interior_method
from hingeline.solvers.iterate import Solver
from hingeline.solvers.newton import newton
from hingeline.solvers.sample_start import from_a_sample
from hingeline.solvers.span import in_row_span, span_is_affordable
from hingeline.solvers.stages import in_stages, weakness

_MOST_ITERATIONS = 5_000
_MOST_COPIED_VALUES = 1 << 24
_WEAK = 2  # see `weakness`
# What a step of the interior-point method may cost, in passes.
_SMALL_SMOOTH_STEP = 25
_SMALL_KINKED_STEP = 80
_WEAK_L1_STEP = 500
_TALL_STEP = 1_200  # over the rows for each weight


def solvers_for(problem: Problem, settings: Settings) -> list[tuple[str, Solver]]:
    """They run in this order, each when the one before gives up."""
    if settings.solver == "auto":
        names = [name for name in [_specialist(problem, settings), "newton"] if name]
    else:
        _check_pairing(problem, settings.solver)
        names = [settings.solver]
    return [(name, _solver(name, problem, settings)) for name in names]


def default_max_iter(problem: Problem, settings: Settings) -> int:
    if settings.solver != "sgd":
        return _MOST_ITERATIONS
    from hingeline.solvers.sgd import default_epochs

    return default_epochs(problem.rows.shape[0])


def _specialist(problem: Problem, settings: Settings) -> str | None:
    """A solver that needs the rows in memory, where that beats passes over all the data."""
    whole = problem.whole
    if whole is not None and _suits_interior(problem, settings):
        return "interior"
    if whole is None or problem.is_small:
        return None
    (n_rows, n_features), n_outputs = problem.rows.shape, problem.shape[1]
    sparse = is_sparse(whole.X)
    if problem.l1_ratio:
        return "coordinate" if n_features > 500 and (sparse or _is_mostly_zeros(whole.X)) else None
    if sparse:
        # Rows that share a large offset or one large column are nearly parallel, which stalls the dual.
        mean, variance = problem.columns.mean, problem.columns.variance
        parallel = mean @ mean + variance.max() > 2 * variance.sum() - variance.max()
        return "dual" if n_features > 500 and not parallel else None
    if n_rows * n_features > _MOST_COPIED_VALUES:
        return None
    if problem.loss.degree is None:
        few_rows_matter = n_rows < n_features * n_outputs / 4 and n_outputs >= 16
    elif problem.loss.joint:
        few_rows_matter = n_rows < (80 if problem.loss.shape.kinked else 5) * n_features * n_outputs
    else:
        few_rows_matter = n_features > 200 and n_rows < 20 * n_features
    return "dual" if few_rows_matter else None


def _suits_interior(problem: Problem, settings: Settings) -> bool:
    """`newton` takes many steps to reach rounding error, or with a kink under a weak L1 penalty."""
    kinked = problem.loss.shape.kinked
    if (kinked or problem.l1_ratio) and (settings.max_iter or _MOST_ITERATIONS) < 2 * MOST_STEPS:
        return False  # cut short, it could neither hand over nor be taken up again
    weak = problem.l1_ratio > 0 and weakness(problem) > _WEAK
    if not ((problem.is_small or (kinked and weak)) and _interior_fits(problem)):
        return False
    cost = interior_step_cost(problem, _interior_features(problem))
    if not kinked:  # a strong L1 penalty leaves `newton` few of a wide problem's columns
        few_in_use = problem.l1_ratio > 0 and not weak and problem.shape[0] > problem.rows.shape[0]
        return cost <= _SMALL_SMOOTH_STEP and not few_in_use
    if problem.is_small and cost <= _SMALL_KINKED_STEP:
        return True
    # With more rows it takes more steps, and `newton` fewer: many on the margin make a hinge nearly smooth.
    linked = problem.shape[0] * (problem.shape[1] if problem.loss.joint else 1)
    return weak and cost <= _WEAK_L1_STEP and cost * problem.rows.shape[0] / linked <= _TALL_STEP


def _interior_features(problem: Problem) -> int:
    return problem.rows.shape[0] if span_is_affordable(problem) else problem.shape[0]


def _interior_fits(problem: Problem) -> bool:
    """It holds X dense, its matrices, and some tens of arrays of rows × outputs."""
    n_rows, n_features, n_outputs = problem.rows.shape[0], _interior_features(problem), problem.shape[1]
    side = n_features * n_outputs if problem.loss.joint else min(n_features, 1.5 * n_rows)
    matrices = side**2 * (1 if problem.loss.joint else n_outputs)
    return max(n_rows * n_features, 8 * n_rows * n_outputs, matrices) <= _MOST_COPIED_VALUES


def _is_mostly_zeros(X: np.ndarray) -> bool:
    sample = X[:: 1 + len(X) // 256]
    return bool(np.count_nonzero(sample) < 0.1 * sample.size)


def _check_pairing(problem: Problem, name: str) -> None:
    if name != "newton" and problem.whole is None:
        raise InputError(f"solver={name!r} needs the data in this computer's memory: use 'auto' or 'newton'")
    if name == "interior" and not _interior_fits(problem):
        raise InputError("solver='interior' would need too much memory for this data: use 'auto'")
    if name == "dual" and problem.l1_ratio:
        raise InputError("solver='dual' needs l1_ratio=0: use 'auto', 'newton' or 'coordinate'")
    if name == "coordinate" and not problem.l1_ratio:
        raise InputError("solver='coordinate' needs l1_ratio above 0: use 'auto', 'newton' or 'dual'")


def _solver(name: str, problem: Problem, settings: Settings) -> Solver:
    if name == "dual":
        from hingeline.solvers.dual import dual_ascent

        return partial(dual_ascent, seed=settings.random_state)
    if name == "coordinate":
        from hingeline.solvers.coordinate import coordinate_descent

        return partial(in_stages, coordinate_descent)
    if name == "sgd":
        from hingeline.solvers.epochs import sgd_epochs

        return partial(sgd_epochs, seed=settings.random_state)
    if problem.l1_ratio and name == "newton":
        from hingeline.solvers.block_model import proximal_newton

        return partial(from_a_sample, partial(in_stages, proximal_newton))
    solver = interior_method if name == "interior" else partial(from_a_sample, newton)
    return partial(in_row_span, solver) if span_is_affordable(problem) else solver
