"""Held-out scores as histograms, which stay small however many (row, label) pairs there are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.fitting.fit import fit
from hingeline.objective.metrics import Ranking
from hingeline.settings import Settings

N_BINS = 256  # one then holds about 1% of the labels that are on
_KNOTS = (0.03, 0.15, 0.4, 0.7, 0.9)  # shares of the labels that are on: the log-odds may bend at each
_CALIBRATION_C = 10.0  # it keeps the log-odds finite where no held-out row is wrong
_LEAST_RISE = 1e-3  # so that probabilities rank labels as scores do
# A label's own F1 curve is blended with this many rows' worth of the curve of all labels.
_SHARED_ROWS = 10


class Bins(NamedTuple):
    low: float
    width: float

    @classmethod
    def spanning(cls, scores: np.ndarray, is_on: np.ndarray) -> "Bins":
        """From the typical score of a label that is off to the highest of those that are on."""
        on, off = (scores[side] if side.any() else scores.ravel() for side in (is_on, ~is_on))
        low = min(np.quantile(off[:: 1 + len(off) // 10_000], 0.05), np.quantile(on, 0.01))
        high = max(np.quantile(on, 0.995), off.max())
        return cls(float(low), float(high - low) / N_BINS or 1.0)

    @property
    def floors(self) -> np.ndarray:
        return self.low + self.width * np.arange(N_BINS)

    @property
    def centres(self) -> np.ndarray:
        return self.floors + self.width / 2

    def counted(self, scores: np.ndarray, is_on: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight in each bin, shaped (labels, off and on, bins). The end bins take all beyond."""
        n_labels = scores.shape[1]
        places = np.clip((scores - self.low) / self.width, 0, N_BINS - 1).astype(np.intp)
        places += N_BINS * (2 * np.arange(n_labels) + is_on)
        counts = np.bincount(places.ravel("F"), np.tile(weights, n_labels), 2 * N_BINS * n_labels)
        return counts.reshape(n_labels, 2, N_BINS)


@dataclass(frozen=True)
class Histograms:
    """Weights count rows: a typical row's is 1."""

    bins: Bins
    counts: np.ndarray  # as `Bins.counted` gives them

    @property
    def pooled(self) -> np.ndarray:
        return self.counts.sum(axis=0, dtype=np.float64)

    @property
    def ranking(self) -> Ranking | None:
        """Of all the pairs."""
        return Ranking.of(np.tile(self.bins.floors, 2), np.arange(2 * N_BINS) >= N_BINS, self.pooled.ravel())

    def calibration(self) -> np.ndarray:
        """Scores over their log-odds: a rising broken line, fitted by logistic regression on ramps."""
        centres, (off, on) = self.bins.centres, self.pooled
        places = np.searchsorted(np.cumsum(on), on.sum() * np.array(_KNOTS))
        knots = centres[np.unique([0, *places, N_BINS - 1])]
        ramps = np.clip((centres[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
        doubt = 0.5 / N_BINS  # half a row on each side, in case there is none
        weights, y = np.concatenate([off, on]) + doubt, np.arange(2 * N_BINS) // N_BINS
        rising = np.ones(len(knots) - 1, bool)
        while True:  # a ramp that would fall is left level
            line = fit(np.tile(ramps * rising, (2, 1)), y, Settings(C=_CALIBRATION_C, n_jobs=1), weights)
            if (rises := line.coef[0] * rising).min() >= 0:
                break
            rising[rises.argmin()] = False
        return np.stack([knots, line.intercept[0] + np.append(0, np.cumsum(rises + _LEAST_RISE))])

    def log_loss(self, calibration: np.ndarray) -> float:
        """For each pair."""
        log_odds = np.interp(self.bins.centres, *calibration)
        return float(np.average(np.logaddexp(0, [log_odds, -log_odds]), weights=self.pooled))

    def entropy(self) -> float:
        """The log loss of knowing only how common each label is."""
        sides = self.counts.sum(axis=2, dtype=np.float64)
        shares = np.divide(sides, sides.sum(axis=1, keepdims=True), out=np.ones_like(sides), where=sides > 0)
        return float(-np.average(np.log(shares), weights=sides))

    def thresholds(self) -> np.ndarray:
        """Those with the best sum of micro- and macro-F1. A rare label leans on the rest."""
        pooled = _from_the_top(self.pooled)
        if not (n_on := pooled[1, 0]):
            return np.zeros(len(self.counts))
        micro_f1, n_labels = _f1(pooled).max(), np.count_nonzero(self.counts[:, 1].any(axis=1))
        cuts = []
        for own in map(_from_the_top, self.counts):
            false_alarms, hits = blended = own + pooled * (_SHARED_ROWS / n_on)
            # To first order, what the label's predictions add to micro-F1, for each of its rows.
            micro_gain = (hits - micro_f1 / 2 * (hits + false_alarms)) / hits[0]
            gain = _f1(blended) / n_labels + micro_gain * own[1, 0] / n_on
            ties = np.flatnonzero(gain >= gain.max() - 1e-9 / n_labels)
            cuts.append(ties[len(ties) // 2])  # which leaves room on both sides
        return self.bins.floors[cuts]

    def outcomes(self, thresholds: np.ndarray) -> np.ndarray:
        """The fields of a `Tally`, at thresholds that lie between bins."""
        flagged = self.bins.centres > thresholds[:, None]
        false_alarms, hits = (self.counts * flagged[:, None, :]).sum(axis=2, dtype=np.float64).T
        return np.array([self.counts[:, 1].sum(axis=1, dtype=np.float64), hits + false_alarms, hits])


def _from_the_top(counts: np.ndarray) -> np.ndarray:
    """The weight in each bin and those above it."""
    return np.cumsum(counts[..., ::-1], axis=-1, dtype=np.float64)[..., ::-1]


def _f1(flagged: np.ndarray) -> np.ndarray:
    """At each cut."""
    false_alarms, hits = flagged
    return 2 * hits / (hits + false_alarms + hits[0])
