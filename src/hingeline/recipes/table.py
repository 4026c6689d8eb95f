"""From a table to a matrix: each column's role, and what its encoder learnt."""

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from hingeline.base.arguments import require_choice
from hingeline.base.wording import counted, quoted
from hingeline.data.label_lists import later_separator, stored_separator
from hingeline.data.shards import Shards
from hingeline.errors import Caution, InputError
from hingeline.features.blocks import Block, Slots, Unjoined
from hingeline.features.job import Job, ProgressReport
from hingeline.features.tables import ROLES
from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.curves import Curve, can_bend, is_kept_dense
from hingeline.features.tables.encoder import Encoder
from hingeline.features.tables.labels import check_classes, later_labels, read_labels, with_gaps
from hingeline.features.tables.matching import Wanted, read_matching
from hingeline.features.tables.roles import guess_role, is_echoed, is_named_id
from hingeline.features.tables.sampling import read_groups, read_times, read_weights
from hingeline.features.tables.saved import ENCODERS, encoder_from, text_encoder_from, values_of
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.strays import BY_ROWS, without_strays
from hingeline.features.tables.text import TextEncoder, texts_of
from hingeline.features.tables.values import ValueReader
from hingeline.features.text.catalogue import parse_features
from hingeline.features.text.joined import TextFeatures
from hingeline.readers import is_frame
from hingeline.readers.tables import ReadOptions, read_table
from hingeline.readers.tables.table import Column, Table, normalised
from hingeline.readers.text.corpus import Corpus
from hingeline.readers.text.lines_or_table import are_lines, texts_or_options
from hingeline.readers.text.sources import open_texts, with_labels
from hingeline.recipes.base import Examples
from hingeline.recipes.table_curves import curves_at_once, with_curved_variants
from hingeline.recipes.text import text_examples, text_outputs, text_variants
from hingeline.settings import Settings

_LEFT_OUT = {
    "id": "ID, left out and echoed beside predictions",
    "ignore": "left out",
    "target": "target",
    "weights": "each row's weight",
    "groups": "each row's group, left out",
    "time": "each row's time, left out",
}
_DENSE_FEATURES_PER_COLUMN = 10  # past this, a sparse row is quicker to multiply


class ColumnRecipe(NamedTuple):
    name: str
    role: str  # one of ROLES or of _LEFT_OUT
    encoder: Encoder | None = None
    echoed: bool = False

    @property
    def width(self) -> int:
        return self.encoder.width if self.encoder else 0


@dataclass
class TableExamples(Examples):
    cells: Mapping[str, Column] = field(default_factory=dict)  # of a later table, for reasons to quote


@dataclass
class TableRecipe:
    """It is learnt without the labels, once for every fold of a search. Only its variants see them."""

    columns: list[ColumnRecipe]
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)
    counts_ticks: bool = False  # format 1 took a typed duration for a count of its unit, and kept no unit
    weights: tuple[str, Spelling] | None = None  # the column that had the rows' weights
    label_separator: list[str] | None = None  # None unless the labels were tags
    curves: dict[str, Curve] = field(default_factory=dict)  # their hats follow all the columns' features
    written_names: dict[str, str] = field(default_factory=dict)  # those that normalising changed, for exports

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
        features: str | Sequence[Any] | None = None,
        weights: str | int | None = None,
        groups: str | int | None = None,
        time: str | int | None = None,
        label_separator: str | None = None,
        curves: bool = True,
        settings: Settings | None = None,
        device: str | None = None,
        progress: ProgressReport | None = None,
    ) -> tuple[Self, Examples]:
        """`data` is a path or a data frame. `roles` overrides the guess for the columns that it names.

        `features` are those of each text column. The columns for `weights`, `groups` and `time` are no
        features, unless `roles` makes them so.
        """
        options = ReadOptions(sheet, encoding)
        table = without_strays(read_table(data, [] if target is None else [str(target)], options), BY_ROWS)
        label_column = table.column_for(target)
        y, present = read_labels(table, label_column, label_separator)
        table.notes += check_classes(table, label_column, label_separator)
        reader = ValueReader(table, decimal, dates, training=True)
        reader.job = Job(n_jobs, device, progress, settings or Settings())
        named = {"weights": weights, "groups": groups, "time": time}
        sampling = _sampling_columns(table, named, label_column)
        recipe, examples = cls._learn(reader, label_column, roles or {}, features, sampling, curves, y)
        recipe.label_separator = later_separator(y, label_separator)
        if column := sampling.get("weights"):
            spelling, examples.weights = read_weights(reader, column, present)
            recipe.weights = column.name, spelling
        if column := sampling.get("groups"):
            examples.groups = read_groups(reader, column, present)
        if column := sampling.get("time"):
            examples.times = read_times(reader, column, present)
        # A later file may have too few words to show its encoding.
        recipe.options = replace(options, encoding=encoding or table.encoding)
        examples.y = y
        examples.unreadable = dict.fromkeys(np.flatnonzero(~present).tolist(), "it has no label")
        del table, label_column, reader, sampling, column  # the cells take about as much memory as X will
        pa.default_memory_pool().release_unused()
        return recipe, _assembled(examples)

    @classmethod
    def learn_unlabelled(
        cls,
        data: Any,
        roles: Mapping[str, str] | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        curves: bool = True,
    ) -> tuple[Self, Examples]:
        reader = ValueReader(without_strays(read_table(data), BY_ROWS), decimal, dates, training=True)
        recipe, examples = cls._learn(reader, None, roles or {}, None, {}, curves)
        return recipe, _assembled(examples)

    @classmethod
    def _learn(
        cls,
        reader: ValueReader,
        target: Column | None,
        roles: Mapping[str, str],
        features: Any,
        sampling: Mapping[str, Column],
        curves: bool,
        y: Any = None,
    ) -> tuple[Self, Examples]:
        require_choice("curves", curves, (True, False))
        table, given = reader.table, _given_roles(reader.table, roles, target)
        given = {column: use for use, column in sampling.items()} | given
        reader.read_ahead(table.columns, reader.job.n_jobs)
        reader.roles = {column: given.get(column) or guess_role(reader, column) for column in table.columns}
        has_text = "text" in reader.roles.values()
        if features is not None and not has_text:
            raise InputError(
                f"{table.source}: has no text column for 'features'; --role COLUMN=text makes one"
            )
        options = parse_features(features) if has_text else []
        n_outputs = text_outputs(y) if target and has_text else 1
        recipe, blocks = cls([]), dict[str, Block | Slots]()
        for column, role in reader.roles.items():
            table.find(column.name)  # refuses a repeated name
            encoder: Encoder | None = None
            if role == "text":
                encoder = TextEncoder(
                    TextFeatures.learn(options, texts_of(table, column), n_outputs, reader.job)
                )
            elif role == "category":
                encoder, blocks[column.name] = CategoryEncoder.learn(reader, column)
            elif role in ENCODERS:
                encoder, blocks[column.name] = ENCODERS[role].learn(reader, column, curves)
            echoed = role == "id" or (column not in given and is_echoed(column, role))
            echoed |= role == "groups" and is_named_id(column.name)
            recipe.columns.append(ColumnRecipe(column.name, role, encoder, echoed))
            if column.name == normalised(column.written_name) != column.written_name:
                recipe.written_names[column.name] = column.written_name
        if not recipe.n_features:
            raise InputError(
                f"{table.source}: no column is left to learn from ({'; '.join(recipe.describe()[:6])}); "
                "--role COLUMN=ROLE overrides a role"
            )
        is_for_device = reader.job.device not in (None, "cpu") and not has_text  # which takes dense rows only
        at_once = curves_at_once(recipe, table.n_rows, y, is_for_device) if curves else {}
        recipe = recipe.with_curves(at_once or {})
        examples = recipe._examples(reader, {column.name: column for column in table.columns}, blocks)
        if isinstance(examples.X, Shards):
            examples.X = examples.X.settled()
        texts = [texts_of(table, column) for column, role in reader.roles.items() if role == "text"]
        examples.variants = text_variants(options, texts, n_outputs, recipe._texts, recipe._with_texts)
        if at_once is None:
            examples.variants = with_curved_variants(recipe, examples.variants, y)
        return recipe, examples

    @property
    def lines(self) -> dict[int, Any]:
        """The encoders of the columns that could have a curve, by their first column of X."""
        return {first: column.encoder for first, column in self.placed if can_bend(column.encoder)}

    def with_curves(self, curves: Mapping[int, Curve]) -> Self:
        return replace(self, curves={each.name: curves[at] for at, each in self.placed if at in curves})

    def only(self, names: Container[str]) -> Self:
        """The other columns are left out, so that a later table does not need them."""
        columns = [
            each._replace(role="ignore", encoder=None) if each.width and each.name not in names else each
            for each in self.columns
        ]
        return replace(
            self, columns=columns, curves={at: each for at, each in self.curves.items() if at in names}
        )

    @property
    def placed(self) -> list[tuple[int, ColumnRecipe]]:
        """The columns in use, each with its first column of X."""
        firsts = accumulate((column.width for column in self.columns), initial=0)
        return [(first, column) for first, column in zip(firsts, self.columns, strict=False) if column.width]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The columns of X in runs, each with the name of the table's column and its length."""
        hats = [(name, len(curve.knots)) for name, curve in self.curves.items()]
        return [(name, encoder.width) for name, encoder in self._used] + hats

    @property
    def has_dense_rows(self) -> bool:
        """But for the hats."""
        widths = [encoder.width for _, encoder in self._used]
        return sum(widths) <= max(64, _DENSE_FEATURES_PER_COLUMN * len(widths))

    @property
    def target(self) -> str | None:
        return next((column.name for column in self.columns if column.role == "target"), None)

    @property
    def n_features(self) -> int:
        return sum(width for _, width in self.spans)

    @cached_property
    def sole_text(self) -> TextFeatures | None:
        """If the model's one input is a text."""
        return self._texts.get(0) if len(self._used) == 1 else None

    def takes_lines(self, head: bytes) -> bool:
        """Whether it reads a file that opens so as one text a line."""
        names = [column.name for column in self.columns]
        return self.sole_text is not None and are_lines(head, names, self._used[0][0])

    @property
    def _texts(self) -> dict[int, TextFeatures]:
        """By their first column of X."""
        return {
            at: each.encoder.features for at, each in self.placed if isinstance(each.encoder, TextEncoder)
        }

    def _with_texts(self, texts: dict[int, TextFeatures]) -> Self:
        firsts = accumulate((column.width for column in self.columns), initial=0)
        columns = [
            column._replace(encoder=TextEncoder(texts[first])) if column.width and first in texts else column
            for first, column in zip(firsts, self.columns, strict=False)
        ]
        return replace(self, columns=columns)

    def apply(
        self,
        data: Any,
        *,
        labels: Path | None = None,
        n_jobs: int | None = None,
        device: str | None = None,
        progress: ProgressReport | None = None,
        encoding: str | None = None,
    ) -> Examples:
        job, options = (
            Job(n_jobs, device, progress),
            replace(self.options, encoding=encoding or self.options.encoding),
        )
        if self.sole_text and not (isinstance(data, str | os.PathLike) or is_frame(data)):
            return text_examples(
                self.sole_text, open_texts(data, labels, encoding, self.label_separator), job
            )
        if self.sole_text and isinstance(data, str | os.PathLike):
            names = [column.name for column in self.columns]
            read = texts_or_options(Path(data), names, self._used[0][0], options, encoding)
            if isinstance(read, Corpus):
                return text_examples(self.sole_text, with_labels(read, labels, self.label_separator), job)
            options = read
        if labels is not None:
            raise InputError(f"{labels}: a table's labels are in its column {quoted(self.target or '')}")
        return _assembled(self.read(data, options, job))

    @property
    def wanted(self) -> dict[str, Wanted]:
        return {
            name: Wanted(role, encoder.knows if encoder and encoder.width else None)
            for name, role, encoder, _ in self.columns
        }

    def later_examples(self, reader: ValueReader, found: Mapping[str, Column]) -> Examples:
        """With no labels, and with X perhaps `Unjoined`."""
        roles = {column.name: column.role for _, column in self.placed}
        reader.roles = {found[name]: role for name, role in roles.items()}
        reader.read_ahead(
            [found[name] for name, role in roles.items() if role == "number"], reader.job.n_jobs
        )
        return self._examples(reader, found, {})

    def read(self, data: Any, options: ReadOptions, job: Job, labelled: bool = True) -> Examples:
        """A later table. X may be `Unjoined`."""
        wanted = self.wanted
        table, found = read_matching(data, wanted, options)
        for name, column in found.items() if self.counts_ticks else ():
            if pa.types.is_duration(column.cells.type) and wanted[name].knows:
                found[name] = replace(column, cells=column.cells.cast(pa.int64()))
                unit = f"{quoted(name)} is counted in {column.cells.type.unit}"
                table.notes.append(Caution(f"{unit}; this old model cannot check that, so train it again"))
        reader = ValueReader(table)
        reader.job = job
        examples = self.later_examples(reader, found)
        if labelled and self.target in found:
            y, present = later_labels(table, found[self.target], self.label_separator)
            examples.y = with_gaps(y, present)
            if self.weights and (cells := found.get(self.weights[0])) and present.any():
                try:
                    examples.weights = read_weights(reader, cells, present, self.weights[1])[1]
                except InputError as error:  # predictions do not depend on it
                    table.notes.append(Caution(f"{error}; so all rows count alike"))
        return examples

    @property
    def _used(self) -> list[tuple[str, Encoder]]:
        return [(name, encoder) for name, _, encoder, _ in self.columns if encoder and encoder.width]

    def _examples(
        self, reader: ValueReader, found: Mapping[str, Column], known: Mapping[str, Block | Slots]
    ) -> Examples:
        """`known` has the blocks that came with learning. X may be left for `_assembled` to make."""
        table, used = reader.table, self._used
        texts = next(
            (texts_of(table, found[name]) for name, each in used if isinstance(each, TextEncoder)), None
        )
        if self.sole_text and texts is not None:
            X: Any = self.sole_text.rows(texts, reader.job)
        else:
            own = {
                name: known[name] if name in known else each.encode(reader, found[name])
                for name, each in used
            }
            encoders: dict[str, Any] = dict(used)
            hats = [
                curve.hats(encoders[name], np.asarray(own[name])[:, 0]) for name, curve in self.curves.items()
            ]
            is_for_device = reader.training and reader.job.device not in (None, "cpu")
            dense = self.has_dense_rows and (
                not hats
                or is_for_device
                or is_kept_dense(table.n_rows, self.n_features, len(self.lines), len(hats))
            )
            widths = [width for _, width in self.spans]
            X = Unjoined([*own.values(), *hats], widths, table.n_rows, dense, reader.job.n_jobs)
        echo: dict[str, Sequence[str]] = {
            name: found[name].text if table.part else found[name].texts()
            for name, _, _, echoed in self.columns
            if echoed and name in found
        }
        return TableExamples(
            X, echo=echo, notes=table.notes, texts=texts, cells={} if reader.training else found
        )

    def readable(self) -> np.ndarray:
        shown = np.ones(self.n_features, bool)
        for first, features in self._texts.items():
            shown[first : first + features.n_features] = features.readable()
        return shown

    def feature_names(self, columns: Sequence[int]) -> list[str]:
        spans, encoders = self.spans, dict[str, Any](self._used)
        starts = np.cumsum([0, *(width for _, width in spans)])
        names = []
        for index, owner in zip(columns, np.searchsorted(starts, columns, side="right") - 1, strict=True):
            name, within = spans[owner][0], int(index - starts[owner])
            if owner < len(encoders):
                names.append(encoders[name].feature_name(name, within))
            else:
                names.append(f"{name} near {encoders[name].written(self.curves[name].knots[within])}")
        return names

    def describe(self) -> list[str]:
        lines = []
        for name, role, encoder, _ in self.columns:
            if encoder is None:
                lines.append(f"{name}: {_LEFT_OUT[role]}")
            elif encoder.width:
                curve = self.curves.get(name)
                bends = f", a curve with {counted(len(curve.knots), 'knot')}" if curve else ""
                lines.append(f"{name}: {role} {encoder.describe()}".rstrip() + bends)
            else:
                lines.append(f"{name}: left out, as its values never vary or never repeat")
        return lines

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        columns = []
        arrays: dict[str, np.ndarray] = {}
        for place, (name, role, encoder, echoed) in enumerate(self.columns):
            values: dict[str, Any] | None
            if isinstance(encoder, TextEncoder):
                values, own = encoder.features.to_state(f"{place}.")
                arrays |= own
            else:
                values = values_of(encoder) if encoder else None
            columns.append({"name": name, "role": role, "echoed": echoed, "encoder": values})
        return {
            "columns": columns,
            "sheet": self.options.sheet,
            "encoding": self.options.encoding,
            "counts_ticks": self.counts_ticks,
            "curves": [{"column": name, **asdict(curve)} for name, curve in self.curves.items()],
            "label_separator": self.label_separator,
            "written_names": list(self.written_names.values()),
            "weights": self.weights and [self.weights[0], asdict(self.weights[1])],
        }, arrays

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        columns = [
            ColumnRecipe(
                str(column["name"]),
                column["role"],
                None
                if column["role"] in _LEFT_OUT
                else text_encoder_from(column["encoder"], arrays, f"{place}.")
                if column["role"] == "text"
                else encoder_from(column["role"], dict(column["encoder"]), values),
                bool(column.get("echoed", column["role"] == "id")),
            )
            for place, column in enumerate(values["columns"])
        ]
        options = ReadOptions(values["sheet"], values["encoding"])
        weights = (str(kept[0]), Spelling(**kept[1])) if (kept := values.get("weights")) else None
        separator = stored_separator(values)
        curves = {each["column"]: Curve(each["knots"], each["height"]) for each in values.get("curves", ())}
        if not set(curves) <= {column.name for column in columns if can_bend(column.encoder)}:
            raise ValueError("a curve belongs to no column of numbers")
        written = {normalised(name): name for name in map(str, values.get("written_names", ()))}
        return cls(columns, options, values.get("counts_ticks", True), weights, separator, curves, written)


def _assembled(examples: Examples) -> Examples:
    if isinstance(examples.X, Unjoined):
        examples.X = examples.X.joined()
    return examples


def _given_roles(table: Table, roles: Mapping[str, str], target: Column | None) -> dict[Column, str]:
    given = {}
    for name, role in roles.items():
        require_choice(f"the role of {quoted(str(name))}", role, ROLES)
        column = table.column_for(name)
        if column is target:
            raise InputError(f"{table.source}: {quoted(column.name)} is the target, so it cannot have a role")
        given[column] = role
    return given if target is None else given | {target: "target"}


def _sampling_columns(table: Table, named: Mapping[str, Any], target: Column) -> dict[str, Column]:
    columns = {use: table.column_for(name) for use, name in named.items() if name is not None}
    for use in (use for use, column in columns.items() if column is target):
        raise InputError(f"{table.source}: {quoted(target.name)} is the target, so it cannot give the {use}")
    return columns
