"""The rows that a model can be judged on, with their labels, weights and scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.model import Model
from hingeline.recipes.base import Examples

Result = TypeVar("Result")


class Coverage(NamedTuple):
    """What is left when doubtful rows get no answer."""

    min_probability: float
    coverage: float  # the share of the rows that are answered
    answered_accuracy: float | None  # the share of the answers that are right


def scored_rows(examples: Examples) -> np.ndarray:
    """The positions of the rows that could be read, less any whose one label was left empty."""
    kept, y = np.ones(examples.X.shape[0], dtype=bool), examples.y
    kept[list(examples.unreadable)] = False
    if y is not None and not isinstance(y, Tags) and y.dtype == object and len(y) == len(kept):
        kept &= [label is not None for label in y]
    return np.flatnonzero(kept)


def labels_of(examples: Examples, rows: np.ndarray) -> np.ndarray:
    """One for each of these rows."""
    if not isinstance(examples.y, Tags):
        labels = np.asarray(examples.y)
        return labels if len(rows) == len(labels) else labels[rows]
    tags = examples.y[rows]
    for at in np.flatnonzero(tags.lengths != 1)[:1]:
        raise InputError(f"row {rows[at] + 1} has {tags.lengths[at]} labels, but training had one a row")
    return tags.classes[tags.indices]


def tags_of(examples: Examples, rows: np.ndarray) -> Tags:
    """Plain labels are taken as one tag a row."""
    if isinstance(examples.y, Tags):
        return examples.y[rows]
    labels = labels_of(examples, rows)
    return Tags.of_labels(labels.astype(str) if labels.dtype == object else labels, np.ones(len(rows), int))


@dataclass(frozen=True)
class Scored:
    """Some of the rows of `examples`, in order. Every array that it gives has an entry for each."""

    model: Model
    examples: Examples
    rows: np.ndarray
    n_jobs: int | None

    @classmethod
    def of(cls, model: Model, examples: Examples, n_jobs: int | None) -> "Scored":
        if examples.y is None:
            raise InputError("the data has no labels to compare the predictions with")
        scored = cls(model, examples, scored_rows(examples), n_jobs)
        if not scored.weights.any():
            raise InputError("every weight is zero" if len(scored.rows) else "the data has no readable rows")
        return scored

    def only(self, kept: np.ndarray) -> "Scored":
        return replace(self, rows=self.rows[kept])

    @property
    def n_left_out(self) -> int:
        return self.examples.X.shape[0] - len(self.rows)

    @cached_property
    def weights(self) -> np.ndarray:
        weights = self.examples.weights
        return np.ones(len(self.rows)) if weights is None else weights[self.rows]

    def labels(self) -> np.ndarray:
        return labels_of(self.examples, self.rows)

    def tags(self) -> Tags:
        return tags_of(self.examples, self.rows)

    def reduced(self, reduce: Callable[[slice, np.ndarray], Result]) -> list[Result]:
        """`reduce(places among these rows, their scores)` for consecutive runs of them, on many threads."""

        def of_run(start: int, scores: np.ndarray) -> list[Result]:
            return [reduce(*run) for run in self._own(start, scores)]

        return list(chain(*self.model.reduced_scores(of_run, self.examples, self.n_jobs)))

    def batches(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The exact scores of consecutive runs of these rows, with their places among them."""
        start = 0
        for scores in self.model.score_batches(self.examples, self.n_jobs):
            yield from self._own(start, scores)
            start += len(scores)

    def _own(self, start: int, scores: np.ndarray) -> list[tuple[slice, np.ndarray]]:
        """Of the scores of a run of all the rows, those that belong to these, if any do."""
        first, last = np.searchsorted(self.rows, [start, start + len(scores)]).tolist()
        own = scores if last - first == len(scores) else scores[self.rows[first:last] - start]
        return [(slice(first, last), own)] if first < last else []

    def costliest(
        self, cost: Callable[[slice, np.ndarray], np.ndarray], count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's cost; and the places and scores of the `count` costliest, the only scores kept."""
        costs = np.zeros(len(self.rows))
        worst, kept = np.zeros(0, dtype=np.intp), np.zeros((0, len(self.model.fitted.intercept)))
        for part, scores in self.batches():
            costs[part] = cost(part, scores)
            rivals = np.argsort(-costs[part], kind="stable")[:count]
            worst, kept = np.concatenate([worst, part.start + rivals]), np.concatenate([kept, scores[rivals]])
            order = np.argsort(-costs[worst], kind="stable")[:count]
            worst, kept = worst[order], kept[order]
        return costs, worst, kept
