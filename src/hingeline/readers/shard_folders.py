"""Which files of a folder are shards of one matrix, in which order, and which hold their labels."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from hingeline.base.wording import is_plain_integer
from hingeline.errors import InputError
from hingeline.readers.folders import IMAGE_SUFFIXES, by_number

PARQUET_SUFFIXES = (".parquet", ".pq")
_SUFFIXES = (".npy", ".npz", *PARQUET_SUFFIXES)
_LABEL_WORDS = {"y", "label", "labels", "target", "targets"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_HELD_OUT_WORDS = {"test", "testing", "val", "valid", "validation", "dev"}


def shard_kind(folder: Path) -> Literal["arrays", "parquet"] | None:
    """None for a folder with no shards, or with images: features are often saved beside those."""
    if not (files := _shards(folder)):
        return None
    if any(_listed(place, IMAGE_SUFFIXES) for place in (folder, *_subfolders(folder))):
        return None
    return "parquet" if any(path.suffix.lower() in PARQUET_SUFFIXES for path in files) else "arrays"


def is_parquet(source: Path) -> bool:
    return shard_kind(source) == "parquet" if source.is_dir() else source.suffix.lower() in PARQUET_SUFFIXES


def shard_files(source: Path, labels: Path | None = None) -> list[Path]:
    """A file alone, or a folder's shards by name, with numbers in order: part-2 comes before part-10."""
    if not source.is_dir():
        return [source]
    others = {path.resolve() for path in (*label_files(source), *([labels] if labels else []))}
    files = [path for path in _shards(source) if path.resolve() not in others]
    if not files:
        raise InputError(f"{source}: has labels, but no shards of features")
    for folder in _subfolders(source):
        if folder.resolve() not in others and _listed(folder, _SUFFIXES) and "=" not in folder.name:
            raise InputError(f"{folder}: has shards too, but only those directly in {source} would be read")
    for path in files:
        if (path.suffix.lower() in PARQUET_SUFFIXES) != (files[0].suffix.lower() in PARQUET_SUFFIXES):
            raise InputError(
                f"{source}: mixes Parquet and NumPy files, such as {files[0].name} and {path.name}"
            )
    held_out = [path for path in files if _words(path) & _HELD_OUT_WORDS]
    if 0 < len(held_out) < len(files):
        raise InputError(
            f"{source}: {held_out[0].name} looks like another split; give each split its own folder"
        )
    return files


def _shards(folder: Path) -> list[Path]:
    """Those in the folder, and Parquet files in folders named `column=value`, as Hive partitions are."""
    partitions = sorted((path for path in _subfolders(folder) if "=" in path.name), key=_natural)
    inner = [path for partition in partitions for path in _shards(partition)]
    return _listed(folder, _SUFFIXES) + [path for path in inner if path.suffix.lower() in PARQUET_SUFFIXES]


def partition_values(source: Path, files: list[Path]) -> list[dict[str, str | int | None]]:
    """For each file, the columns that its folders' names hold. One of plain whole numbers is integers."""
    named = [dict(part.split("=", 1) for part in path.relative_to(source).parts[:-1]) for path in files]
    cells = {pair for pairs in named for pair in pairs.items() if pair[1] != _NULL_PARTITION}
    texts = {name for name, text in cells if not is_plain_integer(text)}
    values = {(name, text): unquote(text) if name in texts else int(text) for name, text in cells}
    return [{unquote(pair[0]): values.get(pair) for pair in pairs.items()} for pairs in named]


def label_files(folder: Path) -> list[Path]:
    """Those named like y_3.npy or labels.npy."""
    return [path for path in _listed(folder, (".npy",)) if _words(path) & _LABEL_WORDS]


def paired_labels(source: Path, files: list[Path], labels: Path | None) -> list[Path]:
    """No label file, one for all the shards, or one for each. Refused where the rows could be mismatched."""
    if labels is None:
        found = label_files(source) if source.is_dir() else []
    elif not labels.is_dir():
        found = [labels]
    elif not (found := label_files(labels) if labels.samefile(source) else _listed(labels, (".npy", ".txt"))):
        raise InputError(f"{labels}: has no .npy or .txt files of labels")
    if len(found) == 1 and files != sorted(files):
        raise InputError(
            f"{found[0]}: the order of its rows is in doubt, as the shards sort differently by name and by "
            "number: pad their numbers with zeros, or give each shard a label file"
        )
    if len(found) > 1 and list(map(_identity, found)) != list(map(_identity, files)):
        raise InputError(f"{labels or source}: the label files do not pair with the shards by name or number")
    return found


def _identity(path: Path) -> object:
    """What X_3.npy and y_3.npy have in common, or a.npy and a_labels.npy."""
    return [int(digits) for digits in re.findall(r"\d+", path.stem)] or _words(path) - _LABEL_WORDS - {"x"}


def _words(path: Path) -> set[str]:
    return set(re.findall("[a-z]+", path.stem.lower()))


def _entries(folder: Path) -> list[Path]:
    """Spark and macOS leave files that start with _ or a dot."""
    try:
        return [path for path in folder.iterdir() if not path.name.startswith((".", "_"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _listed(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    files = [path for path in _entries(folder) if path.suffix.lower() in suffixes and not path.is_dir()]
    return sorted(files, key=_natural)


def _natural(path: Path) -> str:
    return by_number(path.name)
