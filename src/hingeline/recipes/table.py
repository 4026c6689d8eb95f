"""From a table to a matrix: each column's role, and what its encoder learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from hingeline.base.arguments import require_choice
from hingeline.base.wording import quoted
from hingeline.errors import Caution, InputError
from hingeline.features.tables import ROLES
from hingeline.features.tables.blocks import Block, Encoder, side_by_side
from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.labels import check_classes, read_labels, with_gaps
from hingeline.features.tables.matching import Wanted, read_matching
from hingeline.features.tables.quantities import DateEncoder, NumberEncoder
from hingeline.features.tables.roles import guess_role, is_echoed
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.strays import BY_ROWS, without_strays
from hingeline.features.tables.text import TextEncoder
from hingeline.features.tables.values import ValueReader
from hingeline.readers.tables import ReadOptions, read_table
from hingeline.readers.tables.table import Column, Table
from hingeline.recipes.base import Examples

_ENCODERS: dict[str, Any] = {
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
    "text": TextEncoder,
}
_LEFT_OUT = {"id": "ID, left out and echoed beside predictions", "ignore": "left out", "target": "target"}
_REACH = 10  # standard deviations, within which nearly all of a column lies
_DENSE_FEATURES_PER_COLUMN = 10  # past this, a sparse row is quicker to multiply


class ColumnRecipe(NamedTuple):
    name: str
    role: str  # one of ROLES, or "target"
    encoder: Encoder | None = None
    echoed: bool = False

    @property
    def width(self) -> int:
        return self.encoder.width if self.encoder else 0


@dataclass
class TableRecipe:
    """Nothing in it depends on the labels, so it can be learnt once for every fold of a search."""

    columns: list[ColumnRecipe]
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)
    counts_ticks: bool = False  # format 1 took a typed duration for a count of its unit, and kept no unit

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
        table = without_strays(read_table(data, [] if target is None else [str(target)], options), BY_ROWS)
        label_column = table.column_for(target)
        y, present = read_labels(table, label_column)
        table.notes += check_classes(table, label_column)
        recipe, examples = cls._learn(table, label_column, roles or {}, decimal, dates, n_jobs)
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
        return cls._learn(without_strays(read_table(data), BY_ROWS), None, roles or {}, decimal, dates, None)

    @classmethod
    def _learn(
        cls,
        table: Table,
        target: Column | None,
        roles: Mapping[str, str],
        decimal: str | None,
        dates: str | None,
        n_jobs: int | None,
    ) -> tuple[Self, Examples]:
        given, reader = _given_roles(table, roles, target), ValueReader(table, decimal, dates, training=True)
        reader.read_ahead(table.columns, n_jobs)
        reader.roles = {column: given.get(column) or guess_role(reader, column) for column in table.columns}
        recipe, blocks = cls([]), []
        for column, role in reader.roles.items():
            table.find(column.name)  # refuses a repeated name
            encoder, block = _ENCODERS[role].learn(reader, column) if role in _ENCODERS else (None, None)
            echoed = role == "id" or (column not in given and is_echoed(column, role))
            recipe.columns.append(ColumnRecipe(column.name, role, encoder, echoed))
            blocks += [block] if block is not None and recipe.columns[-1].width else []
        if not blocks:
            raise InputError(
                f"{table.source}: no column is left to learn from ({'; '.join(recipe.describe()[:6])}); "
                "--role COLUMN=ROLE overrides a role"
            )
        return recipe, recipe._examples(table, {column.name: column for column in table.columns}, blocks)

    @property
    def target(self) -> str | None:
        return next((column.name for column in self.columns if column.role == "target"), None)

    @property
    def n_features(self) -> int:
        return sum(column.width for column in self.columns)

    def apply(self, data: Any, *, labels: Path | None = None, n_jobs: int | None = None) -> Examples:
        if labels is not None:
            raise InputError(f"{labels}: a table's labels are in its column {quoted(self.target or '')}")
        wanted = {
            name: Wanted(role, encoder.knows if encoder and encoder.width else None)
            for name, role, encoder, _ in self.columns
        }
        table, found = read_matching(data, wanted, self.options)
        for name, column in found.items() if self.counts_ticks else ():
            if pa.types.is_duration(column.cells.type) and wanted[name].knows:
                found[name] = replace(column, cells=column.cells.cast(pa.int64()))
                unit = f"{quoted(name)} is counted in {column.cells.type.unit}"
                table.notes.append(Caution(f"{unit}; this old model cannot check that, so train it again"))
        reader = ValueReader(table)
        reader.roles = {found[name]: wanted[name].role for name, _ in self._used}
        reader.read_ahead([column for column, role in reader.roles.items() if role == "number"], n_jobs)
        blocks = [encoder.encode(reader, found[name]) for name, encoder in self._used]
        examples = self._examples(table, found, blocks)
        if self.target in found:
            examples.y = with_gaps(*read_labels(table, found[self.target]))
        return examples

    @property
    def _used(self) -> list[tuple[str, Encoder]]:
        return [(name, encoder) for name, _, encoder, _ in self.columns if encoder and encoder.width]

    def _examples(self, table: Table, found: Mapping[str, Column], blocks: Sequence[Block]) -> Examples:
        widths = [encoder.width for _, encoder in self._used]
        dense = sum(widths) <= max(64, _DENSE_FEATURES_PER_COLUMN * len(widths))
        echo: dict[str, Sequence[str]] = {
            name: found[name].texts() for name, _, _, echoed in self.columns if echoed and name in found
        }
        return Examples(side_by_side(blocks, widths, table.n_rows, dense), echo=echo, notes=table.notes)

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        used = self._used
        starts = np.cumsum([0, *(encoder.width for _, encoder in used)])
        owners = np.searchsorted(starts, columns, side="right") - 1
        return [
            used[owner][1].feature_name(used[owner][0], int(index - starts[owner]))
            for index, owner in zip(columns, owners, strict=True)
        ]

    def describe(self) -> list[str]:
        lines = []
        for name, role, encoder, _ in self.columns:
            if encoder is None:
                lines.append(f"{name}: {_LEFT_OUT[role]}")
            elif encoder.width:
                lines.append(f"{name}: {role} {encoder.describe()}".rstrip())
            else:
                lines.append(f"{name}: left out, as its values never vary or never repeat")
        return lines

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        columns = [
            {"name": name, "role": role, "echoed": echoed, "encoder": encoder and _values_of(encoder)}
            for name, role, encoder, echoed in self.columns
        ]
        return {
            "columns": columns,
            "sheet": self.options.sheet,
            "encoding": self.options.encoding,
            "counts_ticks": self.counts_ticks,
        }, {}

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        columns = [
            ColumnRecipe(
                str(column["name"]),
                column["role"],
                None
                if column["role"] in _LEFT_OUT
                else _encoder_from(column["role"], dict(column["encoder"]), values),
                bool(column.get("echoed", column["role"] == "id")),
            )
            for column in values["columns"]
        ]
        options = ReadOptions(values["sheet"], values["encoding"])
        return cls(columns, options, values.get("counts_ticks", True))


def _values_of(encoder: Any) -> dict[str, Any]:
    """Unlike `asdict`, this does not copy a vocabulary word by word."""
    values = {part.name: getattr(encoder, part.name) for part in fields(encoder)}
    return values | {"spelling": asdict(encoder.spelling)} if "spelling" in values else values


def _encoder_from(role: str, values: dict[str, Any], table: dict[str, Any]) -> Encoder:
    if "spelling" in values:
        values["spelling"] = Spelling(**values["spelling"])
    elif "unit" in values:  # format 1, which had one spelling for the table
        likely = table["dates" if role == "date" else "decimal"]
        spelling = values["spelling"] = Spelling(values.pop("unit"), values.pop("marks"), likely=likely)
        # Where values reach the thousands, the other mark may have grouped them in training.
        reach = sum(map(abs, values["means"][:1])) + _REACH * sum(values["scales"][:1])
        if role == "number" and likely and reach >= 1000:
            spelling.settled["comma" if likely == "point" else "point"] = likely
    return _ENCODERS[role](**values)


def _given_roles(table: Table, roles: Mapping[str, str], target: Column | None) -> dict[Column, str]:
    given = {}
    for name, role in roles.items():
        require_choice(f"the role of {quoted(str(name))}", role, ROLES)
        column = table.column_for(name)
        if column is target:
            raise InputError(f"{table.source}: {quoted(column.name)} is the target, so it cannot have a role")
        given[column] = role
    return given if target is None else given | {target: "target"}
