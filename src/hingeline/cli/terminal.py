"""Results to standard output, everything else to standard error. Users' text is never acted on."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hingeline.base.wording import plain
from hingeline.errors import InputError


def say(line: str = "") -> None:
    """One line of a result."""
    print(plain(line))


def say_titled(title: str, lines: Iterable[str]) -> None:
    for place, line in enumerate(filter(None, lines)):
        say(f"{'' if place else title:<12} {line}")


def note(line: str) -> None:
    """One line of progress, warning or error. With nowhere to put it, the work goes on."""
    if sys.stderr is None:  # print would turn to standard output, among the results
        return
    try:
        print(plain(line), file=sys.stderr, flush=True)
    except OSError:
        sys.stderr = None  # or Python would try the line again as it exits, and change the status


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in errors from code that sees only its arrays."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((str(path), str(path.absolute()))):  # it names a shard already
            raise
        raise InputError(f"{path}: {error}") from error


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Aligned columns, never cut to fit: the first `left` to the left, the others to the right."""
    from rich.cells import cell_len  # its tables take a minute over the labels of a large model

    lines = [[plain(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            cell + gap if at < left else gap + cell
            for at, (cell, gap) in enumerate(zip(line, gaps, strict=True))
        ]
        print("  ".join(cells).rstrip())
