"""What a user asks of training beyond the fit's settings: how to validate, and how to decide."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.base.arguments import require_count
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.objective.goals import Goal
from hingeline.recipes.base import Examples

_WAYS_TO_VALIDATE = ("groups", "time", "validation")


@dataclass(frozen=True)
class Plan:
    tuned: bool = True
    cv: Any = None
    scoring: Any = None
    positive: Any = None  # a label
    goal: Goal | None = None
    max_columns: int | None = None
    # The file or column given as the "data", "weights", "groups", "time" or "validation"; None for an array.
    sources: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        *,
        tuned: bool,
        cv: Any,
        scoring: Any,
        positive: Any,
        threshold: Any,
        max_columns: Any,
        **given: Any,
    ) -> "Plan":
        """Checked as far as it can be before the data is read."""
        goal = None if threshold is None else Goal.parse(threshold)
        sources = {name: _name(name, value) for name, value in given.items() if value is not None}
        return cls(tuned, cv, scoring, positive, goal, max_columns, sources)

    def __post_init__(self) -> None:
        if self.max_columns is not None:
            require_count("max_columns", self.max_columns)
        if len(ways := [name for name in _WAYS_TO_VALIDATE if name in self.sources]) > 1:
            raise InputError(f"{' and '.join(ways)} are different ways to hold rows out: give one of them")
        if not self.holds_out and (self.cv is not None or self.scoring is not None):
            raise InputError("cv and scoring govern tuning, which a fixed C turns off")
        if self.way == "validation" and self.cv is not None:
            raise InputError("validation data takes the place of cv: give one of them")
        if self.way and not (self.cv is None or isinstance(self.cv, Integral)):
            raise InputError(f"with {self.way}, cv must be a number of folds")

    @property
    def way(self) -> str | None:
        return next((name for name in _WAYS_TO_VALIDATE if name in self.sources), None)

    @property
    def holds_out(self) -> bool:
        return self.tuned or self.way is not None or (self.goal is not None and self.goal.needs_held_out_rows)

    def cv_for(self, examples: Examples, rows: np.ndarray, n_validation: int) -> Any:
        """For these rows of the examples, followed by so many for validation."""
        from hingeline.tuning.holding import ByGroup, ByTime, SetApart

        if n_validation:
            return SetApart(np.arange(len(rows) + n_validation) >= len(rows))
        if (
            examples.held_out is not None
        ):  # features that learnt from the other rows flatter every fold of them
            if self.way:
                raise InputError(
                    f"features that learn from labels cannot go by {self.way}: give validation data"
                )
            unseen = np.isin(rows, examples.held_out)
            return [(np.flatnonzero(~unseen), np.flatnonzero(unseen))]
        if examples.times is not None:
            return ByTime(examples.times[rows], self.cv)
        if examples.groups is not None and (self.cv is None or isinstance(self.cv, Integral)):
            return ByGroup(examples.groups[rows], None if self.cv is None else int(self.cv))
        if not isinstance(self.cv, Iterable) or isinstance(self.cv, str):
            return self.cv
        if examples.images is not None and (listed := examples.images.table_rows):  # in a table of labels
            return _among(listed.rows[rows], self.cv, listed.n_rows)
        return _among(rows, self.cv, examples.X.shape[0]) if len(rows) < examples.X.shape[0] else self.cv

    def provenance(self, fitted: Fitted, target: str | None, n_rows: int) -> dict[str, Any]:
        """Files go by their names alone, so that a model tells nothing of the machine that made it."""
        record: dict[str, Any] = {"data": self.sources.get("data"), "target": target, "rows": n_rows}
        if "weights" in self.sources:
            record["weights"] = {"source": self.sources["weights"]}
        if fitted.curve is not None:
            n_folds, way = fitted.curve.scores.shape[1], self.way
            record["validation"] = {
                "kind": "data" if way == "validation" else way or "random",
                "folds": n_folds,
                "source": self.sources.get(way or ""),
            }
        return record


def _among(rows: np.ndarray, pairs: Iterable[Any], n_rows: int) -> list[list[np.ndarray]]:
    """A user's indices count all the data's rows, and tuning's only those that it is given."""
    from hingeline.tuning.folds import given_split

    places = np.arange(len(rows))
    return [[places.repeat(counts[rows]) for counts in given_split(pair, n_rows)] for pair in pairs]


def is_column(value: Any) -> bool:
    """A name or a position, and not an array."""
    return isinstance(value, str | Integral)


def _name(role: str, value: Any) -> str | None:
    if role not in ("data", "validation"):
        return str(value) if is_column(value) else None
    if not isinstance(value, str | os.PathLike):
        return None
    return "standard input" if str(value) == "-" else Path(value).absolute().name
