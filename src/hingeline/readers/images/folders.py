"""Which files of a folder are images, and which class each belongs to."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from hingeline.errors import InputError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif"),
)
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "icon\r"}
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


@dataclass
class Listing:
    """The images under a folder, sorted by name. `classes` is None where an image is in no class folder."""

    paths: list[str] = field(default_factory=list)
    classes: list[str | None] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)


def list_images(folder: Path) -> Listing:
    """A class is a folder directly inside `folder`; its images may lie at any depth."""
    listing = Listing()
    root = os.fspath(folder)
    files, folders = _entries(root)
    # An unpacked archive often adds one folder round the class folders.
    while len(folders) == 1 and not any(map(_is_image, files)) and _only_wraps(folders[0]):
        root = folders[0]
        files, folders = _entries(root)
    names = [Path(path).name for path in folders]
    if len(names) > 1 and {name.lower() for name in names} <= _SPLIT_NAMES and any(map(_only_wraps, folders)):
        raise InputError(
            f"{root}: its folders ({', '.join(names)}) are splits, not classes: name one of them"
        )
    _add_files(listing, files, None)
    for path, name in zip(folders, names, strict=True):
        # macOS stores accents apart from their letters; the class is the same on every system.
        _add_tree(listing, path, unicodedata.normalize("NFC", name), (Path(root).resolve(),))
    if not listing.paths:
        raise InputError(f"{folder}: there are no images in this folder")
    return listing


def by_number(name: str) -> str:
    """A key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(30), name)


def doubtful_order(paths: list[str]) -> tuple[str, str] | None:
    """Two neighbours that a file manager, which sorts by number and ignores case, shows the other way."""
    keys = [[by_number(part.casefold()) for part in Path(path).parts] for path in paths]
    swapped = (place for place in range(len(paths) - 1) if keys[place] > keys[place + 1])
    return next(((paths[place], paths[place + 1]) for place in swapped), None)


def _entries(folder: str) -> tuple[list[str], list[str]]:
    """The files and the folders that a person put there."""
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
                    continue
                if entry.is_dir():
                    folders.append(entry.path)
                elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported later
                    files.append(entry.path)
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error
    return sorted(files), sorted(folders)


def _only_wraps(folder: str) -> bool:
    files, folders = _entries(folder)
    return bool(folders) and not any(map(_is_image, files))


def _add_tree(listing: Listing, folder: str, name: str, ancestors: tuple[Path, ...]) -> None:
    real = Path(folder).resolve()
    if real in ancestors:  # a link back up the tree
        return
    files, folders = _entries(folder)
    _add_files(listing, files, name)
    for inner in folders:
        _add_tree(listing, inner, name, (*ancestors, real))


def _add_files(listing: Listing, files: list[str], name: str | None) -> None:
    for path in files:
        if _is_image(path):
            listing.paths.append(path)
            listing.classes.append(name)
        else:
            listing.other_files.append(path)


def _is_image(path: str) -> bool:
    if path.lower().endswith(IMAGE_SUFFIXES):
        return True
    from hingeline.readers.images.files import has_image_header

    return has_image_header(path)
