"""A table of file names and labels, matched with the photos by name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from hingeline.base.wording import counted, quoted
from hingeline.data.label_lists import Separator
from hingeline.data.tags import Tags
from hingeline.errors import Caution, InputError
from hingeline.features.tables.labels import check_classes, later_labels, read_labels, refuse_target_among
from hingeline.readers.images.file_names import NO_PHOTO, SEVERAL_PHOTOS, PhotoIndex, has_image_suffix
from hingeline.readers.images.sources import Images, TableRows
from hingeline.readers.tables.table import Column, Table, arrow_strings, position_name

_NAMED = 3  # of the files in a note
_MOST_DIGITS = 18  # of a row's number
_SAMPLED_NAMES = 2000  # enough to tell which column names the photos


@dataclass(frozen=True)
class LabelTable:
    table: Table
    images: Images
    index: PhotoIndex
    target: Column | None
    names: Column | None  # the column that names the photos
    is_later: bool
    is_folder: bool  # or an archive; a list of photos has an order of its own

    @classmethod
    def of(cls, table: Table, images: Images, data: Any, target: str | int | None, is_later: bool) -> Self:
        paths = [item if isinstance(item, str) else "" for item in images.items] if images.has_files else []
        is_folder = isinstance(data, str | os.PathLike)
        index = PhotoIndex(paths, os.fspath(data) if is_folder else "")
        table = _with_first_row(table, index)
        is_known = target is not None and not (
            is_later and len(table.columns) == 2 and not table.find(str(target))
        )
        column = table.column_for(target) if is_known else None
        return cls(table, images, index, column, _naming_column(table, index, column), is_later, is_folder)

    def names_photos(self, surely: bool) -> bool:
        """`surely` wants more than a few numbers that happen to be files' names."""
        if self.names is None or not surely:
            return self.names is not None
        return _has_suffixes(self.names) or len(self.names.distinct[0]) == self.table.n_rows

    def mismatch(self) -> InputError:
        if not self.images.has_files:
            return InputError(f"{self.table.source}: these images are not files, so no table can name them")
        cells = ", ".join(quoted(column.cell(0)) for column in _plain(self.table)[:5])
        return InputError(
            f"{self.table.source}: no column names the photos, such as {self.images.name(0)}; "
            f"its first row holds {cells}"
        )

    def labelled(
        self, separator: Separator, named: Mapping[str, str | int]
    ) -> tuple[Images, str | None, str | None]:
        """The photos that have a label, and the names of the labels' and the weights' columns.

        `named` has the columns for any "weights", "groups" and "time". A later table may lack them.
        """
        assert self.names is not None
        table, names = self.table, self.names.texts()
        sampling = {
            use: table.column_for(name)
            for use, name in named.items()
            if not self.is_later or table.find(str(name))
        }
        target = self._target(sampling)
        places = self.index.places(names)
        for row in np.flatnonzero(places == SEVERAL_PHOTOS)[:1]:
            raise table.error(self.names, int(row), "fits several photos: give its suffix and its folder")
        labels, present = (later_labels if self.is_later else read_labels)(table, target, separator)
        slips = [] if self.is_later else check_classes(table, target, labels)
        rows = np.flatnonzero((places >= 0) & present)
        if not len(rows):
            raise InputError(
                f"{table.source}: column {quoted(target.name)} has no label for any of the photos"
            )
        photos, first, owners = np.unique(places[rows], return_index=True, return_inverse=True)
        if isinstance(labels, Tags):  # a photo may have a row for each tag
            tags = labels[rows]
            labels = Tags.of_labels(tags.classes[tags.indices], tags.lengths)
            labels = Tags.of_pairs(owners[labels.rows], labels.indices, len(photos), labels.classes)
        else:
            for row in rows[labels[rows] != labels[rows[first]][owners]][:1]:
                cause = "has another label further up; for several labels a photo, give --label-separator"
                raise table.error(self.names, int(row), cause)
            labels = labels[rows[first]]
        missing = list(dict.fromkeys(names[row] for row in np.flatnonzero(places == NO_PHOTO) if names[row]))
        unlabelled = [
            self.images.name(row) for row in np.delete(np.arange(len(self.images)), photos).tolist()
        ]
        if len(missing) == len(unlabelled) == 1:
            self._refuse_shift(names)
        notes = (
            *table.notes,
            *slips,
            *_named(f"{table.source} lists {counted(len(missing), 'file')} that cannot be found", missing),
            *_named(f"left out {counted(len(unlabelled), 'photo')} with no label", unlabelled),
        )
        by_photo = {use: _read(use, table, column, rows[first]) for use, column in sampling.items()}
        images = replace(self.images.take(photos), labels=labels, sampling=by_photo, notes=notes)
        if self.is_folder:
            images = replace(images, table_rows=TableRows(rows[first], table.n_rows))
        if not table.has_header:
            return images, None, None
        return images, target.name, sampling["weights"].name if "weights" in sampling else None

    def _refuse_shift(self, names: Sequence[str]) -> None:
        """Row numbers from 0, with photos from 1, would give each photo its neighbour's label."""
        if not all(name.isdecimal() and len(name) <= _MOST_DIGITS for name in names):
            return
        numbers = list(map(int, names))
        for step in (1, -1):
            if (self.index.places([str(number + step) for number in numbers]) >= 0).all():
                raise InputError(
                    f"{self.table.source}: its numbers count from {min(numbers)}, and the photos from "
                    f"{min(numbers) + step}, so each label may be a neighbour's: give the files' full names"
                )

    def _target(self, sampling: Mapping[str, Column]) -> Column:
        """The only column left needs no naming."""
        refuse_target_among(self.table, self.target, sampling)
        taken = (self.names, *sampling.values())
        others = [
            column for column in self.table.columns if column not in taken and column.declared != "index"
        ]
        return self.target or (others[0] if len(others) == 1 else self.table.column_for(None))


def _named(what: str, files: list[str]) -> list[str]:
    more = f" and {len(files) - _NAMED:,} more" if files[_NAMED:] else ""
    return [Caution(f"{what}: {', '.join(files[:_NAMED])}{more}")] if files else []


def _read(use: str, table: Table, column: Column, rows: np.ndarray) -> np.ndarray:
    from hingeline.features.tables.sampling import read_groups, read_times, read_weights
    from hingeline.features.tables.values import ValueReader

    cells = ValueReader(table, training=True), column, np.isin(np.arange(table.n_rows), rows)
    if use == "weights":
        return read_weights(*cells)[1][rows]
    return (read_groups if use == "groups" else read_times)(*cells)[rows]


def _plain(table: Table) -> list[Column]:
    kinds = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary)
    return [column for column in table.columns if not any(is_kind(column.cells.type) for is_kind in kinds)]


def _has_suffixes(column: Column) -> bool:
    return any(map(has_image_suffix, column.distinct[0]))


def _with_first_row(table: Table, index: PhotoIndex) -> Table:
    """Words above words pass for a header, unless one of them names a photo."""
    names = [column.name for column in table.columns]
    if table.is_typed or not table.has_header:
        return table
    found = (index.places([each.name])[0] >= 0 and not _has_suffixes(each) for each in table.columns)
    if not (any(map(has_image_suffix, names)) or any(found)):
        return table
    columns = [
        Column(position_name(at), arrow_strings(["" if name == position_name(at) else name, *column.texts()]))
        for at, (name, column) in enumerate(zip(names, table.columns, strict=True))
    ]
    return replace(table, columns=columns, has_header=False)


def _naming_column(table: Table, index: PhotoIndex, target: Column | None) -> Column | None:
    """The one that names most photos. Row numbers can match numbered photos too, so suffixes outrank them."""
    ranked = []
    for column in _plain(table):
        if column is not target:
            places = index.places(column.spread(_SAMPLED_NAMES))
            count = len(np.unique(places[places >= 0])) + np.count_nonzero(places == SEVERAL_PHOTOS)
            if count:
                ranked.append(((_has_suffixes(column), column.declared != "index"), count, column, places))
    if not ranked:
        return None
    (rank, count, best, places), *others = sorted(ranked, key=lambda entry: entry[:2], reverse=True)
    for other_rank, other_count, other, other_places in others:
        is_distinct = len(other.distinct[0]) > table.n_rows / 2
        disagrees = ((places != other_places) & (places >= 0) & (other_places >= 0)).any()
        if other_rank == rank and other_count > count / 2 and is_distinct and disagrees:
            raise InputError(
                f"{table.source}: columns {quoted(best.name)} and {quoted(other.name)} could both name the "
                "photos: remove the one that does not"
            )
    return best
