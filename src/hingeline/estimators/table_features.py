"""The table recipe as a scikit-learn transformer."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hingeline.data.shards import Shards, joined
from hingeline.recipes.table import TableRecipe


class TableFeatures(TransformerMixin, BaseEstimator):
    """Turns a data frame into a float32 matrix, which is sparse when there is text or many categories.

    Numbers are imputed and scaled, categories one-hot coded, dates turned into numbers, text into n-grams,
    and IDs left out. Labels are never used.

    Parameters
    ----------
    roles : {column: "number" | "category" | "date" | "text" | "id" | "ignore"}, overriding the guesses
    decimal : "point" or "comma", for numbers held as text that could be read both ways
    dates : "dmy" or "mdy", likewise for dates
    """

    def __init__(
        self, roles: Mapping[str, str] | None = None, decimal: str | None = None, dates: str | None = None
    ) -> None:
        self.roles = roles
        self.decimal = decimal
        self.dates = dates

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        self.recipe_, examples = TableRecipe.learn_unlabelled(X, **self.get_params())
        self.roles_ = {column.name: column.role for column in self.recipe_.columns}
        self.feature_names_in_ = np.array(list(self.roles_), dtype=object)
        self.n_features_in_ = len(self.roles_)
        return _whole(examples.warn().X)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return _whole(self.recipe_.apply(X).warn().X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.recipe_.feature_names(range(self.recipe_.n_features)), dtype=object)


def _whole(X: Any) -> Any:
    """The features of a large column of text come in pieces, which scikit-learn cannot take."""
    X = joined(list(X.read())) if isinstance(X, Shards) else X
    return csr_matrix(X) if issparse(X) else X
