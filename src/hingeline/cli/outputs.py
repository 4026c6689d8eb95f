"""A command's outputs must not overwrite its inputs, or each other."""

import os
from collections.abc import Iterable
from pathlib import Path

from hingeline.base.output import check_writable, is_stream
from hingeline.errors import InputError
from hingeline.readers.files import archive_of, plain_suffix
from hingeline.readers.folders import IMAGE_SUFFIXES, holds_texts
from hingeline.readers.shard_folders import PARQUET_SUFFIXES, shard_kind


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    taken = [(path, "an input") for path in inputs if path is not None]
    taken += [(archive, role) for path, role in taken if (archive := archive_of(path))]
    for path in filter(None, outputs):
        check_writable(path)
        for other, role in [] if is_stream(path) else taken:
            if _same_file(path, other):
                raise InputError(f"{path}: is also {role}; choose another name for the output")
            if _is_image_in(other, path):
                raise InputError(f"{path}: is an image in {other}; choose another name for the output")
            if _is_text_in(other, path):
                raise InputError(f"{path}: is a text in {other}; choose another name for the output")
            if _is_shard_of(other, path):
                raise InputError(f"{path}: is or would be a shard of {other}; write it to another folder")
        taken.append((path, "another output"))


def _same_file(first: Path, second: Path) -> bool:
    if os.path.exists(first) and os.path.exists(second):  # noqa: PTH110 (Path.exists raises on long names)
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_image_in(folder: Path, path: Path) -> bool:
    is_image = path.suffix.lower() in IMAGE_SUFFIXES and path.exists()
    return is_image and path.resolve().is_relative_to(folder.resolve())


def _is_text_in(folder: Path, path: Path) -> bool:
    """Any file in a class's folder is read as a text, and so is a .txt file beside those folders."""
    if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
        return False
    is_example = path.resolve().parent != folder.resolve() or plain_suffix(path) in ("", ".txt")
    return is_example and shard_kind(folder) is None and holds_texts(folder)


def _is_shard_of(folder: Path, path: Path) -> bool:
    """A new file counts too, as the next run would read it as more rows."""
    is_shard = path.suffix.lower() in (".npy", ".npz", *PARQUET_SUFFIXES)
    return is_shard and _same_file(path.parent, folder) and shard_kind(folder) is not None
