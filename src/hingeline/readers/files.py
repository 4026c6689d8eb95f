"""Opening input files, compressed or not, so that every failure names the file."""

import lzma
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from isal.igzip_lib import IsalError

from hingeline.errors import InputError

COMPRESSED_SUFFIXES = {".gz": "isal.igzip", ".bz2": "bz2", ".xz": "lzma"}
STANDARD_INPUT = Path("-")
HEAD_BYTES = 2**14  # enough to tell what a file is
_STEP_BYTES = 1 << 16  # asking for the most that a file may have would set that much aside for each
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz")
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "icon\r"}


def is_clutter(name: str) -> bool:
    """Whether a file or a folder is the system's, and was not put there by a person."""
    return name.startswith(".") or name.lower() in _CLUTTER


def archive_of(path: Path) -> Path | None:
    """The zip or tar file that `path` is, or leads into, as `photos.zip/test` does."""
    named = (each for each in (path, *path.parents) if plain_suffix(each) in _ARCHIVE_SUFFIXES)
    return next((each for each in named if each.is_file()), None)


def is_standard_input(path: Path) -> bool:
    """It stays open, so a look at its first bytes does not use them up."""
    return path == STANDARD_INPUT or (path == Path("/dev/stdin") and not path.is_file())


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once."""
    return is_standard_input(path) or path.is_fifo()


def peeked(file: BinaryIO) -> bytes:
    """The first bytes, which are still there to be read."""
    return file.peek(HEAD_BYTES)  # type: ignore[attr-defined]


def plain_suffix(path: Path) -> str:
    """In lower case, and that of the content if the file is compressed."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSED_SUFFIXES else suffix


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed if its suffix says so."""
    codec = COMPRESSED_SUFFIXES.get(path.suffix.lower())
    try:
        if is_standard_input(path):
            if sys.stdin is None:
                raise InputError("standard input is closed")
            yield sys.stdin.buffer
            return
        with import_module(codec).open(path, "rb") if codec else path.open("rb") as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, IsalError) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"cannot be decompressed: {error}"
        raise InputError(f"{path}: {cause}") from error


def first_bytes(path: str, count: int) -> bytes:
    """All of them, or at least `count`. A small file takes less time to read than to make a `Path` for."""
    if path.lower().endswith(tuple(COMPRESSED_SUFFIXES)):
        with open_input(Path(path)) as file:
            return _gathered(file.read, count)
    try:
        descriptor = os.open(path, _READING)
        try:
            return _gathered(partial(os.read, descriptor), count)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _gathered(read: Callable[[int], bytes], count: int) -> bytes:
    parts = []
    while count > 0 and (part := read(_STEP_BYTES)):
        parts.append(part)
        count -= len(part)
    return b"".join(parts)
