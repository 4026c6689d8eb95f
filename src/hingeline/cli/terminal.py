"""Results to standard output, everything else to standard error. Users' text is never acted on."""

import io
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
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(plain(title), justify="left" if position < left else "right")
    for row in rows:
        table.add_row(*map(plain, row))
    text = io.StringIO()
    Console(file=text, width=100_000, color_system=None, markup=False, emoji=False).print(table)
    print("\n".join(line.rstrip() for line in text.getvalue().splitlines()))
