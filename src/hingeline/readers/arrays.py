"""Arrays and their labels from .npy, .npz and IDX files. Pickled content is never loaded."""

import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.base.wording import counted, quoted
from hingeline.data.given_labels import as_tags, label_array
from hingeline.data.label_lists import BadList, Separator, are_literal_lists, text_tags
from hingeline.data.labels import label_fault, list_fault, typed_labels
from hingeline.errors import InputError
from hingeline.readers import file_kind
from hingeline.readers.files import COMPRESSED_SUFFIXES, open_input
from hingeline.readers.idx import read_idx

MAX_SPARSE_SIDE = 2**25
_CHANCE_OPENINGS = 20  # a few lists of labels may all open differently by chance
_SPARSE_PARTS = {"data", "shape", "format"}
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_TWO_FIELDS = re.compile(r'("[^"]*"|[^",;]*)[,;](\S.*)')


def read_arrays(path: Path, labels: Path | None = None, separator: Separator = None) -> tuple[Any, Any]:
    """X, of two or more dimensions, and y from the `labels` file or else from the .npz itself."""
    kind = file_kind(path)
    if kind == "npz":
        X, y = _read_npz(path)
    else:
        X, y = read_npy(path) if kind == "npy" else read_idx(path), None
    if X.dtype.kind not in "biuf":
        found = "records with named fields" if X.dtype.names else X.dtype.name
        raise InputError(f"{path}: the features must be real numbers, not {found}")
    if X.ndim < 2 or 0 in X.shape:
        hint = "; a file of labels goes after --labels" if X.ndim == 1 else ""
        raise InputError(f"{path}: an array shaped {X.shape} is not rows of features or images{hint}")
    if labels is not None:
        return X, read_labels(Path(labels), X.shape[0], separator)
    return X, None if y is None else _checked_labels(y, X.shape[0], path, separator)


def holds_images(path: Path) -> bool:
    """Whether an array file has three or more dimensions, judged from its header alone."""
    kind = file_kind(path)
    if kind == "npy":
        return read_npy(path).ndim > 2
    if kind == "idx":
        with open_input(path) as file:
            return file.read(4)[3:] > b"\2"
    with numpy_errors(path), open_npz(path) as archive:
        if (name := member(archive, "X")) is None:
            return False
        with archive.zip.open(f"{name}.npy") as file:
            return len(npy_header(file)[0]) > 2


def npy_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is stored by column, and the type."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def given_labels(labels: Any, n_rows: int, separator: Separator = None) -> Any:
    """An array or `Tags`, from a file or from memory."""
    if isinstance(labels, str | os.PathLike):
        return read_labels(Path(labels), n_rows, separator)
    if (tags := as_tags(labels, separator)) is None:
        return label_array(labels)
    if len(tags) != n_rows:
        raise InputError(f"there are {counted(n_rows, 'row')}, but the labels have {len(tags):,}")
    return tags


def read_labels(path: Path, n_rows: int, separator: Separator = None) -> Any:
    """Labels from an .npy or IDX file, an .npz (its `y`, or a sparse matrix), or text with a line a row."""
    kind = file_kind(path)
    if kind == "npz":
        with numpy_errors(path), open_npz(path) as archive:
            if (name := member(archive, "y")) is None and not set(archive.files) >= _SPARSE_PARTS:
                raise InputError(f"{path}: has no array named y (it has {archive.files[:8]})")
            y = np.asarray(archive[name]) if name else _sparse_matrix(path)
            return _checked_labels(y, n_rows, path, separator)
    if kind in ("npy", "idx"):
        return _checked_labels(read_npy(path) if kind == "npy" else read_idx(path), n_rows, path, separator)
    with open_input(path) as file:
        content = file.read()
    try:
        # Text's own `splitlines` would also cut at characters that a label may hold, such as U+2028.
        lines = [line.decode().strip() for line in content.removeprefix(BOM_UTF8).splitlines()]
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: labels must be an .npy or IDX file, or UTF-8 text") from error
    return _written_labels(lines, n_rows, path, separator)


def _written_labels(lines: list[str], n_rows: int, path: Path, separator: Separator) -> Any:
    texts = [_unquoted(line) if line.startswith('"') else line for line in lines]
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    are_tags = separator is not None or are_literal_lists(places)
    # Among tags, a blank line is a row that has none.
    while len(lines) > n_rows * are_tags and not lines[-1]:
        lines.pop()
        texts.pop()
    is_in_doubt = len(lines) < _CHANCE_OPENINGS if are_tags else list_fault(places)
    if not is_in_doubt and _has_row_names(lines):
        raise InputError(
            f"{path}: has a column of row names before the labels, as in {quoted(lines[-1])}; "
            "keep only the labels, in the order of the rows"
        )
    for text in () if are_tags else dict.fromkeys(texts):
        if fault := label_fault(text):
            raise InputError(f"{path}, line {texts.index(text) + 1}: {fault}")
    if len(lines) == n_rows + 1:
        raise InputError(f"{path}: has one line more than the {n_rows:,} rows; if it is a header, remove it")
    if not are_tags:
        return _label_vector(typed_labels(texts), n_rows, path)
    if len(lines) != n_rows:
        raise InputError(f"{path}: has {counted(len(lines), 'line')} for {counted(n_rows, 'row')}")
    try:
        return text_tags(list(places), np.array([places[text] for text in texts], np.intp), separator)
    except BadList as error:
        raise InputError(f"{path}, line {error.row + 1}: the labels {error}") from None


def _has_row_names(lines: list[str]) -> bool:
    """Whether each line is a name of its own and a label, which would make every row a class."""
    names, labels = set(), set()
    for line in lines:
        if not (fields := _TWO_FIELDS.fullmatch(line)) or fields[1] in names:
            return False
        names.add(fields[1])
        labels.add(fields[2])
    return len(labels) < len(names)


def _unquoted(line: str) -> str:
    """Without the quotation marks that R, pandas and spreadsheets put round a CSV field."""
    return field[1].replace('""', '"') if (field := _QUOTED.fullmatch(line)) else line


def _checked_labels(y: Any, n_rows: int, path: Path, separator: Separator) -> Any:
    if y.ndim == 2 and y.shape[1] > 1 and (y.shape[0] > 1 or n_rows == 1) and y.dtype.kind in "biufU":
        if y.shape[0] != n_rows:
            raise InputError(f"{path}: has a matrix of labels shaped {y.shape} for {counted(n_rows, 'row')}")
    else:
        y = _label_vector(label_array(y), n_rows, path)
    try:
        tags = as_tags(y, separator)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if tags is None and y.dtype.kind == "U" and (fault := list_fault(np.unique(y).tolist())):
        raise InputError(f"{path}: {fault}")
    return y if tags is None else tags


def _label_vector(y: np.ndarray, n_rows: int, path: Path) -> np.ndarray:
    if y.ndim == 2 and 1 in y.shape:
        y = y.reshape(-1)
    if y.ndim != 1 or y.dtype.kind not in "biufUS":
        raise InputError(
            f"{path}: labels must be one number or name a row, or a 0/1 matrix, "
            f"not {y.dtype.name} shaped {y.shape}"
        )
    if len(y) != n_rows:
        raise InputError(f"{path}: has {counted(len(y), 'label')} for {counted(n_rows, 'row')}")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError(f"{path}: y[{np.argmin(np.isfinite(y))}] is not a finite number")
    if y.dtype.kind == "S":
        y = np.strings.decode(y, "utf-8", "backslashreplace")
    return y.astype(y.dtype.newbyteorder("="))


def read_npy(path: Path) -> np.ndarray:
    with numpy_errors(path):
        if path.suffix.lower() not in COMPRESSED_SUFFIXES:
            return np.lib.format.open_memmap(path, mode="r")
        with open_input(path) as file:
            return np.lib.format.read_array(_Unmappable(file), allow_pickle=False)


class _Unmappable:
    """Hides a decompressor's file descriptor, from which NumPy would read the compressed bytes."""

    def __init__(self, file: Any) -> None:
        self.read = file.read


@contextmanager
def open_npz(path: Path) -> Iterator[Any]:
    with open_input(path) as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        yield archive


def _read_npz(path: Path) -> tuple[Any, np.ndarray | None]:
    with numpy_errors(path), open_npz(path) as archive:
        X_name, y_name = member(archive, "X"), member(archive, "y")
        if X_name is None and not set(archive.files) >= _SPARSE_PARTS:
            raise InputError(f"{path}: needs an array named X, and y for labels (it has {archive.files[:8]})")
        X = _sparse_matrix(path) if X_name is None else np.asarray(archive[X_name])
        return X, None if y_name is None else np.asarray(archive[y_name])


def member(archive: Any, name: str) -> str | None:
    return next((spelling for spelling in (name, name.swapcase()) if spelling in archive.files), None)


def _sparse_matrix(path: Path) -> Any:
    """A file written by `scipy.sparse.save_npz`."""
    from scipy import sparse

    X = sparse.load_npz(path)
    if max(X.shape) > max(MAX_SPARSE_SIDE, X.nnz):  # a tiny file could otherwise ask for gigabytes
        raise InputError(
            f"{path}: a sparse matrix shaped {X.shape} is past the limit of {MAX_SPARSE_SIDE:,} a side"
        )
    if hasattr(X, "check_format"):
        X.check_format(full_check=True)  # compiled code will trust the indices
    return X.tocsr()


@contextmanager
def numpy_errors(path: Path) -> Iterator[None]:
    from tokenize import TokenError
    from zipfile import BadZipFile

    damage = (ValueError, TypeError, KeyError, EOFError, OverflowError, RuntimeError, SyntaxError)
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: does not fit in memory: {error}") from error
    # SciPy raises AttributeError for a member that is no array.
    except (*damage, AttributeError, TokenError, BadZipFile, zlib.error) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{path}: holds pickled Python objects, which could run code: save X as numbers, "
                "text labels with y.astype(str), and a sparse X with scipy.sparse.save_npz"
            ) from error
        raise InputError(f"{path}: not a NumPy file, or damaged or cut short ({error!s:.100})") from error
