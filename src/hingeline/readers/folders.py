"""Which files of a folder are examples, and which class each belongs to."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hingeline.errors import InputError
from hingeline.readers.files import is_clutter

if TYPE_CHECKING:
    from hingeline.readers.archives import Archive

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif"),
)
_SNIFFED_FILES = 3  # of a folder, whose names say nothing
SPLIT_ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}

Entries = Callable[[str], tuple[list[str], list[str]]]  # a folder's files and folders, each sorted


@dataclass
class Listing:
    """The examples under a folder, sorted by name. `classes` is None where one is in no class folder."""

    paths: list[str] = field(default_factory=list)
    classes: list[str | None] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)


def list_examples(
    folder: Path,
    is_wanted: Callable[[str], bool],
    noun: str,
    entries: Entries | None = None,
    *,
    by_class: bool = True,
) -> Listing:
    """A class is a folder directly inside `folder`; its files may lie at any depth.

    `entries` lists an archive's folders in place of the disk's. Unless `by_class`, the folders may be splits.
    """
    entries = entries or folder_entries

    def only_wraps(inner: str) -> bool:
        files, folders = entries(inner)
        return bool(folders) and not any(map(is_wanted, files))

    def add_files(files: list[str], name: str | None) -> None:
        for path in files:
            if is_wanted(path):
                listing.paths.append(path)
                listing.classes.append(name)
            else:
                listing.other_files.append(path)

    listing = Listing()
    root = os.fspath(folder)
    files, folders = entries(root)
    # An unpacked archive often adds one folder round the class folders.
    while len(folders) == 1 and not any(map(is_wanted, files)) and only_wraps(folders[0]):
        root = folders[0]
        files, folders = entries(root)
    names = [Path(path).name for path in folders]
    are_splits = len(names) > 1 and all(name.lower() in SPLIT_ROLES for name in names)
    if by_class and are_splits and any(map(only_wraps, folders)):
        raise InputError(
            f"{root}: its folders ({', '.join(names)}) are splits, not classes: "
            f"name one of them, as in {folders[-1]}"
        )
    add_files(files, None)
    for path, name in zip(folders, names, strict=True):
        for files in _tree(path, (Path(root).resolve(),), entries):
            # macOS stores accents apart from their letters; the class is the same on every system.
            add_files(files, unicodedata.normalize("NFC", name))
    if not listing.paths:
        place = "folder" if entries is folder_entries else "archive; tables and texts must be unpacked first"
        raise InputError(f"{folder}: there are no {noun} in this {place}")
    return listing


def by_number(name: str) -> str:
    """A key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(30), name)


def doubtful_order(paths: list[str]) -> tuple[str, str] | None:
    """Two neighbours that a file manager, which sorts by number and ignores case, shows the other way."""
    keys = [[by_number(part.casefold()) for part in Path(path).parts] for path in paths]
    swapped = (place for place in range(len(paths) - 1) if keys[place] > keys[place + 1])
    return next(((paths[place], paths[place + 1]) for place in swapped), None)


def folder_entries(folder: str) -> tuple[list[str], list[str]]:
    """The files and the folders that a person put there."""
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_clutter(entry.name):
                    continue
                if entry.is_dir():
                    folders.append(entry.path)
                elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported later
                    files.append(entry.path)
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error
    return sorted(files), sorted(folders)


def _tree(folder: str, ancestors: tuple[Path, ...], entries: Entries = folder_entries) -> Iterator[list[str]]:
    """The files of each folder, from this one down."""
    real = Path(folder).resolve()
    if real in ancestors:  # a link back up the tree
        return
    files, folders = entries(folder)
    yield files
    for inner in folders:
        yield from _tree(inner, (*ancestors, real), entries)


def holds_texts(folder: Path) -> bool:
    """Whether most of the class folders have files but no image. Notes often lie beside images."""
    files, folders = folder_entries(os.fspath(folder))
    if len(folders) == 1 and not _has_image(files) and not Path(folders[0]).is_symlink():
        return holds_texts(Path(folders[0]))
    trees = [filter(None, _tree(inner, (folder.resolve(),))) for inner in folders]
    votes = [_has_image(first) or any(map(_has_image, tree)) for tree in trees if (first := next(tree, None))]
    if files and (not votes or _has_image(files)):
        votes.append(_has_image(files))
    return 2 * sum(votes) < len(votes)


def _has_image(files: list[str]) -> bool:
    if any(path.lower().endswith(IMAGE_SUFFIXES) for path in files):
        return True
    return any(not _starts_as_text(path) and is_image(path) for path in files[:_SNIFFED_FILES])


def _starts_as_text(path: str) -> bool:
    """Spares loading the image library. Nearly every image format has a zero byte in its header."""
    try:
        with Path(path).open("rb") as file:
            return b"\0" not in file.read(1024)
    except OSError:
        return False


def is_image(path: str, archive: "Archive | None" = None) -> bool:
    if path.lower().endswith(IMAGE_SUFFIXES):
        return True
    from hingeline.readers.images.files import has_image_header

    return has_image_header(path, archive)
