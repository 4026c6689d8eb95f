"""Streaming images through extractors, a batch a thread, so that only features accumulate."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np

from hingeline.base.threads import Team, team
from hingeline.errors import InputError
from hingeline.features.images.base import MAX_FEATURES, Batch, Extractor
from hingeline.features.job import Job
from hingeline.readers.images.files import UnreadableImage
from hingeline.readers.images.sources import Images

Seen = TypeVar("Seen")

_DEVICE_BATCHES = 4  # at once: a GPU is otherwise left waiting for Python
_STAND_IN = np.zeros((1, 1), np.uint8)  # keeps an unreadable image's place in its batch


def extract(extractors: Sequence[Extractor], images: Images, job: Job) -> tuple[np.ndarray, dict[int, str]]:
    """The extractors' features side by side, and the rows that could not be read, which hold zeros."""
    blocks = column_blocks(extractors)
    if blocks[-1].stop > MAX_FEATURES:
        raise InputError(f"{blocks[-1].stop:,} features an image is over the limit of {MAX_FEATURES:,}")
    X = np.empty((len(images), blocks[-1].stop), np.float32)
    unreadable: dict[int, str] = {}
    done, counting = 0, threading.Lock()
    with ExitStack() as stack:
        encoders = [stack.enter_context(extractor.running(job)) for extractor in extractors]

        def work(rows: range) -> None:
            nonlocal done
            batches = load_batches(extractors, images, rows, unreadable)
            for encode, batch, block in zip(encoders, batches, blocks, strict=True):
                encode(batch, X[rows.start : rows.stop, block])
            with counting:
                done += len(rows)
                job.report("extracting features", done, len(images))

        threads = stack.enter_context(team(job.n_jobs))
        size = min(extractor.batch_size for extractor in extractors)
        size = min(
            -(-len(images) // threads.size), size * (1 if job.device in (None, "cpu") else _DEVICE_BATCHES)
        )
        threads.map(work, [range(row, min(row + size, len(images))) for row in range(0, len(images), size)])
    X[list(unreadable)] = 0
    return X, dict(sorted(unreadable.items()))


def column_blocks(extractors: Sequence[Extractor]) -> list[slice]:
    ends = itertools.accumulate((extractor.n_features for extractor in extractors), initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(ends)]


def sample(
    images: Images,
    count: int,
    look: Callable[[np.ndarray], Seen],
    least_side: int,
    threads: Team | None = None,
    seed: int = 0,
) -> list[Seen]:
    """`look(pixels)` of up to `count` readable images, drawn at random."""
    causes: dict[int, str] = {}

    def see(row: int) -> Any:
        pixels = read_or_note(images, row, least_side, causes)
        return None if row in causes else look(pixels)

    rows: Iterator[int] = iter(np.random.default_rng(seed).permutation(len(images)).tolist())
    seen: list[Seen] = []
    while chosen := list(itertools.islice(rows, count - len(seen))):
        seen += [result for result in (threads or Team()).map(see, chosen) if result is not None]
    if not seen:
        raise InputError(f"no image could be read: {causes[0]}")
    return seen


def read_or_note(images: Images, row: int, least_side: int, unreadable: dict[int, str]) -> np.ndarray:
    try:
        return images.pixels(row, least_side)
    except UnreadableImage as error:
        unreadable[row] = f"{images.name(row)}: {error}"
        return _STAND_IN


def load_batches(
    extractors: Sequence[Extractor], images: Images, rows: range, unreadable: dict[int, str]
) -> Sequence[Batch]:
    """Each image is decoded once, whatever the number of extractors."""

    def as_is(extractor: Extractor, item: Any) -> bool:
        if not isinstance(item, np.ndarray) or images.style.bgr:
            return False
        return extractor.takes_as_is(item.shape, images.style.is_plain(item))

    if isinstance(images.items, np.ndarray) and all(as_is(each, images.items[0]) for each in extractors):
        return [images.items[rows.start : rows.stop]] * len(extractors)
    least_side = max(extractor.least_side for extractor in extractors)
    batches: list[list[np.ndarray]] = [[] for _ in extractors]
    for row in rows:
        item, pixels = images.items[row], read_or_note(images, row, least_side, unreadable)
        for extractor, batch in zip(extractors, batches, strict=True):
            batch.append(item if as_is(extractor, item) else extractor.prepare(pixels))
    return batches
