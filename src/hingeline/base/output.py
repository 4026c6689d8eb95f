"""Writing files: checked before the work starts, and whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hingeline.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    with _explained(path):
        if is_stream(Path(path)):
            with Path(path).open("wb") as stream:
                yield stream
            return
        _refuse_read_only(Path(path))
        target = Path(os.path.realpath(path))  # write through a link instead of replacing it
        with _draft_beside(target) as draft:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)


def check_writable(path: Path) -> None:
    """Fail now, before any work, as `atomic_write` would later."""
    with _explained(path):
        if is_stream(path):
            return
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give the name of a file to write")
        _refuse_read_only(path)
        with _draft_beside(Path(os.path.realpath(path))) as draft:
            draft.touch(exist_ok=False)


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """An unused name. Not from `tempfile`, which tries 2³¹ names in a folder that Windows denies."""
    draft = target.with_name(f".hingeline-{os.urandom(6).hex()}.tmp")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _refuse_read_only(path: Path) -> None:
    """Renaming would replace such a file all the same."""
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path}: cannot be written: the file is read-only")


def is_stream(path: Path) -> bool:
    """Pipes and devices such as /dev/stdout are written in place: renaming would destroy them."""
    return path.is_fifo() or path.is_char_device()


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: cannot be written: its folder does not exist") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
