"""Photos with their labels, which may stand in a table beside the files' names."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hingeline.data.label_lists import Separator, later_separator
from hingeline.errors import InputError
from hingeline.readers import file_kind, head_of, is_frame, kind_by_name
from hingeline.readers.files import HEAD_BYTES, archive_of, is_pipe, open_input
from hingeline.readers.folders import IMAGE_SUFFIXES
from hingeline.readers.images.sources import Images, open_images

if TYPE_CHECKING:
    from hingeline.readers.tables.table import Table

# As Caffe and many data sets list them: `cats/1.jpg 0`.
_SPACED = re.compile(rf"([^,;\t|]+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))(?: +([^,;\t|].*))?", re.I)


class Labelling(NamedTuple):
    """How labels are read. A model keeps this, to read later ones the same way."""

    target: str | int | None = None
    separator: Separator = None
    weights: str | int | None = None


def labelled_images(
    data: Any,
    labels: Any,
    labelling: Labelling,
    *,
    groups: Any = None,
    time: Any = None,
    is_later: bool = False,
    **style: Any,
) -> tuple[Images, Labelling]:
    """`labels` is a table, a dict from file name to label, or else labels in the order of the images.

    `is_later` if a model is reading. `style` goes to `open_images`.
    """
    target, separator, weights = labelling
    named = {"target": target, "weights": weights, "groups": groups, "time": time}
    named = {use: name for use, name in named.items() if name is not None}
    is_asked = bool(named) and not is_later
    if (table := _table(labels, labelling, is_asked)) is not None:
        from hingeline.recipes.image_table import LabelTable

        images = open_images(data, by_class=False, **style)
        listed = LabelTable.of(table, images, data, target, is_later)
        # Without a column's name, a frame of 0s and 1s or a line of tags may look like a table too.
        may_be_in_order = not is_asked and (separator is not None or is_frame(labels) or not images.has_files)
        if listed.names_photos(surely=may_be_in_order):
            named.pop("target", None)
            images, target, weights = listed.labelled(separator, named)
            return images, Labelling(target, later_separator(images.labels, separator), weights)
        if not may_be_in_order or isinstance(labels, Mapping):
            raise listed.mismatch()
    elif is_asked:
        name = next(iter(named))
        raise InputError(f"{name} names a column, so give a table of file names and labels with --labels")
    images = open_images(data, labels, separator=separator, **style)
    return images, Labelling(None, later_separator(images.labels, separator))


def _table(labels: Any, labelling: Labelling, is_asked: bool) -> "Table | None":
    """None unless there is room for both names and labels."""
    if isinstance(labels, Mapping) and labelling.target not in labels:
        labels = {"file": list(map(str, labels)), str(labelling.target or "label"): list(labels.values())}
    if is_frame(labels):
        from hingeline.readers.tables.typed import read_frame

        table = read_frame(labels)
    elif not isinstance(labels, str | os.PathLike):
        return None
    else:
        table = _table_in_file(Path(labels), labelling, is_asked)  # type: ignore[assignment]
    return table if table is not None and len(table.columns) > 1 else None


def _table_in_file(path: Path, labelling: Labelling, is_asked: bool) -> "Table | None":
    from hingeline.readers.tables import ReadOptions, read_table

    content = None
    if archive := archive_of(path):
        content, is_asked = _member(archive, path), True
    elif not is_pipe(path) and kind_by_name(path) is None and _is_spaced(head_of(path)):
        with open_input(path) as file:
            return _spaced_table(path, file.read())
    elif not is_asked and (is_pipe(path) or file_kind(path) != "table"):
        return None
    if content is not None and _is_spaced(content):
        return _spaced_table(path, content)
    try:
        expected = [] if labelling.target is None else [str(labelling.target)]
        return read_table(path, expected, ReadOptions(content=content))
    except InputError:
        if is_asked or (labelling.separator is None and kind_by_name(path)):
            raise
        return None  # lines with unequal numbers of tags


def _is_spaced(head: bytes) -> bool:
    """By most lines, as the first may be a header or name a file without its suffix."""
    lines = filter(None, map(str.strip, head[:HEAD_BYTES].decode("utf-8-sig", "replace").splitlines()))
    fits = [bool((fields := _SPACED.fullmatch(line)) and fields[2]) for line in lines]
    return any(fits[:1]) or 2 * sum(fits) > len(fits)


def _spaced_table(path: Path, content: bytes) -> "Table":
    from hingeline.readers.tables.table import Column, Table, arrow_strings, position_name

    lines = filter(None, map(str.strip, content.decode("utf-8-sig", "replace").splitlines()))
    rows = [fields.groups("") if (fields := _SPACED.fullmatch(line)) else (line, "") for line in lines]
    columns = [
        Column(position_name(at), arrow_strings(cells)) for at, cells in enumerate(zip(*rows, strict=True))
    ]
    return Table(str(path), columns, has_header=False)


def _member(archive: Path, path: Path) -> bytes:
    from hingeline.readers.archives import open_archive

    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(f"{path}: labels inside an archive must be a .csv, .tsv or .txt file; unpack it")
    try:
        return open_archive(archive).read(str(path))
    except OSError as error:
        raise InputError(f"{path}: {error}") from error
