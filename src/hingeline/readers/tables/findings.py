"""What is noticed about a table's cells, in a form that adds up over the parts of a long file."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hingeline.base.wording import quoted
from hingeline.errors import InputError

_MOST_CELLS = 16  # of kinds that are texts, which could be endless


class Cell(NamedTuple):
    column: str
    row: int  # from 0
    text: str

    def __str__(self) -> str:
        return f"column {quoted(self.column)}, data row {self.row + 1}: {quoted(self.text)}"


@dataclass
class Finding:
    source: str
    verdict: Callable[["Finding"], str | None]  # on the whole table: a note, or it raises an error
    counts: Counter[str]
    cells: dict[str, Cell]  # the first of each kind; a kind that opens with = is a text

    def add(self, later: "Finding", first_row: int) -> None:
        self.counts.update(later.counts)
        for kind, cell in later.cells.items():
            if len(self.cells) < _MOST_CELLS or not kind.startswith("="):
                self.cells.setdefault(kind, cell._replace(row=first_row + cell.row))

    def error(self, kind: str, cause: str) -> InputError:
        return InputError(f"{self.source}: {self.cells[kind]} {cause}")


@dataclass
class Part:
    """Marks a table as a run of a file's rows. Its findings wait for those of the other runs."""

    is_first: bool
    is_last: bool
    earlier: Callable[[], Iterable[Any]]  # reads the tables before this one again
    findings: dict[tuple[str, ...], Finding] = field(default_factory=dict)
