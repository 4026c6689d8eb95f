"""Predictions as UTF-8 CSV that is safe to open in a spreadsheet or print on a terminal."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np

from hingeline.base.wording import plain
from hingeline.data.labels import label_names
from hingeline.fitted import Fitted
from hingeline.objective.decisions import predicted_indices, probabilities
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
    header: bool = True,
) -> None:
    """Echoed IDs or file names, `prediction`, `p(class)` if asked for, and `error` if any is unreadable."""
    escape = plain if file.isatty() else str
    names = label_names(fitted.classes)
    own = [
        "prediction",
        *(f"p({name})" for name in names if proba),
        *(["error"] if examples.unreadable else []),
    ]
    echoed = [f"input {name}" if name in own else name for name in examples.echo]
    runs = _runs(batches, max(1, _BLOCK_CELLS // len(own)))
    first = list(islice(runs, 1))  # before the header, so that a fault in a small file leaves no output
    if header:
        _write_rows(file, [[csv_cell(escape(name)) for name in echoed + own]])

    cells = np.array([csv_cell(escape(name)) for name in names], dtype=object)
    for block, scores in chain(first, runs):
        columns = [cells[predicted_indices(scores)].tolist()]
        if proba:  # in full, so that the largest is still the predicted class when read back
            columns += probabilities(scores, fitted).T.tolist()
        if examples.unreadable:
            causes = [examples.unreadable.get(row) for row in range(block.start, block.stop)]
            columns = [
                [cell if cause is None else "" for cell, cause in zip(column, causes, strict=True)]
                for column in columns
            ]
            columns.append([csv_cell(escape(cause or "")) for cause in causes])
        echoes = [[csv_cell(escape(value)) for value in column[block]] for column in examples.echo.values()]
        _write_rows(file, zip(*echoes, *columns, strict=True))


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
