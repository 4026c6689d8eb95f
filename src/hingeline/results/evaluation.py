"""How well a model does on labelled data, and which features it leans on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hingeline.data.labels import class_indices, label_names
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model import Model
from hingeline.model.answers import check_min_probability
from hingeline.objective.decisions import by_class, probabilities
from hingeline.objective.goals import positive_place
from hingeline.objective.metrics import Ranking, Reliability, Tally, log_loss
from hingeline.recipes.base import Examples
from hingeline.results.by_class import ByClass
from hingeline.results.row_figures import RowFigures, row_figures
from hingeline.results.scored import Coverage, Scored
from hingeline.results.tag_evaluation import evaluate_tags

_MOST_MATRIX_CLASSES = 2_000  # their matrix is 12 MB of JSON, nearly all zeros
_CURVE_POINTS = 400
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Evaluation(ByClass):
    """Predictions against labels. Rows of a class that the model never saw count as errors.

    Counts are of rows. Shares and means weigh the rows, if they have weights. What does not apply is None.
    """

    classes: list[str]  # the model's
    pairs: np.ndarray  # rows of (true class, predicted class, count), for the pairs that occur
    tally: Tally  # of `classes` and then the new ones
    new_classes: dict[str, int]  # with their numbers of rows
    n_rows: int
    n_left_out: int = 0  # unreadable or unlabelled
    is_weighted: bool = False
    positive: int | None = None  # of two classes, the position of the one of interest
    roc_auc: float | None = None
    average_precision: float | None = None
    log_loss: float | None = None
    top_5_accuracy: float | None = None
    coverage: Coverage | None = None
    ranking: Ranking | None = field(default=None, repr=False)
    reliability: Callable[[], Reliability] | None = field(default=None, repr=False)  # only a chart needs it

    @cached_property
    def curves(self) -> Ranking | None:
        """Points of the ROC curve, and of precision against recall."""
        return self.ranking and self.ranking.thinned(_CURVE_POINTS)

    @cached_property
    def calibration(self) -> Reliability | None:
        """Of the positive class, or else of each row's predicted class."""
        return self.reliability() if self.reliability else None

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
    def accuracy(self) -> float:
        return self.tally.accuracy

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that are in the data."""
        return self.tally.balanced_accuracy

    @property
    def majority_baseline(self) -> float:
        """The accuracy of always answering this data's commonest class."""
        return float(self.tally.actual.max() / self.tally.actual.sum())

    @property
    def macro_f1(self) -> float:
        return self.tally.macro_f1

    def commonest_confusions(self, count: int) -> list[tuple[int, int, int]]:
        """Up to `count` of (true class, predicted class, rows), most rows first."""
        true, predicted, rows = self.pairs[self.pairs[:, 0] != self.pairs[:, 1]].T
        top = np.argsort(-rows, kind="stable")[:count]
        return [(int(true[at]), int(predicted[at]), int(rows[at])) for at in top]

    def to_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps`, with None where a score is undefined."""
        scores = ("accuracy", "balanced_accuracy", "majority_baseline", "macro_f1", "top_5_accuracy")
        return {
            **{name: getattr(self, name) for name in (*scores, "roc_auc", "average_precision", "log_loss")},
            "positive": None if self.positive is None else self.classes[self.positive],
            **self._shared_json(),
            "support": self.support.tolist(),
            "confusion": self.confusion.tolist() if len(self.classes) <= _MOST_MATRIX_CLASSES else None,
            "confusion_counts": self.pairs.tolist(),
            "new_classes": self.new_classes,
        }


def evaluate(
    model: Model,
    examples: Examples,
    n_jobs: int | None = None,
    *,
    positive: Any = None,
    min_probability: float | None = None,
) -> Any:
    """Score the model on `model.read(data)`: an `Evaluation`, or for a model of tags a `TagEvaluation`.

    The `positive` class is by default the model's, or if it has none, the rarer in this data.
    """
    if min_probability is not None:
        check_min_probability(min_probability, model.fitted)
    if positive is not None and (model.fitted.is_multilabel or len(model.classes) != 2):
        raise InputError("a positive class needs a model of two classes")
    scored = Scored.of(model, examples, n_jobs)
    if model.fitted.is_multilabel:
        return evaluate_tags(scored, min_probability)
    y = scored.labels()
    true, n_classes = class_indices(model.classes, y), len(model.classes)
    known = true >= 0
    new = np.flatnonzero(~known)
    names, places, counts = np.unique(label_names(y[new]), return_inverse=True, return_counts=True)
    true[new] = n_classes + places
    place = model.fitted.positive
    if n_classes == 2 and (positive is not None or place is None):
        place = positive_place(positive, model.classes, np.bincount(true, scored.weights, 2)[:2])

    # A cluster's files may be out of this computer's reach, and its workers have no labels.
    if getattr(examples.X, "client", None) is not None and min_probability is None:
        rows = RowFigures(model.predicted(examples, n_jobs)[scored.rows])
    else:
        rows = row_figures(scored, true * known, min_probability)
    pairs = _counted_pairs(true, rows.predicted, n_classes)
    if examples.weights is None:
        tally = Tally.of(pairs[:, 0], pairs[:, 1], pairs[:, 2], n_classes)
    else:
        tally = Tally.of(true, rows.predicted, scored.weights, n_classes)
    result = Evaluation(
        classes=label_names(model.classes),
        pairs=pairs[pairs[:, 0] < n_classes],
        tally=tally,
        new_classes={str(names[at]): int(counts[at]) for at in np.argsort(-counts, kind="stable")},
        n_rows=len(true),
        n_left_out=scored.n_left_out,
        is_weighted=examples.weights is not None,
        positive=place,
    )
    return _with_score_measures(result, rows, true, scored, min_probability)


def _counted_pairs(true: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Rows of (true class, predicted class, count). A table of all pairs must not outgrow the rows."""
    codes = true * n_classes + predicted
    if codes.max() < len(codes):
        counts = np.bincount(codes)
        codes, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        codes, counts = np.unique(codes, return_counts=True)
    return np.c_[*np.divmod(codes, n_classes), counts]


def _with_score_measures(
    result: Evaluation, rows: RowFigures, true: np.ndarray, scored: Scored, min_probability: float | None
) -> Evaluation:
    """A new class has no score, so its rows are left out of the log loss and the curves."""
    weights = scored.weights
    known = weights * (true < len(result.classes)) if result.new_classes else weights
    found: dict[str, Any] = {}
    if rows.score is not None:
        score = rows.score if result.positive else -rows.score
        if ranking := Ranking.of(score, true == result.positive, known):
            found = {"roc_auc": ranking.roc_auc, "average_precision": ranking.average_precision}
            found["ranking"] = ranking
    if rows.in_top is not None:
        found["top_5_accuracy"] = float(known @ rows.in_top / weights.sum())
    if rows.own is not None and known.any():
        found["log_loss"] = log_loss(rows.own, known)
        found["reliability"] = partial(_reliability, rows, true, known, scored.model.fitted, result.positive)
    if min_probability is not None:
        answered = weights * rows.answered
        right = float(answered @ (true == rows.predicted) / answered.sum()) if answered.any() else None
        found["coverage"] = Coverage(min_probability, float(answered.sum() / weights.sum()), right)
    return replace(result, **found)


def _reliability(
    rows: Any, true: np.ndarray, weights: np.ndarray, fitted: Fitted, positive: int | None
) -> Reliability:
    if positive is None:
        return Reliability.of(rows.highest, true == rows.predicted, weights, _CALIBRATION_BINS)
    promised = probabilities(rows.score[:, None], fitted)[:, positive]
    return Reliability.of(promised, true == positive, weights, _CALIBRATION_BINS)


def held_out_score(fitted: Fitted) -> float | None:
    """The mean over tuning's folds at the chosen C, if there is one."""
    if fitted.curve is None:
        return None
    scores = fitted.curve.scores[np.abs(fitted.curve.Cs - fitted.settings.C).argmin()]
    return float(np.nanmean(scores)) if np.isfinite(scores).any() else None


def weights_by_class(model: Model) -> dict[str, np.ndarray]:
    coef = model.fitted.weights_of(np.arange(len(model.fitted.intercept)))
    return dict(zip(label_names(model.classes), by_class(coef.T, model.fitted).T, strict=True))


def strongest_features(model: Model, count: int) -> dict[str, list[tuple[str, float]]]:
    """For each class, up to `count` features whose weights speak most for it, strongest first."""
    strongest = {}
    for name, (columns, weights) in zip(label_names(model.classes), _weights_in_use(model), strict=True):
        top = np.flatnonzero(weights > 0)
        if len(top) > count:
            top = np.sort(top[np.argpartition(-weights[top], count - 1)[:count]])
        top = top[np.argsort(-weights[top], kind="stable")]
        names = model.recipe.feature_names(columns[top].tolist())
        strongest[name] = list(zip(names, weights[top].tolist(), strict=True))
    return strongest


def _weights_in_use(model: Model) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each class's columns and their weights. Sparse weights stay sparse."""
    coef = model.fitted.coef
    if isinstance(coef, np.ndarray):
        columns = np.arange(coef.shape[1])
        return ((columns, weights) for weights in weights_by_class(model).values())
    coef = coef.tocsr()
    return zip(np.split(coef.indices, coef.indptr[1:-1]), np.split(coef.data, coef.indptr[1:-1]), strict=True)
