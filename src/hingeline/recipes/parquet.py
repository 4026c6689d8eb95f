"""The recipe for Parquet files of embeddings or plain numbers, which are streamed and used as given."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from hingeline.data.scratch import fits_in_memory
from hingeline.errors import InputError
from hingeline.labels import joined_labels
from hingeline.readers import parquet_shards as parquet
from hingeline.readers.arrays import read_labels
from hingeline.readers.shard_folders import is_parquet, shard_files
from hingeline.recipes.base import Examples
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.text import counted

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|index|key|uuid))|.*[a-z]I[dD]")


def is_streamed(source: Path, target: str | None, streamed: bool) -> bool:
    """Whether Parquet data is this recipe's. Other data is a table, which is held in memory."""
    files = shard_files(source)
    types = parquet.column_types(files[0])
    if any(map(parquet.is_embedding, types.values())):
        return True
    features = [kind for name, kind in types.items() if name != target and not _ID_NAME.fullmatch(name)]
    if streamed or not all(map(parquet.is_number, features)):
        return streamed
    return source.is_dir() or not fits_in_memory(parquet.unpacked_size(files))


class ParquetRecipe:
    kind: ClassVar[str] = "parquet"

    def __init__(
        self, widths: Mapping[str, int], target: str, ids: Sequence[str], unused: Sequence[str]
    ) -> None:
        self.widths, self.target, self.ids, self.unused = dict(widths), target, list(ids), list(unused)
        self.n_features = sum(widths.values())

    @classmethod
    def learn(
        cls,
        data: Path,
        *,
        target: str | None,
        roles: Mapping[str, str] | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Self, Examples]:
        """The features are the lists of numbers, or if there are none, the numbers. `roles` overrides."""
        files = shard_files(data)
        types = parquet.column_types(files[0])
        if target is None or target not in types:
            raise InputError(f"{data}: name the column of labels with --target, one of {list(types)[:20]}")
        del types[target]
        chosen = _roles(types, roles or {}, data)
        names, ids, unused = (
            [name for name in types if chosen[name] == r] for r in ("number", "id", "ignore")
        )
        if not names:
            raise InputError(f"{data}: has no column of numbers to learn from")
        recipe = cls(parquet.first_widths(files, names), target, ids, unused)
        return recipe, Examples(
            parquet.open_parquet(files, recipe.widths), recipe._labels(files, needed=True)
        )

    def apply(self, data: Any, *, labels: Path | None = None, n_jobs: int | None = None) -> Examples:
        if hasattr(data, "columns"):
            present = [name for name in self.widths if name in data.columns]
            table = pa.table({name: pa.array(data[name]) for name in present})
            y = np.asarray(data[self.target]) if self.target in data.columns else None
            return Examples(parquet.features_of(table, self.widths, "the data frame"), y)
        if not (isinstance(data, str | os.PathLike) and is_parquet(Path(data))):
            return MatrixRecipe(self.n_features).apply(data, labels=labels, n_jobs=n_jobs)
        files = shard_files(Path(data))
        X = parquet.open_parquet(files, self.widths)
        y = self._labels(files, needed=False) if labels is None else read_labels(labels, X.shape[0])
        examples = Examples(X, y)
        for name in self.ids:
            parts = [parquet.read_column(path, name) for path in files]
            if all(part is not None for part in parts):
                examples.echo[name] = _Texts(parts)
        return examples

    def _labels(self, files: Sequence[Path], *, needed: bool) -> np.ndarray | None:
        parts: list[np.ndarray] = []
        missing = []
        for path in files:
            column = parquet.read_column(path, self.target)
            if column is None and (needed or parts):
                raise InputError(f"{path}: lacks the column {self.target!r}, which other files have")
            if column is None:
                return None
            if pa.types.is_nested(column.type):
                raise InputError(f"{path}: {self.target!r} must hold one label a row, not {column.type}")
            absent = column.is_null(nan_is_null=True).to_numpy()
            if needed and absent.any():
                raise InputError(f"{path}, row {absent.argmax() + 1:,}: the label is missing")
            values = column.filter(~absent).to_numpy()
            parts.append(values if values.dtype.kind in "biuf" else values.astype(str))
            missing.append(absent)
        labels, absent = joined_labels(parts), np.concatenate(missing)
        if not absent.any():
            return labels
        with_gaps = np.full(len(absent), None)
        with_gaps[~absent] = labels
        return with_gaps if len(labels) else None

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        names = [n if width == 1 else f"{n}[{at}]" for n, width in self.widths.items() for at in range(width)]
        return [names[column] for column in columns]

    def describe(self) -> list[str]:
        used = f"{counted(self.n_features, 'numeric feature')}, used as given"
        groups = {f"{used}, from": list(self.widths), "left out as IDs:": self.ids, "left out:": self.unused}
        return [
            f"{words} {', '.join(names[:8])}{' and more' * (len(names) > 8)}"
            for words, names in groups.items()
            if names
        ]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        widths = list(self.widths.items())
        return {"widths": widths, "target": self.target, "ids": self.ids, "unused": self.unused}, {}

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        widths = {str(name): int(width) for name, width in values["widths"]}
        if not widths or min(widths.values()) < 1:
            raise ValueError("its columns are out of range")
        return cls(
            widths, str(values["target"]), list(map(str, values["ids"])), list(map(str, values["unused"]))
        )


def _roles(types: Mapping[str, pa.DataType], given: Mapping[str, str], source: Path) -> dict[str, str]:
    if unknown := [name for name in given if name not in types]:
        raise InputError(f"{source}: --role names {unknown[0]!r}, which is not a column of features")
    has_embedding = any(map(parquet.is_embedding, types.values()))
    roles = {}
    for name, kind in types.items():
        if parquet.is_embedding(kind):
            role = "number"
        elif _ID_NAME.fullmatch(name) and not (pa.types.is_floating(kind) or pa.types.is_nested(kind)):
            role = "id"
        else:  # beside an embedding, the rest describes the row: its text, its address, its size
            role = "ignore" if has_embedding else "number" if parquet.is_number(kind) else "text"
        roles[name] = given.get(name, role)
        if roles[name] not in ("number", "id", "ignore"):
            advice = f"leave it out with --role {name}=ignore"
            raise InputError(f"{source}: streamed data must be numbers, and {name!r} is not: {advice}")
    return roles


class _Texts(Sequence[str]):
    """IDs that stay in Arrow's compact form until they are written out."""

    def __init__(self, parts: Sequence[Any]) -> None:
        chunks = [chunk.cast(pa.large_string()) for part in parts for chunk in part.chunks]
        self._cells = pa.chunked_array(chunks, pa.large_string()).fill_null("")

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, rows: Any) -> Any:
        return self._cells[rows].to_pylist() if isinstance(rows, slice) else self._cells[int(rows)].as_py()
