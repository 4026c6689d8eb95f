"""SQLite, DuckDB and PostgreSQL behind one small interface: run statements, and fetch rows as dicts."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import pytest

_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


class Embedded:
    def __init__(self, connection):
        self._connection = connection

    def run(self, *statements):
        for statement in statements:
            self._connection.execute(statement)

    def rows(self, query):
        cursor = self._connection.execute(query)
        names = [each[0] for each in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


class Postgres:
    def __init__(self, programs, folder):
        self._command = [
            programs / "psql",
            "-XqAt",
            "-v",
            "ON_ERROR_STOP=1",
            "-h",
            folder,
            "-U",
            "tests",
            "postgres",
        ]

    def run(self, *statements):
        # Neither setting may change what a query means.
        settings = {
            "PGOPTIONS": "-c TimeZone=Asia/Tokyo -c standard_conforming_strings=off",
            "PGCLIENTENCODING": "UTF8",
        }
        done = subprocess.run(
            self._command, input=";\n".join(statements), env=settings, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(self, query):
        return json.loads(self.run(f"SELECT json_agg(answers) FROM ({query}) AS answers"))


@contextmanager
def _postgres():
    """A server of our own, which listens only on a socket in its own folder."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    if not found[0] or os.name != "posix":
        pytest.skip("PostgreSQL is not installed")
    programs = Path(found[0]).resolve().parent
    with tempfile.TemporaryDirectory() as folder:
        how = {"check": True, "cwd": folder, "env": {}, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            shutil.chown(folder, "nobody")
            how["user"] = "nobody"
        subprocess.run(
            [programs / "initdb", "-D", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-sync"],
            **how,
        )
        control = [programs / "pg_ctl", "-D", "data", "-l", "log"]
        subprocess.run([*control, "-o", f"-k {folder} -c listen_addresses= -c fsync=off", "start"], **how)
        try:
            yield Postgres(programs, folder)
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **how)


@contextmanager
def opened(dialect):
    if dialect == "postgresql":
        with _postgres() as database:
            yield database
    else:
        with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as connection:
            yield Embedded(connection)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def store(database, name, frame, types=None):
    def literal(value):
        if pd.isna(value) or isinstance(value, bool):
            return "NULL" if pd.isna(value) else str(value)
        text = str(value).replace("'", "''")
        return "E'" + text.replace("\\", "\\\\") + "'" if isinstance(database, Postgres) else f"'{text}'"

    kinds = {column: _TYPES.get(cells.dtype.kind, "TEXT") for column, cells in frame.items()} | (types or {})
    columns = ", ".join(f"{quoted(column)} {kind}" for column, kind in kinds.items())
    rows = ", ".join(f"({', '.join(map(literal, row))})" for row in frame.astype(object).to_numpy().tolist())
    table = quoted(name)
    database.run(
        f"DROP TABLE IF EXISTS {table}",
        f"CREATE TABLE {table} ({columns})",
        f"INSERT INTO {table} VALUES {rows}",
    )
