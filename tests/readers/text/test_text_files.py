"""Files of lines and folders of texts, as people save them."""

import bz2
import gzip
import lzma

import pytest
from PIL import Image
from texts_sample import labelled_lines, reviews, saved_folder, texts_of

from hingeline import InputError
from hingeline.readers.folders import holds_texts
from hingeline.readers.text import are_texts, documents, lines
from hingeline.readers.text.sources import open_texts

TEXTS, LABELS = reviews(6)
CLEAN = labelled_lines(TEXTS, LABELS)


def read(tmp_path, content, name="t.txt", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_texts(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("mark", "\ufeff" + CLEAN, None),
        ("windows", CLEAN.replace("\n", "\r\n"), None),
        ("unended", CLEAN.rstrip(), None),
        ("tabs", "".join(line.replace(" ", "\t", 1) for line in CLEAN.splitlines(True)), None),
        (
            "last",
            "".join(f"{text} __label__{label}\n" for text, label in zip(TEXTS, LABELS, strict=True)),
            None,
        ),
        ("twice", CLEAN.replace("__label__bad", "__label__bad __label__bad"), None),
        ("t.gz", gzip.compress(CLEAN.encode()), None),
        ("t.txt.bz2", bz2.compress(CLEAN.encode()), None),
        ("t.xz", lzma.compress(CLEAN.encode()), None),
        ("wide", CLEAN.encode("utf-16"), None),
        ("wider", CLEAN.encode("utf-32"), None),
        ("unmarked", CLEAN.encode("utf-16-le"), "utf-16-le"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_spellings_of_a_labelled_file(tmp_path, monkeypatch, name, content, encoding):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 7)
    corpus = read(tmp_path, content, name, encoding=encoding)
    assert [text.strip() for text in texts_of(corpus)] == TEXTS
    assert (corpus.labels.tolist(), corpus.notes) == (LABELS.tolist(), [])


def test_every_line_is_a_row(tmp_path):
    corpus = read(tmp_path, '\n__label__1 a\u2028b\n\n"my__label__2\n__label__3\n\n')
    assert texts_of(corpus) == ["", "a\u2028b", "", '"my__label__2', "", ""]
    assert corpus.labels.tolist() == [None, 1, None, None, 3, None]
    assert len(read(tmp_path, "").texts) == 0


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.txt", CLEAN + "__label__ x\n", "line 7 has a __label__ whose name"),
        ("t.txt", CLEAN + "\0", "line 7 has a zero byte"),
        ("t.txt", CLEAN + "x" * 9000, "line 7 is longer than a text may be"),
        ("t.txt", CLEAN.encode("utf-16-le"), "needs --encoding utf-16"),
        ("t.txt", "1 1:2\n-1 3:0.5\n", "is LIBSVM data"),
        ("t.png", "x", "is an image"),
        ("t.csv", "a,b\n1,2\n", "no column named 'text'"),
        ("t.gz", gzip.compress(CLEAN.encode())[:-9], "cannot be decompressed"),
    ],
    ids=range(8),
)
def test_faults_are_placed(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 7)
    monkeypatch.setattr(lines, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, name)


def test_another_encoding_is_pointed_out(tmp_path):
    content = "tea\ncafé\n".encode("cp1252")
    assert "not UTF-8 was read as cp1252" in read(tmp_path, content).notes[0]
    assert texts_of(read(tmp_path, content, encoding="cp1252")) == ["tea", "café"]
    with pytest.raises(InputError, match="'rot13' is not a text encoding"):
        read(tmp_path, content, encoding="rot13")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Die Größe der Tür ist schön", "cp1252"),
        ("ужасная скучная картина, не смотрите", "cp1251"),
        ("この映画はとても面白かったです", "cp932"),
        ("这部电影非常好看，我们都很喜欢", "gb18030"),
    ],
)
def test_a_code_page_is_found_in_lines_and_in_a_mixed_folder(tmp_path, text, encoding):
    assert texts_of(read(tmp_path, f"{text}\r\n".encode(encoding) * 9)) == [text] * 9
    assert [line for part in lines.arriving_lines(tmp_path / "t.txt") for line in texts_of(part)] == [
        text
    ] * 9
    (folder := tmp_path / "texts").mkdir()
    for number, name in enumerate([encoding] * 7 + ["utf-16", "utf-8"]):
        (folder / f"{number}.txt").write_bytes(text.encode(name))
    corpus = open_texts(folder)
    assert texts_of(corpus) == [text] * 9 and encoding in corpus.notes[0]


def test_damaged_utf8_is_not_taken_for_a_code_page(tmp_path):
    corpus = read(tmp_path, "thé\nété\n".encode() + "café".encode()[:-1] + b"\n")
    assert texts_of(corpus) == ["thé", "été", "caf\ufffd"] and "were lost in line 3" in corpus.notes[0]


def test_a_folder_as_people_keep_one(tmp_path, monkeypatch):
    monkeypatch.setattr("hingeline.readers.files._STEP_BYTES", 10)
    monkeypatch.setattr(documents, "MAX_TEXT_BYTES", 1000)
    folder = saved_folder(tmp_path / "wrapper", TEXTS, LABELS, suffix="")
    for name in (".DS_Store", "README.md", "wrapper/bad/.DS_Store", "wrapper/bad/scan.pdf"):
        (tmp_path / name).write_bytes(b"clutter")
    (folder / "good/more").mkdir()
    (folder / "good/more/a.txt.gz").write_bytes(gzip.compress("\ufeffzipped\r\n".encode()))
    (folder / "good/x").write_bytes(b"\0\1")
    (folder / "good/y").write_bytes(b"long" * 300)
    corpus = open_texts(tmp_path)
    assert holds_texts(tmp_path)
    assert texts_of(corpus) == [*TEXTS[1::2], *TEXTS[::2], "", "", "zipped\r\n"]
    assert corpus.labels.tolist() == ["bad"] * 3 + ["good"] * 6
    assert "x: has a zero byte" in corpus.unreadable[6] and "y: is longer" in corpus.unreadable[7]
    assert "scan.pdf" in corpus.notes[0]


@pytest.mark.parametrize("name", ["1.png", "0"])
def test_images_with_notes_beside_them_are_images(tmp_path, name):
    saved_folder(tmp_path, TEXTS, LABELS)
    for label in set(LABELS):
        Image.new("L", (4, 4)).save(tmp_path / label / name, "PNG")
        saved_folder(tmp_path / label, TEXTS, LABELS, suffix=".xml")
    assert not holds_texts(tmp_path)
    assert not are_texts([str(tmp_path / "good" / name), "missing.jpg"])
    assert are_texts([None, "see photo.jpg", "x" * 5000, "a\0b"])
