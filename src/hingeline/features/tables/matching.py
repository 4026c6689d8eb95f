"""A later table's rows and columns, matched to those of the training table."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hingeline.base.wording import counted, quoted
from hingeline.errors import Caution, InputError
from hingeline.features.tables.strays import Judge, recurs, without_strays
from hingeline.readers.tables import ReadOptions, read_table
from hingeline.readers.tables.layout import TOP_ROWS
from hingeline.readers.tables.table import Column, Table, position_name


class Wanted(NamedTuple):
    """A training column. It must be there if the model `knows` its values."""

    role: str
    knows: Callable[[str], bool] | None = None


def read_matching(
    data: Any, wanted: Mapping[str, Wanted], options: ReadOptions | None = None
) -> tuple[Table, dict[str, Column]]:
    return matched(read_table(data, wanted, replace(options or ReadOptions(), by_model=True)), wanted)


def matched(table: Table, wanted: Mapping[str, Wanted]) -> tuple[Table, dict[str, Column]]:
    """Match by name; by position only when one of the two tables has no header."""
    had_header = list(wanted) != [position_name(index) for index in range(len(wanted))]
    names = {column: name for name in wanted if table.has_header and (column := table.find(name))}
    found = set(names.values())
    absent = [name for name in wanted if wanted[name].knows and name not in found]
    listing = ", ".join(map(quoted, absent[:10])) + " and more" * (len(absent) > 10)
    lack = f"{table.source}: lacks {counted(len(absent), 'column')} that the model needs: {listing}"
    if absent and had_header and table.has_header:
        raise InputError(lack)
    if absent:
        names = _by_position(table, wanted, lack if had_header else table.source)
        if had_header or table.has_header:
            table.notes.append(Caution("columns were matched by position, as one table has no header"))

    def role(column: Column) -> str:
        return wanted[names[column]].role if column in names else "ignore"

    def knows(column: Column, text: str) -> bool:
        known = wanted[names[column]].knows if column in names else None
        return known(text) if known else recurs(column, text)

    judge, titles = Judge(role, knows), 0
    may_hide_header = not table.has_header and table.opens_file
    while may_hide_header and titles < min(table.n_rows, TOP_ROWS) and _is_title(table, titles, judge):
        titles += 1
    if may_hide_header and titles < table.n_rows and _is_header(table, titles, judge, had_header):
        if had_header:
            raise InputError(lack)
        titles += 1
    kept = without_strays(table, judge, titles)
    return kept, {names[old]: kept.columns[at] for at, old in enumerate(table.columns) if old in names}


def _by_position(table: Table, wanted: Mapping[str, Wanted], context: str) -> dict[Column, str]:
    widths = [len(table.columns)]
    if not table.is_typed and not table.columns[-1].filled.any():  # a separator may end each line
        widths.append(len(table.columns) - 1)
    for width in widths:
        for absent in ((), ("target",), ("target", "weights", "groups", "time")):
            order = [name for name in wanted if wanted[name].role not in absent]
            if len(order) == width:
                return dict(zip(table.columns, order, strict=False))
    raise InputError(
        f"{context}: with no header to go by, the table must have the {len(wanted)} training "
        f"columns in order, with or without the label; it has {len(table.columns)}"
    )


def _is_title(table: Table, row: int, judge: Judge) -> bool:
    n_filled = sum(bool(column.cell(row)) for column in table.columns)
    return 2 * n_filled < len(table.columns) and not judge.knows_any(table, row)


def _is_header(table: Table, row: int, judge: Judge, had_header: bool) -> bool:
    """One with names that the model does not know."""
    cells = [column.cell(row) for column in table.columns]
    if len(cells) > 2 and cells == [str(index) for index in range(len(cells))]:
        return not had_header  # what pandas calls the columns of an array
    if not all(cells) or judge.knows_any(table, row):
        return False
    return had_header or bool(judge.words_for_quantities(table, row))
