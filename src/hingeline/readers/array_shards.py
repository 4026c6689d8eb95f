"""NumPy files as the pieces of one matrix. Opening them reads their headers and labels, and no features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.base.wording import counted
from hingeline.data.given_labels import joined_targets
from hingeline.data.label_lists import Separator
from hingeline.data.scratch import fits_in_memory
from hingeline.data.shards import BATCH_VALUES, Mapped, Piece, Shards
from hingeline.errors import InputError
from hingeline.readers import arrays, file_kind
from hingeline.readers.shard_folders import paired_labels, shard_files


@dataclass(frozen=True)
class _Archived:
    """The X of an .npz, which may be compressed."""

    path: Path
    n_rows: int

    def read(self) -> Iterator[Any]:
        if not self.n_rows:
            return
        with arrays.numpy_errors(self.path), arrays.open_npz(self.path) as archive:
            if name := arrays.member(archive, "X"):
                with archive.zip.open(f"{name}.npy") as file:
                    (_, width), by_column, dtype = arrays.npy_header(file)
                    step = max(1, BATCH_VALUES // width)
                    for start in range(0, 0 if by_column else self.n_rows, step):
                        count = min(step, self.n_rows - start)
                        content = file.read(count * width * dtype.itemsize)
                        yield np.frombuffer(content, dtype).reshape(count, width)
                if not by_column:
                    return
        yield arrays.read_arrays(self.path)[0]  # sparse or stored by column, so it has to be read whole


def read_matrix(
    path: Path, labels: Path | None, separator: Separator = None, *, streamed: bool = False
) -> tuple[Any, Any]:
    """X and y of an array file or a folder of them. X is `Shards` if it is `streamed` or would have to be."""
    kind = file_kind(path)
    mappable = path.suffix.lower() == ".npy"
    if kind == "folder" or (streamed and mappable) or (kind == "npz" and (streamed or _is_large(path))):
        return _open_shards(path, labels, separator)
    return arrays.read_arrays(path, labels, separator)


def _is_large(path: Path) -> bool:
    with arrays.numpy_errors(path), arrays.open_npz(path) as archive:
        return not fits_in_memory(sum(entry.file_size for entry in archive.zip.infolist()))


def _open_shards(source: Path, labels: Path | None, separator: Separator) -> tuple[Shards, Any]:
    files = shard_files(source, labels)
    pieces, widths, own_labels = zip(*(_open_shard(path, separator) for path in files), strict=True)
    for path, width in zip(files, widths, strict=True):
        if width != widths[0]:
            raise InputError(f"{path}: has {counted(width, 'column')}, but {files[0].name} has {widths[0]:,}")
    X = Shards(pieces, widths[0])
    if 0 in X.shape:
        raise InputError(f"{source}: has no rows of features")
    given = paired_labels(source, files, labels)
    if len(given) == 1:
        return X, arrays.read_labels(given[0], X.shape[0], separator)
    if given:
        own_labels = tuple(
            arrays.read_labels(path, p.n_rows, separator) for path, p in zip(given, pieces, strict=True)
        )
    return X, _all_labels(files, own_labels)


def _open_shard(path: Path, separator: Separator) -> tuple[Piece, int, Any]:
    if path.suffix.lower() == ".npy":
        X = arrays.read_npy(path)
        n_rows, width = _checked_shape(path, X.shape, X.dtype)
        return Mapped(path.absolute(), 0, n_rows), width, None
    with arrays.numpy_errors(path), arrays.open_npz(path) as archive:
        if name := arrays.member(archive, "X"):
            with archive.zip.open(f"{name}.npy") as file:
                shape, _, dtype = arrays.npy_header(file)
        elif "shape" in archive.files:
            shape, dtype = tuple(map(int, archive["shape"])), np.dtype(float)
        else:
            raise InputError(f"{path}: needs an array named X, and y for labels (it has {archive.files[:8]})")
        has_labels = arrays.member(archive, "y") is not None
    n_rows, width = _checked_shape(path, shape, dtype)
    return (
        _Archived(path.absolute(), n_rows),
        width,
        arrays.read_labels(path, n_rows, separator) if has_labels else None,
    )


def _checked_shape(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, int]:
    if len(shape) != 2 or dtype.kind not in "biuf":
        raise InputError(f"{path}: must hold rows of real numbers, not {dtype.name} shaped {shape}")
    return shape[0], shape[1]


def _all_labels(files: Sequence[Path], parts: Sequence[Any]) -> Any:
    present = [part for part in parts if part is not None]
    for path, part in zip(files, parts, strict=True):
        if present and part is None:
            raise InputError(f"{path}: has no labels, but other shards do")
    return joined_targets(present) if present else None
