"""Writing files: checked before the work starts, and whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hingeline.errors import InputError
from hingeline.readers.image_folders import IMAGE_SUFFIXES
from hingeline.readers.shard_folders import PARQUET_SUFFIXES, shard_kind


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    with _explained(path):
        if _is_stream(Path(path)):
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


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse outputs that cannot be written, or that would overwrite an input or each other."""
    taken = [(path, "an input") for path in inputs if path is not None]
    for path in outputs:
        if path is None:
            continue
        with _explained(path):
            if _is_stream(path):
                continue
            for other, role in taken:
                if _same_file(path, other):
                    raise InputError(f"{path}: is also {role}; choose another name for the output")
                if _is_image_in(other, path):
                    raise InputError(f"{path}: is an image in {other}; choose another name for the output")
                if _is_shard_of(other, path):
                    raise InputError(f"{path}: is or would be a shard of {other}; write it to another folder")
            if path.is_dir():
                raise InputError(f"{path}: is a folder; give the name of a file to write")
            _refuse_read_only(path)
            with _draft_beside(Path(os.path.realpath(path))) as draft:
                draft.touch(exist_ok=False)
        taken.append((path, "another output"))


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


def _is_stream(path: Path) -> bool:
    """Pipes and devices such as /dev/stdout are written in place: renaming would destroy them."""
    return path.is_fifo() or path.is_char_device()


def _same_file(first: Path, second: Path) -> bool:
    if os.path.exists(first) and os.path.exists(second):  # noqa: PTH110 (Path.exists raises on long names)
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_image_in(folder: Path, path: Path) -> bool:
    is_image = path.suffix.lower() in IMAGE_SUFFIXES and path.exists()
    return is_image and path.resolve().is_relative_to(folder.resolve())


def _is_shard_of(folder: Path, path: Path) -> bool:
    """A new file counts too, as the next run would read it as more rows."""
    is_shard = path.suffix.lower() in (".npy", ".npz", *PARQUET_SUFFIXES)
    return is_shard and _same_file(path.parent, folder) and shard_kind(folder) is not None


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
