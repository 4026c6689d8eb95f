"""A model of one text column takes a table, or texts alone. This tells which a file holds."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hingeline.readers import LABEL_PREFIX, kind_by_name
from hingeline.readers.files import is_pipe, open_input, peeked
from hingeline.readers.shard_folders import is_parquet
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.delimited import DELIMITERS
from hingeline.readers.tables.layout import TOP_ROWS
from hingeline.readers.tables.table import MAX_BYTES, name_key, position_name
from hingeline.readers.text.corpus import Corpus
from hingeline.readers.text.lines import read_lines
from hingeline.readers.text.sources import open_texts


def texts_or_options(
    path: Path, columns: Sequence[str], text_column: str, options: ReadOptions, encoding: str | None
) -> Corpus | ReadOptions:
    """The texts, or else the options to read the file with as a table."""
    if kind := kind_by_name(path):
        return options if kind == "table" or is_parquet(path) else open_texts(path, encoding=encoding)
    with open_input(path) as file:
        if are_lines(peeked(file), columns, text_column):
            return read_lines(file, path, encoding)
        return replace(options, content=file.read(MAX_BYTES)) if is_pipe(path) else options


def are_lines(head: bytes, columns: Sequence[str], text_column: str) -> bool:
    """Whether a file that opens so holds one text a line."""
    # Without its zero bytes, UTF-16 shows its header too.
    text = head.replace(b"\0", b"").decode(errors="ignore").removeprefix("\ufeff")
    return text.startswith(LABEL_PREFIX) or not _is_table(text, columns, text_column)


def _is_table(head: str, columns: Sequence[str], text_column: str) -> bool:
    """By its header or, lacking one, by having the training table's columns on every line."""
    whole = head.rpartition("\n")[0] or head  # the last line may be cut short
    lines = [line[: csv.field_size_limit()] for line in whole.splitlines() if line.strip()][:TOP_ROWS]
    wanted, known = {name_key(text_column)}, set(map(name_key, columns))
    had_header = list(columns) != [position_name(index) for index in range(len(columns))]
    for delimiter in DELIMITERS if lines else ():
        rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
        # Below the first line, a lone word is a text, but all the names together are a header under a title.
        names = [set(map(name_key, row)) for row in rows]
        if any(known <= row for row in names):
            return True
        if wanted <= names[0] and (names[0] <= known or _heads_rows(lines, delimiter)):
            return True
        # Texts have commas too, so those count only if the training table had nothing else to go by.
        is_telling = delimiter == "\t" or (not had_header and len(rows) > 1)
        if is_telling and {len(row) for row in rows} == {len(columns)}:
            return True
    return False


def _heads_rows(lines: Sequence[str], delimiter: str) -> bool:
    """`id,text` is a header, but `Text, please` is one only above rows that are as wide."""
    if f"{delimiter} " not in lines[0]:
        return True
    with suppress(csv.Error):  # a stray quotation mark has swallowed the rest
        first, *widths = map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        return 2 * widths.count(first) > len(widths)
    return False
