"""Damaged texts, JSON Lines, archives and labels give what a naive reader finds, or an `InputError`."""

import ast
import io
import json
import random
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from fuzzing import ROUNDS, check_mutants
from pictures_sample import striped_set, write_folder
from texts_sample import saved_folder, texts_of

from hingeline import InputError
from hingeline.data.tags import Tags
from hingeline.readers import libsvm
from hingeline.readers.arrays import read_labels
from hingeline.readers.images.file_names import NO_PHOTO, PhotoIndex
from hingeline.readers.images.files import UnreadableImage
from hingeline.readers.images.sources import open_images
from hingeline.readers.splits import find_splits
from hingeline.readers.tables import json_lines, read_table
from hingeline.readers.text import lines
from hingeline.readers.text.sources import open_texts
from hingeline.recipes.image_labels import Labelling, labelled_images
from hingeline.recipes.table import TableRecipe

IMAGES, LABELS = striped_set(2, (4, 4))


def pieces(letters, *words):
    return [each.encode() for each in (*letters, *words)]


def label_sets(labels):
    rows = labels.to_lists() if isinstance(labels, Tags) else [[label] for label in labels.tolist()]
    return [{str(label) for label in row if label is not None} for row in rows]


def written_lines(path):
    return (
        path.read_text("utf-8-sig", "replace").removesuffix("\n").split("\n") if path.stat().st_size else []
    )


def test_lines_from_a_file_and_from_a_pipe(tmp_path, monkeypatch):
    def check(path):
        corpus, written = open_texts(path, encoding="utf-8-sig"), list(map(str.split, written_lines(path)))
        assert len(open_texts(path).texts) == len(written)  # whatever code page it is taken for
        labels = [{word[9:] for word in line if word.startswith("__label__")} for line in written]
        assert label_sets(corpus.labels) == labels if any(labels) else corpus.labels is None
        words = [[word for word in line if not word.startswith("__label__")] for line in written]
        assert [text.split() for text in texts_of(corpus)] == words
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(path.read_bytes()))))
        assert [
            text for part in lines.arriving_lines(Path("-"), "utf-8-sig") for text in texts_of(part)
        ] == texts_of(corpus)

    monkeypatch.setattr(lines, "_CHUNK_BYTES", 5)
    content = "__label__a café au lait\r\n__label__b __label__7 很好\n\nlast __label__a\n".encode()
    check_mutants(tmp_path / "t.txt", content, check, pieces(" \t\r\n\0é\u2028\x85", "__label__"), 3 * ROUNDS)


@pytest.mark.parametrize("codec", ["gzip", "bz2", "lzma"])
def test_a_damaged_document_costs_only_its_row(tmp_path, codec):
    def check(path):
        corpus = open_texts(tmp_path)
        assert corpus.labels.tolist() == ["a", "a", "b"]
        assert texts_of(corpus)[::2] == ["one", "two"]
        if corpus.unreadable:
            raise InputError(corpus.unreadable[1])
        assert texts_of(corpus)[1] == "café " * 9 or not path.stat().st_size

    saved_folder(tmp_path, ["one", "two"], ["a", "b"])
    name = {"gzip": "x.gz", "bz2": "x.bz2", "lzma": "x.xz"}[codec]
    check_mutants(tmp_path / "a" / name, __import__(codec).compress("café ".encode() * 9), check)


def test_json_lines(tmp_path, monkeypatch):
    """Arrow's parser and Python's must find the same cells."""

    def cells(path):
        columns = read_table(path).columns
        return sorted(((each.name, each.cells.to_pylist()) for each in columns), key=repr)

    def check(path):
        found = cells(path)
        with monkeypatch.context() as patch:
            patch.setattr(json_lines, "_regular", lambda body: None)
            assert repr(cells(path)) == repr(found)
        TableRecipe.learn(path, target="y")

    rows = [{"n": 1.5 * row, "t": "é a", "m": {"d": "2024-01-31"}, "y": ["a", "b"][:row]} for row in range(3)]
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    odd = pieces(
        '{}[]",:\\\n -.e1é', "null", "NaN", "true", "{}", "[]", "\\ud800", "\\u0000", "9" * 19, '"n":2,'
    )
    check_mutants(tmp_path / "t.jsonl", content, check, odd, 3 * ROUNDS)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_archives(tmp_path, form):
    def check(path):
        images = open_images(find_splits(path).train)
        for row in range(len(images)):
            with suppress(UnreadableImage):
                pixels = images.pixels(row)
                # A plain tar has no checksum of its members.
                assert form == "tar" or np.array_equal(pixels, IMAGES[int(Path(images.name(row)).stem)])

    folder = write_folder(tmp_path / "photos", IMAGES, LABELS)
    path = Path(shutil.make_archive(folder, form, folder))
    check_mutants(path, path.read_bytes(), check)


@pytest.mark.parametrize("header", [b"", b"4 60 30\n"])
def test_libsvm_with_tags(tmp_path, header):
    def check(path):
        (rows,), labels = libsvm.read_runs(path, 1, ",")
        written = [line.partition("#")[0] for line in written_lines(path)]
        written = [line for line in written if line.strip()]
        if labels is not None and not header and labels.form == "lists":
            openings = [re.split(r"[^\s]*:", line)[0] for line in written]
            assert labels.lengths.astype(bool).tolist() == [bool(each.strip(", \t")) for each in openings]
            if all(re.fullmatch(r"[\d, ]*", each, re.ASCII) for each in openings):
                numbers = [set(map(int, re.findall(r"\d+", each))) for each in openings]
                assert [set(map(int, row)) for row in labels.to_lists()] == numbers
        assert labels is None or len(labels) == rows.n_rows

    content = header + b"3,23,11 43:1 50:1\n24 7:0.5\n 12:1 9:1\n5, 9\n"
    check_mutants(tmp_path / "t.svm", content, check, pieces(",, \t\r\n:#01-.a", "9" * 19), 3 * ROUNDS)


@pytest.mark.parametrize("spell", [repr, json.dumps, lambda labels: str(np.array(labels)), "|".join])
def test_lists_of_labels_come_back(tmp_path, spell):
    rng, path = random.Random(0), tmp_path / "labels.txt"
    for _ in range(ROUNDS):
        names = [
            "<" + "".join(rng.choices("a1 ,;'\"\\[]é\u2028", k=rng.randint(0, 3))) + ">" for _ in range(4)
        ]
        rows = [rng.sample(names, count) for count in (2, 0, 1, 3)]
        path.write_text("".join(spell(row) + "\n" for row in rows), "utf-8")
        separator = "|" if spell == "|".join else None
        assert label_sets(read_labels(path, 4, separator)) == list(map(set, rows))


def test_damaged_lists_of_labels(tmp_path):
    def check(path):
        for line, found in zip(written_lines(path), label_sets(read_labels(path, 3)), strict=False):
            if re.fullmatch(r"\[('[a-z]+'(, |\]$))+", line):
                assert found == set(ast.literal_eval(line))

    check_mutants(tmp_path / "y.txt", b"['a', 'b']\n[]\n['c']\n", check, pieces("[](){}'\",\\ \n1", "None"))


@pytest.mark.parametrize(("name", "line"), [("y.csv", "{0}/{1:03}.png,{0}"), ("y.txt", "{0}/{1:03}.png {0}")])
def test_a_table_of_labels_never_gives_a_photo_another_rows_label(tmp_path, name, line):
    def check(path):
        images, _ = labelled_images(folder, path, Labelling())
        for row, label in enumerate(images.labels.tolist()):
            at = int(Path(images.name(row)).stem)
            assert label == LABELS[at] or line.format(LABELS[at], at) not in written_lines(path)

    folder = write_folder(tmp_path / "photos", IMAGES, LABELS)
    rows = [line.format(label, row) + "\n" for row, label in enumerate(LABELS)]
    content = "file,label\n" * name.endswith("csv") + "".join(reversed(rows))
    check_mutants(tmp_path / name, content.encode(), check, pieces(',;\t "\r\n/\\.0\0é', ".png", "../"))


@pytest.mark.parametrize("name", ["t.jsonl", "t.json"])
def test_json_with_a_new_key_in_every_row_is_refused(tmp_path, name):
    rows, path = [{"counts": {f"word{row}": 1}} for row in range(4000)], tmp_path / name
    path.write_text(json.dumps(rows) if name == "t.json" else "\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match="4,000 rows have 4,000 different keys"):
        read_table(path)


def test_a_line_of_spaces_or_slashes_is_not_searched_from_every_place(tmp_path):
    """Either would take many minutes."""
    (path := tmp_path / "y.txt").write_text("a" + " " * 10**6 + "b,c")
    with pytest.raises(InputError, match="longer than"):
        read_labels(path, 1)
    assert PhotoIndex(["b.png"]).places(["a/" * 10**5 + "c.png", "a/b.png"]).tolist() == [NO_PHOTO, 0]
