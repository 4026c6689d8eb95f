"""What one column adds to the scores. Arrays of scores have the outputs on their last axis."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.curves import Curve
from hingeline.features.tables.quantities import FURTHEST, PARTS, NumberEncoder
from hingeline.features.tables.text import TextEncoder


@dataclass(frozen=True)
class Lookup:
    """A category. `encoder.levels` are its values, and `encoder.place` finds a text among them."""

    encoder: CategoryEncoder
    scores: np.ndarray  # a row for each level, and a last one for every other value

    @classmethod
    def of(cls, encoder: CategoryEncoder, weights: np.ndarray) -> Self:
        return cls(encoder, weights if encoder.pools_rare else np.vstack([weights, 0 * weights[:1]]))

    def __call__(self, places: np.ndarray) -> np.ndarray:
        """For positions among the levels, or −1."""
        return self.scores[places]


class Term(NamedTuple):
    """`weights · (clip(PARTS[part](value, size), low, high) − centre)`."""

    part: str
    size: float
    centre: float
    low: float
    high: float
    weights: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        part = np.clip(PARTS[self.part](values, self.size), self.low, self.high)
        return np.outer(part - self.centre, self.weights)


@dataclass(frozen=True)
class Quantity:
    """A number, or a date in days since 1970: a curve, plus terms. `encoder.spelling` says how it is written.

    The curve is straight between knots and flat beyond them. By default it is all that a number has. The
    terms are a date's cycles, a line that was kept straight, and format 1's logarithm and flag for zero.
    """

    encoder: NumberEncoder
    knots: np.ndarray  # rising; none, or at least two
    scores: np.ndarray  # at the knots
    terms: list[Term]
    flag: np.ndarray  # what a missing value adds to the scores of the median

    @classmethod
    def of(
        cls, encoder: NumberEncoder, weights: np.ndarray, curve: Curve | None, hats: np.ndarray | None
    ) -> Self:
        terms, knots = [], np.array(curve.knots if curve else [])
        for part, mean, scale, own in zip(
            encoder.parts, encoder.means, encoder.scales, weights, strict=False
        ):
            low, high = encoder.ends if part == "value" else (None, None)
            low = mean - FURTHEST * scale if low is None else low
            high = mean + FURTHEST * scale if high is None else high
            terms.append(Term(part, encoder.size, mean, low, high, own / scale))
        scores = np.zeros((len(knots), weights.shape[1]))
        if encoder.flat_ends and encoder.parts[:1] == ["value"]:
            line = terms.pop(0)
            knots = np.union1d(knots, [line.low, line.high])
            scores = line(knots)
        if curve is not None and hats is not None:
            scores += _between(knots, np.array(curve.knots), curve.height * hats)
        return cls(encoder, knots, scores, terms, weights[-1] * encoder.flags_missing)

    @property
    def missing(self) -> np.ndarray:
        """The scores of a missing or unreadable value."""
        return self(np.array([np.nan]))[0]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """NaN is a missing value."""
        gaps = np.isnan(values)
        filled = np.where(gaps, self.encoder.median, values)
        total = np.outer(gaps, self.flag)
        if len(self.knots):
            total += _between(filled, self.knots, self.scores)
        return sum((term(filled) for term in self.terms), total)


def _between(values: np.ndarray, knots: np.ndarray, scores: np.ndarray) -> np.ndarray:
    along = np.interp(values, knots, np.arange(len(knots)))
    before = np.minimum(along.astype(np.intp), len(knots) - 2)
    return scores[before] + (along - before)[:, None] * (scores[before + 1] - scores[before])


@dataclass(frozen=True)
class Words:
    """Free text, whose scores are `encoder.features` times the weights."""

    encoder: TextEncoder
    weights: Any  # (features, outputs); sparse if the model's are


Function = Lookup | Quantity | Words
