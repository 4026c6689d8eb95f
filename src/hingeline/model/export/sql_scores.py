"""Each column's part of a score, as SQL. It is a list of lines, as texts may hold line breaks."""

from collections.abc import Iterable, Sequence

import numpy as np

from hingeline.features.tables.values import LARGEST
from hingeline.model.export.formulas import spelt_part
from hingeline.model.export.inputs import USUAL_GAPS, spellings
from hingeline.model.export.sql_dialects import Dialect
from hingeline.model.folded.functions import Lookup
from hingeline.model.folded.pieces import Pieces
from hingeline.readers.tables.cells import read_number

Lines = list[str]
GROUP = 30  # operands in one bracket; databases limit the depth of an expression, and a function's arguments


def indented(lines: Iterable[str]) -> Lines:
    return [f"  {line}" for line in lines]


def chained(operator: str, operands: Sequence[Lines]) -> Lines:
    if len(operands) > 3 * GROUP:
        groups = [chained(operator, operands[at : at + GROUP]) for at in range(0, len(operands), GROUP)]
        return chained(operator, [["(", *indented(group), ")"] for group in groups])
    return [*operands[0], *(line for first, *rest in operands[1:] for line in (f"{operator} {first}", *rest))]


def curve(sql: Dialect, pieces: Pieces, x: str, output: int) -> Lines:
    lines = []
    for anchor, height, slope in zip(
        pieces.anchors, pieces.heights[:, output], pieces.slopes[:, output], strict=True
    ):
        along = f"({x} {'-+'[int(anchor < 0)]} {sql.number(abs(anchor))})" if anchor else x
        lines.append(sql.number(height) + (f" {_signed(sql, slope)} * {along}" if slope else ""))
    if len(set(lines)) == 1:
        return lines[:1]
    cases = [
        f"WHEN {x} <= {sql.number(edge)} THEN {line}" for edge, line in zip(pieces.edges, lines, strict=False)
    ]
    return ["CASE", *indented([*cases, f"ELSE {lines[-1]}"]), "END"]


def _signed(sql: Dialect, value: float) -> str:
    return f"{'-' if value < 0 else '+'} {sql.number(abs(value))}"


def _as_text(cell: str) -> str:
    return f"TRIM(CAST({cell} AS TEXT))"


def _is_gap(sql: Dialect, pieces: Pieces, cell: str) -> str:
    marks = pieces.encoder.spelling.marks if pieces.encoder else []
    words = dict.fromkeys(word.lower() for word in (*USUAL_GAPS, *marks) if "\0" not in word)
    return f"{cell} IS NULL OR LOWER({_as_text(cell)}{sql.collation}) IN ({', '.join(map(sql.text, words))})"


def days(sql: Dialect, cell: str) -> Lines:
    """Since 1970. NULL unless it is ISO 8601, as a database would guess at any other spelling."""
    text = _as_text(cell)
    time_alone = f"('1970-01-01 ' || {text})"
    cases = [
        f"WHEN {text} LIKE '____-__-__%' THEN {sql.days.format(text)}",
        f"WHEN {text} LIKE '__:__%' THEN {sql.days.format(time_alone)}",
    ]
    return ["CASE", *indented(cases), "END"]


def quantity(sql: Dialect, pieces: Pieces, cell: str, as_days: str | None, output: int) -> Lines:
    """NULL for text that is neither a value nor a gap, unless the database refuses it."""
    x = as_days or f"CAST({cell} AS {sql.double})"
    gap = "NULL" if pieces.missing is None else sql.number(pieces.missing[output])
    cases = [f"WHEN {_is_gap(sql, pieces, cell)} THEN {gap}"]
    if as_days:
        cases.append(f"WHEN {x} IS NULL THEN NULL")
    else:
        # A REAL would differ from an integer of over 53 bits.
        cases += [f"WHEN CAST({cell} AS NUMERIC) <> {cell} THEN NULL"] * sql.casts_anything
        cases.append(f"WHEN ABS({x}) > {sql.number(LARGEST)} THEN {gap}")
    first, *rest = curve(sql, pieces, x, output)
    terms = [
        f"{_signed(sql, term.weights[output])} * {spelt_part(term, x, sql.spell)}" for term in pieces.terms
    ]
    return ["CASE", *indented([*cases, f"ELSE {first}", *rest, *terms]), "END"]


def category(sql: Dialect, lookup: Lookup, cell: str) -> list[Lines]:
    """For each output."""
    places = spellings(lookup.encoder)
    key = f"TRIM(CAST({cell} AS TEXT), {sql.spaces})"
    if sql.is_decimal and any(map(read_number, places)):  # DECIMAL(5, 2) writes 3 as 3.00
        is_padded = f"{sql.is_decimal.format(cell)} AND {key} LIKE '%.%'"
        key = f"CASE WHEN {is_padded} THEN RTRIM(RTRIM({key}, '0'), '.') ELSE {key} END"
    key = f"COALESCE({key}, ''){sql.collation}"
    lowered = {text.lower(): place for text, place in places.items()}
    # Beyond ASCII, each database has its own idea of a small letter.
    if all(text.isascii() and lowered[text.lower()] == place for text, place in places.items()):
        places, key = lowered, f"LOWER({key})"
    listed = sorted(places.items(), key=lambda item: item[1])
    texts, rows = [sql.text(text) for text, _ in listed], np.array([place for _, place in listed])
    return [
        [
            f"CASE {key}",
            *(
                f"  WHEN {text} THEN {sql.number(score)}"
                for text, score in zip(texts, scores[rows], strict=True)
            ),
            f"  ELSE {sql.number(scores[-1])}",
            "END",
        ]
        for scores in lookup.scores.T
    ]
