"""From a table to a matrix: each column's role, and what its encoder learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hingeline.errors import InputError
from hingeline.features.tables import ROLES
from hingeline.features.tables.blocks import Encoder, side_by_side
from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.labels import check_classes, read_labels
from hingeline.features.tables.matching import match_columns
from hingeline.features.tables.quantities import DateEncoder, NumberEncoder
from hingeline.features.tables.roles import guess_role
from hingeline.features.tables.text import TextEncoder
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables import ReadOptions, read_table
from hingeline.readers.tables.table import Column, Table
from hingeline.recipes.base import Examples
from hingeline.text import quoted

_ENCODERS: dict[str, Any] = {
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
    "text": TextEncoder,
}
_LEFT_OUT = {"id": "ID, left out and echoed beside predictions", "ignore": "left out", "target": "target"}
_DENSE_FEATURES_PER_COLUMN = 10  # past this, a sparse row is quicker to multiply


class ColumnRecipe(NamedTuple):
    name: str
    role: str  # one of ROLES, or "target"
    encoder: Encoder | None = None

    @property
    def width(self) -> int:
        return self.encoder.width if self.encoder else 0


@dataclass
class TableRecipe:
    """Nothing in it depends on the labels, so it can be learnt once for every fold of a search."""

    columns: list[ColumnRecipe]
    decimal: str | None = None
    dates: str | None = None
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)

    kind: ClassVar[str] = "table"

    @classmethod
    def learn(
        cls,
        data: Any,
        *,
        target: str | int | None,
        roles: Mapping[str, str] | None = None,
        n_jobs: int | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
    ) -> tuple[Self, Examples]:
        """`data` is a path or a data frame. `roles` overrides the guess for the columns that it names."""
        options = ReadOptions(sheet, encoding)
        table = read_table(data, [] if target is None else [str(target)], options)
        label_column = table.column_for(target)
        y, present = read_labels(table, label_column)
        table.notes += check_classes(table, label_column)
        recipe, examples = cls._learn(ValueReader(table, decimal, dates), label_column, roles or {}, n_jobs)
        # A later file may have too few words to show its encoding.
        recipe.options = replace(options, encoding=encoding or table.encoding)
        examples.y = y
        examples.unreadable = dict.fromkeys(np.flatnonzero(~present).tolist(), "it has no label")
        return recipe, examples

    @classmethod
    def learn_unlabelled(
        cls,
        data: Any,
        roles: Mapping[str, str] | None = None,
        decimal: str | None = None,
        dates: str | None = None,
    ) -> tuple[Self, Examples]:
        return cls._learn(ValueReader(read_table(data), decimal, dates), None, roles or {}, None)

    @classmethod
    def _learn(
        cls, reader: ValueReader, target: Column | None, roles: Mapping[str, str], n_jobs: int | None
    ) -> tuple[Self, Examples]:
        table = reader.table
        given = _given_roles(table, roles, target)
        reader.read_ahead(table.columns, n_jobs)
        columns = []
        for column in table.columns:
            table.find(column.name)  # refuses a repeated name
            role = given.get(column) or guess_role(reader, column)
            encoder = _ENCODERS[role].learn(reader, column) if role in _ENCODERS else None
            columns.append(ColumnRecipe(column.name, role, encoder))
        recipe = cls(columns, reader.decimal, reader.dates)
        if not recipe.n_features:
            raise InputError(
                f"{table.source}: no column is left to learn from ({'; '.join(recipe.describe()[:6])}); "
                "--role COLUMN=ROLE overrides a role"
            )
        return recipe, recipe._encode(reader, {column.name: column for column in table.columns})

    @property
    def target(self) -> str | None:
        return next((column.name for column in self.columns if column.role == "target"), None)

    @property
    def n_features(self) -> int:
        return sum(column.width for column in self.columns)

    def apply(self, data: Any, *, labels: Path | None = None, n_jobs: int | None = None) -> Examples:
        if labels is not None:
            raise InputError(f"{labels}: a table's labels are in its column {quoted(self.target or '')}")
        names = [column.name for column in self.columns]
        table = read_table(data, names, replace(self.options, from_training=True))
        needed = [column.name for column in self.columns if column.width]
        found = match_columns(table, names, needed, self.target, table.notes)
        reader = ValueReader(table, self.decimal, self.dates)
        reader.read_ahead([found[name] for name in needed], n_jobs)
        examples = self._encode(reader, found)
        if self.target in found:
            y, present = read_labels(table, found[self.target])
            if present.any():
                examples.y = y if present.all() else np.where(present, y.astype(object), np.array(None))
        return examples

    def _encode(self, reader: ValueReader, found: Mapping[str, Column]) -> Examples:
        notes = list(reader.table.notes)
        used = [(found[name], encoder) for name, _, encoder in self.columns if encoder and encoder.width]
        blocks = [encoder.encode(reader, column, notes) for column, encoder in used]
        widths = [encoder.width for _, encoder in used]
        dense = sum(widths) <= max(64, _DENSE_FEATURES_PER_COLUMN * len(used))
        echo: dict[str, Sequence[str]] = {
            name: found[name].texts() for name, role, _ in self.columns if role == "id" and name in found
        }
        return Examples(side_by_side(blocks, widths, reader.table.n_rows, dense), echo=echo, notes=notes)

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        used = [(name, encoder) for name, _, encoder in self.columns if encoder and encoder.width]
        starts = np.cumsum([0, *(encoder.width for _, encoder in used)])
        owners = np.searchsorted(starts, columns, side="right") - 1
        return [
            used[owner][1].feature_name(used[owner][0], int(index - starts[owner]))
            for index, owner in zip(columns, owners, strict=True)
        ]

    def describe(self) -> list[str]:
        lines = []
        for name, role, encoder in self.columns:
            if encoder is None:
                lines.append(f"{name}: {_LEFT_OUT[role]}")
            elif encoder.width:
                lines.append(f"{name}: {role} {encoder.describe()}".rstrip())
            else:
                lines.append(f"{name}: left out, as its values never vary or never repeat")
        return lines

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        columns = [
            {"name": name, "role": role} | ({"encoder": _values_of(encoder)} if encoder else {})
            for name, role, encoder in self.columns
        ]
        return {
            "columns": columns,
            "decimal": self.decimal,
            "dates": self.dates,
            "sheet": self.options.sheet,
            "encoding": self.options.encoding,
        }, {}

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        columns = [
            ColumnRecipe(
                str(column["name"]),
                column["role"],
                None if column["role"] in _LEFT_OUT else _ENCODERS[column["role"]](**column["encoder"]),
            )
            for column in values["columns"]
        ]
        return cls(
            columns, values["decimal"], values["dates"], ReadOptions(values["sheet"], values["encoding"])
        )


def _values_of(encoder: Any) -> dict[str, Any]:
    """Unlike `asdict`, this does not copy a vocabulary word by word."""
    return {part.name: getattr(encoder, part.name) for part in fields(encoder)}


def _given_roles(table: Table, roles: Mapping[str, str], target: Column | None) -> dict[Column, str]:
    given = {}
    for name, role in roles.items():
        if role not in ROLES:
            raise InputError(
                f"the role of {quoted(str(name))} must be one of {', '.join(ROLES)}, not {role!r}"
            )
        column = table.column_for(name)
        if column is target:
            raise InputError(f"{table.source}: {quoted(column.name)} is the target, so it cannot have a role")
        given[column] = role
    return given if target is None else given | {target: "target"}
