"""The recipe for embeddings, or Parquet files of plain numbers, which are streamed and used as given."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from hingeline.base.wording import counted
from hingeline.data.given_labels import joined_targets
from hingeline.data.label_lists import later_separator, marks_of, stored_separator
from hingeline.data.scratch import fits_in_memory
from hingeline.data.tags import Tags
from hingeline.errors import Caution, InputError
from hingeline.features.tables.labels import later_labels, read_labels, with_gaps
from hingeline.features.tables.roles import guess_role, is_index, is_named_id
from hingeline.features.tables.values import ValueReader
from hingeline.readers import arrays, is_records
from hingeline.readers import parquet_shards as parquet
from hingeline.readers.shard_folders import is_parquet, partition_values, shard_files
from hingeline.readers.tables.table import Column, Table
from hingeline.readers.tables.typed import from_arrow, is_embedding, is_number, read_frame
from hingeline.recipes.base import Examples
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.recipes.sampling import WeightsColumn, attach_sampling, note_unweighted

_SAMPLED_ROWS = 2_000  # enough to tell an ID from a count


def is_streamed(source: Path, no_features: Sequence[Any], streamed: bool) -> bool:
    """Whether Parquet data is this recipe's. Other data is a table, which is held in memory."""
    files = shard_files(source)
    sample = _sample(source, files)
    columns = list(sample.columns)
    for name in no_features:
        with suppress(InputError):  # a partition may hold it; else the recipe names the fault
            named = sample.column_for(name)
            columns = [column for column in columns if column is not named]
    if streamed or any(is_embedding(column.cells.type) for column in columns):
        return True
    is_plain_folder = source.is_dir() and files[0].parent == source
    if not is_plain_folder and fits_in_memory(parquet.unpacked_size(files)):
        return False
    return "text" not in _roles(sample, columns).values()


def _sample(source: Path, files: Sequence[Path]) -> Table:
    rows = pa.table(parquet.first_rows(files, _SAMPLED_ROWS))
    return from_arrow(str(source), rows, spell=str)


class ParquetRecipe:
    kind: ClassVar[str] = "parquet"

    def __init__(
        self, widths: Mapping[str, int], target: str, ids: Sequence[str], unused: Sequence[str]
    ) -> None:
        self.widths, self.target, self.ids, self.unused = dict(widths), target, list(ids), list(unused)
        self.n_features = sum(widths.values())
        self.label_separator: list[str] | None = None  # None unless the labels are tags
        self.weights: WeightsColumn | None = None

    @classmethod
    def learn(
        cls,
        data: Path | Table,
        *,
        target: str | None,
        roles: Mapping[str, str] | None = None,
        label_separator: str | None = None,
        n_jobs: int | None = None,
        **sampling: str | int,
    ) -> tuple[Self, Examples]:
        """The features are the lists of numbers, or if there are none, the numbers. `roles` overrides.

        `sampling` names the columns for the rows' weights, groups or time, which are then no features.
        """
        if isinstance(data, Path):
            files = shard_files(data)
            sample, partitions = _sample(data, files), list(partition_values(data, files)[0])
        else:
            sample, partitions = data, []
        named = {
            use: str(name) if name in partitions else sample.column_for(name).name
            for use, name in {"target": target, **sampling}.items()
        }
        label = named.pop("target")
        for use in (use for use, name in named.items() if name == label):
            raise InputError(f"{sample.source}: {label!r} is the target, so it cannot give the {use}")
        columns = {column.name: column for column in sample.columns if column.name != label}
        if unknown := [name for name in roles or () if name not in columns]:
            raise InputError(f"{sample.source}: --role names {unknown[0]!r}, which is no column of features")
        chosen = _roles(sample, list(columns.values()))
        chosen |= {name: "ignore" for name in named.values() if chosen.get(name) not in (None, "id")}
        chosen |= roles or {}
        by_role: dict[str, list[str]] = {"number": [], "id": [], "ignore": []}
        for name, role in chosen.items():
            if role not in by_role:
                advice = f"and {name!r} is not: leave it out with --role {name}=ignore"
                raise InputError(f"{sample.source}: streamed data must be numbers, {advice}")
            by_role[role].append(name)
        if not (firsts := {name: columns[name].cells[0].as_py() for name in by_role["number"]}):
            raise InputError(f"{sample.source}: has no column of numbers to learn from")
        widths = {name: max(1, len(cell)) if isinstance(cell, list) else 1 for name, cell in firsts.items()}
        unused = by_role["ignore"] + [name for name in partitions if name not in (label, *columns)]
        recipe = cls(widths, str(label), by_role["id"], unused)
        recipe.label_separator = None if label_separator is None else marks_of(label_separator)
        if isinstance(data, Path):
            examples = Examples(parquet.open_parquet(files, widths), recipe._labels(data, files, needed=True))
        else:
            examples = recipe._from_frame(data, read_labels)
        recipe.label_separator = later_separator(examples.y, label_separator)
        for use, name in named.items():
            table = _whole_column(data, name)
            reader, labelled = ValueReader(table, training=True), _labelled(examples)
            recipe.weights = (
                attach_sampling(examples, reader, {use: table.columns[0]}, labelled) or recipe.weights
            )
        if unasked := [name for name in unused if name not in (*(roles or ()), *named.values())]:
            examples.notes.append(Caution(f"left out of the features: {', '.join(map(repr, unasked[:8]))}"))
        return recipe, examples

    def _weighted(self, examples: Examples, data: Path | Table) -> Examples:
        """With the weights of later rows, if they have labels and that column."""
        if self.weights and examples.y is not None:
            try:
                table = _whole_column(data, self.weights.name)
            except _NoSuchColumn:
                pass
            except InputError as error:
                note_unweighted(examples, error)
            else:
                self.weights.attach(examples, ValueReader(table), table.columns[0], _labelled(examples))
        return examples

    def apply(self, data: Any, *, labels: Path | None = None, n_jobs: int | None = None) -> Examples:
        if isinstance(data, Mapping) and any(
            width > 1 and np.isscalar(next(iter(data.get(name, ())), None))
            for name, width in self.widths.items()
        ):
            data = [data]  # one record, whose list is its embedding
        if is_records(data) or hasattr(data, "columns"):
            return self._weighted(self._from_frame(table := read_frame(data), later_labels), table)
        if not (isinstance(data, str | os.PathLike) and is_parquet(Path(data))):
            names = list(self.widths) if self.n_features == len(self.widths) else None
            matrix = MatrixRecipe(self.n_features, names, label_separator=self.label_separator)
            return matrix.apply(data, labels=labels, n_jobs=n_jobs)
        files = shard_files(Path(data))
        X = parquet.open_parquet(files, self.widths)
        examples = Examples(X)
        if labels is not None:
            examples.y = arrays.given_labels(labels, X.shape[0], self.label_separator)
        else:
            try:
                examples.y = self._labels(Path(data), files, needed=False)
            except _OnlyInSomeFiles as error:  # predictions do not depend on them
                examples.notes.append(f"{error}; so no labels are read")
        for name in self.ids:
            parts = [parquet.read_column(path, name) for path in files]
            if all(part is not None for part in parts):
                examples.echo[name] = _Texts(parts)
        return self._weighted(examples, Path(data))

    def _from_frame(self, table: Table, read: Callable[..., Any]) -> Examples:
        found = {
            name: column for name in (*self.widths, *self.ids, self.target) if (column := table.find(name))
        }
        cells = pa.table({name: column.cells for name, column in found.items()})
        examples = Examples(parquet.features_of(cells, self.widths, table.source))
        examples.echo = {name: found[name].texts() for name in self.ids if name in found}
        if self.target in found:
            examples.y = with_gaps(*read(table, found[self.target], self.label_separator))
        return examples

    def _labels(self, source: Path, files: list[Path], *, needed: bool) -> Any:
        try:
            tables = _column_by_file(source, files, self.target)
        except _NoSuchColumn:
            if needed:
                raise
            return None
        whole = _one_column(str(source), tables)
        read = read_labels if needed else later_labels
        parts = [
            read(table, table.columns[0], self.label_separator) for table in ([whole] if whole else tables)
        ]
        present = np.concatenate([mask for _, mask in parts])
        if any(isinstance(labels, Tags) for labels, _ in parts):
            return with_gaps(joined_targets([labels for labels, _ in parts]), present | present.any())
        for table, mask in zip(
            tables, np.split(present, np.cumsum([t.n_rows for t in tables[:-1]])), strict=True
        ):
            if needed and not mask.all():
                raise InputError(f"{table.source}, row {mask.argmin() + 1:,}: the label is missing")
        labels = joined_targets([labels[mask] for labels, mask in parts])
        return with_gaps(labels[present.cumsum() - 1], present) if len(labels) else None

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
        names = {"target": self.target, "ids": self.ids, "unused": self.unused}
        weights = self.weights and self.weights.to_state()
        widths = list(self.widths.items())
        return {"widths": widths, "label_separator": self.label_separator, "weights": weights} | names, {}

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        widths = {str(name): int(width) for name, width in values["widths"]}
        if not widths or min(widths.values()) < 1:
            raise ValueError("its columns are out of range")
        recipe = cls(
            widths, str(values["target"]), list(map(str, values["ids"])), list(map(str, values["unused"]))
        )
        recipe.label_separator = stored_separator(values)
        recipe.weights = WeightsColumn.from_state(values.get("weights"))
        return recipe


class _NoSuchColumn(InputError):
    """No file has it."""


class _OnlyInSomeFiles(InputError):
    """Other files have the column."""


def _whole_column(data: Path | Table, name: str) -> Table:
    """A table of just this column, from a frame or from all the files."""
    if isinstance(data, Table):
        if (column := data.find(name)) is None:
            raise _NoSuchColumn(f"{data.source}: lacks the column {name!r}")
        return Table(data.source, [column], is_typed=True)
    tables = _column_by_file(data, shard_files(data), name)
    if (whole := _one_column(str(data), tables)) is None:
        raise InputError(f"{data}: the files give the column {name!r} different types")
    return whole


def _column_by_file(source: Path, files: list[Path], name: str) -> list[Table]:
    """A table of just this column for each file that has rows."""
    parts = list(map(parquet.read_column, files, repeat(name), partition_values(source, files)))
    for path in (path for path, cells in zip(files, parts, strict=True) if cells is None):
        if all(cells is None for cells in parts):
            raise _NoSuchColumn(f"{path}: lacks the column {name!r}")
        raise _OnlyInSomeFiles(f"{path}: lacks the column {name!r}, which other files have")
    pairs = zip(files, parts, strict=True)
    return [Table(str(path), [Column(name, cells)], is_typed=True) for path, cells in pairs if cells]


def _labelled(examples: Examples) -> np.ndarray:
    has_gaps = isinstance(examples.y, np.ndarray) and examples.y.dtype == object
    return np.not_equal(examples.y, np.array(None)) if has_gaps else np.ones(examples.X.shape[0], bool)


def _one_column(source: str, tables: Sequence[Table]) -> Table | None:
    """The files' labels together, as only all of them show whether they are lists; None if types differ."""
    columns = [table.columns[0] for table in tables]
    try:
        parts = [pa.table([column.cells], ["labels"]) for column in columns]
        cells = pa.concat_tables(parts, promote_options="permissive").column(0)
    except pa.ArrowException:
        return None
    return Table(source, [Column(columns[0].name, cells)], is_typed=True)


def _roles(sample: Table, columns: Sequence[Column]) -> dict[str, str]:
    has_embedding = any(is_embedding(column.cells.type) for column in columns)
    reader, roles = ValueReader(sample), {}
    for column in columns:
        kind = column.cells.type
        is_id = is_index(column)
        if not (is_id or pa.types.is_floating(kind) or pa.types.is_nested(kind)):
            if has_embedding or not is_number(kind):  # no feature in any case
                is_id = is_named_id(column.name, weakly=True)
            else:  # a code that recurs is no quantity either
                role = guess_role(reader, column)
                is_id = role == "id" or (role == "category" and is_named_id(column.name))
        # Beside an embedding, the rest describes the row: its text, its address, its size.
        other = "ignore" if has_embedding else "number" if is_number(kind) and not column.declared else "text"
        roles[column.name] = "number" if is_embedding(kind) else "id" if is_id else other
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
