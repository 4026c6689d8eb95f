"""A file that is predicted in parts gives the output, notes and errors of the file read whole."""

import gzip
import io
import sys
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables_sample import as_text

from hingeline import load, train
from hingeline.features.tables import witnesses
from hingeline.readers.tables import parts
from hingeline.readers.tables.table import arrow_strings
from hingeline.recipes.table_stream import TableStream
from hingeline.results import csv_rows

HEADER = ["order_id", "city", "amount", "day", "share", "remark", "label"]
N_ROWS = 1200


@cache
def _rows():
    rng = np.random.default_rng(0)
    return [
        (
            f"K{row}",
            str(rng.choice(["Oslo", "Lima", "Pune"])),
            f"{rng.uniform(1, 9):.3f}",
            f"{rng.integers(1, 29):02}/{rng.integers(1, 13):02}/2023",
            f"{rng.integers(5, 95)}%",
            "fine",
            "yes" if rng.random() < 0.5 else "no",
        )
        for row in range(N_ROWS)
    ]


def rows(*changes):
    """Each change is (rows, column, text or a function of the cell)."""
    table = list(map(list, _rows()))
    for where, column, new in changes:
        for row in table[where] if isinstance(where, slice) else [table[where]]:
            row[column] = new(row[column]) if callable(new) else new
    return table


def text(*changes, **dialect):
    return as_text([HEADER, *rows(*changes)], **dialect)


def raw(delimiter, *changes):
    return "".join(delimiter.join(row) + "\n" for row in [HEADER, *rows(*changes)])


def comma(cell):
    return cell.replace(".", ",")[:4]


def month_first(cell):
    return f"{cell[3:6]}{cell[:3]}2023"


ALL, LATE, SOME = slice(None), slice(600, None), slice(5, None, 97)
TOTAL = f"Total,Total,{sum(float(row[2]) for row in _rows()):.3f},,40%,,\n".replace("Total,Total", "Total,")
FILES = {
    "clean": text(),
    "gaps and new values": text((SOME, 1, "Rome"), (slice(700, 1000), 1, "Kyiv"), (SOME, 2, ""), (9, 3, "x")),
    "a long run of words": text((slice(500, 900), 2, "pending")),
    "mostly words": text((slice(300, None), 2, "pending")),
    "all new": text((ALL, 1, lambda cell: cell + "x")),
    "respelt": text((ALL, 1, "O-slo")),
    "fractions": text((ALL, 4, "0.4")),
    "a run of small shares": text((slice(300, 700), 4, "0.4"), (slice(700, None), 4, "80")),
    "one decimal comma": text((1000, 2, "2,5")),
    "a repeated comma": text((slice(20, None), 2, "7"), (slice(900, None), 2, "1,5"), delimiter=";"),
    "commas after doubtful points": text((slice(5, 600), 2, "7"), (LATE, 2, comma), delimiter=";"),
    "month first": text((ALL, 3, month_first)),
    "month first, shown late": text((ALL, 3, month_first), (slice(600), 3, "02/03/2023")),
    "both orders": text((LATE, 3, month_first)),
    "quoted": text((SOME, 5, 'two\nlines, "so"'), (SOME, 0, '=1,"x"'), quoting=1),
    "inch marks": raw(",", (SOME, 5, '5" disk'), (800, 5, '"a\nb"')),
    "an open quotation": raw(",", (800, 5, '"open')),
    "two stray marks": raw(",", (800, 5, '"open'), (830, 5, 'shut"')),
    "raw tabs": raw("\t", (800, 5, '"open')),
    "raw tabs with two marks": raw("\t", (800, 5, '"open'), (830, 5, 'shut"')),
    "a short row": text()[:40_000] + "\nK,Oslo\n" + text()[40_000:],
    "titles, units and totals": "Orders\n\n" + text().replace("\n", "\n,,(EUR),,%,,\n", 1) + TOTAL,
    "joined files": text() + ",,,,,,\n" + text(),
    "empty rows at the end": text() + TOTAL + ",,,,,,\n" * 4000,
    "empty rows in the middle": text() + ",,,,,,\n" * 4000 + text(),
    "no header": as_text(rows()),
    "an index": as_text([["", *HEADER], *([at, *row] for at, row in enumerate(rows()))]),
    "carriage returns": text(lineterminator="\r"),
    "doubled returns": text(lineterminator="\r\r\n"),
    "a mark of UTF-8": text((SOME, 0, "né"), lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": text((SOME, 0, "né")).encode("utf-16"),
    "a late accent": text((1100, 0, "Zürich"), (1150, 1, "São Paulo")).encode("cp1252"),
}  # fmt: skip


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    (folder / "train.csv").write_text(text())
    train(folder / "train.csv", target="label", C=1, roles={"remark": "ignore"}).save(folder / "m.hl")
    return str(folder / "m.hl")


@pytest.fixture
def both(cli, monkeypatch):
    def run(line, before=lambda: None):
        before()
        whole, streams, write = cli(line), [], TableStream.write
        monkeypatch.setattr(parts, "PART_BYTES", 8000)
        monkeypatch.setattr(parts, "LEAST_ROWS", 1)
        monkeypatch.setattr(TableStream, "write", lambda *given: streams.append(1) or write(*given))
        before()
        in_parts = cli(line)
        assert streams
        assert sorted(in_parts.err.splitlines()) == sorted(whole.err.splitlines())
        assert in_parts[:2] == whole[:2]
        return in_parts

    return run


@pytest.mark.parametrize("name", FILES)
def test_parts_give_the_whole_files_results(name, model, both):
    Path("in.csv").write_bytes(FILES[name].encode() if isinstance(FILES[name], str) else FILES[name])
    failing = (
        "mostly words",
        "all new",
        "respelt",
        "fractions",
        "both orders",
        "an open quotation",
        "a short row",
    )
    assert both(f"predict {model} in.csv --proba").status == (name in failing)


@pytest.mark.parametrize("options", ["--top 2 --min-probability 0.55", "-j 1"])
def test_options(options, model, both):
    Path("in.csv.gz").write_bytes(gzip.compress(text().encode()))
    assert len(both(f"predict {model} in.csv.gz {options}").rows) == N_ROWS


def test_reasons(model, cli, monkeypatch):
    Path("in.csv").write_text(text())
    whole = pd.read_csv(io.StringIO(cli(f"predict {model} in.csv --reasons 2").out))
    monkeypatch.setattr(parts, "PART_BYTES", 8000)
    monkeypatch.setattr(parts, "LEAST_ROWS", 1)
    in_parts = pd.read_csv(io.StringIO(cli(f"predict {model} in.csv --reasons 2").out))
    pd.testing.assert_frame_equal(in_parts, whole, rtol=0, atol=1e-12)


def test_the_scores_are_those_of_the_matrix(model, cli):
    Path("in.csv").write_text(text())
    found = [float(row["p(yes)"]) for row in cli(f"predict {model} in.csv --proba").rows]
    np.testing.assert_allclose(found, load(model).predict_proba("in.csv")[:, 1], 1e-12)


def test_a_pipe_that_must_be_read_again(model, both, monkeypatch):
    def feed():
        content = io.BufferedReader(io.BytesIO(FILES["month first, shown late"].encode()))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(content))

    assert len(both(f"predict {model} -", feed).rows) == N_ROWS


def test_thinned_evidence_gives_the_same_spelling(model, both, monkeypatch):
    monkeypatch.setattr(witnesses, "_MOST", 100)
    Path("in.csv").write_text(FILES["month first, shown late"])
    assert both(f"predict {model} in.csv").status == 0


def test_one_column_of_text(both):
    lines = ["good fine film", "bad dull film", "", '"so, so\nfilm"'] * 600
    Path("train.csv").write_text("review,y\n" + "good fine film,1\nbad dull film,0\n" * 10)
    train("train.csv", target="y", C=1, roles={"review": "text"}).save("m.hl")
    Path("in.csv").write_text("review\n" + "\n".join(lines) + "\n\n\n")
    assert len(both("predict m.hl in.csv --proba").rows) == len(lines)


def test_memory_does_not_grow_with_the_rows(model, cli, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1 << 17)
    peaks = []
    for copies in (8, 8, 40):
        Path("in.csv").write_text(as_text([HEADER]) + as_text(rows((SOME, 1, "Rome"))) * copies)
        tracemalloc.start()
        assert cli(f"predict {model} in.csv -o out.csv -j 1").status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_both_writers_give_the_same_bytes(monkeypatch):
    rng = np.random.default_rng(0)
    texts = ["", "a", "a,b", 'q"', "=1", "-1", " +x", "é", "a\nb", "a\r", "\tx", "a\n", "x y", "\x1b[0m"]
    numbers = np.r_[
        0, -0.0, 1, 1e-4, 1e9, 1e16, 5e-324, rng.normal(size=133) * 10.0 ** rng.integers(-9, 18, 133)
    ]
    columns = [
        arrow_strings(texts * 10),
        csv_rows.Picks(texts, rng.integers(14, size=140)),
        numbers,
        ["\udcff", ""] * 70,
    ]
    for chosen in (columns, columns[:1], columns[1:2]):
        monkeypatch.setattr(csv_rows, "_ARROW_ROWS", 1000)
        expected = csv_rows.csv_lines(chosen)
        monkeypatch.setattr(csv_rows, "_ARROW_ROWS", 1)
        assert csv_rows.csv_lines(chosen) == expected
