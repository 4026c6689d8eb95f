"""The folded form with each curve cut into straight pieces, as records and exports compute it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from hingeline.features.tables.quantities import NumberEncoder
from hingeline.fitted import Fitted
from hingeline.model.folded import fold
from hingeline.model.folded.functions import Lookup, Quantity, Term, Words


@dataclass(frozen=True)
class Pieces:
    """`heights[i] + slopes[i]·(x − anchors[i]) + Σ weights·part(x)`, where `edges[i − 1] < x ≤ edges[i]`."""

    edges: np.ndarray
    anchors: np.ndarray
    heights: np.ndarray  # (pieces, outputs)
    slopes: np.ndarray
    terms: list[Term]  # those that are not straight. Their centres are in `heights`, and their limits idle
    # A number that is used as given has neither.
    encoder: NumberEncoder | None = None
    missing: np.ndarray | None = None

    @classmethod
    def of(cls, quantity: Quantity) -> Self:
        lines = [term for term in quantity.terms if term.part == "value"]
        terms = [term for term in quantity.terms if term.part != "value"]
        edges = np.union1d(quantity.knots, [end for line in lines for end in (line.low, line.high)])
        lefts, rights = np.r_[-np.inf, edges], np.r_[edges, np.inf]
        # A line may reach 1e12 deviations, and its far end would round away the usual values.
        anchors = np.clip(quantity.encoder.median, lefts, rights)
        heights = replace(quantity, terms=lines)(anchors) - sum(term.centre * term.weights for term in terms)
        slopes = np.zeros_like(heights)
        if len(quantity.knots):
            slopes += cls.through(quantity.knots, quantity.scores).slopes[
                np.searchsorted(quantity.knots, rights)
            ]
        for line in lines:
            slopes[(lefts >= line.low) & (rights <= line.high)] += line.weights
        return cls(edges, anchors, heights, slopes, terms, quantity.encoder, quantity.missing)

    @classmethod
    def line(cls, weights: np.ndarray) -> Self:
        return cls(np.zeros(0), np.zeros(1), np.zeros((1, len(weights))), weights[None], [])

    @classmethod
    def through(cls, knots: np.ndarray, scores: np.ndarray) -> Self:
        """A curve that is flat beyond its knots. Where two are equal, it steps."""
        runs = np.diff(knots)[:, None]
        slopes = np.pad(np.diff(scores, axis=0) / np.where(runs > 0, runs, np.inf), ((1, 1), (0, 0)))
        return cls(knots, np.r_[knots[:1], knots], np.vstack([scores[:1], scores]), slopes, [])

    @property
    def at_zero(self) -> np.ndarray:
        """Where each piece's line meets x = 0."""
        return self.heights - self.slopes * self.anchors[:, None]

    @property
    def is_date(self) -> bool:
        return self.encoder is not None and self.encoder.role == "date"


class Columns(NamedTuple):
    intercept: np.ndarray
    functions: dict[str, Lookup | Pieces | Words]


def column_names(recipe: Any) -> list[str] | None:
    """Those that a model needs, if it reads named columns."""
    if recipe.kind == "table":
        return [column.name for _, column in recipe.placed]
    return list(recipe.widths) if recipe.kind == "parquet" else getattr(recipe, "names", None)


def in_pieces(fitted: Fitted, recipe: Any) -> Columns | None:
    """None unless each input is one cell with a name."""
    if recipe.kind == "table":
        functions = fold(fitted, recipe).functions.items()
        cut = {name: Pieces.of(each) if isinstance(each, Quantity) else each for name, each in functions}
        return Columns(fitted.intercept, cut)
    names = column_names(recipe)
    if names is None or len(set(names)) != recipe.n_features:
        return None
    weights = fitted.weights_of(range(len(fitted.intercept))).T
    return Columns(fitted.intercept, dict(zip(names, map(Pieces.line, weights), strict=True)))
