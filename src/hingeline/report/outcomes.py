"""What became of each class or label, cut to a size that a page can show."""

from typing import NamedTuple

import numpy as np

from hingeline.fitted import Fitted
from hingeline.objective.decisions import probabilities
from hingeline.results.evaluation import Evaluation
from hingeline.results.tag_evaluation import TagEvaluation

MOST_LISTED = 300
MOST_DRAWN = 120
_MOST_CELLS = 1_000
_WITH_COUNTS = 16  # classes in a matrix whose cells have room for their counts
_MOST_CONFUSIONS = 12
_WORST_LABELS = 15
_RECALLS = (0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_FREQUENCIES = ((100, np.inf, "100 or more"), (10, 99, "10 to 99"), (1, 9, "1 to 9"))


class Line(NamedTuple):
    name: str
    rows: int
    recall: float
    precision: float


class Cell(NamedTuple):
    row: int
    column: int
    rows: int
    share: float  # of the true class's rows


class Matrix(NamedTuple):
    names: list[str]
    cells: list[Cell]


class ClassOutcomes(NamedTuple):
    lines: list[Line]  # the lowest recall first
    confusions: list[tuple[str, str, int, float]]
    matrix: Matrix | None  # of all the classes, or of those that are most confused
    overview: Matrix | None  # of more of them, without counts


class LabelOutcomes(NamedTuple):
    worst: list[tuple[Line, float, float]]  # with their misses and false alarms
    lines: list[Line]  # the commonest first
    by_frequency: list[Line]  # `rows` is a number of labels


class Cutoff(NamedTuple):
    chance: float | None
    flagged: float  # the share of all rows
    recall: float
    precision: float
    is_chosen: bool


def class_outcomes(scores: Evaluation) -> ClassOutcomes:
    names, support = scores.classes, scores.support
    pairs = scores.commonest_confusions(MOST_DRAWN)
    matrix = overview = None
    if len(names) <= _WITH_COUNTS:
        matrix = _matrix(scores, np.arange(len(names)))
    elif pairs:  # in order of appearance, so that classes taken for each other are neighbours
        confused = list(dict.fromkeys(place for pair in pairs for place in pair[:2]))
        matrix = _matrix(scores, np.array(confused[:_WITH_COUNTS]))
        overview = _matrix(scores, np.sort(np.argsort(scores.n_right - support, kind="stable")[:MOST_DRAWN]))
    return ClassOutcomes(
        _lines(scores, np.argsort(scores.recall, kind="stable")[:MOST_LISTED]),
        [(names[i], names[j], rows, rows / support[i]) for i, j, rows in pairs[:_MOST_CONFUSIONS]],
        matrix,
        overview,
    )


def label_outcomes(scores: TagEvaluation) -> LabelOutcomes:
    tally, worst = scores.tally, scores.worst(_WORST_LABELS)
    missed, added = ((each - tally.right)[worst].tolist() for each in (tally.actual, tally.predicted))
    groups = []
    for least, most, name in _FREQUENCIES:
        if len(places := np.flatnonzero((least <= scores.support) & (scores.support <= most))):
            right, actual, given = (
                each[places].sum() for each in (tally.right, tally.actual, tally.predicted)
            )
            groups.append(Line(name, len(places), right / (actual or np.nan), right / (given or np.nan)))
    commonest = np.argsort(-scores.support, kind="stable")[:MOST_LISTED]
    return LabelOutcomes(
        list(zip(_lines(scores, worst), missed, added, strict=True)), _lines(scores, commonest), groups
    )


def cutoffs(fitted: Fitted, scores: Evaluation) -> list[Cutoff]:
    """The model's own, among others that would find more or fewer."""
    if (curves := scores.curves) is None or (positive := scores.positive) is None:
        return []
    tally, total = scores.tally, scores.tally.actual.sum()
    found = [
        Cutoff(
            _chance_at(fitted, positive, curves.scores[at] * (1 if positive else -1)),
            (curves.hits[at] + curves.false_alarms[at]) / total,
            curves.recall[at],
            curves.precision[at],
            False,
        )
        for at in np.unique(np.searchsorted(curves.recall, _RECALLS))
        if abs(curves.recall[at] - tally.recall[positive]) > 0.02  # or it would repeat the model's own
    ]
    chance = own_cutoff(fitted, positive)
    own = tally.predicted[positive] / total, tally.recall[positive], tally.precision[positive]
    return sorted([*found, Cutoff(chance, *own, True)], key=lambda cutoff: cutoff.flagged)


def own_cutoff(fitted: Fitted, place: int) -> float | None:
    return _chance_at(fitted, place, 0.0 if fitted.thresholds is None else fitted.thresholds[0])


def _chance_at(fitted: Fitted, place: int, score: float) -> float | None:
    """Of one of two classes, if the model has probabilities."""
    return (
        None
        if fitted.sharpness is None
        else float(probabilities(np.array([[score]], float), fitted)[0, place])
    )


def _lines(scores: Evaluation | TagEvaluation, places: np.ndarray) -> list[Line]:
    columns = (each[places].tolist() for each in (scores.support, scores.recall, scores.precision))
    return list(map(Line, (scores.classes[place] for place in places), *columns))


def _matrix(scores: Evaluation, places: np.ndarray) -> Matrix:
    counts, support = scores.confusion_among(places), scores.support[places]
    # Only the largest cells of a noisy matrix, whose size would grow as the square of the classes.
    least = max(1, np.sort(counts, axis=None)[-_MOST_CELLS:][0] + (counts.size > _MOST_CELLS))
    cells = [
        Cell(row, column, int(counts[row, column]), float(counts[row, column] / support[row]))
        for row, column in np.argwhere((counts >= least) | (np.diag(counts.diagonal()) > 0)).tolist()
    ]
    return Matrix([scores.classes[place] for place in places], cells)
