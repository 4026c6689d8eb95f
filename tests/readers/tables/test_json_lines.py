"""JSON Lines as a table."""

import gzip
import json

import pytest

from hingeline import InputError
from hingeline.readers.tables import read_table

RECORDS = [{"text": "café\u2028x", "n": 1.5, "meta": {"day": "2024-01-31"}}, {"n": 2, "text": "b"}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
CELLS = {"text": ["café\u2028x", "b"], "n": ["1.5", "2"], "meta.day": ["2024-01-31", ""]}


def cells(tmp_path, content, name="t.jsonl"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {column.name: column.texts() for column in read_table(tmp_path / name).columns}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", "\n".join(LINES)),
        ("t.ndjson", "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n"),
        ("t.jsonl", "\n".join(LINES).encode("utf-16")),
        ("t.jsonl.gz", gzip.compress("\n".join(LINES).encode())),
        ("t.json", json.dumps(RECORDS, indent=2)),
    ],
    ids=range(5),
)
def test_spellings(tmp_path, name, content):
    assert cells(tmp_path, content, name) == CELLS


def test_dates_stay_as_written_and_types_may_be_mixed(tmp_path):
    assert cells(tmp_path, '{"a": 1, "day": "2024-01-31"}') == {"a": ["1"], "day": ["2024-01-31"]}
    assert cells(tmp_path, '{"a": 1}\n{"a": "x"}\n{"a": null}') == {"a": ["1", "x", ""]}


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (b'{"text": "cut', "line 4, column 10: not valid JSON"),
        (b"[1]", "line 4: each row must be an object"),
        (b'{"text": "\xe9"}', "line 4: not readable as text"),
        (b'{"a":' * 100_000, "line 4"),
    ],
    ids=range(4),
)
def test_a_broken_line_is_named(tmp_path, last, cause):
    with pytest.raises(InputError, match=cause):
        cells(tmp_path, "\n".join([*LINES, "", ""]).encode() + last)
