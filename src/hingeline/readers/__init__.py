"""Files to arrays. This module only tells the kinds of file apart, and imports no reader's libraries."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from hingeline.errors import InputError
from hingeline.readers.files import (
    HEAD_BYTES,
    archive_of,
    is_pipe,
    is_standard_input,
    open_input,
    peeked,
    plain_suffix,
)
from hingeline.readers.folders import IMAGE_SUFFIXES

Kind = Literal["folder", "table", "image", "npy", "npz", "idx", "libsvm", "text"]

LABEL_PREFIX = "__label__"  # fastText's
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (
    *JSON_SUFFIXES,
    ".csv",
    ".tsv",
    ".parquet",
    ".pq",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".xlsb",
    ".ods",
)
_LIBSVM_SUFFIXES = (".svm", ".libsvm", ".svmlight")
_LIBSVM_START = re.compile(rb"([^\s,;]+\s+|[-+\d,]+\s+|(\d+, )+\d+\s+)?(\d+|qid):")
_LIBSVM_LINE = re.compile(rb"[-+\d.,]+(\s+(\d+|qid):[-+\d.eE]+)+\s*(#.*)?")
_LABELLED_LINE = re.compile(rb"(?<![!-~])" + LABEL_PREFIX.encode())
_FASTTEXT_START = re.compile(rb"(\xef\xbb\xbf)?" + LABEL_PREFIX.encode() + rb"[^\s,;]+[ \t]")
_ARRAY_SIGNATURES: dict[bytes, Kind] = {b"\x93NUMPY": "npy", b"PK\3\4": "npz", b"\0\0": "idx"}


def file_kind(path: Path, fallback: Kind = "libsvm") -> Kind:
    """By suffix where there is a telling one. LIBSVM and IDX files often have none, so then by content."""
    if plain_suffix(path) in (".csv", ".tsv") and path.is_file() and _FASTTEXT_START.match(head_of(path)):
        return "text"
    if kind := kind_by_name(path):
        return kind
    head = head_of(path)
    if is_pipe(path):  # the other readers open a file more than once
        return "text" if _is_labelled(head) else fallback
    for signature, kind in _ARRAY_SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if head[8:].startswith(b'{"__metadata__":{"hingeline"'):
        raise InputError(f"{path}: is a model file, where data was expected")
    if _is_labelled(head):
        return "text"
    return "table" if _looks_delimited(head) else fallback


def _is_labelled(head: bytes) -> bool:
    """In UTF-16 too, so that its reader can name the fault."""
    return _LABELLED_LINE.search(head.replace(b"\0", b"")) is not None


def head_of(path: Path) -> bytes:
    """The first bytes, or none if looking would use them up."""
    if is_pipe(path) and not is_standard_input(path):
        return b""
    with open_input(path) as file:
        return peeked(file) if is_pipe(path) else file.read(HEAD_BYTES)


def kind_by_name(path: Path) -> Kind | None:
    if path.is_dir():
        return "folder"
    if archive := archive_of(path):
        raise InputError(f"{archive}: is an archive, from which only photos are read; unpack it first")
    suffix = plain_suffix(path)
    if suffix in TABLE_SUFFIXES:
        return "table"
    if suffix in IMAGE_SUFFIXES:
        return "image"
    if suffix in (".7z", ".rar"):
        raise InputError(f"{path}: is an archive; unpack it first")
    if suffix in (".npy", ".npz"):
        return "npy" if suffix == ".npy" else "npz"
    return "libsvm" if suffix in _LIBSVM_SUFFIXES else None


def is_surely_libsvm(head: bytes) -> bool:
    """Whether a file opens with two lines that no person would write."""
    lines = head.splitlines()[:2]
    return len(lines) == 2 and all(map(_LIBSVM_LINE.fullmatch, lines))


def is_prose(head: bytes) -> bool:
    """Whether a file has more letters than digits, and they are not LIBSVM's labels and comments."""
    n_letters, n_digits = len(re.findall(rb"[A-Za-z\x80-\xff]", head)), len(re.findall(rb"\d", head))
    return n_letters > n_digits and bool(_lines_unless_libsvm(head))


def is_records(data: object) -> bool:
    """A dict of columns or of one row's values, or a list of the latter."""
    return isinstance(data[0] if isinstance(data, list) and data else data, Mapping)


def is_frame(data: object) -> bool:
    """Whether data in memory has named columns."""
    return is_records(data) or hasattr(data, "columns")


def _looks_delimited(head: bytes) -> bool:
    """Text such as adult.data: most lines have a separator."""
    lines = _lines_unless_libsvm(head)
    delimited = sum(any(mark in line for mark in (b",", b";", b"\t", b"|")) for line in lines)
    return 2 * delimited > len(lines)


def _lines_unless_libsvm(head: bytes) -> list[bytes]:
    """The first lines without their comments; or none, if half of them start as LIBSVM lines do."""
    lines = [line.partition(b"#")[0].strip() for line in head.splitlines()[:50]]
    lines = [line for line in lines if line]
    return lines if 2 * sum(bool(_LIBSVM_START.match(line)) for line in lines) < len(lines) else []
