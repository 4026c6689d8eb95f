"""Features that have been extracted before, on disk. Losing the cache loses nothing but time.

An entry's name is a digest of everything that it depends on, so an entry is never out of date, only unused.
"""

import hashlib
import json
import os
import re
import shutil
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.base.output import atomic_write
from hingeline.errors import InputError

DEFAULT_MB = 10_000
_SPARE_BYTES = 1_000_000_000  # of the disk, left for the model and for everything else
_SUFFIX = ".hingeline-cache.npz"
# The folder may be one of the user's, and nothing else in it may be deleted.
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}(-[0-9a-f]{32})?" + re.escape(_SUFFIX))
_ENTRY_BYTES = 1 << 26
_ENTRY_SECONDS = 10  # an interrupted run loses no more than this
_DIGEST_BYTES = 16

State = tuple[dict[str, Any], dict[str, np.ndarray]]

_is_on: ContextVar[bool] = ContextVar("feature_cache", default=False)


@contextmanager
def feature_cache(is_on: bool = True) -> Iterator[None]:
    """Work that starts in this block uses the cache. Prediction and the transformers do not."""
    token = _is_on.set(is_on)
    try:
        yield
    finally:
        _is_on.reset(token)


def current_cache() -> "FeatureCache | None":
    if not _is_on.get():
        return None
    size = os.environ.get("HINGELINE_CACHE_MB") or str(DEFAULT_MB)
    if not size.isdecimal():
        raise InputError(f"HINGELINE_CACHE_MB must be a whole number, not {size!r}")
    return FeatureCache(int(size) * 1_000_000) if int(size) else None


def digest(*parts: Any) -> bytes:
    """Of bytes, arrays, and plain values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            content = part if isinstance(part, bytes) else repr(part).encode()
            hasher.update(b"%d:%b" % (len(content), content))
    return hasher.digest()[:_DIGEST_BYTES]


def file_digest(path: str | Path | bytes) -> bytes:
    """Of a file, or of the bytes that were read from one."""
    if isinstance(path, bytes):
        return hashlib.sha256(path).digest()[:_DIGEST_BYTES]
    hasher = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as a tiny photo)
        while chunk := file.read(1 << 16):
            hasher.update(chunk)
    return hasher.digest()[:_DIGEST_BYTES]


@cache
def versions(*packages: str) -> tuple[str, ...]:
    """Without importing them, which for PyTorch takes longer than all else in a cached run."""
    from importlib.metadata import distributions

    return tuple(found.version for name in packages for found in distributions(name=name))


@cache
def _code() -> bytes:
    """Another version of the code that makes features may make other features."""
    package = Path(__file__).parents[1]
    files = sorted(path for part in ("features", "readers/images") for path in (package / part).rglob("*.py"))
    return digest(*map(Path.read_bytes, files))


class FeatureCache:
    """A folder of entries. Past its limit, those that were used longest ago are deleted."""

    def __init__(self, limit: int) -> None:
        self._limit, self._room = limit, limit

    @property
    def folder(self) -> Path:
        if given := os.environ.get("HINGELINE_CACHE"):
            return Path(given).expanduser()
        from platformdirs import user_cache_path

        return user_cache_path("hingeline", appauthor=False)

    def remembered(self, subject: Sequence[Any], work_out: Callable[[], State]) -> State:
        """What `work_out` gave before for this subject, or else what it gives now."""
        name = digest(_code(), *subject).hex()
        if (arrays := self.read(path := self.folder / f"{name}{_SUFFIX}")) is not None:
            self.keep(path)
            return json.loads(arrays.pop(".values").tobytes()), arrays
        values, arrays = work_out()
        self.write(name, {".values": np.frombuffer(json.dumps(values).encode(), np.uint8), **arrays})
        return values, arrays

    @contextmanager
    def shelf(self, subject: Sequence[Any], keys: Sequence[bytes | None]) -> Iterator["Shelf"]:
        """The rows of one extractor. `keys` has a digest of each input, or None for one not to be cached."""
        shelf = Shelf(self, digest(_code(), *subject).hex(), keys)
        try:
            yield shelf
        finally:  # after Ctrl-C too
            shelf.flush()

    def entries(self, start: str = "") -> list[Path]:
        with suppress(OSError):
            return sorted(path for path in self.folder.glob(f"{start}*") if _ENTRY_NAME.fullmatch(path.name))
        return []

    def read(self, path: Path, names: Sequence[str] | None = None) -> dict[str, np.ndarray] | None:
        """None if the entry is absent or, as its checksums show, damaged."""
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as entry:
                return {name: entry[name] for name in names or entry.files}
        except Exception:  # the zip and the array formats each raise their own kinds
            with suppress(OSError):
                path.unlink()
            return None

    def keep(self, path: Path) -> None:
        with suppress(OSError):
            os.utime(path)

    def write(self, name: str, arrays: dict[str, Any]) -> None:
        size = sum(array.nbytes for array in arrays.values())
        if size > self._room:  # a run that outgrows the cache would only push out its own entries
            return
        self._room -= size
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._shrink_to(self._limit - size)
            if shutil.disk_usage(self.folder).free < size + _SPARE_BYTES:
                raise OSError("its disk is nearly full")
            with atomic_write(self.folder / f"{name}{_SUFFIX}") as file:
                np.savez(file, **arrays)
        except (OSError, InputError) as error:
            self._room = 0
            cause = error.__cause__ or error
            message = f"{self.folder}: features are not cached: {getattr(cause, 'strerror', None) or cause}"
            warnings.warn(message, stacklevel=2)

    def _shrink_to(self, limit: int) -> None:
        entries = []
        for path in self.entries():
            with suppress(FileNotFoundError):  # another run has just deleted it
                found = path.stat()
                entries.append((found.st_mtime_ns, found.st_size, path))
        total = sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if total <= limit:
                break
            path.unlink(missing_ok=True)
            total -= size


class Shelf:
    """Rows are found by their inputs' digests, so files may be added, renamed or moved to another class."""

    def __init__(self, owner: FeatureCache, name: str, keys: Sequence[bytes | None]) -> None:
        self._owner, self._name, self._keys = owner, name, keys
        self._waiting: list[tuple[list[bytes], np.ndarray]] = []
        self._bytes, self._since, self._lock = 0, time.monotonic(), threading.Lock()

    def fetch(self, place: Callable[[np.ndarray, np.ndarray], None]) -> np.ndarray:
        """Call `place(rows, features)` with all that is here, and say which rows those were."""
        is_found = np.zeros(len(self._keys), bool)
        wanted: dict[bytes | None, list[int]] = {}
        for row, key in enumerate(self._keys):
            wanted.setdefault(key, []).append(row)
        for path in self._owner.entries(f"{self._name}-"):
            if (entry := self._owner.read(path, ["keys"])) is None:
                continue
            held = {key.tobytes(): at for at, key in enumerate(entry["keys"])}
            shared = [key for key in held if key in wanted]
            if shared and (entry := self._owner.read(path, ["rows"])) is not None:
                rows, places = np.transpose([(row, held[key]) for key in shared for row in wanted.pop(key)])
                place(rows, entry["rows"][places])
                is_found[rows] = True
                self._owner.keep(path)
        return is_found

    def add(self, rows: np.ndarray, features: np.ndarray) -> None:
        """Threads may call this at the same time."""
        kept = [at for at, row in enumerate(rows) if self._keys[row] is not None]
        part: Any = [self._keys[rows[at]] for at in kept], features[kept]
        with self._lock:
            self._waiting.append(part)
            self._bytes += part[1].nbytes
            is_due = self._bytes >= _ENTRY_BYTES or time.monotonic() - self._since >= _ENTRY_SECONDS
        if is_due:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            waiting, self._waiting, self._bytes, self._since = self._waiting, [], 0, time.monotonic()
        if keys := b"".join(key for part, _ in waiting for key in part):
            table = np.frombuffer(keys, np.uint8).reshape(-1, _DIGEST_BYTES)
            rows = np.concatenate([features for _, features in waiting])
            self._owner.write(f"{self._name}-{digest(keys).hex()}", {"keys": table, "rows": rows})
