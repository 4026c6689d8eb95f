"""A trained model: a recipe from raw input to features, and a classifier from features to labels."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hingeline.base.arguments import require_count
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.features.model_folder import loading_from
from hingeline.fitted import Fitted
from hingeline.model.answers import Top, best_of, check_min_probability, is_confident, with_surer_tags
from hingeline.model.file import read_model, write_model
from hingeline.model.predicting import (
    decision_scores,
    predicted_probabilities,
    predicted_rows,
    predicted_tag_rows,
    score_batches,
)
from hingeline.objective.decisions import predicted_indices, predicted_tags, probabilities, shares_a_score
from hingeline.readers.text import require_path
from hingeline.recipes.base import Examples, Recipe

if TYPE_CHECKING:
    from hingeline.model.export import Exported
    from hingeline.model.folded.effects import Effect
    from hingeline.model.reasons import Reasons
    from hingeline.model.records import Records

_RECORD_TYPES = (dict, list, tuple, Mapping)  # the first is the quickest to tell


@dataclass(frozen=True, eq=False)
class Model:
    """Predicts from the kind of data it was trained on: an array, a frame, texts, image paths or a file."""

    fitted: Fitted
    recipe: Recipe

    @classmethod
    def from_weights(
        cls,
        coef: Any,
        intercept: Any = 0.0,
        classes: Any = None,
        *,
        feature_names: Sequence[str] | None = None,
        loss: str = "softmax",
        multilabel: bool = False,
    ) -> "Model":
        """From `coef` shaped (classes, features), or (features,) for two classes. It has no certificate.

        With the softmax loss, the scores are taken for log-odds; with any other there are no probabilities.
        """
        from hingeline.model.known import from_known

        return cls(*from_known(coef, intercept, classes, feature_names, loss, multilabel))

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
        elif self._may_be_records(data):
            data = self._records.for_reader(data)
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

    def reduced_scores(
        self, reduce: Callable[[int, Any], Any], examples: Examples, n_jobs: int | None
    ) -> list[Any]:
        """`reduce(first row, scores)` for such runs, on the threads that score them."""
        from hingeline.model.predicting.reducing import reduced_scores

        return reduced_scores(reduce, self._operands(examples)[0], self.fitted, n_jobs)

    def predicted(self, examples: Examples, n_jobs: int | None = None) -> np.ndarray:
        """Each row's position in `classes`, in bounded memory."""
        X, coef, intercept = self._operands(examples)
        thresholds = self.fitted.thresholds
        return predicted_rows(X, coef, intercept if thresholds is None else intercept - thresholds, n_jobs)

    def tags(self, examples: Examples, n_jobs: int | None = None) -> Tags:
        """Each row's labels, where it may have several, in bounded memory."""
        return predicted_tag_rows(self._operands(examples)[0], self.fitted, n_jobs)

    def _batches(self, examples: Examples, n_jobs: int | None = None) -> Iterator[np.ndarray]:
        """At least one, so that no rows give an empty answer of the right shape."""
        if not examples.X.shape[0]:
            return iter([np.zeros((0, len(self.fitted.intercept)))])
        return self.score_batches(examples, n_jobs)

    def _operands(self, examples: Examples) -> tuple[Any, np.ndarray, np.ndarray]:
        found, wanted = examples.X.shape[1], self.fitted.coef.shape[1]
        if found != wanted:
            raise InputError(f"the data gives {found:,} features but the model has weights for {wanted:,}")
        return examples.X, self.fitted.coef, self.fitted.intercept

    @cached_property
    def _records(self) -> "Records":
        from hingeline.model.records import Records

        return Records(self.fitted, self.recipe)

    def _quick_scores(self, data: Any) -> np.ndarray | None:
        """For a few records or a list of one string, with no matrix, which would take most of the time."""
        if type(data) is not list or len(data) != 1 or type(data[0]) is not str:
            return self._records.scores(data) if self._may_be_records(data) else None
        features = getattr(self.recipe, "sole_text", None)
        if features is None or (row := features.one_row(data[0])) is None:
            return None
        (values, columns), W = row, self.fitted.coef.T
        weights = W.take(columns, axis=0) if isinstance(W, np.ndarray) else W[columns]
        return (values @ weights + self.fitted.intercept)[None]

    def _may_be_records(self, data: Any) -> bool:
        has_columns = self.recipe.kind in ("table", "parquet") or getattr(self.recipe, "names", None)
        return bool(has_columns) and (isinstance(data, _RECORD_TYPES) or hasattr(data, "iloc"))

    def predict(self, data: Any, *, min_probability: float | None = None) -> Any:
        """A label for each row. Rows that are unreadable, or less sure than `min_probability`, are masked.

        A model of tags gives each row's labels, in the form that it was trained with.
        """
        fitted = self.fitted
        if min_probability is not None:
            check_min_probability(min_probability, fitted)
            if fitted.is_multilabel:
                fitted = with_surer_tags(fitted, min_probability)
        if (scores := self._quick_scores(data)) is not None:
            if fitted.is_multilabel:
                return predicted_tags(scores, fitted).as_given()
            return self._labels(scores, min_probability)
        examples = data if isinstance(data, Examples) else self.read(data).warn()
        if fitted.is_multilabel:
            return _given_tags(Model(fitted, self.recipe).tags(examples), examples)
        if min_probability is None:
            return _masked(self.classes[self.predicted(examples)], examples)
        answers = [self._labels(scores, min_probability) for scores in self._batches(examples)]
        return _masked(np.ma.concatenate(answers), examples)

    def _labels(self, scores: np.ndarray, min_probability: float | None) -> np.ndarray:
        places = predicted_indices(scores, self.fitted.thresholds)
        if min_probability is None:
            return self.classes[places]
        is_sure = is_confident(probabilities(scores, self.fitted), places, min_probability)
        return np.ma.masked_array(self.classes[places], ~is_sure)

    def top(self, data: Any, k: int = 5) -> Top:
        """Each row's `k` best labels, with their scores and probabilities, in bounded memory."""
        require_count("k", k)
        if (scores := self._quick_scores(data)) is not None:
            best = best_of(scores, self.fitted, k)
            return best._replace(labels=self.classes[best.labels])
        examples = data if isinstance(data, Examples) else self.read(data).warn()
        parts = [best_of(scores, self.fitted, k) for scores in self._batches(examples)]
        places, best_scores, chances = zip(*parts, strict=True)
        return Top(
            _masked(self.classes[np.concatenate(places)], examples),
            _masked(np.concatenate(best_scores), examples),
            None if chances[0] is None else _masked(np.concatenate(chances), examples),
        )

    def predict_proba(self, data: Any) -> np.ndarray:
        """Probabilities shaped (rows, classes). Each tag has its own, so theirs need not add up to 1."""
        if (scores := self._quick_scores(data)) is not None:
            return probabilities(scores, self.fitted)
        examples = data if isinstance(data, Examples) else self.read(data).warn()
        return _masked(predicted_probabilities(self._operands(examples)[0], self.fitted), examples)

    def decision_function(self, data: Any) -> np.ndarray:
        """Scores shaped (rows, classes), or (rows,) for two classes, where positive means `classes[1]`."""
        is_shared = shares_a_score(self.fitted)
        if (scores := self._quick_scores(data)) is not None:
            return scores[:, 0] if is_shared else scores
        examples = data if isinstance(data, Examples) else self.read(data).warn()
        scores = self.scores(examples)
        return _masked(scores[:, 0] if is_shared else scores, examples)

    def reasons(self, data: Any, n: int = 3, *, label: Any = None) -> "Reasons":
        """The `n` columns or words that did most to each row's score for its prediction, or for `label`."""
        from hingeline.model.reasons import Reasons, reasons_for

        examples = data if isinstance(data, Examples) else self.read(data).warn()
        self._operands(examples)
        found = reasons_for(self.fitted, self.recipe, examples, n, label)
        return Reasons(*(_masked(part, examples) for part in found))

    def effects(self) -> list["Effect"]:
        """For a table: each column's curve or table of values, in its own units, the largest effect first."""
        from hingeline.model.folded import fold
        from hingeline.model.folded.effects import effects_of

        return effects_of(fold(self.fitted, self.recipe))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file. If that fails, a file already at `path` is left as it was."""
        write_model(Path(path), self.fitted, self.recipe)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        table: str | None = None,
        dialect: str | None = None,
        classifier_only: bool = False,
        float32: bool = False,
    ) -> "Exported":
        """Write .onnx, or .sql that scores a `table`, once it gives this model's answers on trial rows."""
        from hingeline.model.export import export

        return export(self, Path(path), table, dialect, classifier_only, float32)

    def __repr__(self) -> str:
        fitted, noun = self.fitted, "tags" if self.fitted.is_multilabel else "classes"
        fit = f"C={fitted.settings.C:g}, gap {fitted.gap:.1e}"
        fit = "given weights, no certificate" if fitted.is_given else fit
        return (
            f"<Model: {self.recipe.kind} input, {fitted.coef.shape[1]:,} features, {len(self.classes):,} "
            f"{noun}, {fitted.settings.loss} loss, {fit}>"
        )


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Nothing in it is run as code."""
    with loading_from(Path(path)):
        return Model(*read_model(Path(path)))


def _given_tags(tags: Tags, examples: Examples) -> Any:
    """An unreadable row is None among lists, masked in a dense matrix, and empty in a sparse one."""
    if not examples.unreadable:
        return tags.as_given()
    if tags.form == "lists":
        return [None if row in examples.unreadable else labels for row, labels in enumerate(tags.to_lists())]
    if tags.form == "dense":
        return _masked(tags.to_dense(), examples)
    kept = ~np.isin(tags.rows, list(examples.unreadable))
    return Tags.of_pairs(tags.rows[kept], tags.indices[kept], len(tags), tags.classes).to_sparse()


def _masked(result: np.ndarray, examples: Examples) -> np.ndarray:
    if not examples.unreadable:
        return result
    mask = np.zeros(result.shape, dtype=bool)
    mask[list(examples.unreadable)] = True
    return np.ma.masked_array(result, mask)
