"""What the evaluations of classes and of tags have in common: each class's measures."""

from typing import Any

import numpy as np

from hingeline.objective.metrics import Tally
from hingeline.results.scored import Coverage


class ByClass:
    """The `tally` is of the model's `classes`, and then of any new ones."""

    classes: list[str]
    tally: Tally
    n_rows: int
    n_left_out: int
    is_weighted: bool
    coverage: Coverage | None

    @property
    def precision(self) -> np.ndarray:
        """NaN for a class that was never predicted."""
        return self.tally.precision[: len(self.classes)]

    @property
    def recall(self) -> np.ndarray:
        """NaN for a class that is not in the data."""
        return self.tally.recall[: len(self.classes)]

    @property
    def f1(self) -> np.ndarray:
        return self.tally.f1[: len(self.classes)]

    def _shared_json(self) -> dict[str, Any]:
        return {
            **(self.coverage._asdict() if self.coverage else {}),
            "rows": self.n_rows,
            "left_out": self.n_left_out,
            "weighted": self.is_weighted,
            "classes": self.classes,
            **{name: _with_nulls(getattr(self, name)) for name in ("precision", "recall", "f1")},
        }


def _with_nulls(values: np.ndarray) -> list[float | None]:
    """For JSON, which has no NaN."""
    return [None if value != value else value for value in values.tolist()]
