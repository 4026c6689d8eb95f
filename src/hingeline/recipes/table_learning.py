"""Learn a table's recipe: give each column a role, and fit its encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hingeline.base.arguments import require_choice
from hingeline.base.wording import quoted
from hingeline.data.label_lists import later_separator
from hingeline.data.shards import Shards
from hingeline.errors import InputError
from hingeline.features.blocks import Block, Slots
from hingeline.features.job import Job, ProgressReport
from hingeline.features.tables import ROLES
from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.encoder import Encoder
from hingeline.features.tables.labels import check_classes, read_labels, refuse_target_among
from hingeline.features.tables.roles import guess_role, is_echoed, is_named_id
from hingeline.features.tables.saved import ENCODERS
from hingeline.features.tables.strays import BY_ROWS, without_strays
from hingeline.features.tables.text import TextEncoder, texts_of
from hingeline.features.tables.values import ValueReader
from hingeline.features.text.catalogue import parse_features
from hingeline.features.text.joined import TextFeatures
from hingeline.readers.tables import ReadOptions, read_table
from hingeline.readers.tables.table import Column, Table, normalised
from hingeline.recipes.base import Examples
from hingeline.recipes.sampling import attach_sampling
from hingeline.recipes.table import TableRecipe, assembled
from hingeline.recipes.table_curves import curves_at_once, with_curved_variants
from hingeline.recipes.table_layout import ColumnRecipe
from hingeline.recipes.text import text_outputs, text_variants
from hingeline.settings import Settings


def learn_table(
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
) -> tuple[TableRecipe, Examples]:
    """`data` is a path or a data frame. `roles` overrides the guess for the columns that it names.

    `features` are those of each text column. The columns for `weights`, `groups` and `time` are no
    features, unless `roles` makes them so.
    """
    options = ReadOptions(sheet, encoding)
    table = without_strays(read_table(data, [] if target is None else [str(target)], options), BY_ROWS)
    label_column = table.column_for(target)
    y, present = read_labels(table, label_column, label_separator)
    table.notes += check_classes(table, label_column, y)
    reader = ValueReader(table, decimal, dates, training=True)
    reader.job = Job(n_jobs, device, progress, settings or Settings())
    named = {"weights": weights, "groups": groups, "time": time}
    sampling = _sampling_columns(table, named, label_column)
    recipe, examples = _learn(reader, label_column, roles or {}, features, sampling, curves, y)
    recipe.label_separator = later_separator(y, label_separator)
    recipe.weights = attach_sampling(examples, reader, sampling, present)
    # A later file may have too few words to show its encoding.
    recipe.options = replace(options, encoding=encoding or table.encoding)
    examples.y = y
    examples.unreadable = dict.fromkeys(np.flatnonzero(~present).tolist(), "it has no label")
    del table, label_column, reader, sampling  # the cells take about as much memory as X will
    pa.default_memory_pool().release_unused()
    return recipe, assembled(examples)


def learn_unlabelled(
    data: Any,
    roles: Mapping[str, str] | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    curves: bool = True,
) -> tuple[TableRecipe, Examples]:
    reader = ValueReader(without_strays(read_table(data), BY_ROWS), decimal, dates, training=True)
    recipe, examples = _learn(reader, None, roles or {}, None, {}, curves)
    return recipe, assembled(examples)


def _learn(
    reader: ValueReader,
    target: Column | None,
    roles: Mapping[str, str],
    features: Any,
    sampling: Mapping[str, Column],
    curves: bool,
    y: Any = None,
) -> tuple[TableRecipe, Examples]:
    require_choice("curves", curves, (True, False))
    table, given = reader.table, _given_roles(reader.table, roles, target)
    given = {column: use for use, column in sampling.items()} | given
    reader.read_ahead(table.columns, reader.job.n_jobs)
    reader.roles = {column: given.get(column) or guess_role(reader, column) for column in table.columns}
    has_text = "text" in reader.roles.values()
    if features is not None and not has_text:
        raise InputError(f"{table.source}: has no text column for 'features'; --role COLUMN=text makes one")
    options = parse_features(features) if has_text else []
    n_outputs = text_outputs(y) if target and has_text else 1
    recipe, blocks = TableRecipe([]), dict[str, Block | Slots]()
    for column, role in reader.roles.items():
        table.find(column.name)  # refuses a repeated name
        encoder: Encoder | None = None
        if role == "text":
            encoder = TextEncoder(TextFeatures.learn(options, texts_of(table, column), n_outputs, reader.job))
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
    examples = recipe.examples(reader, {column.name: column for column in table.columns}, blocks)
    if isinstance(examples.X, Shards):
        examples.X = examples.X.settled()
    texts = [texts_of(table, column) for column, role in reader.roles.items() if role == "text"]
    examples.variants = text_variants(options, texts, n_outputs, recipe.texts, recipe.with_texts)
    if at_once is None:
        examples.variants = with_curved_variants(recipe, examples.variants, y)
    return recipe, examples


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
    refuse_target_among(table, target, columns)
    return columns
