"""Zip and tar archives, read where they lie. `photos.zip/train/cat/1.jpg` names a member."""

import lzma
import os
import posixpath
import stat
import tarfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path, PureWindowsPath
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from isal.igzip_lib import IsalError

from hingeline.base.wording import quoted
from hingeline.errors import InputError
from hingeline.readers.files import is_clutter

# Photos are compressed already, and plain bitmaps shrink about tenfold.
MAX_GROWTH = 100
ALWAYS_ALLOWED_BYTES = 200_000_000
MAX_MEMBER_BYTES = 1_000_000_000
MAX_DEPTH = 100  # folders, one within another
_LEAST_MEMBER_BYTES = 4096  # a disk's block, so that empty members count too
_CHUNK_BYTES = 1 << 22
_SPOOLED_BYTES = 1 << 28  # a compressed tar cannot be read out of order, so its copy is kept
_CODECS = {b"\x1f\x8b": "isal.igzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_LONGEST_LINK = 4096
_ZIP_ENCRYPTED, _ZIP_UTF8 = 1, 1 << 11
_DAMAGE = (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, tarfile.TarError)
_BAD_STREAM = (zlib.error, lzma.LZMAError, IsalError)


class _Member(NamedTuple):
    name: str
    size: int
    read: Callable[[int], bytes]  # up to so many bytes
    link: str | None = None  # what it points at, from the archive's top


class Archive:
    """Nothing is written under a member's name, and no link is followed on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files: dict[str, _Member] = {}
        self._folders: dict[str, tuple[set[str], set[str]]] = {str(path): (set(), set())}
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        try:
            file = stack.enter_context(path.open("rb"))
            self._index(_zip_members(file) if path.suffix.lower() == ".zip" else _tar_members(file, stack))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (*_DAMAGE, *_BAD_STREAM) as error:  # type: ignore[misc]
            cause = getattr(error, "strerror", None) or f"the archive is damaged or cut short ({error})"
            raise InputError(f"{path}: {cause}") from error

    def is_file(self, path: str) -> bool:
        return path in self._files

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        """The files and the folders in one of its folders."""
        if folder not in self._folders:
            raise InputError(f"{folder}: the archive has no such folder")
        files, folders = self._folders[folder]
        return sorted(files), sorted(folders)

    def read(self, path: str, count: int = MAX_MEMBER_BYTES) -> bytes:
        """A member's first `count` bytes. Threads may call this at the same time. Damage is an OSError."""
        member = self._files.get(path)
        if member is not None and member.link is not None:
            member = self._files.get(self._path_of(member.link))
        if member is None or member.link is not None:
            raise OSError("the archive has no such file")
        try:
            return member.read(min(count, member.size))
        except (*_DAMAGE, *_BAD_STREAM) as error:  # type: ignore[misc]
            raise OSError(f"its place in the archive is damaged ({error})") from error

    def _index(self, members: Iterator[_Member]) -> None:
        unpacked, packed = 0, self.path.stat().st_size
        for member in members:
            if _leaves(member.name) or (member.link is not None and _leaves(member.link)):
                raise InputError(f"its member {quoted(member.name, 80)} points outside the archive")
            if member.name.count("/") > MAX_DEPTH:
                raise InputError(f"its member {quoted(member.name, 80)} lies over {MAX_DEPTH} folders deep")
            if member.size > MAX_MEMBER_BYTES:
                name = quoted(member.name, 80)
                raise InputError(f"its member {name} is over the limit of {MAX_MEMBER_BYTES:,} bytes")
            _check_growth(unpacked := unpacked + max(member.size, _LEAST_MEMBER_BYTES), packed)
            if not member.name.endswith("/") and not any(map(is_clutter, _parts(member.name))):
                self._add(self._path_of(member.name), member)

    def _add(self, path: str, member: _Member) -> None:
        self._files[path] = member
        is_folder = False
        while path != str(self.path):
            folder = path.rpartition(os.sep)[0]
            is_known = folder in self._folders
            self._folders.setdefault(folder, (set(), set()))[is_folder].add(path)
            if is_known:
                return
            path, is_folder = folder, True

    def _path_of(self, name: str) -> str:
        return os.sep.join([str(self.path), *_parts(name)])  # noqa: PTH118 (a Path for each would be slow)


def open_archive(path: Path) -> Archive:
    """The last one is kept, since its splits are read one after another."""
    found = path.stat()
    return _opened(path, (found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))


@lru_cache(maxsize=1)
def _opened(path: Path, version: tuple[int, ...]) -> Archive:
    return Archive(path)


def _parts(name: str) -> list[str]:
    return [part for part in posixpath.normpath(name).split("/") if part != "."]


def _leaves(name: str) -> bool:
    is_absolute = name.startswith("/") or (name[1:2] == ":" and PureWindowsPath(name).is_absolute())
    return is_absolute or (".." in name and _parts(name)[:1] == [".."])


def _check_growth(unpacked: int, packed: int) -> None:
    if unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * packed):
        raise InputError(
            f"unpacks past the limit of {MAX_GROWTH} times its size; if you trust it, unpack it yourself"
        )


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    archive = zipfile.ZipFile(file)

    def read(entry: zipfile.ZipInfo, count: int) -> bytes:
        with archive.open(entry) as member:
            return member.read(count)

    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # as PowerShell writes them
        if not entry.flag_bits & _ZIP_UTF8:  # macOS and Info-ZIP write UTF-8 without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if entry.flag_bits & _ZIP_ENCRYPTED:
            raise InputError("needs a password; unpack it first")
        # Only for these does zipfile hold a member to the size that it declares.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("is compressed by a method other than Deflate; unpack it first")
        link = None
        if stat.S_ISLNK(entry.external_attr >> 16):
            link = posixpath.join(posixpath.dirname(name), os.fsdecode(read(entry, _LONGEST_LINK)))
        yield _Member(name, entry.file_size, partial(read, entry), link)


def _tar_members(file: IO[bytes], stack: ExitStack) -> Iterator[_Member]:
    file = _decompressed(file, stack)
    archive, seeking = stack.enter_context(tarfile.open(fileobj=file, mode="r:")), threading.Lock()  # noqa: SIM115

    def read(entry: tarfile.TarInfo, count: int) -> bytes:
        with seeking:
            member = archive.extractfile(entry) if entry.isfile() else None
            return member.read(count) if member else b""

    for entry in archive:
        link = None
        if entry.issym() or entry.islnk():
            link = posixpath.join(posixpath.dirname(entry.name) if entry.issym() else "", entry.linkname)
        yield _Member(entry.name + "/" * entry.isdir(), entry.size, partial(read, entry), link)
    file.seek(archive.offset)
    if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile takes a bad header for the end
        raise EOFError("it lacks its end mark")


def _decompressed(file: IO[bytes], stack: ExitStack) -> IO[bytes]:
    head = file.read(8)
    file.seek(0)
    codec = next((module for mark, module in _CODECS.items() if head.startswith(mark)), None)
    if codec is None:
        return file
    copy = stack.enter_context(SpooledTemporaryFile(_SPOOLED_BYTES))  # noqa: SIM115
    with import_module(codec).open(file, "rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            copy.write(chunk)
            _check_growth(copy.tell(), file.tell())
    copy.seek(0)
    return copy
