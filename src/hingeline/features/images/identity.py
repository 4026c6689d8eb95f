"""Telling images apart by their content, whatever their names and dates."""

import os
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from hingeline.base.threads import team
from hingeline.features.cache import digest, file_digest, versions
from hingeline.features.images.base import Extractor
from hingeline.features.job import Job
from hingeline.readers.images.sources import Identity, Images

Learnt = TypeVar("Learnt", bound=Extractor)

DECODERS = ("pillow", "simplejpeg")
_HELD_BYTES = 4096  # such a file costs more to open than to decode, and is no larger than its features
_MARK_BYTES = 6  # a million photos in training then pass one new photo in 280 million for their own


def identified(images: Images, n_jobs: int | None) -> Images:
    if images.identities is not None:
        return images
    with team(n_jobs) as threads:
        runs = [range(len(images))[share] for share in threads.shares(len(images))]
        parts = threads.map(lambda rows: [_identity(images, row) for row in rows], runs)
    return replace(images, identities=[identity for part in parts for identity in part])


def digests(images: Images) -> list[bytes | None]:
    """None for a file that cannot be opened."""
    assert images.identities is not None
    return [identity.digest for identity in images.identities]


def is_unchanged(images: Images, row: int) -> bool:
    """Whether a file that has just been decoded is still the one that was digested."""
    assert images.identities is not None
    stamp = images.identities[row].stamp
    try:
        return stamp is None or stamp == _stamp(images.items[row])
    except OSError:
        return False


def learnt_once(
    kind: type[Learnt], options: Any, images: Images, job: Job, learn: Callable[[], Learnt], *more: Any
) -> Learnt:
    """`learn()`, unless the cache has what these options, and any `more`, gave on the same images."""
    if job.cache is None or images.identities is None:
        return learn()
    chosen = {item.name: getattr(options, item.name) for item in fields(options) if item.name != "n_jobs"}
    subject = kind.name, chosen, job.settings.random_state, digests(images), versions(*DECODERS), *more
    return kind.from_state(*job.cache.remembered(subject, lambda: learn().to_state()))


def marks(images: Images) -> np.ndarray:
    """A short number for each image, by which a model knows those that it was trained on."""
    return np.array([int.from_bytes((each or b"")[:_MARK_BYTES]) for each in digests(images)], np.int64)


def _identity(images: Images, row: int) -> Identity:
    item = images.items[row]
    if not isinstance(item, str):
        return Identity(digest(item, images.style) if isinstance(item, np.ndarray) else digest(item.pixels))
    try:
        if images.archive is not None:
            content = images.archive.read(item)
            return Identity(file_digest(content), None, content if len(content) <= _HELD_BYTES else None)
        with open(item, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as a tiny photo)
            head = file.read(_HELD_BYTES + 1)
            if len(head) <= _HELD_BYTES and not file.read(1):
                return Identity(file_digest(head), None, head)
        stamp = _stamp(item)
        return Identity(file_digest(item), stamp)
    except (OSError, ValueError):  # decoding will name the cause
        return Identity(None)


def _stamp(path: str) -> tuple[int, ...]:
    found = os.stat(path)  # noqa: PTH116 (a Path costs as much as a tiny photo)
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
