"""From a later table to a matrix, by what training learnt of each column."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from hingeline.base.wording import quoted
from hingeline.data.label_lists import stored_separator
from hingeline.errors import Caution, InputError
from hingeline.features.blocks import Block, Slots, Unjoined
from hingeline.features.job import Job, ProgressReport
from hingeline.features.tables.curves import Curve, can_bend, is_kept_dense
from hingeline.features.tables.labels import later_labels, with_gaps
from hingeline.features.tables.matching import Wanted, read_matching
from hingeline.features.tables.saved import encoder_from, text_encoder_from, values_of
from hingeline.features.tables.text import TextEncoder, texts_of
from hingeline.features.tables.values import ValueReader
from hingeline.readers import is_frame
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.table import Column, normalised
from hingeline.readers.text.corpus import Corpus
from hingeline.readers.text.lines_or_table import are_lines, texts_or_options
from hingeline.readers.text.sources import open_texts, with_labels
from hingeline.recipes.base import Examples
from hingeline.recipes.sampling import WeightsColumn
from hingeline.recipes.table_layout import LEFT_OUT, ColumnRecipe, TableLayout
from hingeline.recipes.text import text_examples


@dataclass
class TableExamples(Examples):
    cells: Mapping[str, Column] = field(default_factory=dict)  # of a later table, for reasons to quote


@dataclass
class TableRecipe(TableLayout):
    """It is learnt without the labels, once for every fold of a search. Only its variants see them."""

    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)
    counts_ticks: bool = False  # format 1 took a typed duration for a count of its unit, and kept no unit
    weights: WeightsColumn | None = None
    label_separator: list[str] | None = None  # None unless the labels were tags
    written_names: dict[str, str] = field(default_factory=dict)  # those that normalising changed, for exports

    kind: ClassVar[str] = "table"

    @classmethod
    def learn(cls, data: Any, **options: Any) -> tuple["TableRecipe", Examples]:
        from hingeline.recipes.table_learning import learn_table

        return learn_table(data, **options)

    def takes_lines(self, head: bytes) -> bool:
        """Whether it reads a file that opens so as one text a line."""
        names = [column.name for column in self.columns]
        return self.sole_text is not None and are_lines(head, names, self.used[0][0])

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
            read = texts_or_options(Path(data), names, self.used[0][0], options, encoding)
            if isinstance(read, Corpus):
                return text_examples(self.sole_text, with_labels(read, labels, self.label_separator), job)
            options = read
        if labels is not None:
            raise InputError(f"{labels}: a table's labels are in its column {quoted(self.target or '')}")
        return assembled(self.read(data, options, job))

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
        return self.examples(reader, found, {})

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
            if self.weights and (cells := found.get(self.weights.name)) and present.any():
                self.weights.attach(examples, reader, cells, present)
        return examples

    def restore_cells(self, examples: Any, path: Path) -> None:
        """For reasons to quote. Training lets them go, as they take about as much memory as X."""
        table, found = read_matching(path, self.wanted, self.options)
        if table.n_rows == examples.X.shape[0]:
            examples.cells = found

    def examples(
        self, reader: ValueReader, found: Mapping[str, Column], known: Mapping[str, Block | Slots]
    ) -> Examples:
        """`known` has the blocks that came with learning. X may be left for `assembled` to make."""
        table, used = reader.table, self.used
        texts = next(
            (texts_of(table, found[name]) for name, each in used if isinstance(each, TextEncoder)), None
        )
        if self.sole_text and texts is not None:
            X: Any = self.sole_text.rows(texts, reader.job, for_fit=reader.training)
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
            "weights": self.weights and self.weights.to_state(),
        }, arrays

    @classmethod
    def from_state(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        columns = [
            ColumnRecipe(
                str(column["name"]),
                column["role"],
                None
                if column["role"] in LEFT_OUT
                else text_encoder_from(column["encoder"], arrays, f"{place}.")
                if column["role"] == "text"
                else encoder_from(column["role"], dict(column["encoder"]), values),
                bool(column.get("echoed", column["role"] == "id")),
            )
            for place, column in enumerate(values["columns"])
        ]
        options = ReadOptions(values["sheet"], values["encoding"])
        weights, separator = WeightsColumn.from_state(values.get("weights")), stored_separator(values)
        curves = {each["column"]: Curve(each["knots"], each["height"]) for each in values.get("curves", ())}
        if not set(curves) <= {column.name for column in columns if can_bend(column.encoder)}:
            raise ValueError("a curve belongs to no column of numbers")
        written = {normalised(name): name for name in map(str, values.get("written_names", ()))}
        return cls(columns, curves, options, values.get("counts_ticks", True), weights, separator, written)


def assembled(examples: Examples) -> Examples:
    if isinstance(examples.X, Unjoined):
        examples.X = examples.X.joined()
    return examples
