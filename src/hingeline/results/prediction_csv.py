"""Predictions as UTF-8 CSV that is safe to open in a spreadsheet or print on a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from typing import BinaryIO

import numpy as np

from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.fitted import Fitted
from hingeline.model.answers import best_of, is_confident, with_surer_tags
from hingeline.objective.decisions import predicted_indices, predicted_tags, probabilities
from hingeline.recipes.base import Examples
from hingeline.results.csv_rows import CsvColumn, Picks, as_list, csv_lines

_BLOCK_CELLS = 2**17


def write_predictions(
    file: BinaryIO,
    fitted: Fitted,
    examples: Examples,
    batches: Iterable[np.ndarray],
    *,
    proba: bool = False,
    top: int = 0,
    min_probability: float | None = None,
    separator: str = ",",
    extras: Mapping[str, CsvColumn] | None = None,
    header: bool = True,
    for_terminal: bool = False,
) -> None:
    """Echoed IDs or file names, `prediction`, what else is asked for, and `error` if any row is unreadable.

    Tags are joined by the `separator`. `extras` are more columns, with a cell for each row.
    """
    escape = plain if for_terminal or file.isatty() else str
    names, extras = label_names(fitted.classes), extras or {}
    ranked = ("top", "score") if fitted.sharpness is None else ("top", "score", "p")
    own = [
        "prediction",
        *(f"p({name})" for name in names if proba),
        *(f"{kind}_{rank + 1}" for rank in range(min(top, len(names))) for kind in ranked),
        *extras,
        *(["error"] if examples.unreadable else []),
    ]
    echoed = [f"input {name}" if name in own else name for name in examples.echo]
    runs = _runs(batches, max(1, _BLOCK_CELLS // len(own)))
    first = list(islice(runs, 1))  # before the header, so that a fault in a small file leaves no output
    if header:
        file.write(csv_lines([[name] for name in echoed + own], escape))
    if fitted.is_multilabel and min_probability is not None:
        fitted = with_surer_tags(fitted, min_probability)
    for block, scores in chain(first, runs):
        columns: list[CsvColumn]
        if fitted.is_multilabel:
            tags = replace(predicted_tags(scores, fitted), classes=np.array(names, dtype=object))
            columns = [list(map(separator.join, tags.to_lists()))]
        else:
            columns = [Picks([*names, ""], _answers(scores, fitted, min_probability))]
        if proba:  # in full, so that the largest is still the likeliest class when read back
            columns += list(probabilities(scores, fitted).T)
        if top:
            places, *numbers = best_of(scores, fitted, top)
            parts = [
                [Picks(names, own) for own in places.T],
                *(part.T for part in numbers if part is not None),
            ]
            columns += chain.from_iterable(zip(*parts, strict=True))
        columns += [column[block] for column in extras.values()]
        if examples.unreadable:
            causes = [examples.unreadable.get(row) for row in range(block.start, block.stop)]
            columns = [
                [
                    str(cell) if cause is None else ""
                    for cell, cause in zip(as_list(column), causes, strict=True)
                ]
                for column in columns
            ]
            columns.append([cause or "" for cause in causes])
        file.write(csv_lines([*(column[block] for column in examples.echo.values()), *columns], escape))


def tag_separator(classes: np.ndarray, preferred: Sequence[str] = ()) -> str:
    """One that is in no label, so that joined labels can be read back."""
    names = "\0".join(label_names(classes))
    choices = chain(preferred, ",;|", map(chr, count(ord("¦"))))
    return next(choice for choice in choices if choice not in names)


def _answers(scores: np.ndarray, fitted: Fitted, least: float | None) -> np.ndarray:
    """Positions among the classes, or one past them for no answer."""
    places = predicted_indices(scores, fitted.thresholds)
    if least is None:
        return places
    return np.where(is_confident(probabilities(scores, fitted), places, least), places, len(fitted.classes))


def _runs(batches: Iterable[np.ndarray], step: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Up to `step` rows at a time, with their place in the input."""
    done = 0
    for scores in batches:
        for start in range(0, len(scores), step):
            run = scores[start : start + step]
            yield slice(done, done := done + len(run)), run
