"""Files to arrays. This module only tells the kinds of file apart, and imports no reader's libraries."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from hingeline.errors import InputError
from hingeline.readers.files import COMPRESSED_SUFFIXES, open_input
from hingeline.readers.images.folders import IMAGE_SUFFIXES

Kind = Literal["folder", "table", "image", "npy", "npz", "idx", "libsvm"]

TABLE_SUFFIXES = (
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
_LIBSVM_START = re.compile(rb"([^\s,;]+\s+|[-+\d,]+\s+)?(\d+|qid):")
_ARRAY_SIGNATURES: dict[bytes, Kind] = {b"\x93NUMPY": "npy", b"PK\3\4": "npz", b"\0\0": "idx"}


def file_kind(path: Path, fallback: Kind = "libsvm") -> Kind:
    """By suffix where there is a telling one. LIBSVM and IDX files often have none, so then by content."""
    if path.is_dir():
        return "folder"
    suffix = path.suffix.lower()
    if suffix in COMPRESSED_SUFFIXES:
        suffix = Path(path.stem).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return "table"
    if suffix in IMAGE_SUFFIXES:
        return "image"
    if suffix in (".zip", ".tar", ".tgz", ".7z", ".rar"):
        raise InputError(f"{path}: is an archive; unpack it first")
    if suffix in (".npy", ".npz"):
        return "npy" if suffix == ".npy" else "npz"
    if suffix in _LIBSVM_SUFFIXES:
        return "libsvm"
    if path.is_fifo():  # looking at a pipe would use it up
        return fallback
    with open_input(path) as file:
        head = file.read(2**14)
    for signature, kind in _ARRAY_SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if head[8:].startswith(b'{"__metadata__":{"hingeline"'):
        raise InputError(f"{path}: is a model file, where data was expected")
    return "table" if _looks_delimited(head) else fallback


def is_records(data: object) -> bool:
    """A dict of columns or of one row's values, or a list of the latter."""
    return isinstance(data[0] if isinstance(data, list) and data else data, Mapping)


def _looks_delimited(head: bytes) -> bool:
    """Text such as adult.data: most lines have a separator and do not start as LIBSVM lines do."""
    lines = [line.partition(b"#")[0].strip() for line in head.splitlines()[:50]]
    lines = [line for line in lines if line]
    pairs = sum(bool(_LIBSVM_START.match(line)) for line in lines)
    delimited = sum(any(mark in line for mark in (b",", b";", b"\t", b"|")) for line in lines)
    return 2 * delimited > len(lines) and 2 * pairs < len(lines)
