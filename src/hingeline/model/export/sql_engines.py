"""Trying a query on a table in memory."""

import json
import sqlite3
from contextlib import closing
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa

from hingeline.errors import InputError
from hingeline.model.export.sql import Query
from hingeline.model.export.sql_dialects import DIALECTS
from hingeline.model.folded.pieces import Pieces


def trial_run(query: Query, cells: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, str]:
    """Positions of labels, probabilities or scores, and the engine's name.

    PostgreSQL has no engine to embed, and DuckDB may be absent. SQLite then runs its spelling of the query.
    """
    columns = {name: _stored(own, query.columns.functions[name]) for name, own in cells.items()}
    if query.dialect == "duckdb" and find_spec("duckdb"):
        names, rows, engine = _in_duckdb(query, columns)
    else:
        if is_respelt := query.dialect != "sqlite":
            query = Query(query.fitted, query.recipe, query.columns, "sqlite")
        names, rows, engine = _in_sqlite(query, columns)
        engine += ", in its own dialect" * is_respelt
    wanted = [names.index(name) for name in query.chances or query.scores]
    numbers = np.array([[row[at] for at in wanted] for row in rows], float)
    if query.fitted.is_multilabel:
        given = [set(json.loads(row[0] or "[]")) for row in rows]
        return np.array([[label in tags for label in query.labels] for tags in given]), numbers, engine
    places = {label: place for place, label in enumerate(query.labels)}
    return np.array([places.get(row[0], -1) for row in rows]), numbers, engine


def _stored(cells: np.ndarray, function: Any) -> list[Any]:
    if not isinstance(function, Pieces):
        return [text or None for text in cells.tolist()]
    values = np.nan_to_num(cells).astype(np.int64).astype("M8[s]").astype(str) if function.is_date else cells
    return np.where(np.isnan(cells), np.array(None), values.astype(object)).tolist()


def _in_sqlite(query: Query, columns: dict[str, list[Any]]) -> tuple[list[str], list[Any], str]:
    engine = f"SQLite {sqlite3.sqlite_version}"
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(
                f"CREATE TABLE probe ({', '.join(map(DIALECTS['sqlite'].name, query.stored.values()))})"
            )
            marks = ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO probe VALUES ({marks})", zip(*columns.values(), strict=True))
            cursor = database.execute(query.text("probe"))
            return [each[0] for each in cursor.description], cursor.fetchall(), engine
    except sqlite3.Error as error:
        raise InputError(
            f"the query cannot be checked in {engine} ({error}), so it was not written"
        ) from error


def _in_duckdb(query: Query, columns: dict[str, list[Any]]) -> tuple[list[str], list[Any], str]:
    import duckdb

    engine = f"DuckDB {duckdb.__version__}"
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.register("probe", pa.table(list(columns.values()), list(query.stored.values())))
            cursor = database.execute(query.text("probe"))
            return [each[0] for each in cursor.description], cursor.fetchall(), engine
    except duckdb.Error as error:
        raise InputError(
            f"the query cannot be checked in {engine} ({error!s:.200}), so it was not written"
        ) from error
