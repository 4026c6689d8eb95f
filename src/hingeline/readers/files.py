"""Opening input files, compressed or not, so that every failure names the file."""

import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from isal.igzip_lib import IsalError

from hingeline.errors import InputError

COMPRESSED_SUFFIXES = {".gz": "isal.igzip", ".bz2": "bz2", ".xz": "lzma"}


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed if its suffix says so."""
    codec = COMPRESSED_SUFFIXES.get(path.suffix.lower())
    try:
        with import_module(codec).open(path, "rb") if codec else path.open("rb") as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, IsalError) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"cannot be decompressed: {error}"
        raise InputError(f"{path}: {cause}") from error
