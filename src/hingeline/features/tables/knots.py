"""Where a column's curve may bend: at even steps through its rows, and wherever the labels jump."""

import math

import numpy as np

FEWEST_KNOTS = 3
_TAIL = 0.15  # of a step, beyond each end knot: the furthest rows would stretch the last stretch thin
_MOST_JUMPS = 16  # each brings up to four knots
_LEAST_EXPECTED = 0.5  # rows of a class in a run of landmarks; a line may pass below zero


def landmarks_of(ascending: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Values that sum up a sorted column, with its ends and its common values, and the rows nearest each."""
    starts = np.flatnonzero(np.r_[True, ascending[1:] > ascending[:-1]])
    if len(starts) > most:
        chosen = _even_steps(np.diff(starts, append=len(ascending)), most - 2)
        starts = starts[np.unique(np.r_[0, chosen, len(starts) - 1])]
    values = ascending[starts]
    ends = np.searchsorted(ascending, borders(values), side="right")
    return values, np.diff(ends, prepend=0, append=len(ascending))


def borders(landmarks: np.ndarray) -> np.ndarray:
    return landmarks[:-1] + np.diff(landmarks) / 2


def knot_count(counts: np.ndarray) -> int:
    """As for a histogram's bins, the cube root of the rows balances bias and variance.

    Rows at the commonest value tell nothing of the shape elsewhere.
    """
    return max(FEWEST_KNOTS, 1 + round(0.7 * float(counts.sum() - counts.max()) ** (1 / 3)))


def even_knots(counts: np.ndarray, most: int) -> np.ndarray:
    """Positions among the landmarks."""
    return np.arange(len(counts)) if len(counts) <= most else np.unique(_even_steps(counts, most))


def _even_steps(counts: np.ndarray, n_steps: int) -> np.ndarray:
    """At equal steps through the rows. A common value takes one step, however many rows it has."""
    largest = -np.sort(np.partition(-counts, n_steps - 1)[:n_steps])
    shares = (counts.sum() - largest.cumsum() + largest) / np.arange(n_steps, 0, -1)
    reach = np.minimum(counts, shares.min()).cumsum()
    return np.searchsorted(reach, np.linspace(_TAIL, n_steps - _TAIL, n_steps) * (reach[-1] / n_steps))


def with_jumps(knots: np.ndarray, landmarks: np.ndarray, tally: np.ndarray, most: int) -> np.ndarray:
    """Add knots round each run of landmarks whose classes stray from the curve by more than chance.

    `tally` has the rows of each class at each landmark. Such runs are prices, limits and rounded answers.
    """
    size, rows = len(landmarks), tally.sum(axis=1, keepdims=True)
    lengths = 2 ** np.arange(int(math.log2(size)))
    firsts = np.concatenate([np.arange(size - length + 1) for length in lengths])
    ends = firsts + np.repeat(lengths, size - lengths + 1)

    def in_runs(counts: np.ndarray) -> np.ndarray:
        reach = np.vstack([0 * counts[:1], counts.cumsum(axis=0)])
        return reach[ends] - reach[firsts]

    seen, chance = in_runs(tally), by_chance(tally.shape[1] - 1, len(firsts))
    log_seen = np.log(np.maximum(seen, 1))
    for _ in range(_MOST_JUMPS):
        if len(knots) + 4 > most:
            break
        expected = np.maximum(in_runs(rows * _shares_on(knots, landmarks, tally)), _LEAST_EXPECTED)
        deviance = 2 * (seen * (log_seen - np.log(expected)) - seen + expected).sum(axis=1)
        run = int(deviance.argmax())
        more = np.union1d(knots, np.clip(np.add([-1, 0], [[firsts[run]], [ends[run]]]), 0, size - 1))
        if deviance[run] < chance or len(more) == len(knots):
            break
        knots = more
    return knots


def by_chance(freedom: int, n_tests: int) -> float:
    """About the largest of so many χ² statistics, if only chance is at work."""
    surprise = math.log(n_tests)
    return freedom + math.sqrt(freedom * surprise) + 2 * surprise


def _shares_on(knots: np.ndarray, landmarks: np.ndarray, tally: np.ndarray) -> np.ndarray:
    """Each class's share of the rows at each landmark, by least squares along a curve with these knots."""
    along = np.interp(landmarks, landmarks[knots], np.arange(len(knots)))
    hats = np.maximum(1 - np.abs(along[:, None] - np.arange(len(knots))), 0)
    gram = (hats.T * tally.sum(axis=1)) @ hats + 1e-9 * np.eye(len(knots))  # a fold may leave a knot no rows
    return (hats @ np.linalg.solve(gram, hats.T @ tally)).clip(0, 1)
