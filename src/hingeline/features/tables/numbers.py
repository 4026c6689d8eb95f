"""Named columns of a table as they are, for a model that was fitted on a data frame of numbers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hingeline.features.tables.matching import match_columns
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables import read_table


def read_numbers(path: Path, names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """The matrix, and notes for the user. Such a model has nothing to put in a gap, so that is an error."""
    table = read_table(path, names)
    found = match_columns(table, names, names, None, table.notes)
    reader = ValueReader(table)
    X = np.column_stack([reader.numbers(found[name]).numbers for name in names])
    if len(gaps := np.argwhere(np.isnan(X))):
        row, position = gaps[0].tolist()
        raise table.error(found[names[position]], row, "is not a number")
    return X, table.notes
