"""Learning from batches that are seen once, by stochastic gradient descent."""

import math
from typing import Any

import numpy as np

from hingeline.arrays import is_sparse
from hingeline.data.checks import check_matrix, check_weights, class_factors, encode_labels, non_finite_error
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.losses import make_loss
from hingeline.penalty import Penalty
from hingeline.settings import Settings


class Stream:
    """The objective is that of `fit` on all the rows so far."""

    def __init__(self, settings: Settings, n_features: int, classes: Any, start: Fitted | None) -> None:
        from hingeline.solvers.sgd import Sgd

        if start is None and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        self._classes = np.unique(classes) if start is None else start.classes
        if len(self._classes) < 2:
            raise InputError("a classifier needs two classes, but classes has one class")
        if settings.class_weight == "balanced":
            raise InputError("class_weight='balanced' needs all the rows at once: give partial_fit a dict")
        self._settings, self._batches = settings, 0
        loss = make_loss(settings.loss, settings.multiclass, len(self._classes))
        penalty = Penalty(1 - settings.l1_ratio, settings.l1_ratio)
        self._sgd = Sgd(
            loss, penalty, n_features, fit_intercept=settings.fit_intercept, seed=settings.random_state
        )
        if start is not None:
            self._sgd.carry_on(start.coef, start.intercept, start.n_rows)

    def learn(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Fitted:
        settings, X = self._settings, check_matrix(X)
        if classes is not None and not np.array_equal(np.unique(classes), self._classes):
            raise InputError(f"classes is not the same as on the first call to partial_fit: {self._classes}")
        if not np.isfinite((X.data if is_sparse(X) else X).sum(dtype=np.float64)):
            raise non_finite_error(X) or InputError("X has values so large that their sum overflows")
        present, labels = encode_labels(y, X.shape[0])
        if (unknown := ~np.isin(present, self._classes)).any():
            raise InputError(f"y has {present[unknown].tolist()[0]!r}, which is not among classes")
        labels = np.searchsorted(self._classes, present)[labels]
        factors = class_factors(settings.class_weight, self._classes, np.ones(len(self._classes)))
        self._sgd.epoch(X, labels, settings.C * check_weights(sample_weight, X.shape[0]) * factors[labels])
        self._batches += 1
        return Fitted(
            settings=settings,
            classes=self._classes,
            coef=self._sgd.coef,
            intercept=self._sgd.intercept,
            objective=math.nan,
            gap=1.0,
            n_iter=self._batches,
            solver="sgd",
            sharpness=1.0 if settings.loss == "softmax" else None,
        )
