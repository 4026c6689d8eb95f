"""Give examples the weights, groups and times in a table's columns."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from hingeline.errors import Caution, InputError
from hingeline.features.tables.sampling import read_groups, read_times, read_weights
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables.table import Column
from hingeline.recipes.base import Examples


class WeightsColumn(NamedTuple):
    """The one that training had. Later rows are evaluated by it, if they have it."""

    name: str
    spelling: Spelling

    def attach(self, examples: Examples, reader: ValueReader, column: Column, labelled: np.ndarray) -> None:
        try:
            examples.weights = read_weights(reader, column, labelled, self.spelling)[1]
        except InputError as error:
            note_unweighted(examples, error)

    def to_state(self) -> list[Any]:
        return [self.name, asdict(self.spelling)]

    @classmethod
    def from_state(cls, kept: Any) -> "WeightsColumn | None":
        return cls(str(kept[0]), Spelling(**kept[1])) if kept else None


def note_unweighted(examples: Examples, error: InputError) -> None:
    """Predictions do not depend on the weights, so a fault in them stops nothing."""
    examples.notes.append(Caution(f"{error}; so all rows count alike"))


def attach_sampling(
    examples: Examples, reader: ValueReader, columns: Mapping[str, Column], labelled: np.ndarray
) -> WeightsColumn | None:
    """In training. `columns` may have the "weights", the "groups" and the "time"."""
    kept = None
    if column := columns.get("weights"):
        spelling, examples.weights = read_weights(reader, column, labelled)
        kept = WeightsColumn(column.name, spelling)
    if column := columns.get("groups"):
        examples.groups = read_groups(reader, column, labelled)
    if column := columns.get("time"):
        examples.times = read_times(reader, column, labelled)
    return kept
