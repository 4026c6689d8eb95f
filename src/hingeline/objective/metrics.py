"""Measures of predictions against labels, for tuning and for evaluation. Each equals scikit-learn's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_LEAST_PROBABILITY = np.finfo(np.float64).eps  # scikit-learn's, so that one row cannot cost infinity


@dataclass(frozen=True)
class Tally:
    """For each class or tag, the weight of the rows that have it, are predicted to, and both."""

    actual: np.ndarray
    predicted: np.ndarray
    right: np.ndarray

    @classmethod
    def of(
        cls, true: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, n_classes: int = 0
    ) -> "Tally":
        """From each row's one true and one predicted class."""
        size, right = max(n_classes, true.max() + 1, predicted.max() + 1), true == predicted
        return cls(
            np.bincount(true, weights, size),
            np.bincount(predicted, weights, size),
            np.bincount(true[right], None if weights is None else weights[right], size),
        )

    @property
    def precision(self) -> np.ndarray:
        """NaN for a class that was never predicted."""
        return _shares(self.right, self.predicted)

    @property
    def recall(self) -> np.ndarray:
        """NaN for a class that no row has."""
        return _shares(self.right, self.actual)

    @property
    def f1(self) -> np.ndarray:
        """NaN for a class that no row has or is predicted to have."""
        return _shares(2 * self.right, self.actual + self.predicted)

    @property
    def accuracy(self) -> float:
        return float(self.right.sum() / self.actual.sum())

    @property
    def balanced_accuracy(self) -> float:
        return float(np.nanmean(self.recall))

    @property
    def macro_f1(self) -> float:
        """The mean over the classes that occur."""
        return float(np.nanmean(self.f1))

    @property
    def micro_f1(self) -> float:
        total = self.actual.sum() + self.predicted.sum()
        return float(2 * self.right.sum() / total) if total else 0.0


@dataclass(frozen=True)
class Ranking:
    """Rows in falling order of score, cut after each distinct score. A cut flags the rows above it."""

    scores: np.ndarray  # the lowest that each cut flags
    hits: np.ndarray  # the weight of the positive rows that it flags
    false_alarms: np.ndarray  # and of the others

    @classmethod
    def of(cls, scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray) -> "Ranking | None":
        """None unless there is weight on both sides."""
        if not (weights[is_positive].any() and weights[~is_positive].any()):
            return None
        order = np.argsort(scores)[::-1]
        order = order[weights[order] > 0]
        scores, is_positive, weights = scores[order], is_positive[order], weights[order]
        cuts = np.append(np.flatnonzero(scores[1:] != scores[:-1]), len(scores) - 1)
        hits, false_alarms = np.cumsum(weights * is_positive), np.cumsum(weights * ~is_positive)
        return cls(scores[cuts], hits[cuts], false_alarms[cuts])

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.false_alarms / self.false_alarms[-1]

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / (self.hits + self.false_alarms + self.hits[-1])

    @property
    def roc_auc(self) -> float:
        """The chance that a positive row outscores a negative one. A tie counts half."""
        recall = self.recall
        heights = recall - np.diff(recall, prepend=0) / 2
        return float(np.diff(self.false_positive_rate, prepend=0) @ heights)

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def thinned(self, count: int) -> "Ranking":
        """At most `count` cuts, evenly spaced along the ROC curve, for drawing."""
        length = self.recall + self.false_positive_rate
        kept = np.unique(np.searchsorted(length, np.linspace(length[0], length[-1], count)))
        return Ranking(self.scores[kept], self.hits[kept], self.false_alarms[kept])


class Reliability(NamedTuple):
    """A calibration curve. For each bin: the mean probability, how often it came true, and the weight."""

    promised: np.ndarray
    observed: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, chances: np.ndarray, came_true: np.ndarray, weights: np.ndarray, n_bins: int
    ) -> "Reliability":
        """The bins hold equally many rows, as far as ties allow."""
        bins = np.searchsorted(np.quantile(chances, np.linspace(0, 1, n_bins + 1)[1:-1]), chances)
        totals = np.bincount(bins, weights)
        used = totals > 0
        promised, observed = (np.bincount(bins, weights * each)[used] for each in (chances, came_true))
        return cls(promised / totals[used], observed / totals[used], totals[used])


def log_loss(own_probabilities: np.ndarray, weights: np.ndarray) -> float:
    """From the probability given to each row's true class."""
    clipped = np.clip(own_probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return float(-weights @ np.log(clipped) / weights.sum())


def is_in_top(scores: np.ndarray, true: np.ndarray, count: int) -> np.ndarray:
    """Whether each row's class has one of its `count` highest scores. Ties go to the later class."""
    own = scores[np.arange(len(true)), true, None]
    is_later = np.arange(scores.shape[1]) > true[:, None]
    return np.count_nonzero((scores > own) | ((scores == own) & is_later), axis=1) < count


def _shares(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return parts / np.where(totals > 0, totals, np.nan)
