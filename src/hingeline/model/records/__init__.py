"""Records as a web handler has them: a dict, a list of dicts, or a Series."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hingeline.errors import Caution
from hingeline.fitted import Fitted
from hingeline.model.folded.pieces import column_names, in_pieces
from hingeline.model.records.cells import NotPlain
from hingeline.model.records.fields import aligned, records_in
from hingeline.model.records.scoring import RecordScorer

_MOST_RECORDS = 1000  # past this, the table's reader repays its start


class Records:
    """One model's way with records."""

    def __init__(self, fitted: Fitted, recipe: Any) -> None:
        self._fitted, self._recipe = fitted, recipe
        self._names = column_names(recipe)
        self._is_one_text = getattr(recipe, "sole_text", None) is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self._fitted, self._recipe)

    @cached_property
    def _scorer(self) -> RecordScorer | None:
        columns = in_pieces(self._fitted, self._recipe)
        return columns and RecordScorer(columns)

    def _records(self, data: Any) -> Sequence[Any] | None:
        return records_in(data, self._names, self._is_one_text) if self._names else None

    def _aligned(self, records: Sequence[Any], place: int) -> Mapping[str, Any]:
        title = f"record {place + 1}" if len(records) > 1 else "the record"
        return aligned(records[place], self._names or (), title)

    def for_reader(self, data: Any) -> Any:
        """A list of records that each have every field; or the data itself, if it is something else."""
        if not (records := self._records(data)):
            return data
        return [self._aligned(records, place) for place in range(len(records))]

    def scores(self, data: Any) -> np.ndarray | None:
        """For a few records whose cells are all plain. The reader gives the same, but for its float32."""
        records = self._records(data)
        if records is None or len(records) > _MOST_RECORDS or (scorer := self._scorer) is None:
            return None
        scores, notes = np.empty((len(records), len(self._fitted.intercept))), list[str]()
        try:
            for place, record in enumerate(records):
                try:
                    # A defaultdict would make up its absent fields.
                    scores[place] = scorer(record if type(record) is dict else {}, notes)
                except KeyError:
                    notes.clear()
                    scores[place] = scorer(self._aligned(records, place), notes)
                if notes and len(records) > 1:  # the reader counts such cells, and judges by their share
                    return None
        except NotPlain:
            return None
        for note in notes:
            if isinstance(note, Caution):
                warnings.warn(str(note), stacklevel=4)
        return scores
