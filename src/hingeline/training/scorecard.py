"""A model of few columns. The L1 path chooses them, inside each fold, and the usual fit follows on those."""

import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, diags

from hingeline.base.arrays import to_host
from hingeline.data.checks import weighted_labels
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.recipes.base import Examples, Recipe, Refinement, Variant
from hingeline.settings import Settings
from hingeline.tuning.path import fit_path

_ROWS_A_CLASS = 10_000  # more would not change which few columns are the strongest
_STEP, _STEPS_AT_ONCE, _MOST_STEPS = 1.5, 3, 18  # of C; the last is a thousand times the first
_ROUGH = 1e-3  # the path only ranks columns; the model's own fit has the user's tolerance


def limit_columns(
    recipe: Recipe, examples: Examples, most: int, settings: Settings, y: Any, weights: Any
) -> None:
    """Make each variant keep at `most` so many columns. It will meet rows with these labels and weights."""
    if recipe.kind != "table":
        raise InputError("max_columns applies to a table; for few features of other data, use l1_ratio=1")
    if isinstance(examples.y, Tags):
        raise InputError("max_columns needs one label a row, and these are tags")
    table: Any = recipe
    if len(table.placed) > most:
        weights = weighted_labels(y, len(y), weights, settings.class_weight)[2]
        first = examples.variants[0] if examples.variants else None
        chooser = _Chooser(table, first, most, settings, weights)
        examples.variants = [chooser.after(variant) for variant in examples.variants or [None]]


@dataclass
class _Chooser:
    """The columns are chosen on the first variant's features, once for each fold."""

    recipe: Any
    first: Variant | None
    most: int
    settings: Settings
    weights: np.ndarray  # of the rows, with their classes'
    chosen: dict[int, set[str]] = field(default_factory=dict)

    def after(self, variant: Variant | None) -> Variant:
        def narrowed(X: Any, labels: np.ndarray) -> Refinement:
            X = to_host(X) if hasattr(X, "cpu") else X
            if (key := zlib.crc32(labels.tobytes())) not in self.chosen:
                self.chosen[key] = self._strongest(X, labels)
            whole, names = self._learnt(variant, X, labels), self.chosen[key]
            kept = np.concatenate([np.full(width, name in names) for name, width in whole.recipe.spans])
            return Refinement(whole.recipe.only(names), [*whole.steps, _taking(np.flatnonzero(kept))])

        return narrowed

    def _learnt(self, variant: Variant | None, X: Any, labels: np.ndarray) -> Any:
        return variant(X, labels) if variant else Refinement(self.recipe, [])

    def _strongest(self, X: Any, labels: np.ndarray) -> set[str]:
        """Those that move the scores most, once the path has brought in twice as many as are wanted.

        The order of entry alone would favour a column that is good by itself over one that adds more.
        """
        whole, (rows, weights) = self._learnt(self.first, X, labels), _sample(labels, self.weights)
        features, y = _standardised(csr_matrix(whole(X[rows]), dtype=float), weights), labels[rows]
        names = [column.name for _, column in whole.recipe.placed]
        places = {name: place for place, name in enumerate(names)}
        owners = np.concatenate([np.full(width, places[name]) for name, width in whole.recipe.spans])
        settings = Settings(l1_ratio=1.0, tol=_ROUGH, n_jobs=self.settings.n_jobs)
        with warnings.catch_warnings(action="ignore"):
            fitted = fit_path(features, y, settings, 1, weights)[0]
            for _ in range(0, _MOST_STEPS, _STEPS_AT_ONCE):
                Cs = fitted.settings.C * _STEP ** np.arange(1, _STEPS_AT_ONCE + 1)
                fitted = fit_path(features, y, settings, Cs, weights)[-1]
                if len(used := np.unique(owners[fitted.coef.any(axis=0)])) >= min(2 * self.most, len(names)):
                    break
        by_column, sizes = features.tocsc(), np.zeros(len(names))
        for place in used.tolist():
            scores = by_column[:, owners == place] @ fitted.coef[:, owners == place].T
            sizes[place] = weights @ np.square(scores - np.average(scores, 0, weights)).sum(axis=1)
        order = np.argsort(-sizes, kind="stable")[: max(1, min(self.most, len(used)))]
        return {names[place] for place in order}


def _taking(columns: np.ndarray) -> Callable[[Any], Any]:
    return lambda X: X[:, columns]


def _sample(labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows from all through each class, and weights that make up for the rest.

    A large class's are taken at even steps of its weight, so that no heavy row is missed.
    """
    kept = np.where(labels >= 0, weights, 0.0)
    for label in np.flatnonzero(np.bincount(labels[labels >= 0]) > _ROWS_A_CLASS):
        running = np.cumsum(kept[own := labels == label])
        step = running[-1] / _ROWS_A_CLASS
        kept[own] = step * np.diff(np.rint(running / step), prepend=0)
    rows = np.flatnonzero(kept)
    return rows, kept[rows] / kept[rows].mean()


def _standardised(X: Any, weights: np.ndarray) -> Any:
    """So that the penalty treats a rare value of a category like a number."""
    variance = (shares := weights / weights.sum()) @ X.multiply(X) - np.square(shares @ X)
    return X @ diags(np.where(variance > 1e-12, variance, np.inf) ** -0.5)
