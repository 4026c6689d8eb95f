"""Named columns of a table as they are, for a model that was fitted on a data frame of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hingeline.features.tables.matching import Wanted, read_matching
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.cells import is_quantity


def read_numbers(data: Any, names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """The matrix, and notes for the user. Such a model has nothing to put in a gap, so that is an error."""
    table, found = read_matching(data, dict.fromkeys(names, Wanted("number", is_quantity)))
    reader = ValueReader(table)
    reader.roles = dict.fromkeys(found.values(), "number")
    X = np.column_stack([reader.read(found[name], "number", Spelling()) for name in names])
    for row, position in np.argwhere(np.isnan(X))[:1].tolist():
        raise table.error(found[names[position]], row, "is not a number")
    return X, table.notes
