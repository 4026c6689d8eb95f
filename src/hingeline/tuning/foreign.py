"""Scorers from scikit-learn, or the user's own. Only they make tuning import scikit-learn."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from hingeline.base.arrays import is_sparse
from hingeline.data import matrix
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.objective.certificate import Point
from hingeline.objective.decisions import predicted_indices, probabilities
from hingeline.objective.problem import Problem
from hingeline.tuning.fold_fits import Fold
from hingeline.tuning.scoring import RULES


class ForeignScorer:
    """Calls `scorer(classifier, X, y)` on a fold's held-out rows."""

    def __init__(self, scoring: Any, problem: Problem, blank: Fitted) -> None:
        if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
            known = ", ".join(RULES)
            raise InputError(f"scoring must be {known}, or one of scikit-learn's scorers, not {scoring!r}")
        if problem.whole is None:
            raise InputError(f"scoring must be one of {', '.join(RULES)} when the data is not in memory")
        self._scoring = scoring
        self._scorer, self._X, self._blank = get_scorer(scoring), problem.whole.X, blank
        # scikit-learn's scorers all accept weights, and then fail if their metric does not.
        parameters = signature(getattr(self._scorer, "_score_func", self._scorer)).parameters.values()
        self.takes_weights = any(
            each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters
        )
        # A named scorer takes the label 1 for the positive class. Failing that, it is to be the second.
        if isinstance(scoring, str) and blank.positive is not None:
            self._blank = replace(blank, classes=np.arange(2) + 1 - blank.positive)
        elif isinstance(scoring, str) and 1 not in blank.classes.tolist():
            self._blank = replace(blank, classes=np.arange(len(blank.classes)))

    def __call__(self, fold: Fold, point: Point, sharpness: float) -> float:
        W, b = point
        classifier = _FoldClassifier(replace(self._blank, coef=W.T, intercept=b, sharpness=sharpness))
        X = (
            self._X.tocsr()[fold.scored]
            if is_sparse(self._X)
            else matrix.dense_rows(self._X, fold.scored, 64)
        )
        weights = fold.held_out.weights
        weighting = {"sample_weight": weights} if self.takes_weights and np.ptp(weights) else {}
        y = classifier.classes_[fold.held_out.labels]
        try:
            return float(self._scorer(classifier, X, y, **weighting))
        except ValueError as error:
            raise InputError(f"scoring={self._scoring!r} failed on a fold: {error}") from error


class _FoldClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self.classes_, self.coef_, self.intercept_ = fitted.classes, fitted.coef, fitted.intercept

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[predicted_indices(self._scores(X))]

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self._scores(X), self.fitted)

    def _scores(self, X: Any) -> np.ndarray:
        return (X if is_sparse(X) else np.asarray(X)) @ self.coef_.T + self.intercept_
