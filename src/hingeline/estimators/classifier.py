"""`LinearClassifier`: one certified fit at a given C."""

import os
from collections.abc import Callable
from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from hingeline.errors import InputError
from hingeline.estimators.base import LinearBase
from hingeline.fitted import Progress
from hingeline.fitting.fit import fit
from hingeline.fitting.online import Stream


class LinearClassifier(LinearBase):
    """Minimises C·Σ s·loss(W·x + b, y) + (1 − l1_ratio)/2·‖W‖² + l1_ratio·‖W‖₁, and proves how nearly.

    Parameters
    ----------
    loss : "softmax", "hinge", "squared_hinge" or "crammer_singer"
    C : the weight of the data against the penalty
    l1_ratio : 0 for L2, 1 for L1, between them for the elastic net
    multiclass : "joint", or "ovr" for one two-class problem per class
    fit_intercept : whether to fit b, which is never penalised
    class_weight : None, "balanced", or a dict from class to weight
    solver : "auto" picks "newton", "interior", "dual" or "coordinate"; "sgd" is stochastic gradient descent
    tol : the relative duality gap to reach
    max_iter : a limit on iterations; None leaves it to the solver
    warm_start : start from the previous fit
    n_jobs : threads, BLAS's included; None uses every core
    random_state : seeds the order of rows in "dual" and "sgd"; None is 0
    checkpoint : a file that lets an interrupted fit carry on; it is removed once the fit is certified

    Attributes
    ----------
    coef_, intercept_, classes_ : as in scikit-learn's linear models
    objective_ : the objective at `coef_` and `intercept_`
    gap_ : an upper bound on (objective_ − optimum) / objective_
    n_iter_, history_, solver_ : the iterations, a `Progress` for each, and the solver that finished
    """

    def __init__(
        self,
        loss: str = "softmax",
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        multiclass: str = "joint",
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.loss = loss
        self.C = C
        self.l1_ratio = l1_ratio
        self.multiclass = multiclass
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.checkpoint = checkpoint

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        callback: Callable[[Progress], object] | None = None,
    ) -> Self:
        """`y` has a class for each row, or is a 0/1 matrix, dense or sparse, with a column for each label.

        `callback` is given a `Progress` after each iteration, or each block of such labels.
        """
        start = self._current() if self.warm_start and self.__sklearn_is_fitted__() else None
        self._learn(
            fit, X, y, sample_weight=sample_weight, callback=callback, start=start, checkpoint=self.checkpoint
        )
        self._stream: Stream | None = None
        return self

    @available_if(lambda self: self.solver in ("auto", "sgd"))
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass of stochastic gradient descent over more rows. The first call needs all the `classes`.

        Rows that have gone by cannot be judged again, so `gap_` is 1 and `objective_` is NaN.
        """
        fitted = self._current() if self.__sklearn_is_fitted__() else None
        X, y = self._checked(X, reset=fitted is None), self._checked_labels(y)
        if len(getattr(y, "shape", ())) == 2 or (fitted and fitted.is_multilabel):
            raise InputError("partial_fit takes one label a row; for a matrix of labels use fit")
        settings = self._settings()
        stream = getattr(self, "_stream", None) or Stream(settings, X.shape[1], classes, fitted)
        self._adopt(stream.learn(X, y, settings, classes, sample_weight))
        self._stream = stream
        return self

    def _has_probabilities(self) -> bool:
        return self.loss == "softmax"
