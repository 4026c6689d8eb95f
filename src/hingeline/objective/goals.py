"""The class of interest among two, and the threshold on its score that meets a user's goal."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hingeline.data.labels import class_indices, label_names
from hingeline.errors import InputError
from hingeline.objective.metrics import Ranking

# The top few rows can be all right by luck. Ten is the usual least count for trusting a proportion.
_FEWEST_HITS = 10


class Goal(NamedTuple):
    """The best "f1", a least "precision" or "recall", or a "probability" to flag rows from."""

    kind: str
    value: float = 0.0

    @classmethod
    def parse(cls, given: Any) -> "Goal":
        text = str(given).strip().lower()
        if text == "f1":
            return cls("f1")
        kind, _, number = (part.strip() for part in text.rpartition("="))
        try:
            value = float(given if isinstance(given, Real) else number)
        except ValueError:
            value = np.nan
        if not ((kind in ("precision", "recall") and 0 < value <= 1) or (not kind and 0 < value < 1)):
            raise InputError(
                "threshold must be f1, precision=P, recall=R or a probability, with numbers between 0 and 1, "
                f"not {given!r}"
            )
        return cls(kind or "probability", value)

    @property
    def needs_held_out_rows(self) -> bool:
        return self.kind != "probability"

    def __str__(self) -> str:
        return {"f1": "f1", "probability": f"{self.value:g}"}.get(self.kind, f"{self.kind}={self.value:g}")

    def threshold(self, ranking: Ranking, unit_weight: float) -> float:
        """Halfway between the last held-out score that it flags and the next."""
        scores = ranking.scores.astype(np.float64)
        cut = self._cut(ranking, unit_weight)
        return float((scores[cut] + scores[cut + 1]) / 2 if cut + 1 < len(scores) else scores[cut] - 1)

    def _cut(self, ranking: Ranking, unit_weight: float) -> int:
        hits, false_alarms = ranking.hits, ranking.false_alarms
        if self.kind == "f1":
            return int(ranking.f1.argmax())
        wanted = self.value - 1e-12  # sums of weights are rounded
        if self.kind == "recall":  # and whatever more comes with no false alarm
            first = np.argmax(ranking.recall >= wanted)
            return int(np.searchsorted(false_alarms, false_alarms[first], side="right") - 1)
        # Nor can a precision of 99% show in fewer rows than it allows one error in.
        fewest = min(max(_FEWEST_HITS, 1 / (1 - wanted)) * unit_weight, hits[-1])
        precision = np.where(hits >= fewest * (1 - 1e-6), ranking.precision, 0)
        if precision.max() < wanted:
            best = precision.argmax()
            raise InputError(
                f"the threshold {self} cannot be met: the best held-out precision is {precision[best]:.1%}, "
                f"at a recall of {ranking.recall[best]:.1%}. Fewer than {fewest / unit_weight:,.0f} rows "
                "found would be too few to trust"
            )
        return int(np.argmax(hits * (precision >= wanted)))


def positive_place(name: Any, classes: np.ndarray, totals: np.ndarray) -> int:
    """The position among two classes of the one named, or else of the rarer. A tie goes to the second."""
    if name is None:
        return int(totals[1] <= totals[0])
    place = int(class_indices(classes, [name])[0])
    if place < 0:
        first, second = label_names(classes)
        raise InputError(f"the positive class must be {first!r} or {second!r}, not {name!r}")
    return place
