"""The examples that cost the model most, with what led it astray."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.base.threads import team
from hingeline.data.labels import class_indices, label_names
from hingeline.objective.decisions import probabilities
from hingeline.recipes.base import Examples
from hingeline.report.evidence import Evidence
from hingeline.results.explanation import costliest
from hingeline.results.legible import excerpt
from hingeline.results.tag_explanation import costliest_tagged

_LISTED = 12
_REASONS = 3
_TEXT_SHOWN = 240  # characters
_IDS_SHOWN = 3
_SLIGHT_LOSS = 0.05  # a right answer given with 95%: softmax's loss is never quite 0


class Example(NamedTuple):
    row: int  # from 1
    ids: list[tuple[str, str]]
    labels: list[str]
    predicted: list[str]
    chance: float | None  # of the predicted class
    reasons: list[str]  # for it
    text: str | None
    pictures: list[tuple[str | None, str]]  # the class of a heat map, and a data URI


def hardest(evidence: Evidence) -> list[Example]:
    judge, examples, fitted = evidence.judge, evidence.examples, evidence.model.fitted
    if not evidence.scores.support.any():
        return []
    search = costliest_tagged if fitted.is_multilabel else costliest
    found: Any = search(judge, examples, _LISTED, evidence.n_jobs)
    rows, count = found.rows.tolist(), len(found.rows)
    chances: list[Any] = [None] * count
    reasons: list[list[str]] = [[]] * count
    if fitted.is_multilabel:
        labels, predicted, mapped = found.labels, found.predicted, [found.blamed]
    else:
        mapped = [found.labels, found.predicted]
        labels, predicted = ([[name] for name in label_names(each)] for each in mapped)
        reasons = _reasons(evidence, found.rows)
    places = np.transpose([class_indices(fitted.classes, each) for each in mapped])
    if not fitted.is_multilabel and fitted.sharpness is not None:
        chances = probabilities(found.scores.reshape(count, -1), fitted)[
            np.arange(count), places[:, 1]
        ].tolist()
    pictures = _pictures(evidence, rows, places)
    return [
        Example(
            row=row + 1,
            ids=_ids(examples, row),
            labels=labels[at],
            predicted=predicted[at],
            chance=chances[at],
            reasons=reasons[at],
            text=None if examples.texts is None else excerpt(examples, row, _TEXT_SHOWN),
            pictures=pictures[at],
        )
        for at, row in enumerate(rows)
        # A row of many tags has a large loss even when all are right.
        if set(labels[at]) != set(predicted[at])
        or (found.losses[at] > _SLIGHT_LOSS and not fitted.is_multilabel)
    ]


def _reasons(evidence: Evidence, rows: np.ndarray) -> list[list[str]]:
    examples, X = evidence.examples, evidence.examples.X
    # Streamed rows cannot be looked up, and images get heat maps.
    if examples.images is not None or not (isinstance(X, np.ndarray) or is_sparse(X)):
        return [[] for _ in rows]
    few: Any = Examples(X[rows])
    few.cells = {name: column.take(rows) for name, column in getattr(examples, "cells", {}).items()}
    found = evidence.model.reasons(few, 4 * _REASONS)
    in_favour = (names[amounts > 0] for names, amounts in zip(found.names, found.amounts, strict=True))
    return [list(map(evidence.short, names[:_REASONS])) for names in in_favour]


def _ids(examples: Examples, row: int) -> list[tuple[str, str]]:
    """A file goes by its folder and name, as the rest of its path only tells of this computer."""
    ids = [(name, str(values[row])) for name, values in list(examples.echo.items())[:_IDS_SHOWN]]
    return [
        (name, "/".join(Path(value).parts[-2:]) if name == "file" and Path(value).is_absolute() else value)
        for name, value in ids
    ]


def _pictures(evidence: Evidence, rows: list[int], places: np.ndarray) -> list[list[tuple[str | None, str]]]:
    if evidence.examples.images is None:
        return [[] for _ in rows]
    from hingeline.report.pictures import photo_and_maps

    def of_row(at: int) -> list[tuple[str | None, str]]:
        asked = list(dict.fromkeys(places[at].tolist()))
        names = [None, *(evidence.scores.classes[place] for place in asked)]
        return list(zip(names, photo_and_maps(evidence, rows[at], asked), strict=False))

    with team(evidence.n_jobs) as threads:
        return threads.map(of_row, range(len(rows)))
