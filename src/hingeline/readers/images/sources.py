"""Images from a folder, files, arrays or a list of these, decoded one at a time when asked for."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hingeline.data.label_lists import Separator
from hingeline.data.labels import label_names
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.readers import file_kind
from hingeline.readers.arrays import given_labels, read_arrays
from hingeline.readers.files import archive_of
from hingeline.readers.folders import IMAGE_SUFFIXES, doubtful_order, is_image, list_examples
from hingeline.readers.images.arrays import ArrayStyle, channels_last, learn_style, match_style
from hingeline.readers.images.files import Least, decode, has_image_header, visible_pixels

if TYPE_CHECKING:
    from hingeline.readers.archives import Archive


class _Decoded(NamedTuple):
    """A Pillow image's pixels, to which the style of the user's arrays does not apply."""

    pixels: np.ndarray


class Identity(NamedTuple):
    digest: bytes | None  # of the content
    stamp: tuple[int, ...] | None = None  # what the file system said of a file just before
    content: bytes | None = None  # of a tiny file, which is then not opened again


class TableRows(NamedTuple):
    """Where a folder's photos stand in the table of their labels."""

    rows: np.ndarray
    n_rows: int


@dataclass(frozen=True)
class Images:
    """Each item is a file's path or a picture in memory. Nothing is decoded until `pixels` is called."""

    items: Any  # a list, or one array of all the images
    labels: Any = None  # an array, or `Tags`
    style: ArrayStyle = field(default_factory=ArrayStyle)
    notes: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()  # files that lie outside the class folders
    archive: "Archive | None" = None  # in which the files lie
    is_mirrored: bool = False
    identities: list[Identity] | None = None  # once they have been worked out
    sampling: dict[str, np.ndarray] = field(default_factory=dict)  # their "weights", "groups" or "time"
    table_rows: TableRows | None = None

    def __len__(self) -> int:
        return len(self.items)

    def pixels(self, row: int, least: Least = None) -> np.ndarray:
        """uint8, (h, w) or (h, w, 3). Raises `UnreadableImage` for a bad file."""
        item = self.items[row]
        if isinstance(item, str):
            content = self.identities[row].content if self.identities else None
            pixels = decode(item, least, self.archive, content)
        elif isinstance(item, _Decoded):
            pixels = item.pixels
        else:
            pixels = self.style.visible_pixels(channels_last(item, row))
        return mirror_of(pixels) if self.is_mirrored else pixels

    def mirrored(self) -> "Images":
        """The same images with left and right changed over."""
        return replace(self, is_mirrored=not self.is_mirrored)

    def name(self, row: int) -> str:
        item = self.items[row]
        return item if isinstance(item, str) else f"image {row}"

    @property
    def has_files(self) -> bool:
        return isinstance(self.items, list) and any(isinstance(item, str) for item in self.items)

    def take(self, rows: Iterable[int]) -> "Images":
        rows = list(rows)
        labels = None if self.labels is None else self.labels[rows]
        sampling = {use: values[rows] for use, values in self.sampling.items()}
        identities = self.identities and [self.identities[row] for row in rows]
        items = self.items[rows] if isinstance(self.items, np.ndarray) else [self.items[row] for row in rows]
        listed = self.table_rows and self.table_rows._replace(rows=self.table_rows.rows[rows])
        return replace(
            self, items=items, labels=labels, sampling=sampling, identities=identities, table_rows=listed
        )

    def by_photo(self, name: str, values: Any) -> Any:
        """A user's array, such as the weights. Beside a table of labels, it is in that table's order."""
        if values is None or self.table_rows is None:
            return values
        rows, n_rows = self.table_rows
        if np.shape(values) != (n_rows,):
            raise InputError(
                f"{name} must have one entry for each of the {n_rows:,} rows of the table of labels, "
                f"not the shape {np.shape(values)}"
            )
        return np.asarray(values)[rows]


def mirror_of(pixels: np.ndarray, axis: int = 1) -> np.ndarray:
    return pixels.take(np.arange(pixels.shape[axis])[::-1], axis)  # faster than copying a reversed view


def open_images(
    data: Any,
    labels: Any = None,
    *,
    trained: ArrayStyle | None = None,
    bgr: bool = False,
    by_class: bool = True,
    separator: Separator = None,
) -> Images:
    """`labels` is an array or a file of labels. `trained` is the style of a model's training arrays.

    Unless `by_class`, labels will be found by name, and a folder's inner folders mean nothing.
    """
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        if path.is_dir() or archive_of(path):
            return _paired(
                _open_folder(path, trained or ArrayStyle(bgr=bgr), by_class), path, labels, separator
            )
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        if path.suffix.lower() in IMAGE_SUFFIXES or has_image_header(str(path)):
            return open_images([path], labels, trained=trained, bgr=bgr, separator=separator)
        return _labelled(_open_array_file(path, trained, bgr), labels, separator)
    items = _items(data)
    arrays = (
        items if isinstance(items, np.ndarray) else [item for item in items if isinstance(item, np.ndarray)]
    )
    if len(arrays) == 0:
        style = trained or ArrayStyle(bgr=bgr)
    else:
        style = learn_style(arrays, bgr) if trained is None else match_style(arrays, trained)
    return _labelled(Images(items, style=style), labels, separator)


def _open_folder(folder: Path, style: ArrayStyle, by_class: bool) -> Images:
    archive = None
    if outer := archive_of(folder):
        from hingeline.readers.archives import open_archive

        if (archive := open_archive(outer)).is_file(str(folder)):
            return Images([str(folder)], style=style, archive=archive)
    is_wanted = partial(is_image, archive=archive)
    listing = list_examples(
        folder, is_wanted, "images", archive.entries if archive else None, by_class=by_class
    )
    if not by_class:
        return Images(listing.paths, style=style, archive=archive)
    loose = tuple(path for path, name in zip(listing.paths, listing.classes, strict=True) if name is None)
    notes = []
    if others := listing.other_files:
        notes.append(f"files that are not images were left out: {len(others)}, such as {others[0]}")
    if 0 < len(loose) < len(listing.paths):
        notes.append(f"folder names are not used as labels, since {loose[0]} is in no class folder")
    labels = None if loose else np.array(listing.classes)
    return Images(listing.paths, labels, style, tuple(notes), loose, archive)


def _paired(images: Images, folder: Path, labels: Any, separator: Separator) -> Images:
    """With labels that follow the order of the files."""
    labelled = _labelled(images, labels, separator)
    if labels is None:
        return labelled
    if (pair := doubtful_order(images.items)) and not _follow_folders(labelled.labels, images.labels):
        first, second = (os.path.relpath(path, folder) for path in pair)
        raise InputError(
            f"{folder}: the order of the labels is in doubt, as {first} comes before {second} letter by "
            "letter, but after it in a file manager: give a table of file names and labels, make a "
            "folder for each class, or in Python pass a list of paths"
        )
    return labelled


def _follow_folders(labels: Any, folders: np.ndarray | None) -> bool:
    """Whether each image's label is the name of its class folder, which leaves no doubt."""
    return folders is not None and not isinstance(labels, Tags) and label_names(labels) == folders.tolist()


def _open_array_file(path: Path, trained: ArrayStyle | None, bgr: bool) -> Images:
    if file_kind(path) not in ("npy", "npz", "idx"):
        raise InputError(f"{path}: this is not an image, a folder of images, or an .npy, .npz or IDX file")
    X, y = read_arrays(path)
    try:
        return open_images(X, y, trained=trained, bgr=bgr)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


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


def _labelled(images: Images, labels: Any, separator: Separator) -> Images:
    """With a separator, the labels are tags wherever they come from."""
    labels = images.labels if labels is None and separator is not None else labels
    if labels is None:
        return images
    labels = given_labels(labels, len(images), separator)
    if not isinstance(labels, Tags) and labels.shape != (len(images),):
        raise InputError(f"there are {len(images):,} images, but the labels are shaped {labels.shape}")
    return replace(images, labels=labels, unlabelled=())
