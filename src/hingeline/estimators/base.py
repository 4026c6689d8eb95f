"""What both estimators share: checking input as scikit-learn does, predicting, and saving."""

import os
from collections.abc import Callable
from copy import copy
from dataclasses import fields, replace
from functools import partial, wraps
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from hingeline.base.arrays import is_sparse, on_host, plain_array
from hingeline.data.checks import OneClassError
from hingeline.data.dask_arrays import is_dask, is_frame, lazily, paired
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.fitting.fit import constant_fit
from hingeline.model.predicting import (
    decision_scores,
    predicted_probabilities,
    predicted_rows,
    predicted_tag_rows,
)
from hingeline.settings import Settings

if TYPE_CHECKING:
    from hingeline.model import Model
    from hingeline.recipes.base import Recipe

_LISTS = "y holds lists of labels: make a 0/1 matrix with MultiLabelBinarizer, or use hingeline.train"


def _lazy_for_dask(method: Callable[[Any, Any], np.ndarray]) -> Callable[[Any, Any], Any]:
    """Dask data gives a lazy result."""

    @wraps(method)
    def call(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        return lazily(self._for_blocks(method.__name__), self._checked(X, reset=False))

    return call


def _call(model: Any, name: str, X: Any) -> np.ndarray:
    return getattr(model, name)(X)


class LinearBase(ClassifierMixin, BaseEstimator):
    n_jobs: int | None
    random_state: Any
    l1_ratio: float
    _fitted: Fitted

    @property
    def penalty(self) -> str:
        """scikit-learn's name for it. Given "l1", `SelectFromModel` keeps the features in use."""
        return {0.0: "l2", 1.0: "l1"}.get(self.l1_ratio, "elasticnet")

    @_lazy_for_dask
    def decision_function(self, X: Any) -> np.ndarray:
        """Scores shaped (rows, classes), or (rows,) for two classes, where positive means `classes_[1]`."""
        self._require_fitted()
        scores = decision_scores(self._checked(X, reset=False), self.coef_, self.intercept_, self.n_jobs)
        return scores[:, 0] if scores.shape[1] == 1 and not self._fitted.is_multilabel else scores

    @_lazy_for_dask
    def predict(self, X: Any) -> Any:
        """A class for each row, or if `fit` was given a 0/1 matrix, such a matrix."""
        self._require_fitted()
        if self._fitted.is_multilabel:
            return predicted_tag_rows(self._checked(X, reset=False), self._current(), self.n_jobs).as_given()
        indices = predicted_rows(self._checked(X, reset=False), self.coef_, self.intercept_, self.n_jobs)
        return self.classes_[indices]

    def _has_probabilities(self) -> bool:
        return True

    @available_if(lambda self: self._has_probabilities())
    @_lazy_for_dask
    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities shaped (rows, classes). With one label a row, the largest is the predicted.

        With `class_weight` they are those of the weighted classes, and overstate a class that it favours.
        """
        self._require_fitted()
        return predicted_probabilities(self._checked(X, reset=False), self._current(), self.n_jobs)

    @available_if(lambda self: self._has_probabilities())
    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows predicted rightly. The labels and weights may live wherever X does."""
        from sklearn.metrics import accuracy_score

        if is_dask(X):
            from hingeline.data.dask_pairing import Pairing

            predict = self._for_blocks("predict")
            pairing = Pairing(self._checked(X, reset=False), on_host(y), on_host(sample_weight))
            predicted, y, sample_weight = pairing.mapped(predict)
        else:
            predicted, y, sample_weight = paired(self.predict(X), y, sample_weight)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def as_model(self, recipe: "Recipe | None" = None) -> "Model":
        """The fit behind a recipe for its input: by default, the columns that `fit` was given."""
        from hingeline.model import Model
        from hingeline.recipes.matrix import MatrixRecipe

        self._require_fitted()
        if recipe is None:
            names, separator = (
                getattr(self, "feature_names_in_", None),
                [","] if self._fitted.is_multilabel else None,
            )
            recipe = MatrixRecipe(self.coef_.shape[1], names, label_separator=separator)
        return Model(self._current(), recipe)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `hingeline.load` and the command line."""
        self.as_model().save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _settings(self) -> Settings:
        """The parameters that `Settings` knows, checked. No `random_state` is a seed of 0."""
        values = {
            field.name: getattr(self, field.name) for field in fields(Settings) if hasattr(self, field.name)
        }
        seed = self.random_state or 0
        values["random_state"] = int(
            seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        )
        return Settings(**values)

    def _for_blocks(self, method: str) -> Callable[[Any], np.ndarray]:
        """That method of the model as it is now, for Dask to call at any later time."""
        self._require_fitted()
        frozen = copy(self).set_params(n_jobs=1)
        if frozen._fitted.is_multilabel:  # a Dask array's blocks are dense
            frozen._fitted = replace(frozen._fitted, tag_form="dense")
        vars(frozen).pop("feature_names_in_", None)  # the whole is checked; its blocks have no names
        return partial(_call, frozen, method)

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """scikit-learn's own conversion takes longer than a small fit, so a sound matrix goes round it."""
        if is_frame(X):
            validate_data(self, X._meta, skip_check_array=True, reset=reset)  # `head` would compute it
            return X
        X = plain_array(X)
        plain = (type(X) in (np.ndarray, np.memmap) or is_sparse(X)) and X.dtype.kind in "fiub"
        elsewhere = not isinstance(X, np.ndarray) and (hasattr(X, "__dlpack__") or is_dask(X))
        converted = X
        if not ((plain or elsewhere) and X.ndim == 2 and 0 not in X.shape):
            converted = check_array(X, accept_sparse="csr", ensure_all_finite=False, estimator=self)
        if (
            converted is not X
            or reset
            or hasattr(self, "feature_names_in_")
            or X.shape[1] != self.coef_.shape[1]
        ):
            validate_data(self, X, skip_check_array=True, reset=reset)
        return converted

    def _checked_labels(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y = plain_array(y)
        if not isinstance(y, np.ndarray) and (hasattr(y, "__dlpack__") or is_dask(y)):
            return y
        if is_sparse(y):
            return y if y.ndim == 2 and y.shape[1] > 1 else self._checked_labels(y.toarray())
        try:
            y = np.asarray(y)
        except ValueError:
            raise InputError(_LISTS) from None
        if y.dtype == object and y.ndim == 1 and len(y) and isinstance(y[0], list | set | np.ndarray):
            raise InputError(_LISTS)
        if y.ndim == 2 and y.shape[1] > 1:  # a column for each label
            return y
        if not (y.ndim == 1 and y.dtype.kind != "c"):
            y = column_or_1d(y, warn=True)
        if y.dtype.kind in "fc" and not np.isnan(y).any() and not (np.isfinite(y) & (y == y.round())).all():
            with np.errstate(invalid="ignore"):
                check_classification_targets(y)  # refuses a regression target in scikit-learn's words
        return y

    def _learn(self, learn: Callable[..., Fitted], X: Any, y: Any, **options: Any) -> Fitted:
        """`learn` is `fit` or `tune`. As with scikit-learn's models, weights may leave just one class."""
        settings, y = self._settings(), self._checked_labels(y)
        X = self._checked(X, reset=True)
        try:
            fitted = learn(X, y, settings, **options)
        except OneClassError as error:
            if len(error.classes) == 1 or options["sample_weight"] is None or not settings.fit_intercept:
                raise
            fitted = constant_fit(error.classes, error.place, X.shape[1], settings)
        self._adopt(fitted)
        return fitted

    def _adopt(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self.classes_, self.coef_, self.intercept_ = fitted.classes, fitted.coef, fitted.intercept
        self.objective_, self.gap_, self.n_iter_ = fitted.objective, fitted.gap, fitted.n_iter
        self.history_, self.solver_ = fitted.history, fitted.solver

    def _current(self) -> Fitted:
        """The fit, with any change that the user has made to its weights."""
        return replace(self._fitted, classes=self.classes_, coef=self.coef_, intercept=self.intercept_)

    def _require_fitted(self) -> None:
        if not hasattr(self, "_fitted"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
