"""Choose C on held-out rows, then fit all the rows to the certificate."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.fit import fitted_from, posed
from hingeline.fitted import Fitted, Progress, TuningCurve
from hingeline.settings import Settings
from hingeline.solve import solve
from hingeline.tuning.calibration import best_sharpness
from hingeline.tuning.folds import Census, make_splits
from hingeline.tuning.path import Fold
from hingeline.tuning.scoring import RULES, default_rule
from hingeline.tuning.search import Trial, natural_range, walk


def tune(
    X: Any,
    y: Any,
    settings: Settings,
    *,
    Cs: Any = None,
    cv: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
    callback: Callable[[Progress], object] | None = None,
) -> Fitted:
    with posed(X, y, settings, sample_weight) as (problem, classes):
        census = Census.of(problem, classes)
        folds = [Fold(problem, census, split) for split in make_splits(cv, census, problem, settings.random_state)]
        name = scoring or default_rule(census.totals(1))
        trials = []
        points = {}

        def attempt(C):
            for fold in folds:
                fold.move_to(C, settings, callback)
            held = [fold.held_out for fold in folds]
            sharpness = best_sharpness(held, census.unit_weight)
            given = 1.0 if settings.loss == "softmax" else sharpness
            scores = np.array([RULES[name](h, given) for h in held])
            trials.append(Trial(C, scores, np.mean([h.log_loss(sharpness) for h in held]), given))
            points[C] = folds[0].point
            return trials[-1]

        walk(attempt, *natural_range(problem, census.unit_weight))
        best = max(trials, key=lambda trial: trial.merit)
        problem = problem.at(best.C)
        from hingeline.solvers.iterate import Proposal
        solution = solve(problem, settings, Proposal(points[best.C]), callback)
    trials.sort(key=lambda trial: trial.C)
    curve = TuningCurve(np.array([t.C for t in trials]), np.array([t.scores for t in trials]), name)
    return replace(fitted_from(solution, problem, classes, settings), curve=curve, sharpness=best.sharpness)
