"""Images from a folder, files, arrays or a list of these, decoded one at a time when asked for."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.readers import file_kind
from hingeline.readers.arrays import read_arrays, read_labels
from hingeline.readers.folders import IMAGE_SUFFIXES, doubtful_order, is_image, list_examples
from hingeline.readers.images.arrays import ArrayStyle, channels_last, learn_style, match_style
from hingeline.readers.images.files import decode, has_image_header, visible_pixels


class _Decoded(NamedTuple):
    """A Pillow image's pixels, to which the style of the user's arrays does not apply."""

    pixels: np.ndarray


@dataclass(frozen=True)
class Images:
    """Each item is a file's path or a picture in memory. Nothing is decoded until `pixels` is called."""

    items: Any  # a list, or one array of all the images
    labels: np.ndarray | None = None
    style: ArrayStyle = field(default_factory=ArrayStyle)
    notes: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()  # files that lie outside the class folders

    def __len__(self) -> int:
        return len(self.items)

    def pixels(self, row: int, least_side: int | None = None) -> np.ndarray:
        """uint8, (h, w) or (h, w, 3). Raises `UnreadableImage` for a bad file."""
        item = self.items[row]
        if isinstance(item, str):
            return decode(item, least_side)
        if isinstance(item, _Decoded):
            return item.pixels
        return self.style.visible_pixels(channels_last(item, row))

    def name(self, row: int) -> str:
        item = self.items[row]
        return item if isinstance(item, str) else f"image {row}"

    @property
    def has_files(self) -> bool:
        return isinstance(self.items, list) and any(isinstance(item, str) for item in self.items)

    def take(self, rows: Iterable[int]) -> "Images":
        rows = list(rows)
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, items=[self.items[row] for row in rows], labels=labels)


def open_images(
    data: Any, labels: Any = None, *, trained: ArrayStyle | None = None, bgr: bool = False
) -> Images:
    """`labels` is an array or a file of labels. `trained` is the style of a model's training arrays."""
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        if path.is_dir():
            return _open_folder(path, labels, trained or ArrayStyle(bgr=bgr))
        if path.suffix.lower() in IMAGE_SUFFIXES or has_image_header(str(path)):
            return open_images([path], labels, trained=trained, bgr=bgr)
        return _open_array_file(path, labels, trained, bgr)
    items = _items(data)
    arrays = (
        items if isinstance(items, np.ndarray) else [item for item in items if isinstance(item, np.ndarray)]
    )
    if len(arrays) == 0:
        style = trained or ArrayStyle(bgr=bgr)
    else:
        style = learn_style(arrays, bgr) if trained is None else match_style(arrays, trained)
    return _labelled(Images(items, style=style), labels)


def _open_folder(folder: Path, labels: Any, style: ArrayStyle) -> Images:
    listing = list_examples(folder, is_image, "images")
    loose = tuple(path for path, name in zip(listing.paths, listing.classes, strict=True) if name is None)
    notes = []
    if others := listing.other_files:
        notes.append(f"files that are not images were left out: {len(others)}, such as {others[0]}")
    if 0 < len(loose) < len(listing.paths):
        notes.append(f"folder names are not used as labels, since {loose[0]} is in no class folder")
    images = Images(listing.paths, None if loose else np.array(listing.classes), style, tuple(notes), loose)
    if labels is None:
        return images
    labelled = _labelled(images, labels)
    if (pair := doubtful_order(listing.paths)) and not _follow_folders(labelled.labels, listing.classes):
        first, second = (os.path.relpath(path, folder) for path in pair)
        raise InputError(
            f"{folder}: the order of the labels is in doubt, as {first} comes before {second} letter by "
            "letter, but after it in a file manager: make a folder for each class, give the files names of "
            "one length and case, or in Python pass a list of paths"
        )
    return labelled


def _follow_folders(labels: Any, folders: list[str | None]) -> bool:
    """Whether each image's label is the name of its class folder, which leaves no doubt."""
    return label_names(labels) == folders


def _open_array_file(path: Path, labels: Any, trained: ArrayStyle | None, bgr: bool) -> Images:
    if file_kind(path) not in ("npy", "npz", "idx"):
        raise InputError(f"{path}: this is not an image, a folder of images, or an .npy, .npz or IDX file")
    X, y = read_arrays(path)
    try:
        images = open_images(X, y, trained=trained, bgr=bgr)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return _labelled(images, labels)


def _items(data: Any) -> np.ndarray | list[str | np.ndarray | _Decoded]:
    if hasattr(data, "__array__"):
        data = np.asarray(data)
        if data.dtype.kind in "OU" and data.shape[1:] in ((), (1,)):  # a column of paths
            data = data.reshape(-1)
        elif data.ndim not in (3, 4) or len(data) == 0:
            raise InputError(f"images must be shaped (n, height, width[, channels]), not {data.shape}")
        elif data.ndim == 3 and data.shape[2] in (3, 4) and min(data.shape[:2]) > 4 * data.shape[2]:
            raise InputError(f"the shape {data.shape} looks like one colour image: pass [image]")
        else:
            channels_last(data[0], 0)
            return data
    if not isinstance(data, Iterable):
        raise InputError(f"images must be a folder, an array or a list, not {type(data).__name__}")
    items = [_item(item, row) for row, item in enumerate(data)]
    if not items:
        raise InputError("there are no images")
    return items


def _item(item: Any, row: int) -> str | np.ndarray | _Decoded:
    if isinstance(item, str | os.PathLike):
        return str(os.fspath(item))
    if hasattr(item, "getexif"):  # a Pillow image, whose array alone would lose its palette and rotation
        return _Decoded(visible_pixels(item))
    return channels_last(np.asarray(item), row)


def _labelled(images: Images, labels: Path | Sequence[Any] | np.ndarray | None) -> Images:
    if labels is None:
        return images
    if isinstance(labels, str | os.PathLike):
        labels = read_labels(Path(labels), len(images))
    labels = np.asarray(labels)
    if labels.shape != (len(images),):
        raise InputError(f"there are {len(images):,} images, but the labels are shaped {labels.shape}")
    return replace(images, labels=labels, unlabelled=())
