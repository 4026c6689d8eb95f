"""The table recipe as a scikit-learn transformer."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hingeline.data.shards import Shards, joined
from hingeline.recipes.base import untuned
from hingeline.recipes.table_learning import learn_unlabelled

_DENSE_VALUES = 1 << 27  # half a gigabyte; with more, curves come as a sparse matrix


class TableFeatures(TransformerMixin, BaseEstimator):
    """Turns a data frame into a float32 matrix, which is sparse when there is text or many categories.

    Numbers are imputed and scaled, categories one-hot coded, dates turned into numbers, text into n-grams,
    and IDs left out. Labels are never used.

    Parameters
    ----------
    roles : {column: "number" | "category" | "date" | "text" | "id" | "ignore"}, overriding the guesses
    decimal : "point" or "comma", for numbers held as text that could be read both ways
    dates : "dmy" or "mdy", likewise for dates
    curves : whether numbers and dates also get hat functions, with knots at quantiles
    """

    def __init__(
        self,
        roles: Mapping[str, str] | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        curves: bool = True,
    ) -> None:
        self.roles = roles
        self.decimal = decimal
        self.dates = dates
        self.curves = curves

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        recipe, examples = learn_unlabelled(X, **self.get_params())
        refinement: Any = untuned(recipe, examples)
        self.recipe_, features = refinement.recipe, refinement(examples.warn().X)
        # Chosen once, as the next step should not meet both forms. None leaves them as they come.
        is_small = math.prod(features.shape) <= _DENSE_VALUES
        self._dense = self.recipe_.has_dense_rows and is_small if self.recipe_.curves else None
        self.roles_ = {column.name: column.role for column in self.recipe_.columns}
        self.feature_names_in_ = np.array(list(self.roles_), dtype=object)
        self.n_features_in_ = len(self.roles_)
        return _whole(features, self._dense)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return _whole(self.recipe_.apply(X).warn().X, self._dense)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.recipe_.feature_names(range(self.recipe_.n_features)), dtype=object)


def _whole(X: Any, dense: bool | None) -> Any:
    """The features of a large column of text come in pieces, which scikit-learn cannot take."""
    X = joined(list(X.read())) if isinstance(X, Shards) else X
    if issparse(X):
        return X.toarray() if dense else csr_matrix(X)
    return csr_matrix(X) if dense is False else X
