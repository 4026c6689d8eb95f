"""Which rows each fold learns from, and which it is scored on."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arrays import Array, is_sparse, like, namespace
from hingeline.data import matrix
from hingeline.data.block import Block, stacked
from hingeline.errors import InputError
from hingeline.objective.problem import Problem

FOLDS = 5
# One hold-out serves from this many multiplications in a pass and rows outside the largest class.
_LARGE_PASS = 20_000_000
_LARGE_MINORITY = 5_000
_LARGEST_HOLD_OUT = 50_000  # rows outside the largest class
_MOST_HELD_SCORES = 1 << 24
# Past these, equal rows are a pattern that new data will repeat, as with a few categorical columns.
_MOST_COPIES = 20
_FEWEST_DISTINCT_ROWS = 20


class Split(NamedTuple):
    """How many times each row counts, in training and in scoring."""

    trained: np.ndarray
    scored: np.ndarray


@dataclass(frozen=True)
class Census:
    """What dealing rows into folds needs to know about each, on the host."""

    classes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    kinds: np.ndarray  # the same number for rows with the same features
    groups: np.ndarray | None = None  # and for rows that are held out together, as they are alike
    n_variants: int = 1  # of the features, each of which is fitted on every fold

    @classmethod
    def of(cls, problem: Problem, classes: np.ndarray) -> "Census":
        direction = np.random.default_rng(0).standard_normal(problem.shape[0])
        direction = np.divide(direction, np.sqrt(problem.spread), out=0 * direction, where=problem.spread > 0)
        prints, labels, weights = problem.rows.each(partial(_describe, direction)).T
        kinds = np.unique(prints, return_inverse=True)[1]
        return cls(classes, labels.astype(np.intp), weights.copy(), kinds)

    @property
    def unit_weight(self) -> float:
        """The weight of a typical row. Repeating a row and weighting it give the same."""
        return self.weights.sum() / np.count_nonzero(np.bincount(self.kinds, self.weights))

    @property
    def cards(self) -> np.ndarray:
        """For each row with weight, a number that it shares with its copies."""
        rows = np.flatnonzero(self.weights)
        return cards_of(self.kinds[rows], self.labels[rows])

    def totals(self, counts: np.ndarray | int) -> np.ndarray:
        """Each class's weight when the rows are counted so many times."""
        return np.bincount(self.labels, self.weights * counts, len(self.classes))


def _describe(direction: np.ndarray, block: Block) -> Array:
    """Each row's fingerprint, label and weight. A matrix product would round equal rows unequally."""
    xp = namespace(block.weights)
    if is_sparse(block.X):
        prints = matrix.product(block.X, direction[:, None])[:, 0]
    else:
        along = like(direction, block.weights)
        prints = stacked([xp.vecdot(matrix.in_precision(chunk.X, 64), along) for chunk in block.chunks(1)])
    return xp.stack([prints, xp.astype(block.labels, xp.float64), block.weights], axis=1)


def make_splits(cv: Any, census: Census, problem: Problem, seed: int) -> list[Split]:
    """For `cv`: None, a number of folds, index pairs or a `Holding`. Each trains on every class."""
    if hasattr(cv, "splits"):
        splits = cv.splits(census, problem, seed)
    elif cv is None or isinstance(cv, Integral):
        splits = dealt_splits(census.cards, census, problem, None if cv is None else int(cv), seed)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        splits = [given_split(pair, len(census.labels)) for pair in cv]
        if not any(census.totals(split.scored).any() for split in splits):
            raise InputError("cv holds out no row that has any weight")
    else:
        raise InputError(
            f"cv must be None, a number of folds, a splitter or pairs of row indices, not {cv!r}"
        )
    return [split for split in _with_every_class(splits, census) if census.totals(split.scored).any()]


def require_folds(n_folds: int | None) -> None:
    if n_folds is not None and n_folds < 2:
        raise InputError(f"cv must be at least 2 folds, not {n_folds}")


def dealt_splits(
    cards: np.ndarray, census: Census, problem: Problem, n_folds: int | None, seed: int
) -> list[Split]:
    """Shuffle each class's cards and deal them round the folds. Each row with weight is on one of `cards`.

    A card with rows of several classes is of the rarest among them.
    """
    require_folds(n_folds)
    rows = np.flatnonzero(census.weights)
    labels, n_cards = census.labels[rows], int(cards.max()) + 1
    card_labels = rarest_labels(cards, labels, np.bincount(labels), n_cards)
    shuffled = np.random.default_rng(seed).permutation(n_cards)
    places = np.empty(n_cards, np.intp)
    places[shuffled[np.argsort(card_labels[shuffled], kind="stable")]] = np.arange(n_cards)

    n_hands = n_used = min(n_folds or FOLDS, n_cards)
    minority = n_cards - np.bincount(card_labels).max()
    # Away from this computer's memory, even a small pass costs a round trip.
    costly = (
        problem.whole is None or problem.rows.n_values * problem.shape[1] * census.n_variants >= _LARGE_PASS
    )
    if n_folds is None and costly and minority >= _LARGE_MINORITY:
        n_scores = len(rows) * len(census.classes)
        n_hands, n_used = max(FOLDS, minority // _LARGEST_HOLD_OUT, n_scores // _MOST_HELD_SCORES), 1
    hands = np.full(len(census.labels), -1)
    hands[rows] = places[cards] % n_hands
    return [Split(hands != hand, hands == hand) for hand in range(n_used)]


def rarest_labels(owners: np.ndarray, labels: np.ndarray, counts: np.ndarray, n_owners: int) -> np.ndarray:
    """Of each owner's labels, the one with the least count; `len(counts)` if it has none."""
    by_rarity = np.append(np.argsort(counts, kind="stable"), len(counts))
    rarest = np.full(n_owners, len(counts))
    np.minimum.at(rarest, owners, np.argsort(by_rarity)[labels])
    return by_rarity[rarest]


def cards_of(kinds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each row, shared by its copies, and owing nothing to the order of the rows.

    Features that come with several labels are a recurring pattern too. Holding out all rows of a pattern
    would score the model on just what it had never seen, so they are dealt one by one.
    """
    order = np.lexsort((labels, kinds))
    new_kind = np.diff(kinds[order], prepend=-1) != 0
    starts = np.flatnonzero(new_kind)
    sizes = np.diff(starts, append=len(order))
    mixed = labels[order[starts]] != labels[order[starts + sizes - 1]]
    pattern = mixed | (sizes > _MOST_COPIES) | (len(starts) < _FEWEST_DISTINCT_ROWS)
    cards = np.empty(len(order), np.intp)
    cards[order] = np.cumsum(new_kind | np.repeat(pattern, sizes)) - 1
    return cards


def given_split(pair: Any, n_rows: int) -> Split:
    try:
        train, validation = (np.arange(n_rows)[np.asarray(part) if len(part) else []] for part in pair)
        counts = [np.bincount(rows, minlength=n_rows) for rows in (train, validation)]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"cv must give (train, validation) pairs of indices into {n_rows} rows: {error}"
        ) from error
    return Split(*(count.astype(np.min_scalar_type(count.max())) for count in counts))


def _with_every_class(splits: list[Split], census: Census) -> list[Split]:
    """A class that a split would not train on is moved whole into its training rows."""
    moved = np.zeros(len(census.classes), bool)
    mended = []
    for trained, scored in splits:
        missing = census.totals(trained) == 0
        moved |= missing
        mended.append(Split(trained + missing[census.labels], scored * ~missing[census.labels]))
    if moved.any():
        names = [repr(name) for name in census.classes[moved].tolist()]
        listed = ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if names[10:] else "")
        warnings.warn(
            f"too few rows to hold out, so kept in training while tuning: class {listed}", stacklevel=5
        )
    return mended
