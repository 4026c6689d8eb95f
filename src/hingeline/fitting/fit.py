"""From X and y to a certified `Fitted`, without scikit-learn."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hingeline.base.threads import team
from hingeline.data.checks import weighted_labels
from hingeline.data.dask_arrays import paired
from hingeline.data.devices import full_precision
from hingeline.data.tags import matrix_tags
from hingeline.errors import ConvergenceWarning
from hingeline.fitted import CERTAIN_SCORE, Fitted, Progress, output_count
from hingeline.fitting.checkpoint import Checkpoint, checkpointed
from hingeline.fitting.placement import checked, naming_bad_values, placed_rows
from hingeline.objective.certificate import Point
from hingeline.objective.problem import Problem, make_problem
from hingeline.settings import Settings
from hingeline.solvers.driver import Solution, shortfall, solve
from hingeline.solvers.state import State


def fit(
    X: Any,
    y: Any,
    settings: Settings,
    sample_weight: Any = None,
    callback: Callable[[Progress], object] | None = None,
    start: Fitted | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Fitted:
    """Check the data, minimise, and warn if the gap is above `tol`. `start` is used if its shape suits.

    Progress is saved in the file `checkpoint`, and taken up from it. It is removed once the fit is certified.
    """
    X, y, sample_weight = paired(X, y, sample_weight)
    if (tags := matrix_tags(y)) is not None:
        from hingeline.fitting.tags import fit_tags

        return fit_tags(X, tags, settings, sample_weight, callback, start, checkpoint)
    with (
        posed(X, y, settings, sample_weight) as (problem, classes),
        checkpointed(checkpoint, problem, job=problem.C) as saved,
    ):
        solution = resumed(saved, problem, settings, _warm_start(start, problem, classes), callback)
    return fitted_from(solution, problem, classes, settings)


def constant_fit(classes: np.ndarray, place: int, n_features: int, settings: Settings) -> Fitted:
    """The optimum when only the class at `place` has weight: an intercept that leaves no loss."""
    intercept = np.where(np.arange(len(classes)) == place, CERTAIN_SCORE, -CERTAIN_SCORE)
    intercept = intercept[-output_count(len(classes)) :]
    coef = np.zeros((len(intercept), n_features))
    return Fitted(settings, classes, coef, intercept, 0.0, 0.0, 0, "constant", sharpness=1.0)


def resumed(
    saved: Checkpoint | None,
    problem: Problem,
    settings: Settings,
    start: State | None,
    callback: Callable[[Progress], object] | None,
) -> Solution:
    """`solve`, from the checkpoint's point if it has one."""
    if saved is None:
        return solve(problem, settings, start, callback)
    solution = solve(problem, settings, saved.start() or start, callback, watch=saved.watch)
    if solution.gap <= settings.tol:
        saved.finish()
    return solution


@contextmanager
def posed(
    X: Any, y: Any, settings: Settings, sample_weight: Any = None
) -> Iterator[tuple[Problem, np.ndarray]]:
    """The checked problem and its classes, on the back end that suits X, with threads to solve it."""
    given, y, sample_weight = paired(X, y, sample_weight)
    X = checked(given, settings)
    classes, labels, weights = weighted_labels(y, X.shape[0], sample_weight, settings.class_weight)
    with team(settings.n_jobs) as threads, full_precision(X):
        rows = placed_rows(X, labels, weights, len(classes), threads)
        with naming_bad_values(given, X):
            problem = make_problem(rows, len(classes), settings, threads)
        yield problem, classes


def fitted_from(solution: Solution, problem: Problem, classes: np.ndarray, settings: Settings) -> Fitted:
    if not solution.gap <= settings.tol:
        words = shortfall(len(solution.history), solution.gap, solution.out_of_iterations, settings)
        warnings.warn(words, ConvergenceWarning, stacklevel=5)
    W, b = solution.state.point
    return Fitted(
        settings=replace(settings, C=problem.C),
        classes=classes,
        coef=W.T,
        intercept=b - b.mean() if problem.loss.joint else b,
        objective=solution.objective,
        gap=solution.gap,
        n_iter=len(solution.history),
        solver=solution.solver,
        history=solution.history,
        sharpness=1.0 if settings.loss == "softmax" else None,
        n_rows=problem.rows.shape[0],
    )


def _warm_start(start: Fitted | None, problem: Problem, classes: np.ndarray) -> State | None:
    if (
        start is None
        or start.is_multilabel
        or start.coef.T.shape != problem.shape
        or not np.array_equal(start.classes, classes)
    ):
        return None
    W, b = np.array(start.coef.T, np.float64, order="C"), np.array(start.intercept, np.float64)
    return State(start.settings.C, Point(W, b))
