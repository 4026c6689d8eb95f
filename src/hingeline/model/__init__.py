"""A trained model: a recipe from raw input to features, and a classifier from features to labels."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model.file import read_model, write_model
from hingeline.model.predicting import decision_scores, predicted_probabilities, predicted_rows, score_batches
from hingeline.objective.decisions import predicted_indices, probabilities
from hingeline.readers.text import require_path
from hingeline.recipes.base import Examples, Recipe


@dataclass(frozen=True, eq=False)
class Model:
    """Predicts from the kind of data it was trained on: an array, a frame, texts, image paths or a file."""

    fitted: Fitted
    recipe: Recipe

    @property
    def classes(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        return self.fitted.classes

    def read(
        self, data: Any, *, labels: Path | None = None, n_jobs: int | None = None, encoding: str | None = None
    ) -> Examples:
        """The features of `data`, with its labels and notes on what was new, ignored or unreadable."""
        if isinstance(data, Examples):
            return data
        if isinstance(data, str) and getattr(self.recipe, "sole_text", None):
            require_path(data)
        if isinstance(data, str | os.PathLike):
            data = Path(data)
        if encoding is not None and self.recipe.kind not in ("text", "table"):
            raise InputError("encoding applies only to a model of texts or of a table")
        extras = {} if encoding is None else {"encoding": encoding}
        return self.recipe.apply(data, labels=labels, n_jobs=n_jobs, **extras)

    def scores(self, examples: Examples, n_jobs: int | None = None) -> np.ndarray:
        """Scores shaped (rows, outputs). Those of unreadable rows mean nothing."""
        return decision_scores(*self._operands(examples), n_jobs)

    def score_batches(self, examples: Examples, n_jobs: int | None = None) -> Iterator[np.ndarray]:
        """The same for consecutive runs of rows, in bounded memory."""
        return score_batches(*self._operands(examples), n_jobs)

    def predicted(self, examples: Examples, n_jobs: int | None = None) -> np.ndarray:
        """Each row's position in `classes`, in bounded memory."""
        return predicted_rows(*self._operands(examples), n_jobs)

    def _operands(self, examples: Examples) -> tuple[Any, np.ndarray, np.ndarray]:
        found, wanted = examples.X.shape[1], self.fitted.coef.shape[1]
        if found != wanted:
            raise InputError(f"the data gives {found:,} features but the model has weights for {wanted:,}")
        return examples.X, self.fitted.coef, self.fitted.intercept

    def _scores_of_one_text(self, data: Any) -> np.ndarray | None:
        """For a list of one string, with no matrix, which would take most of the time to make."""
        if type(data) is not list or len(data) != 1 or type(data[0]) is not str:
            return None
        features = getattr(self.recipe, "sole_text", None)
        if features is None or (row := features.one_row(data[0])) is None:
            return None
        values, columns = row
        return (values @ self.fitted.coef.T.take(columns, axis=0) + self.fitted.intercept)[None]

    def predict(self, data: Any) -> np.ndarray:
        """A label for each row. If some rows are unreadable, the result is an array with those masked."""
        if (scores := self._scores_of_one_text(data)) is not None:
            return self.classes[predicted_indices(scores)]
        examples = data if isinstance(data, Examples) else self.read(data).warn()
        return _masked(self.classes[self.predicted(examples)], examples)

    def predict_proba(self, data: Any) -> np.ndarray:
        """Probabilities shaped (rows, classes)."""
        if (scores := self._scores_of_one_text(data)) is not None:
            return probabilities(scores, self.fitted)
        examples = data if isinstance(data, Examples) else self.read(data).warn()
        return _masked(predicted_probabilities(self._operands(examples)[0], self.fitted), examples)

    def decision_function(self, data: Any) -> np.ndarray:
        """Scores shaped (rows, classes), or (rows,) for two classes, where positive means `classes[1]`."""
        if (scores := self._scores_of_one_text(data)) is not None:
            return scores[:, 0] if scores.shape[1] == 1 else scores
        examples = data if isinstance(data, Examples) else self.read(data).warn()
        scores = self.scores(examples)
        return _masked(scores[:, 0] if scores.shape[1] == 1 else scores, examples)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file. If that fails, a file already at `path` is left as it was."""
        write_model(Path(path), self.fitted, self.recipe)

    def __repr__(self) -> str:
        fitted = self.fitted
        return (
            f"<Model: {self.recipe.kind} input, {fitted.coef.shape[1]:,} features, {len(self.classes):,} "
            f"classes, {fitted.settings.loss} loss, C={fitted.settings.C:g}, gap {fitted.gap:.1e}>"
        )


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Nothing in it is run as code."""
    return Model(*read_model(Path(path)))


def _masked(result: np.ndarray, examples: Examples) -> np.ndarray:
    if not examples.unreadable:
        return result
    mask = np.zeros(result.shape, dtype=bool)
    mask[list(examples.unreadable)] = True
    return np.ma.masked_array(result, mask)
