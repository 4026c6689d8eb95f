"""`LinearClassifierCV`: a certified fit at the C that does best on held-out rows."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from sklearn.utils.metadata_routing import get_routing_for_object

from hingeline.estimators.base import LinearBase
from hingeline.fitted import Fitted, Progress
from hingeline.tuning import tune


class LinearClassifierCV(LinearBase):
    """`LinearClassifier` with C tuned along a warm-started path. Every loss has `predict_proba`.

    Parameters
    ----------
    Cs : None finds the range from the data and stops past the peak; a count tries at least that many values;
        a list tries exactly those
    cv : a number of stratified folds, (train, validation) index pairs or a splitter; None is five folds, or
        one hold-out for large data
    scoring : "accuracy", "balanced_accuracy", "neg_log_loss" or a scikit-learn scorer; None is accuracy, or
        balanced accuracy if a class is rare, with near-ties settled by the calibrated log loss
    random_state : seeds the folds and the order of rows; None is 0

    The others are those of `LinearClassifier`.

    Attributes
    ----------
    C_ : the chosen value
    Cs_, scores_, scoring_ : the values tried, their scores shaped (values, folds), and the score's name
    thresholds_ : with a matrix of labels, the score above which each is predicted; otherwise None
    probabilities_ : what `predict_proba` gives: "calibrated", "uncalibrated" or "class-weighted"

    The others are those of `LinearClassifier`, for the final fit on all rows.
    """

    def __init__(
        self,
        loss: str = "softmax",
        *,
        Cs: Any = None,
        cv: Any = None,
        scoring: Any = None,
        l1_ratio: float = 0.0,
        multiclass: str = "joint",
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.loss = loss
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.l1_ratio = l1_ratio
        self.multiclass = multiclass
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.checkpoint = checkpoint

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> Self:
        """`groups` go to the splitter. `callback` is given a `Progress` after each iteration of every fit."""
        fitted = self._learn(
            tune,
            X,
            y,
            Cs=self.Cs,
            cv=self.cv,
            scoring=self.scoring,
            sample_weight=sample_weight,
            groups=groups,
            callback=callback,
            checkpoint=self.checkpoint,
        )
        self.C_, curve = fitted.settings.C, fitted.curve
        self.Cs_ = curve.Cs if curve else None
        self.scores_ = curve.scores if curve else None
        self.scoring_ = curve.scoring if curve else None
        self.thresholds_ = fitted.thresholds
        self.probabilities_ = fitted.probabilities
        return self

    def _current(self) -> Fitted:
        return replace(super()._current(), thresholds=getattr(self, "thresholds_", None))

    def get_metadata_routing(self) -> Any:
        """Unless `set_fit_request` says otherwise, `groups` are wanted just when the splitter wants them."""
        routing = super().get_metadata_routing()
        if routing.fit.requests["groups"] is None:
            wanted = get_routing_for_object(self.cv).consumes("split", ["groups"])
            routing.fit.add_request(param="groups", alias=bool(wanted))
        return routing
