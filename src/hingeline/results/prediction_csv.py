"""Predictions as UTF-8 CSV that is safe to open in a spreadsheet or print on a terminal."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np

from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.fitted import Fitted
from hingeline.model.answers import best_of, is_confident, with_surer_tags
from hingeline.objective.decisions import predicted_indices, predicted_tags, probabilities
from hingeline.recipes.base import Examples

_BLOCK_CELLS = 2**17
# Numbers, and the bare signs that some data sets use as labels.
_HARMLESS = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|[+-]+", re.ASCII)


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
    extras: Mapping[str, Sequence[str]] | None = None,
    header: bool = True,
) -> None:
    """Echoed IDs or file names, `prediction`, what else is asked for, and `error` if any row is unreadable.

    Tags are joined by the `separator`. `extras` are more columns of text, with a cell for each row.
    """
    escape = plain if file.isatty() else str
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
        _write_rows(file, [[csv_cell(escape(name)) for name in echoed + own]])

    def safe(texts: Iterable[str]) -> list[str]:
        return [csv_cell(escape(text)) for text in texts]

    cells = np.array(safe(names), dtype=object)
    if fitted.is_multilabel and min_probability is not None:
        fitted = with_surer_tags(fitted, min_probability)
    for block, scores in chain(first, runs):
        if fitted.is_multilabel:
            tags = replace(predicted_tags(scores, fitted), classes=np.array(names, dtype=object))
            columns = [safe(map(separator.join, tags.to_lists()))]
        else:
            columns = [_answers(scores, fitted, cells, min_probability).tolist()]
        if proba:  # in full, so that the largest is still the likeliest class when read back
            columns += probabilities(scores, fitted).T.tolist()
        if top:
            places, *numbers = best_of(scores, fitted, top)
            parts = [part.T.tolist() for part in (cells[places], *numbers) if part is not None]
            columns += chain.from_iterable(zip(*parts, strict=True))
        columns += [safe(column[block]) for column in extras.values()]
        if examples.unreadable:
            causes = [examples.unreadable.get(row) for row in range(block.start, block.stop)]
            columns = [
                [cell if cause is None else "" for cell, cause in zip(column, causes, strict=True)]
                for column in columns
            ]
            columns.append(safe(cause or "" for cause in causes))
        echoes = [safe(column[block]) for column in examples.echo.values()]
        _write_rows(file, zip(*echoes, *columns, strict=True))


def tag_separator(classes: np.ndarray, preferred: Sequence[str] = ()) -> str:
    """One that is in no label, so that joined labels can be read back."""
    names = "\0".join(label_names(classes))
    choices = chain(preferred, ",;|", map(chr, count(ord("¦"))))
    return next(choice for choice in choices if choice not in names)


def _answers(scores: np.ndarray, fitted: Fitted, cells: np.ndarray, least: float | None) -> np.ndarray:
    places = predicted_indices(scores, fitted.thresholds)
    if least is None:
        return cells[places]
    return np.where(is_confident(probabilities(scores, fitted), places, least), cells[places], "")


def csv_cell(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not _HARMLESS.fullmatch(text.strip(" ")) else text


def _runs(batches: Iterable[np.ndarray], step: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Up to `step` rows at a time, with their place in the input."""
    done = 0
    for scores in batches:
        for start in range(0, len(scores), step):
            run = scores[start : start + step]
            yield slice(done, done := done + len(run)), run


def _write_rows(file: BinaryIO, rows: Iterable[Sequence[object]]) -> None:
    # The writer quotes a carriage return only if its own lines end with one, so theirs is taken off after.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    file.write("".join([f"{line[:-2]}\n" for line in lines]).encode(errors="backslashreplace"))
