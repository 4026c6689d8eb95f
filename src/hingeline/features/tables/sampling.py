"""Columns that tell how the rows were sampled: each row's weight, its group and its time."""

import numpy as np

from hingeline.base.wording import quoted
from hingeline.errors import InputError
from hingeline.features.tables.categories import level_key
from hingeline.features.tables.roles import guess_role
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.table import Column

# In each function, `labelled` marks the rows whose cells matter.


def read_weights(
    reader: ValueReader, column: Column, labelled: np.ndarray, spelling: Spelling | None = None
) -> tuple[Spelling, np.ndarray]:
    """Training settles the `spelling`."""
    if spelling is None:
        spelling, weights = reader.learn(column, "number")
    else:
        weights = reader.read(column, "number", spelling)
    _refuse(reader, column, labelled & ~(weights >= 0), "is not a weight, which is a number from 0 up")
    weights = np.where(labelled, weights, 0.0)
    if not weights.any():
        raise InputError(f"{reader.table.source}: every weight in column {quoted(column.name)} is 0")
    return spelling, weights


def read_groups(reader: ValueReader, column: Column, labelled: np.ndarray) -> np.ndarray:
    """A code for each row. Spellings of one value share theirs, as those of a category do."""
    _refuse(reader, column, labelled & ~column.filled, "is empty, but every row needs a group")
    texts, codes = column.distinct
    groups: dict[str, int] = {}
    return np.array([groups.setdefault(level_key(text), len(groups)) for text in texts])[codes]


def read_times(reader: ValueReader, column: Column, labelled: np.ndarray) -> np.ndarray:
    """Days since 1970 or, for a count such as a year or a serial number, the number itself."""
    role = "date" if guess_role(reader, column) == "date" else "number"
    times = reader.learn(column, role)[1]
    _refuse(reader, column, labelled & np.isnan(times), "is not a time, which is a date or a number")
    return np.nan_to_num(times)


def _refuse(reader: ValueReader, column: Column, bad: np.ndarray, cause: str) -> None:
    if bad.any():
        raise reader.table.error(column, int(bad.argmax()), cause)
