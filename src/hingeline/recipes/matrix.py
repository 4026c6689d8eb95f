"""The recipe for input that is numbers already: arrays, frames of numbers, and LIBSVM or array files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hingeline.base.wording import counted
from hingeline.data.dask_arrays import dask_shards, is_dask, paired
from hingeline.data.label_lists import Separator, later_separator, marks_of, stored_separator
from hingeline.data.shards import Shards
from hingeline.errors import Caution, InputError
from hingeline.readers import file_kind, is_records
from hingeline.readers.array_shards import read_matrix
from hingeline.readers.arrays import given_labels
from hingeline.readers.libsvm import SparseRows, read_runs
from hingeline.readers.shard_folders import shard_kind
from hingeline.recipes.base import Examples

# With indices beyond this and few of them in use (hashed features), only those in use get a column.
_ALWAYS_KEPT_INDICES = 2**18


class MatrixRecipe:
    """Passes numbers through unchanged, after making sure that each lands in the column it was trained in."""

    kind: ClassVar[str] = "matrix"

    def __init__(
        self,
        n_features: int,
        feature_names: Sequence[str] | None = None,
        *,
        index_base: int | None = None,
        indices: np.ndarray | None = None,
        label_separator: list[str] | None = None,
    ) -> None:
        """For a LIBSVM file, column j is index `index_base + j`, or `indices[j]` (ascending).

        `label_separator` is None unless the labels are tags.
        """
        self.n_features = int(n_features)
        self.names = None if feature_names is None else [str(name) for name in feature_names]
        self.index_base = index_base
        self.indices = indices
        self.label_separator = label_separator

    @classmethod
    def learn(
        cls,
        data: Any,
        *,
        labels: Any = None,
        label_separator: str | None = None,
        n_jobs: int | None = None,
        streamed: bool = False,
    ) -> tuple[Self, Examples]:
        """The recipe and the examples for a LIBSVM file, array files, or a matrix in memory."""
        recipe, examples = cls._learn(data, labels, label_separator, n_jobs, streamed)
        recipe.label_separator = later_separator(examples.y, label_separator)
        return recipe, examples

    @classmethod
    def _learn(
        cls, data: Any, labels: Any, separator: Separator, n_jobs: int | None, streamed: bool
    ) -> tuple[Self, Examples]:
        if not isinstance(data, Path):
            data, labels = paired(data, labels)
            X = _matrix(data, "X")
            y = None if labels is None else given_labels(labels, X.shape[0], separator)
            return cls(X.shape[1]), Examples(X, y)
        if file_kind(data) != "libsvm":
            X, y = _read_matrix(data, labels, separator, streamed)
            return cls(_matrix(X, data).shape[1]), Examples(X, y)
        runs, y = read_runs(data, n_jobs, separator)
        if (n_values := sum(len(run.indices) for run in runs)) == 0:
            raise InputError(f"{data}: no line has an index:value pair, so this is not LIBSVM data")
        base = min(int(run.indices.min(initial=1)) for run in runs)
        width = max(int(run.indices.max(initial=0)) for run in runs) + 1 - base
        if width > max(_ALWAYS_KEPT_INDICES, n_values):
            used = reduce(np.union1d, (np.unique(run.indices) for run in runs))
            recipe = cls(len(used), index_base=base, indices=used)
        else:
            recipe = cls(width, index_base=base)
        recipe.label_separator = None if separator is None else marks_of(separator)
        return recipe, recipe._from_libsvm(runs, y, data, labels)

    def apply(self, data: Any, *, labels: Path | None = None, n_jobs: int | None = None) -> Examples:
        if is_records(data) and self.names is not None:
            return self._from_table(data, labels)
        if not isinstance(data, str | os.PathLike):
            data = self._by_name(data) if hasattr(data, "columns") else data
            if labels is not None:
                data, labels = paired(data, labels)
            X = self._checked(data, "X")
            return Examples(X, self._labels(labels, X.shape[0]))
        path = Path(data)
        kind = file_kind(path)
        if kind == "libsvm":
            return self._from_libsvm(*read_runs(path, n_jobs, self.label_separator), path, labels)
        if kind == "table" or (kind == "folder" and shard_kind(path) == "parquet"):
            return self._from_table(path, labels)
        if kind in ("image", "text") or (kind == "folder" and not shard_kind(path)):
            raise InputError(f"{path}: this model was trained on numbers, not on images or text")
        X, y = _read_matrix(path, labels, self.label_separator)
        return Examples(self._checked(X, path), y)

    def _labels(self, labels: Any, n_rows: int) -> Any:
        return None if labels is None else given_labels(labels, n_rows, self.label_separator)

    def _from_table(self, data: Any, labels: Path | None) -> Examples:
        """For a model fitted in Python on a frame or an array, and then given the same columns in a file."""
        from hingeline.features.tables.numbers import read_numbers
        from hingeline.readers.tables.table import position_name

        X, notes = read_numbers(
            data, self.names or [position_name(column) for column in range(self.n_features)]
        )
        return Examples(X, self._labels(labels, len(X)), notes=notes)

    def _by_name(self, frame: Any) -> Any:
        is_arrow = hasattr(frame, "column_names")  # its `columns` are the values
        by_name = {str(name): name for name in (frame.column_names if is_arrow else frame.columns)}
        if self.names is None or list(by_name) == self.names:
            return frame
        if absent := [name for name in self.names if name not in by_name]:
            raise InputError(f"the data lacks {counted(len(absent), 'column')} of the model's: {absent[:5]}")
        return frame.select(self.names) if is_arrow else frame[[by_name[name] for name in self.names]]

    def _checked(self, data: Any, source: object) -> Any:
        X = _matrix(data, source)
        if self.indices is not None and hasattr(X, "tocsr") and X.shape[1] != self.n_features:
            X = X.tocsr()  # as wide as the file's largest index
            rows = SparseRows(X.indptr, X.indices.astype(np.int64) + (self.index_base or 0), X.data)
            return self._from_libsvm([rows], None, source, None).X
        if X.shape[1] != self.n_features:
            raise InputError(
                f"{source}: has {counted(X.shape[1], 'column')}, but the model has {self.n_features:,}"
            )
        return X

    def _from_libsvm(self, runs: list[SparseRows], y: Any, source: object, labels: Path | None) -> Examples:
        base = 0 if self.indices is not None else self._base_of(runs, source)
        pieces = [_Lines(run, self.n_features, base, self.indices) for run in runs]
        X: Any = Shards(pieces, self.n_features)
        examples = Examples(X, y if labels is None else self._labels(labels, X.shape[0]))
        ignored, extra = 0, np.zeros(0, np.int64)
        for piece in pieces:
            columns, known = piece.columns()
            if not known.all():
                ignored += len(known) - int(np.count_nonzero(known))
                extra = np.union1d(extra, piece.rows.indices[~known])
        if ignored:
            values = f"{counted(ignored, 'value')} of {counted(len(extra), 'feature')}"
            examples.notes.append(Caution(f"ignored {values} not seen in training"))
        if len(runs) == 1:
            examples.X = runs[0].matrix(columns, known, self.n_features)
        return examples

    def _base_of(self, runs: list[SparseRows], source: object) -> int:
        """A model trained on an array has no index base, so the file has to leave no doubt."""
        if self.index_base is not None:
            return self.index_base
        indices = [run.indices for run in runs if len(run.indices)]
        if not indices or min(part.min() for part in indices) == 0:
            return 0
        if max(part.max() for part in indices) == self.n_features:
            return 1
        raise InputError(
            f"{source}: cannot tell whether its indices start at 0 or 1, as the model comes from an array: "
            f"add 0:0 (if at 0) or {self.n_features}:0 (if at 1) to a line, or train on a LIBSVM file"
        )

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        if self.names is not None:
            return [self.names[column] for column in columns]
        if self.indices is not None:
            return [f"feature {self.indices[column]}" for column in columns]
        return [f"feature {column + (self.index_base or 0)}" for column in columns]

    def describe(self) -> list[str]:
        line = f"{counted(self.n_features, 'numeric feature')}, used as given"
        if self.indices is not None:
            return [f"{line}: the LIBSVM indices seen in training, up to {self.indices[-1]:,}"]
        if self.index_base is not None:
            return [f"{line}; LIBSVM indices start at {self.index_base}"]
        return [line if self.names is None else f"{line}; columns are matched by name"]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        values: dict[str, Any] = {
            "n_features": self.n_features,
            "names": self.names,
            "index_base": self.index_base,
        }
        values["label_separator"] = self.label_separator
        return values, {} if self.indices is None else {"indices": self.indices}

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        recipe = cls(values["n_features"], values["names"], index_base=values["index_base"])
        recipe.label_separator = stored_separator(values)
        if recipe.n_features < 1 or not (recipe.index_base is None or str(recipe.index_base) in ("0", "1")):
            raise ValueError("its columns are out of range")
        if recipe.names is not None and len(recipe.names) != recipe.n_features:
            raise ValueError("its column names do not match its columns")
        if (indices := arrays.get("indices")) is not None:
            if indices.shape != (recipe.n_features,) or (indices[1:] <= indices[:-1]).any():
                raise ValueError("its indices do not match its columns")
            recipe.indices = indices
        return recipe


@dataclass(frozen=True)
class _Lines:
    """Rows of a LIBSVM file, whose indices become columns as they are read."""

    rows: SparseRows
    width: int
    base: int
    indices: np.ndarray | None
    path = None

    @property
    def n_rows(self) -> int:
        return self.rows.n_rows

    def columns(self) -> tuple[np.ndarray, np.ndarray]:
        """Each value's column, and whether it has one."""
        if self.indices is None:
            columns = self.rows.indices - self.base
            return columns, (columns >= 0) & (columns < self.width)
        columns = np.searchsorted(self.indices, self.rows.indices).clip(max=self.width - 1)
        return columns, self.indices[columns] == self.rows.indices

    def read(self) -> Iterator[Any]:
        yield self.rows.matrix(*self.columns(), self.width)


def _read_matrix(path: Path, labels: Any, separator: Separator, streamed: bool = False) -> tuple[Any, Any]:
    if labels is None or isinstance(labels, str | os.PathLike):
        return read_matrix(path, None if labels is None else Path(labels), separator, streamed=streamed)
    X = read_matrix(path, None, separator, streamed=streamed)[0]
    return X, given_labels(labels, X.shape[0], separator)


def _matrix(data: Any, source: object) -> Any:
    if isinstance(data, Shards):
        return data
    if is_dask(data):
        return dask_shards(data)
    try:
        X = data if hasattr(data, "tocsr") else np.asarray(data)
        if X.dtype == object:  # a frame whose columns differ in type
            X = X.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: must be a matrix of numbers ({error})") from error
    if X.dtype.kind not in "biuf":
        raise InputError(f"{source}: must hold real numbers, not {X.dtype.name}")
    if X.ndim != 2:
        raise InputError(f"{source}: must be shaped (rows, features), not {X.shape}")
    return X
