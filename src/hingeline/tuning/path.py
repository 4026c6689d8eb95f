"""A certified fit at each of many values of C, each started from a forecast made from those before."""

from functools import partial
from typing import Any

import numpy as np

from hingeline.base.arrays import like, namespace
from hingeline.data import matrix
from hingeline.data.block import Block, add_up
from hingeline.data.dask_arrays import paired
from hingeline.data.rows import Sums
from hingeline.data.tags import Tags, matrix_tags
from hingeline.fitted import Fitted
from hingeline.fitting.fit import fitted_from, posed
from hingeline.objective.losses import Loss
from hingeline.objective.problem import Problem
from hingeline.settings import Settings
from hingeline.solvers.driver import Callback
from hingeline.solvers.state import Path
from hingeline.tuning.search import checked_values
from hingeline.tuning.workspace import Workspace

_COUNT, _RANGE = 20, 1_000  # three decades take most models from empty to overfitted
_FIRST_SCORE = 0.1  # under L2, about how far one row moves its own score at the first C


def fit_path(
    X: Any, y: Any, settings: Settings, Cs: Any = None, sample_weight: Any = None, callback: Callback = None
) -> list[Fitted]:
    """The arguments are those of `hingeline.path`. `settings.C` is not used."""
    values, path, fits = checked_values(_COUNT if Cs is None else Cs), Path(), {}
    X, y, sample_weight = paired(X, y, sample_weight)
    if (tags := matrix_tags(y)) is not None:
        return _path_of_tags(
            X, tags, settings, values if isinstance(values, int) else Cs, sample_weight, callback
        )
    with posed(X, y, settings, sample_weight) as (problem, classes):
        if isinstance(values, int):
            Cs = values = (_first_C(problem) * np.geomspace(1, _RANGE, values)).tolist()
        workspace = Workspace(problem, settings)
        for C in values:
            start = path.start_for(workspace.problem.at(C))
            solution, state = workspace.refit(C, settings, start, callback, None)
            path.add(state)
            fits[C] = fitted_from(solution, problem.at(C), classes, settings)
    return [fits[float(C)] for C in Cs]


def _path_of_tags(
    X: Any, tags: Tags, settings: Settings, Cs: Any, sample_weight: Any, callback: Callback
) -> list[Fitted]:
    from hingeline.fitting.tags import fit_blocks, posed_tags

    with posed_tags(X, tags, settings, sample_weight) as tagging:
        if isinstance(Cs, int):
            commonest = tags.counts().argmax(0, keepdims=True)
            Cs = _first_C(tagging.problem(commonest, tagging.weights, tagging.shared.team)) * np.geomspace(
                1, _RANGE, Cs
            )
        fits: dict[float, Fitted] = {}
        last = None
        for C in sorted(set(map(float, Cs))):
            last = fits[C] = fit_blocks(tagging, C, callback, last, None)
    return [fits[float(C)] for C in Cs]


def _first_C(problem: Problem) -> float:
    """With a kinked penalty, where the first weight comes into use: exactly so for softmax, else roughly."""
    if not problem.penalty.kinked:
        mean_weight = problem.columns.total_weight / problem.rows.shape[0]
        return _FIRST_SCORE / (float(problem.spread.sum()) * mean_weight or 1)
    product, column_sums = problem.rows.sum(partial(_gradient_at_zero, problem.loss))
    gradient = (product - np.outer(problem.centre, column_sums)) * (problem.spread > 0)[:, None]
    return 1 / (problem.at(1.0).penalty.greatest_pressure(gradient) or 1)


def _gradient_at_zero(loss: Loss, block: Block) -> Sums:
    product, sums = matrix.TransposedProduct(), []
    for chunk in block.chunks(loss.n_outputs):
        zeros = like(np.zeros((chunk.X.shape[0], loss.n_outputs)), chunk.weights)
        gradient = loss.gradient(zeros, chunk.labels) * chunk.weights[:, None]
        product.add(matrix.in_precision(chunk.X, 64), gradient)
        sums.append((namespace(gradient).sum(gradient, axis=0),))
    return product.total, *add_up(sums)
