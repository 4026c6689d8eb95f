"""Learning from batches that are seen once, by stochastic gradient descent."""

import math
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.data.checks import check_matrix, check_weights, class_factors, encode_labels, non_finite_error
from hingeline.data.dask_arrays import paired
from hingeline.data.shards import Shards, joined
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.objective.losses import make_loss
from hingeline.objective.penalty import Penalty
from hingeline.settings import Settings


class Stream:
    """The objective is that of `fit` on all the rows so far, with the latest C and penalty."""

    def __init__(self, settings: Settings, n_features: int, classes: Any, start: Fitted | None) -> None:
        if start is None and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        self._classes = np.unique(classes) if start is None else start.classes
        if len(self._classes) < 2:
            raise InputError("a classifier needs two classes, but classes has one class")
        self._n_features, self._batches = n_features, 0
        self._n_rows = (start and start.n_rows) or 0
        self._restart(settings, start)

    def learn(self, X: Any, y: Any, settings: Settings, classes: Any, sample_weight: Any) -> Fitted:
        if settings.class_weight == "balanced":
            raise InputError("class_weight='balanced' needs all the rows at once: give partial_fit a dict")
        X, y, sample_weight = paired(X, y, sample_weight)
        X = check_matrix(joined(list(X.read())) if isinstance(X, Shards) else X)
        if classes is not None and not np.array_equal(np.unique(classes), self._classes):
            raise InputError(f"classes is not the same as on the first call to partial_fit: {self._classes}")
        if not np.isfinite((X.data if is_sparse(X) else X).sum(dtype=np.float64)):
            raise non_finite_error(X) or InputError("X has values so large that their sum overflows")
        present, labels = encode_labels(y, X.shape[0])
        if (unknown := ~np.isin(present, self._classes)).any():
            raise InputError(f"y has {present[unknown].tolist()[0]!r}, which is not among classes")
        labels = np.searchsorted(self._classes, present)[labels]
        factors = class_factors(settings.class_weight, self._classes, np.ones(len(self._classes)))
        weights = check_weights(sample_weight, X.shape[0]) * factors[labels]
        self._follow(settings)
        self._sgd.epoch(X, labels, self._first_C * weights)
        self._batches += 1
        self._n_rows += int(np.count_nonzero(weights))
        return self._fitted()

    def _restart(self, settings: Settings, start: Fitted | None) -> None:
        from hingeline.solvers.sgd.minibatch import Sgd

        self._settings, self._first_C = settings, settings.C
        loss = make_loss(settings.loss, settings.multiclass, len(self._classes))
        penalty = Penalty(1 - settings.l1_ratio, settings.l1_ratio)
        self._sgd = Sgd(loss, penalty, self._n_features, settings.fit_intercept, seed=settings.random_state)
        if start is not None:
            self._sgd.carry_on(start.coef, start.intercept, self._n_rows)

    def _follow(self, settings: Settings) -> None:
        """Take up whatever has changed since the last batch."""
        if _scoring_terms(settings) != _scoring_terms(self._settings):
            self._restart(settings, self._fitted())
        elif settings.random_state != self._settings.random_state:
            self._sgd.reseed(settings.random_state)
        self._settings = settings
        # Past rows cannot be weighted again, but dividing the penalty has the same effect.
        scale = self._first_C / settings.C
        self._sgd.use_penalty(Penalty(scale * (1 - settings.l1_ratio), scale * settings.l1_ratio))

    def _fitted(self) -> Fitted:
        settings = self._settings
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


def _scoring_terms(settings: Settings) -> tuple[object, ...]:
    """What the sums of past gradients depend on."""
    return settings.loss, settings.multiclass, settings.fit_intercept
