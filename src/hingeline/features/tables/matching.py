"""Which column of a new table stands for which column of the training table."""

from collections.abc import Sequence

from hingeline.errors import InputError
from hingeline.readers.tables.table import Column, Table, position_name
from hingeline.text import counted, quoted


def match_columns(
    table: Table, names: Sequence[str], needed: Sequence[str], target: str | None, notes: list[str]
) -> dict[str, Column]:
    """By name; by position only when one of the two tables has no header.

    `names` are all the training columns in order, with the target. An absent column in `needed` is an error.
    """
    trained_with_header = list(names) != [position_name(index) for index in range(len(names))]
    found = {name: column for name in names if (column := table.find(name))} if table.has_header else {}
    absent = [name for name in needed if name not in found]
    if not absent:
        return found
    if table.has_header and trained_with_header:
        listing = ", ".join(map(quoted, absent[:10])) + (" and more" if len(absent) > 10 else "")
        raise InputError(
            f"{table.source}: lacks {counted(len(absent), 'column')} that the model needs: {listing}"
        )
    for order in (names, [name for name in names if name != target]):
        if len(order) == len(table.columns):
            if table.has_header or trained_with_header:
                notes.append("columns were matched by position, as one of the two tables has no header")
            return dict(zip(order, table.columns, strict=True))
    raise InputError(
        f"{table.source}: with no header to go by, the table must have the {len(names)} training columns "
        f"in order, with or without the label; it has {len(table.columns)}"
    )
