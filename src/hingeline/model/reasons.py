"""What drove each prediction: the largest parts of its score, which add up with a base and a remainder."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from hingeline.base.arguments import require_count
from hingeline.base.arrays import is_sparse, to_host
from hingeline.base.wording import quoted
from hingeline.data.labels import label_names
from hingeline.data.shards import Shards
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model.predicting import decision_scores
from hingeline.objective.decisions import output_of, predicted_indices
from hingeline.recipes.base import Examples, Recipe

_RUN_VALUES = 1 << 21
_LONGEST_CELL = 80


class Reasons(NamedTuple):
    """For each row, `scores = base + amounts.sum(axis=1) + remainder`, and more speaks for its label."""

    labels: np.ndarray
    scores: np.ndarray  # the first of two classes has the second's, negated
    base: np.ndarray  # the score of a table's average row, or else the intercept
    names: np.ndarray  # (rows, n), the largest in size first; empty where a row has no more
    amounts: np.ndarray
    remainder: np.ndarray

    def as_columns(self, with_labels: bool) -> dict[str, Any]:
        """For a CSV file: lists of texts, and arrays of floats with no negative zero."""
        columns: dict[str, Any] = {"reasons_for": label_names(self.labels)} if with_labels else {}
        columns |= {"score": self.scores + 0.0, "base": self.base + 0.0}
        for rank, (names, amounts) in enumerate(zip(self.names.T, self.amounts.T, strict=True), 1):
            columns |= {f"reason_{rank}": names.tolist(), f"amount_{rank}": amounts + 0.0}
        return columns | {"remainder": self.remainder + 0.0}


@dataclass(frozen=True)
class _Parts:
    """How features add up to reasons: first a table's columns, whole, and then single features."""

    columns: list[str]
    members: Any  # (features, columns), 1 where the feature is that column's
    averages: np.ndarray  # (columns, outputs)
    singles: np.ndarray  # features that a person can read; pieces of words go to the remainder

    @classmethod
    def of(cls, fitted: Fitted, recipe: Any) -> "_Parts":
        owners, averages = np.full(recipe.n_features, -1), {}
        if recipe.kind == "table":
            from hingeline.model.folded import Words, fold
            from hingeline.model.folded.effects import average

            functions = fold(fitted, recipe).functions.items()
            averages = {name: average(each) for name, each in functions if not isinstance(each, Words)}
            places = {name: place for place, name in enumerate(averages)}
            names, widths = zip(*recipe.spans, strict=True)
            owners = np.repeat([places.get(name, -1) for name in names], widths)
        owned = np.flatnonzero(owners >= 0)
        members = csr_matrix((np.ones(len(owned)), (owned, owners[owned])), (len(owners), len(averages)))
        singles = np.flatnonzero((owners < 0) & (recipe.readable() if hasattr(recipe, "readable") else True))
        means = np.reshape(list(averages.values()), (len(averages), len(fitted.intercept)))
        return cls(list(averages), members, means, singles)


def reasons_for(fitted: Fitted, recipe: Recipe, examples: Examples, n: int, label: Any = None) -> Reasons:
    """For each row's predicted class or best tag, unless one `label` is asked for."""
    require_count("n", n)
    parts, wanted = _Parts.of(fitted, recipe), None if label is None else _place_of(label, fitted)
    n_rows, n = examples.X.shape[0], min(n, len(parts.columns) + len(parts.singles))
    labels, scores, base = np.zeros(n_rows, int), np.zeros(n_rows), np.zeros(n_rows)
    chosen, amounts = np.full((n_rows, n), -1), np.zeros((n_rows, n))
    for first, X in _runs(examples.X, len(fitted.intercept)):
        found = decision_scores(X, fitted.coef, fitted.intercept, first_row=first)
        places = _best(found, fitted) if wanted is None else np.full(len(found), wanted)
        for place in np.unique(places).tolist():
            output, sign = output_of(place, fitted)
            rows, averages = np.flatnonzero(places == place), parts.averages[:, output]
            terms = csr_matrix(X[rows], dtype=float)
            terms.data *= fitted.weights_of([output])[0][terms.indices]
            whole = (terms @ parts.members).toarray() - averages
            at = first + rows
            labels[at], scores[at] = place, sign * found[rows, output]
            base[at] = sign * (fitted.intercept[output] + averages.sum())
            chosen[at], amounts[at] = _largest(sign * whole, sign * terms[:, parts.singles], n)
    names = _names(chosen, parts, recipe, examples)
    return Reasons(fitted.classes[labels], scores, base, names, amounts, scores - base - amounts.sum(axis=1))


def _place_of(label: Any, fitted: Fitted) -> int:
    for known, wanted in ((fitted.classes.tolist(), label), (label_names(fitted.classes), str(label))):
        if wanted in known:
            return known.index(wanted)
    raise InputError(f"{quoted(str(label))} is not one of the model's labels")


def _best(scores: np.ndarray, fitted: Fitted) -> np.ndarray:
    return scores.argmax(axis=1) if fitted.is_multilabel else predicted_indices(scores, fitted.thresholds)


def _runs(X: Any, n_outputs: int) -> Iterator[tuple[int, Any]]:
    """Each with the number of its first row."""
    done = 0
    for matrix in X.read() if isinstance(X, Shards) else [X]:
        rows = matrix.tocsr() if is_sparse(matrix) else np.asarray(to_host(matrix))
        step = max(1, _RUN_VALUES // (n_outputs + rows.size // max(1, rows.shape[0])))
        yield from ((done + first, rows[first : first + step]) for first in range(0, rows.shape[0], step))
        done += rows.shape[0]


def _largest(whole: np.ndarray, singles: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and values of each row's `n` largest in size among both, filled up with −1 and 0."""
    places, values = _largest_stored(singles, n)
    places = np.hstack([np.indices(whole.shape)[1], whole.shape[1] + places])
    values = np.hstack([whole, values])
    order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :n]
    places, values = (np.take_along_axis(each, order, axis=1) for each in (places, values))
    return np.where(values == 0, -1, places), values


def _largest_stored(matrix: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    ranks = np.arange(len(rows)) - matrix.indptr[rows]
    kept = ranks < n
    order = np.lexsort((-np.abs(matrix.data), rows))[kept]
    columns, values = np.full((matrix.shape[0], n), -1), np.zeros((matrix.shape[0], n))
    columns[rows[kept], ranks[kept]], values[rows[kept], ranks[kept]] = (
        matrix.indices[order],
        matrix.data[order],
    )
    return columns, values


def _names(chosen: np.ndarray, parts: _Parts, recipe: Recipe, examples: Examples) -> np.ndarray:
    names, cells = np.full(chosen.shape, "", object), getattr(examples, "cells", {})
    for place in np.unique(chosen[(chosen >= 0) & (chosen < len(parts.columns))]).tolist():
        name, (rows, ranks) = parts.columns[place], np.nonzero(chosen == place)
        names[rows, ranks] = _with_values(name, cells[name].take(rows)) if name in cells else name
    is_single = chosen >= len(parts.columns)
    features, codes = np.unique(parts.singles[chosen[is_single] - len(parts.columns)], return_inverse=True)
    names[is_single] = np.array(recipe.feature_names(features.tolist()), object)[codes]
    return names


def _with_values(name: str, column: Any) -> np.ndarray:
    texts, codes = column.distinct
    return np.array([f"{name} = {text[:_LONGEST_CELL] or '(empty)'}" for text in texts], object)[codes]
