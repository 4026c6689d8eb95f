"""What the report says: plain values for the template, cut to a size that a page can show."""

from typing import Any, NamedTuple

import numpy as np

from hingeline import __version__
from hingeline.data.labels import label_names
from hingeline.fitted import CLASS_WEIGHTED_NOTE
from hingeline.model import Model
from hingeline.recipes.base import Examples
from hingeline.report.charts import gap_chart, tuning_chart
from hingeline.results.evaluation import Evaluation, evaluate, held_out_score, strongest_features
from hingeline.results.explanation import costliest
from hingeline.results.legible import excerpt, legible

MOST_CLASSES = 120  # drawn in the matrix and given a card; those with the most errors are kept
_MOST_CONFUSIONS = 12
_COSTLIEST = 20
_REASONS = 3
_TEXT_SHOWN = 200  # characters


class Cell(NamedTuple):
    row: int
    column: int
    rows: int
    share: float  # of the true class's rows


class Example(NamedTuple):
    row: int  # from 1
    echo: list[str]
    label: str
    predicted: str
    loss: float
    picture: str | None
    reasons: list[str]
    text: str | None


def page_content(model: Model, examples: Examples) -> dict[str, Any]:
    scores = evaluate(model, examples)
    errors = scores.support - scores.n_right
    drawn = np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES])
    names = [scores.classes[index] for index in drawn]
    is_image = model.recipe.kind == "image"
    in_words = legible(model)
    strongest = strongest_features(in_words, 10 if len(names) <= 12 and not is_image else 5)
    return {
        "version": __version__,
        "fitted": model.fitted,
        "recipe": model.recipe.describe(),
        "notes": examples.notes,
        "scores": scores,
        "names": names,
        "cells": _cells(scores, drawn),
        "confusions": _commonest_confusions(scores),
        "classes": _class_rows(scores),
        "class_weighted_note": CLASS_WEIGHTED_NOTE,
        "held_out": held_out_score(model.fitted),
        "tuning": tuning_chart(model.fitted),
        "gap": gap_chart(model.fitted),
        "strongest": {name: strongest[name] for name in names},
        "templates": _templates(model) if is_image else {},
        "is_text": getattr(model.recipe, "sole_text", None) is not None,
        "echo_names": list(examples.echo),
        "costliest": _costliest(model, in_words, examples) if scores.support.any() else [],
    }


def _cells(scores: Evaluation, drawn: np.ndarray) -> list[Cell]:
    counts, support = scores.confusion_among(drawn), scores.support[drawn]
    return [
        Cell(row, column, int(counts[row, column]), float(counts[row, column] / support[row]))
        for row, column in np.argwhere(counts).tolist()
    ]


def _commonest_confusions(scores: Evaluation) -> list[tuple[str, str, int, float]]:
    return [
        (scores.classes[true], scores.classes[predicted], count, count / scores.support[true])
        for true, predicted, count in scores.commonest_confusions(_MOST_CONFUSIONS)
    ]


def _class_rows(scores: Evaluation) -> list[tuple[str, int, float, float]]:
    """Lowest recall first."""
    rows = list(
        zip(
            scores.classes,
            scores.support.tolist(),
            scores.precision.tolist(),
            scores.recall.tolist(),
            strict=True,
        )
    )
    return [rows[index] for index in np.argsort(scores.recall, kind="stable")]


def _templates(model: Model) -> dict[str, str]:
    from hingeline.report.pictures import template_uris

    return template_uris(model)


def _thumbnail(examples: Examples, row: int) -> str | None:
    if examples.images is None:
        return None
    from hingeline.report.pictures import thumbnail_uri

    return thumbnail_uri(examples.images, row)


def _costliest(model: Model, in_words: Model, examples: Examples) -> list[Example]:
    found = costliest(model, examples, _COSTLIEST)
    labels, predicted = label_names(found.labels), label_names(found.predicted)
    return [
        Example(
            row=row + 1,
            echo=[values[row] for values in examples.echo.values()],
            label=labels[at],
            predicted=predicted[at],
            loss=float(found.losses[at]),
            picture=_thumbnail(examples, row),
            reasons=_reasons(in_words, examples, row, int(found.true[at]), found.scores[at]),
            text=None if examples.texts is None else excerpt(examples, row, _TEXT_SHOWN),
        )
        for at, row in enumerate(found.rows.tolist())
    ]


def _reasons(model: Model, examples: Examples, row: int, label: int, scores: np.ndarray) -> list[str]:
    """The row's features that do most to lift the best other class above the labelled one."""
    X, coef = examples.X, model.fitted.coef
    if examples.images is not None or not hasattr(X, "__getitem__"):  # streamed rows cannot be looked up
        return []
    if len(coef) == 1:
        direction = -coef[0] if label else coef[0]
    else:
        direction = coef[np.where(np.arange(len(coef)) == label, -np.inf, scores).argmax()] - coef[label]
    values = X[row : row + 1].toarray()[0] if hasattr(X, "toarray") else np.asarray(X[row])
    pushes = values * direction
    top = np.flatnonzero(pushes > 0)
    top = top[np.argsort(-pushes[top], kind="stable")[:_REASONS]]
    names = model.recipe.feature_names(top.tolist())
    return [f"{name} ↓" if values[index] < 0 else name for name, index in zip(names, top, strict=True)]
