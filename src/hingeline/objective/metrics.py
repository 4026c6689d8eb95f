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
            np.bincount(true, right if weights is None else weights * right, size),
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
        if len(weights) and weights.min() == weights.max() > 0:
            return cls._of_equal_weights(scores, is_positive, float(weights[0]))
        if not (weights @ is_positive and weights @ ~is_positive):
            return None
        order = np.argsort(scores)[::-1]
        order = order[weights[order] > 0]
        scores, is_positive, weights = scores[order], is_positive[order], weights[order]
        cuts = _last_of_ties(scores)
        hits, false_alarms = np.cumsum(weights * is_positive), np.cumsum(weights * ~is_positive)
        return cls(scores[cuts], hits[cuts], false_alarms[cuts])

    @classmethod
    def _of_equal_weights(cls, scores: np.ndarray, is_positive: np.ndarray, each: float) -> "Ranking | None":
        """Sorting values is several times as quick as finding their order."""
        if not 0 < len(positives := np.sort(scores.compress(is_positive))) < len(scores):
            return None
        rising = np.sort(scores)
        hits = np.bincount(np.searchsorted(rising, positives), minlength=len(scores))[::-1].cumsum()
        cuts = _last_of_ties(falling := rising[::-1])
        if len(cuts) < len(scores):
            falling, hits = falling[cuts], hits[cuts]
        return cls(falling, each * hits, each * (cuts + 1 - hits))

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
        hits, false_alarms = self.hits, self.false_alarms
        widths = np.diff(false_alarms)
        twice = false_alarms[0] * hits[0] + np.einsum("i,i", widths, hits[1:] + hits[:-1])
        return float(twice / 2 / hits[-1] / false_alarms[-1])

    @property
    def average_precision(self) -> float:
        return float(np.einsum("i,i", np.diff(self.hits, prepend=0), self.precision) / self.hits[-1])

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
    return float(-np.einsum("i,i", weights, np.log(clipped, out=clipped)) / weights.sum())


def is_in_top(scores: np.ndarray, true: np.ndarray, count: int) -> np.ndarray:
    """Whether each row's class has one of its `count` highest scores. Ties go to the later class."""
    own = scores[np.arange(len(true)), true, None]
    places = _row_counts(scores >= own)
    # Only a tie with an earlier class can still bring a row in.
    rows = np.flatnonzero(places > count)
    ties = scores[rows] == own[rows]
    tied = _row_counts(ties) > 1
    places[rows[tied]] -= _row_counts(ties[tied] & (np.arange(scores.shape[1]) < true[rows[tied], None]))
    return places <= count


def _row_counts(flags: np.ndarray) -> np.ndarray:
    if flags.flags.f_contiguous:
        return flags.sum(axis=1, dtype=np.int32)
    return np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1, dtype=np.intp)


def _last_of_ties(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))


def _shares(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return parts / np.where(totals > 0, totals, np.nan)
