"""The rows that a fit is given: the readable ones, and after them those of any validation data."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse, to_host
from hingeline.base.wording import counted
from hingeline.data.checks import check_weights
from hingeline.data.labels import class_indices, list_fault
from hingeline.data.shards import Held, Shards, gathered, joined
from hingeline.data.tags import Tags, joined_tags
from hingeline.errors import InputError
from hingeline.recipes.base import Examples
from hingeline.results.scored import labels_of, scored_rows, tags_of

_MOST_FRACTIONAL_CLASSES = 100
_SAMPLED_LABELS = 10_000


@dataclass(frozen=True)
class TrainingRows:
    X: Any
    y: Any
    weights: np.ndarray | None
    rows: np.ndarray  # their positions in the training data. Any more are for validation

    @classmethod
    def of(cls, examples: Examples) -> "TrainingRows":
        if examples.y is None:
            raise InputError("there are no labels to train on")
        X, y, rows = examples.X, examples.y, scored_rows(examples)
        y = y if isinstance(y, Tags) else np.asarray(y)
        if len(rows) < X.shape[0]:
            X, y = _only_rows(X, rows), y[rows]
        if not isinstance(y, Tags):
            _refuse_measurements(y)
            if y.dtype.kind in "UO" and (fault := list_fault(set(map(str, y[:_SAMPLED_LABELS].tolist())))):
                raise InputError(fault)
        return cls(X, y, None if examples.weights is None else examples.weights[rows], rows)

    @property
    def _weighted_labels(self) -> np.ndarray:
        return self.y if self.weights is None else self.y[self.weights > 0]

    def two_classes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """If there are just two: they, in order, and their weights. Sorting all the labels would be slow."""
        if (
            isinstance(self.y, Tags)
            or self.y.shape != (self.X.shape[0],)
            or not len(y := self._weighted_labels)
        ):
            return None
        others = y[y != y[0]]
        if (
            not len(others)
            or (others != others[0]).any()
            or isinstance(y[0], str) != isinstance(others[0], str)
        ):
            return None
        classes = np.sort(np.concatenate([y[:1], others[:1]]))
        return classes, np.bincount(self.y == classes[1], self.weights)

    def with_validation(self, validation: Examples) -> "TrainingRows":
        if validation.y is None:
            raise InputError("the validation data has no labels")
        rows = scored_rows(validation)
        y: Any
        if isinstance(self.y, Tags):
            y = joined_tags([self.y, tags_of(validation, rows).among(self.y.classes)])
        else:
            classes = np.unique(self._weighted_labels)
            places = class_indices(classes, labels_of(validation, rows))
            rows, y = rows[places >= 0], np.concatenate([self.y, classes[places[places >= 0]]])
            if 0 < len(rows) < len(places):
                unknown = counted(len(places) - len(rows), "validation row")
                warnings.warn(f"tuning leaves out {unknown} of classes that training lacks", stacklevel=4)
        if not len(rows):
            raise InputError("no row of the validation data has a class that training has")
        X = validation.X if len(rows) == validation.X.shape[0] else _only_rows(validation.X, rows)
        weights = None
        if self.weights is not None or validation.weights is not None:
            own = check_weights(self.weights, len(self.rows))
            theirs = (
                np.full(len(rows), own.mean()) if validation.weights is None else validation.weights[rows]
            )
            weights = np.concatenate([own, theirs])
        return replace(self, X=_stacked(self.X, X), y=y, weights=weights)


def attach(examples: Examples, weights: Any, groups: Any, time: Any) -> None:
    """Give the examples these arrays, each with an entry for every row, or None."""
    n_rows, given = examples.X.shape[0], {"weights": weights, "groups": groups, "time": time}
    if examples.images is not None:
        given = {name: examples.images.by_photo(name, values) for name, values in given.items()}
    weights, groups, time = given.values()
    for name, values in given.items():
        if values is not None and np.shape(values) != (n_rows,):
            raise InputError(
                f"{name} must be a column's name or have one entry for each of the {n_rows:,} rows that were "
                f"read, not the shape {np.shape(values)}"
            )
    if weights is not None:
        examples.weights = check_weights(weights, n_rows)
    if groups is not None:
        examples.groups = _ranks("groups", groups)
    if time is not None:
        examples.times = _ranks("time", time)


def _ranks(name: str, given: Any) -> np.ndarray:
    """Whole numbers that are equal where the values are, and in their order."""
    import pyarrow as pa

    try:
        values = pa.array(np.asarray(given), from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"{name} must hold values of one type: {error}") from error
    if values.null_count:
        row = values.is_null().index(True).as_py()
        raise InputError(f"{name} has no value in row {row} (counting from 0), but every row needs one")
    plain = values.to_numpy(zero_copy_only=False)
    if name == "time" and plain.dtype.kind not in "iufmM":
        raise InputError("time must hold numbers or dates; a table's column of text may be given by its name")
    return np.unique(plain, return_inverse=True)[1]


def _stacked(first: Any, second: Any) -> Any:
    if isinstance(first, Shards):
        return replace(
            first, pieces=[*first.pieces, *(second.pieces if isinstance(second, Shards) else [Held(second)])]
        )
    matrices = [first, *(second.read() if isinstance(second, Shards) else [second])]
    return joined([X if is_sparse(X) else to_host(X) for X in matrices])


def _only_rows(X: Any, rows: np.ndarray) -> Any:
    if not isinstance(X, Shards):
        return (X.tocsr() if is_sparse(X) else X)[rows]
    kept = np.isin(np.arange(X.shape[0]), rows)
    ends = np.cumsum([piece.n_rows for piece in X.pieces])
    pairs = zip(X.read(), np.split(kept, ends[:-1]), strict=True)
    return replace(X, pieces=list(map(Held, gathered(matrix[mask] for matrix, mask in pairs)[0])))


def _refuse_measurements(y: np.ndarray) -> None:
    """Regression data comes in the same formats, and would be fitted with a class for each value."""
    if (
        y.dtype.kind == "f"
        and (y != np.rint(y)).any()
        and (count := len(np.unique(y))) > _MOST_FRACTIONAL_CLASSES
    ):
        raise InputError(
            f"the labels are {count:,} different numbers with fractions: measurements, not classes"
        )
