"""Ways to hold out rows that are like the data a model will meet: other groups, later times, or a set apart.

Each serves as `cv`, for one label a row and for tags alike.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from hingeline.base.wording import counted
from hingeline.errors import InputError
from hingeline.objective.problem import Problem
from hingeline.tuning.folds import FOLDS, Census, Split, cards_of, dealt_splits, require_folds

_STANDARD_ERRORS = 3  # two would accuse one clean file in forty


@dataclass(frozen=True)
class ByGroup:
    """Folds that keep each group's rows together."""

    groups: np.ndarray
    n_folds: int | None = None

    def splits(self, census: Census, problem: Problem, seed: int) -> list[Split]:
        rows = np.flatnonzero(census.weights)
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        if not groups.any():
            raise InputError("all the rows are in one group, so no group can be held out")
        linked = _linked(groups, census.cards)
        # Chance copies can chain the groups into one that no fold has room for.
        room = max(len(rows) / (self.n_folds or FOLDS), np.bincount(groups).max())
        return dealt_splits(
            linked if np.bincount(linked).max() <= room else groups, census, problem, self.n_folds, seed
        )


@dataclass(frozen=True)
class ByTime:
    """The latest fifth of the rows; or `n_folds` periods, each later than all that it learns from."""

    times: np.ndarray  # numbers
    n_folds: int | None = None

    def splits(self, census: Census, problem: Problem, seed: int) -> list[Split]:
        require_folds(self.n_folds)
        times = self.times
        ordered = np.sort(times[census.weights > 0])
        if ordered[0] == ordered[-1]:
            raise InputError("the rows all have the same time, so none is later")
        count = self.n_folds
        shares = np.array([1 - 1 / FOLDS]) if count is None else np.arange(1, count + 1) / (count + 1)
        # Rows of one time stay together, so each period starts at the nearest change of time.
        changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
        starts = np.unique(
            [ordered[changes[abs(changes - share * len(ordered)).argmin()]] for share in shares]
        )
        return [
            Split(times < start, (times >= start) & (times < stop))
            for start, stop in zip(starts, [*starts[1:], np.inf], strict=True)
        ]


@dataclass(frozen=True)
class SetApart:
    """Rows that are only scored. Even the final fit does not learn from them."""

    is_apart: np.ndarray

    def splits(self, census: Census, problem: Problem, seed: int) -> list[Split]:
        trained, scored = ~self.is_apart, self.is_apart & (census.weights > 0)
        cards = cards_of(census.kinds, census.labels)
        learnt = cards[trained & (census.weights > 0)]
        copied = scored & np.isin(cards, learnt)
        n_copied, n_scored = int(copied.sum()), int(scored.sum())
        if n_copied == n_scored or np.array_equal(census.kinds[scored], census.kinds[trained]):
            raise InputError("the validation rows are copies of the training rows")
        # Rows of few columns meet by chance, as often as the training rows do among themselves.
        by_chance = n_scored * np.mean(np.bincount(learnt)[learnt] > 1)
        largest_error = np.sqrt(n_scored) / 2  # of a count
        if n_copied > by_chance + _STANDARD_ERRORS * largest_error:
            warnings.warn(
                f"{n_copied:,} of {counted(n_scored, 'validation row')} are copies of training rows, "
                "so tuning leaves them out",
                stacklevel=5,
            )
            scored &= ~copied
        return [Split(trained, scored)]


Holding = ByGroup | ByTime | SetApart


def require_two_classes(splits: list[Split], census: Census) -> None:
    """Rows of one class would favour the model that always answers it."""
    if len(present := np.flatnonzero(sum(census.totals(split.scored) for split in splits))) == 1:
        raise InputError(
            f"the rows that can be held out are all of class {census.classes.tolist()[present[0]]!r}, "
            "so they cannot judge a model: two classes must be both held out and learnt from"
        )


def _linked(groups: np.ndarray, cards: np.ndarray) -> np.ndarray:
    """A number shared by the rows of a group, and by groups that have copies of the same row."""
    if cards.max() + 1 == len(cards):
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_groups, n_nodes = groups.max() + 1, groups.max() + cards.max() + 2
    edges = coo_array((np.ones(len(groups), bool), (groups, n_groups + cards)), (n_nodes, n_nodes))
    return connected_components(edges, directed=False)[1][groups]
