"""Tags as many small one-vs-rest problems that share X. A row's labels in a block are one number's bits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from hingeline.base.arrays import like
from hingeline.base.threads import Team, even_runs, team
from hingeline.data.checks import check_weights, class_factors
from hingeline.data.devices import full_precision
from hingeline.data.rows import MemoryRows
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.fitting.placement import checked, naming_bad_values, placed_rows
from hingeline.objective.columns import Columns
from hingeline.objective.losses import packed_loss
from hingeline.objective.losses.forms import MOST_PACKED
from hingeline.objective.problem import Problem, make_problem
from hingeline.settings import Settings

_REGISTER = 16  # labels: a feature's weights are then one cache line, and a block's stay in the cache

Result = TypeVar("Result")


@dataclass(frozen=True)
class Tagging:
    """`shared` has the rows, their statistics and the threads; its own labels and loss mean nothing."""

    shared: Problem
    tags: Tags
    weights: np.ndarray
    settings: Settings

    @cached_property
    def _rows_by_label(self) -> list[np.ndarray]:
        rows = self.tags.rows[np.argsort(self.tags.indices, kind="stable")]
        return np.split(rows, np.cumsum(self.tags.counts())[:-1])

    def answers(self, weights: np.ndarray) -> np.ndarray:
        """For each label, 1 if all the rows with weight have it, −1 if none has, and otherwise 0."""
        counts = self.tags.counts(weights > 0)
        return (counts == np.count_nonzero(weights)).astype(np.int8) - (counts == 0)

    def open_labels(self, weights: np.ndarray) -> np.ndarray:
        """Those that need a fit, commonest first. An intercept alone answers the others at no cost."""
        order = np.argsort(-self.tags.counts(weights), kind="stable")
        return order[self.answers(weights)[order] == 0] if self.settings.fit_intercept else order

    def blocks(self, labels: np.ndarray) -> list[np.ndarray]:
        """Neighbours go together: labels that are about as common take about as long."""
        # Outside memory, a pass costs about the same for many labels as for few.
        width = MOST_PACKED if self.shared.whole is None else _REGISTER
        if self.settings.class_weight:  # each label weighs the rows in its own way
            width = 1
        return [labels[run] for run in even_runs(len(labels), -(-len(labels) // width))]

    def packed(self, labels: np.ndarray) -> np.ndarray:
        bits = np.zeros(len(self.weights), np.int64)
        for place, label in enumerate(labels):
            bits[self._rows_by_label[label]] |= 1 << place
        return bits

    def problem(self, labels: np.ndarray, weights: np.ndarray, threads: Team) -> Problem:
        shared, bits = self.shared, self.packed(labels)
        if self.settings.class_weight:
            totals = np.bincount(bits, weights, 2)
            weights = weights * class_factors(self.settings.class_weight, np.arange(2), totals)[bits]
        if isinstance(shared.rows, MemoryRows):
            whole = shared.rows.whole
            whole = whole._replace(labels=like(bits, whole.labels), weights=like(weights, whole.weights))
            rows: Any = MemoryRows.of(whole, len(labels), threads)
        else:
            rows = shared.rows.reweighted(weights, bits)
        columns = Columns.of(rows) if self.settings.class_weight else shared.columns
        loss = packed_loss(self.settings.loss, len(labels))
        return replace(shared, rows=rows, loss=loss, columns=columns, team=threads)

    def map(self, work: Callable[[Any, Team], Result], jobs: Sequence[Any]) -> list[Result]:
        """In memory each job has a thread to itself, unless they are too few to keep all busy."""
        threads = self.shared.team
        if self.shared.whole is None or len(jobs) < threads.size:
            return [work(job, threads) for job in jobs]
        return threads.map(lambda job: work(job, Team()), jobs)


@contextmanager
def posed_tags(given: Any, tags: Tags, settings: Settings, sample_weight: Any = None) -> Iterator[Tagging]:
    """The checked rows on the back end that suits X, with threads to fit them."""
    X = checked(given, settings)
    if len(tags) != X.shape[0]:
        raise InputError(f"X has {X.shape[0]:,} rows, but there are labels for {len(tags):,}")
    if not len(tags.classes):
        raise InputError("no row has a label")
    weights = check_weights(sample_weight, len(tags))
    if not weights.any():
        raise InputError("every weight is zero, so there is nothing to learn from")
    if isinstance(sides := settings.class_weight, dict) and not (
        set(sides) <= {0, 1} and all(sides.values())
    ):
        raise InputError(
            "with several labels a row, class_weight is 'balanced' or {0: off, 1: on}, both above 0"
        )
    with team(settings.n_jobs) as threads, full_precision(X):
        width = max(3, min(len(tags.classes), MOST_PACKED))
        rows = placed_rows(X, np.zeros(len(tags), np.int64), weights, width, threads)
        with naming_bad_values(given, X):
            shared = make_problem(rows, 2, settings, threads)
        yield Tagging(shared, tags, weights, settings)
