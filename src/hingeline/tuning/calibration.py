"""Temperature scaling (Guo et al. 2017): one positive factor on the scores, so no prediction changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hingeline.objective.decisions import predicted_indices
from hingeline.objective.metrics import Ranking, Tally

_MOST_STEPS = 60
_CHUNK_SCORES = 1 << 16


@dataclass(frozen=True)
class HeldOut:
    """A fold's scores on the rows that it did not learn from."""

    deficits: np.ndarray  # (classes, rows): how far each score is below its row's highest, negated
    labels: np.ndarray
    weights: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "HeldOut":
        logits = (
            np.vstack([0 * scores.T, scores.T]) if scores.shape[1] == 1 else np.ascontiguousarray(scores.T)
        )
        deficits = (logits - logits.max(axis=0)).astype(np.float32)
        return cls(deficits, labels, weights, predicted_indices(scores))

    @property
    def right(self) -> np.ndarray:
        return self.predicted == self.labels

    @property
    def own(self) -> np.ndarray:
        """The deficit of each row's true class."""
        return self.deficits[self.labels, np.arange(len(self.labels))]

    @property
    def tally(self) -> Tally:
        return Tally.of(self.labels, self.predicted, self.weights, len(self.deficits))

    def scores_for(self, positive: int) -> np.ndarray:
        """Of two classes, the score that speaks for this one."""
        return self.deficits[positive] - self.deficits[1 - positive]

    def ranking(self, positive: int) -> Ranking | None:
        return Ranking.of(self.scores_for(positive), self.labels == positive, self.weights)

    @property
    def entropy(self) -> float:
        """The log loss of knowing only how common each class is."""
        shares = np.bincount(self.labels, self.weights) / self.weights.sum()
        return float(-shares[shares > 0] @ np.log(shares[shares > 0]))

    def log_loss(self, sharpness: float) -> float:
        return self.log_loss_and_variance(sharpness)[0]

    def log_loss_and_variance(self, sharpness: float) -> tuple[float, float]:
        """The weighted mean and variance of the rows' losses."""
        costs = np.log(np.exp(sharpness * self.deficits).sum(axis=0)) - sharpness * self.own
        total = self.weights.sum()
        mean = float(self.weights @ costs / total)
        return mean, float(self.weights @ (costs - mean) ** 2 / total)

    def moments(self, sharpness: float) -> np.ndarray:
        """The weighted sums over rows of the deficits' mean and variance under the probabilities."""
        total = np.zeros(2)
        step = max(64, _CHUNK_SCORES // len(self.deficits))
        for start in range(0, len(self.labels), step):
            deficits = self.deficits[:, start : start + step]
            terms = np.exp(np.maximum(sharpness * deficits, -60))  # tinier numbers are slow to multiply
            mass = terms.sum(axis=0)
            terms *= deficits
            mean = terms.sum(axis=0) / mass
            variance = np.einsum("ki,ki->i", terms, deficits) / mass - mean * mean
            total += np.array([mean, variance]) @ self.weights[start : start + step]
        return total


def best_sharpness(folds: Sequence[HeldOut], unit_weight: float, guess: float = 1.0) -> float:
    """The t that gives softmax(t · scores) the least log loss, which is convex in t.

    As in Platt's method the labels are doubted, by one row's worth in all, so that t stays finite when no
    held-out row is wrong.
    """
    doubt = 1 / (sum(fold.weights.sum() for fold in folds) / unit_weight + 2)
    chance = sum(fold.weights @ fold.deficits.mean(axis=0) for fold in folds)
    target = (1 - doubt) * sum(fold.weights @ fold.own for fold in folds) + doubt * chance
    if not chance < 0:  # every score is the same
        return 1.0
    if target <= chance:  # no better than guessing: all but equal probabilities
        return min(1.0, float(1e-3 * sum(fold.weights.sum() for fold in folds) / -chance))
    low, high, sharpness = 0.0, np.inf, guess
    for _ in range(_MOST_STEPS):
        mean, variance = np.sum([fold.moments(sharpness) for fold in folds], axis=0).tolist()
        low, high = (sharpness, high) if mean < target else (low, sharpness)
        # Newton's method on log(−mean), which is nearly linear in t once the probabilities are sharp.
        step = -mean * np.log(mean / target) / variance if variance > 0 > mean else np.nan
        if abs(step) < 1e-2 * sharpness:
            return float(sharpness + step)
        sharpness = float(sharpness + step)
        if not low < sharpness < high:
            sharpness = 8 * low if high == np.inf else (low + high) / 2 if low else high / 8
    return sharpness
