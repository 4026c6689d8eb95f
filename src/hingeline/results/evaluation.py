"""How well a model does on labelled data, and which features it leans on."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.data.labels import class_indices, label_names
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.recipes.base import Examples

_MOST_MATRIX_CLASSES = 2_000  # their matrix is 12 MB of JSON, nearly all zeros


@dataclass(frozen=True)
class Evaluation:
    """Counts of predictions against labels. Rows of a class that the model never saw count as errors."""

    classes: list[str]  # the model's
    pairs: np.ndarray  # rows of (true class, predicted class, count), for the pairs that occur
    n_predicted: np.ndarray  # for each class, rows of new classes included
    new_classes: dict[str, int]  # with their numbers of rows
    n_left_out: int = 0  # unreadable or unlabelled

    @property
    def support(self) -> np.ndarray:
        return self._by_true_class(self.pairs)

    @property
    def n_right(self) -> np.ndarray:
        return self._by_true_class(self.pairs[self.pairs[:, 0] == self.pairs[:, 1]])

    def _by_true_class(self, pairs: np.ndarray) -> np.ndarray:
        return np.bincount(pairs[:, 0], pairs[:, 2], len(self.classes)).astype(np.int64)

    @property
    def confusion(self) -> np.ndarray:
        return self.confusion_among(np.arange(len(self.classes)))

    def confusion_among(self, classes: np.ndarray) -> np.ndarray:
        """Counts, as [true class, predicted class]."""
        places = np.full(len(self.classes), -1)
        places[classes] = np.arange(len(classes))
        counts = np.zeros((len(classes) + 1,) * 2, np.int64)  # the last row and column take the other classes
        counts[places[self.pairs[:, 0]], places[self.pairs[:, 1]]] = self.pairs[:, 2]
        return counts[:-1, :-1]

    @property
    def n_rows(self) -> int:
        return int(self.n_predicted.sum())

    @property
    def accuracy(self) -> float:
        return float(self.n_right.sum() / self.n_rows)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that are in the data."""
        return float(np.nansum(self.recall) / (np.count_nonzero(self.support) + len(self.new_classes)))

    @property
    def majority_baseline(self) -> float:
        """The accuracy of always answering this data's commonest class."""
        return float(max([self.support.max(), *self.new_classes.values()]) / self.n_rows)

    @property
    def precision(self) -> np.ndarray:
        """NaN for a class that was never predicted."""
        return self._share_right(self.n_predicted)

    @property
    def recall(self) -> np.ndarray:
        """NaN for a class that is not in the data."""
        return self._share_right(self.support)

    def _share_right(self, totals: np.ndarray) -> np.ndarray:
        return self.n_right / np.where(totals > 0, totals, np.nan)

    def commonest_confusions(self, count: int) -> list[tuple[int, int, int]]:
        """Up to `count` of (true class, predicted class, rows), most rows first."""
        true, predicted, rows = self.pairs[self.pairs[:, 0] != self.pairs[:, 1]].T
        top = np.argsort(-rows, kind="stable")[:count]
        return [(int(true[at]), int(predicted[at]), int(rows[at])) for at in top]

    def to_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps`, with None where a score is undefined."""
        return {
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "majority_baseline": self.majority_baseline,
            "rows": self.n_rows,
            "left_out": self.n_left_out,
            "classes": self.classes,
            "precision": [None if np.isnan(value) else value for value in self.precision.tolist()],
            "recall": [None if np.isnan(value) else value for value in self.recall.tolist()],
            "support": self.support.tolist(),
            "confusion": self.confusion.tolist() if len(self.classes) <= _MOST_MATRIX_CLASSES else None,
            "confusion_counts": self.pairs.tolist(),
            "new_classes": self.new_classes,
        }


def scored_rows(examples: Examples) -> np.ndarray:
    """The positions of the rows that could be read, less any whose label was left empty."""
    kept = np.ones(examples.X.shape[0], dtype=bool)
    kept[list(examples.unreadable)] = False
    if examples.y is not None and examples.y.dtype == object and len(examples.y) == len(kept):
        kept &= [label is not None for label in examples.y]
    return np.flatnonzero(kept)


def evaluate(model: Model, examples: Examples, n_jobs: int | None = None) -> Evaluation:
    """Score the model on `model.read(data)`."""
    if examples.y is None:
        raise InputError("the data has no labels to compare the predictions with")
    rows = scored_rows(examples)
    if len(rows) == 0:
        raise InputError("the data has no readable rows")
    y = np.asarray(examples.y)[rows]
    true = class_indices(model.classes, y)
    predicted = model.predicted(examples, n_jobs)[rows]
    n_classes, known = len(model.classes), true >= 0
    pairs, counts = np.unique(true[known] * n_classes + predicted[known], return_counts=True)
    return Evaluation(
        classes=label_names(model.classes),
        pairs=np.c_[*np.divmod(pairs, n_classes), counts],
        n_predicted=np.bincount(predicted, minlength=n_classes),
        new_classes=dict(Counter(label_names(y[~known])).most_common()),
        n_left_out=examples.X.shape[0] - len(rows),
    )


def held_out_score(fitted: Fitted) -> float | None:
    """The mean over tuning's folds at the chosen C, if there is one."""
    if fitted.curve is None:
        return None
    scores = fitted.curve.scores[np.abs(fitted.curve.Cs - fitted.settings.C).argmin()]
    return float(np.nanmean(scores)) if np.isfinite(scores).any() else None


def weights_by_class(model: Model) -> dict[str, np.ndarray]:
    """Two classes share one row of weights, which speaks against the first."""
    coef = model.fitted.coef
    return dict(zip(label_names(model.classes), [-coef[0], coef[0]] if len(coef) == 1 else coef, strict=True))


def strongest_features(model: Model, count: int) -> dict[str, list[tuple[str, float]]]:
    """For each class, up to `count` features whose weights speak most for it, strongest first."""
    count = min(count, model.fitted.coef.shape[1])
    strongest = {}
    for name, weights in weights_by_class(model).items():
        top = np.sort(np.argpartition(-weights, count - 1)[:count])
        top = top[np.argsort(-weights[top], kind="stable")]
        top = top[weights[top] > 0]
        strongest[name] = list(
            zip(model.recipe.feature_names(top.tolist()), weights[top].tolist(), strict=True)
        )
    return strongest
