"""How each database spells names, values, functions and dates."""

from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from hingeline.base.wording import quoted
from hingeline.errors import InputError

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "equal": "=", "greater_equal": ">="}
_FUNCTIONS = {"sin": "SIN", "cos": "COS", "floor": "FLOOR", "arcsinh": "ASINH"}
# A time with no offset is in UTC, whatever the session's zone is.
_EPOCH_DAYS = (
    "CAST(CASE WHEN {0} ~ '.*:[0-9.]+ ?(Z|UTC|[-+][0-9:]+)$'"
    " THEN EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMPTZ))"
    " ELSE EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) END AS DOUBLE PRECISION) / 86400"
)


@dataclass(frozen=True)
class Dialect:
    double: str
    greatest: str = "GREATEST"
    least: str = "LEAST"
    days: str = _EPOCH_DAYS  # since 1970, from ISO text
    # Ends a subquery, or the planner would copy its expressions into each place that uses them.
    fence: str = ""
    collation: str = ""  # one under which I is the capital of i, and text is equal only to itself
    exponent: str = ""  # on every number, where it would otherwise be a DECIMAL
    casts_anything: bool = False  # a word to 0, with no error
    escapes: bool = False  # a setting can make a backslash in plain quotes an escape
    spaces: str = r"E' \t\n\r'"  # round a category; a file's line ends are often imported with it
    is_decimal: str = ""  # of a cell's type, if the database has one with a fixed number of places
    longest_name: int = 1 << 16  # bytes
    folds_names: bool = True  # quoted names that differ in case are the same

    def name(self, name: str) -> str:
        return '"' + _without_nul(name).replace('"', '""') + '"'

    def column_names(self, names: list[str]) -> dict[str, str]:
        """A name that the database would take for an earlier one gains `_1`, as when DuckDB reads a CSV."""
        stored, seen = dict[str, str](), dict[bytes, str]()
        for name in names:
            choices = chain([name], (each for at in count(1) if (each := f"{name}_{at}") not in names))
            key = bytes.lower if self.folds_names else bytes
            stored[name] = next(each for each in choices if key(each.encode()) not in seen)
            if (first := seen.setdefault(key(stored[name].encode())[: self.longest_name], name)) != name:
                cause = f"share their first {self.longest_name} bytes, which are all that this database keeps"
                raise InputError(f"{quoted(first)} and {quoted(name)} {cause}; rename one and train again")
        return stored

    def text(self, text: str) -> str:
        literal = "'" + _without_nul(text).replace("'", "''") + "'"
        return "E" + literal.replace("\\", "\\\\") if self.escapes and "\\" in text else literal

    def number(self, value: Any) -> str:
        written = repr(float(value) + 0.0)
        return written if "e" in written else written + self.exponent

    def spell(self, function: str, *operands: Any) -> str:
        """A NumPy function."""
        spelt = [each if isinstance(each, str) else self.number(each) for each in operands]
        if function == "float":
            return f"CASE WHEN {spelt[0]} THEN 1 ELSE 0 END"
        if function in _SIGNS:
            return f"({spelt[0]} {_SIGNS[function]} {spelt[1]})"
        return f"{_FUNCTIONS[function]}({spelt[0]})"


DIALECTS = {
    "sqlite": Dialect(
        "REAL",
        "MAX",
        "MIN",
        "JULIANDAY({0}) - 2440587.5",
        "LIMIT -1 OFFSET 0",
        " COLLATE BINARY",
        casts_anything=True,
        spaces="CHAR(32, 9, 10, 13, 160)",
    ),
    "duckdb": Dialect(
        "DOUBLE", exponent="e0", spaces=r"E' \t\n\r' || CHR(160)", is_decimal="TYPEOF({0}) LIKE 'DECIMAL%'"
    ),
    "postgresql": Dialect(
        "DOUBLE PRECISION",
        fence="OFFSET 0",
        collation=' COLLATE "C"',
        escapes=True,
        is_decimal="CAST(PG_TYPEOF({0}) AS TEXT) = 'numeric'",
        longest_name=63,
        folds_names=False,
    ),
}


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"{quoted(text)} holds a NUL character, which SQL cannot; export to ONNX instead")
    return text
