"""Streaming images through extractors, a batch a thread, so that only features accumulate."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hingeline.base.threads import Team, team
from hingeline.errors import InputError
from hingeline.features.cache import Shelf, versions
from hingeline.features.images.base import MAX_FEATURES, Batch, Encoder, Extractor
from hingeline.features.images.identity import DECODERS, digests, identified, is_unchanged
from hingeline.features.job import Job
from hingeline.readers.images.files import Least, UnreadableImage
from hingeline.readers.images.sources import Images, mirror_of

Seen = TypeVar("Seen")

_DEVICE_BATCHES = 4  # at once: a GPU is otherwise left waiting for Python
_RUN_BYTES = 400_000
_STAND_IN = np.zeros((1, 1), np.uint8)  # keeps an unreadable image's place in its batch


class Known(NamedTuple):
    """Rows whose features have been worked out already."""

    rows: np.ndarray
    features: np.ndarray


def extract(
    extractors: Sequence[Extractor],
    images: Images,
    job: Job,
    *,
    mirror: bool = False,
    known: Known | None = None,
) -> tuple[np.ndarray, dict[int, str]]:
    """The extractors' features side by side, and the rows that could not be read, which hold zeros.

    With `mirror`, they are the mean of each image's and its mirror image's.
    """
    width = column_blocks(extractors)[-1].stop
    if width > MAX_FEATURES:
        raise InputError(f"{width:,} features an image is over the limit of {MAX_FEATURES:,}")
    if job.cache is not None and is_worth_caching(extractors, images):
        images = identified(images, job.n_jobs)
    X = (np.zeros if mirror else np.empty)((len(images), width), np.float32)
    is_wanted = np.ones(len(images), bool)
    if known is not None:
        is_wanted[known.rows] = False
    unreadable = _Pass(extractors, images, job, X, mirror, is_wanted).run()
    if known is not None:
        X[known.rows] = known.features
    return X, unreadable


def is_worth_caching(extractors: Sequence[Any], images: Images) -> bool:
    """Files cost their decoding, whatever follows it."""
    return images.has_files or any(getattr(each, "is_costly", False) for each in extractors)


@dataclass
class _Pass:
    """Each image is decoded once, and goes through each extractor unless the cache has that row."""

    extractors: Sequence[Extractor]
    images: Images
    job: Job
    X: np.ndarray
    averages: bool  # each image with its mirror: both add their halves to X
    is_wanted: np.ndarray  # for each row
    unreadable: dict[int, str] = field(default_factory=dict)

    def run(self) -> dict[int, str]:
        with ExitStack() as stack:
            tasks = [
                self._task(*pair, flips, stack)
                for pair in zip(self.extractors, column_blocks(self.extractors), strict=True)
                for flips in (False, True)[: 1 + self.averages]
            ]
            rows = np.flatnonzero(np.any([task.is_due for task in tasks], axis=0))
            if len(rows) < len(self.images):  # a few bad files are no reason to load a network
                rows = np.array(list(itertools.dropwhile(self._is_unreadable, rows.tolist())), np.intp)
            if len(rows):
                self._encode([task for task in tasks if task.is_due[rows].any()], rows, stack)
        self.X[list(self.unreadable)] = 0
        return dict(sorted(self.unreadable.items()))

    @cached_property
    def _least(self) -> tuple[int, int]:
        return least_shape(self.extractors)

    def _task(self, extractor: Extractor, block: slice, flips: bool, stack: ExitStack) -> "_Task":
        images, cache = self.images, self.job.cache
        if cache is None or images.identities is None:
            return _Task(extractor, block, flips, self.is_wanted, None)
        decoding = self._least, images.is_mirrored != flips, versions(*DECODERS)
        shelf = stack.enter_context(
            cache.shelf((*extractor.cache_subject(self.job), decoding), digests(images))
        )
        return _Task(
            extractor, block, flips, self.is_wanted & ~shelf.fetch(partial(self._place, block)), shelf
        )

    def _is_unreadable(self, row: int) -> bool:
        read_or_note(self.images, row, self._least, self.unreadable)
        return row in self.unreadable

    def _place(self, block: slice, rows: np.ndarray, features: np.ndarray) -> None:
        where = slice(rows[0], rows[-1] + 1) if len(rows) and _is_run(rows) else rows
        if self.averages:
            self.X[where, block] += features / 2
        else:
            self.X[where, block] = features

    def _encode(self, tasks: list["_Task"], rows: np.ndarray, stack: ExitStack) -> None:
        job, extractors = self.job, [task.extractor for task in tasks]
        encoders = {each: stack.enter_context(each.running(job)) for each in dict.fromkeys(extractors)}
        flips = [task.flips for task in tasks]
        done, counting = 0, threading.Lock()

        def work(some: np.ndarray) -> None:
            nonlocal done
            batches = load_batches(extractors, self.images, some, self.unreadable, self._least, flips)
            for task, batch in zip(tasks, batches, strict=True):
                self._encode_batch(task, encoders[task.extractor], batch, some)
            with counting:
                done += len(some)
                job.report("extracting features", done, len(rows))

        threads = stack.enter_context(team(job.n_jobs))
        size = min(extractor.batch_size for extractor in extractors)
        size *= 1 if job.device in (None, "cpu") else _DEVICE_BATCHES
        n_batches = -(-len(rows) // (size * threads.size)) * threads.size  # as many for each thread
        threads.map(work, np.array_split(rows, min(n_batches, len(rows))))

    def _encode_batch(self, task: "_Task", encode: Encoder, batch: Batch, rows: np.ndarray) -> None:
        is_due = task.is_due[rows]
        if not self.averages and _is_run(rows) and is_due.all():
            encode(batch, features := self.X[rows[0] : rows[-1] + 1, task.block])
        else:
            encode(batch, features := np.empty((len(rows), task.extractor.n_features), np.float32))
            self._place(task.block, rows[is_due], features[is_due])
        if task.shelf is not None:
            kept = is_due & [
                row not in self.unreadable and is_unchanged(self.images, row) for row in rows.tolist()
            ]
            task.shelf.add(rows[kept], features[kept])


class _Task(NamedTuple):
    extractor: Extractor
    block: slice  # its columns
    flips: bool  # whether it sees the mirror image
    is_due: np.ndarray  # for each row
    shelf: Shelf | None


def _is_run(rows: np.ndarray) -> bool:
    return bool((np.diff(rows) == 1).all())


def least_shape(extractors: Sequence[Extractor]) -> tuple[int, int]:
    """What a photo must keep when it is decoded once for them all."""
    heights, widths = zip(*(extractor.least_shape for extractor in extractors), strict=True)
    return max(heights), max(widths)


def column_blocks(extractors: Sequence[Extractor]) -> list[slice]:
    ends = itertools.accumulate((extractor.n_features for extractor in extractors), initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(ends)]


def sample(
    images: Images,
    count: int,
    look: Callable[[np.ndarray], Seen],
    least: Least,
    threads: Team | None = None,
    seed: int = 0,
) -> list[Seen]:
    """`look(pixels)` of up to `count` readable images, drawn at random."""
    causes: dict[int, str] = {}

    def see(row: int) -> Any:
        pixels = read_or_note(images, row, least, causes)
        return None if row in causes else look(pixels)

    rows: Iterator[int] = iter(np.random.default_rng(seed).permutation(len(images)).tolist())
    seen: list[Seen] = []
    while chosen := list(itertools.islice(rows, count - len(seen))):
        seen += [result for result in (threads or Team()).map(see, chosen) if result is not None]
    if not seen:
        raise InputError(f"no image could be read: {causes[0]}")
    return seen


def read_or_note(images: Images, row: int, least: Least, unreadable: dict[int, str]) -> np.ndarray:
    try:
        return images.pixels(row, least)
    except UnreadableImage as error:
        unreadable[row] = f"{images.name(row)}: {error}"
        return _STAND_IN


def load_batches(
    extractors: Sequence[Extractor],
    images: Images,
    rows: np.ndarray,
    unreadable: dict[int, str],
    least: Least,
    flips: Sequence[bool] | None = None,
) -> Sequence[Batch]:
    """Each image is decoded once, whatever the number of extractors. Those that `flips` marks get mirrors."""

    def as_is(extractor: Extractor, item: np.ndarray) -> bool:
        return not images.style.bgr and extractor.takes_as_is(item.shape, images.style.is_plain(item))

    flips = flips or [False] * len(extractors)
    if isinstance(images.items, np.ndarray) and all(as_is(each, images.items[0]) for each in extractors):
        stack = images.items[rows[0] : rows[-1] + 1] if _is_run(rows) else images.items[rows]
        stacks = {flip: _mirrors(stack) if images.is_mirrored != flip else stack for flip in set(flips)}
        return [stacks[flip] for flip in flips]
    batches: list[list[np.ndarray]] = [[] for _ in extractors]
    for run, plain in _decoded_runs(images, rows.tolist(), least, unreadable):
        views = {flip: list(_mirrors(np.array(plain))) if flip else plain for flip in set(flips)}
        arrays = {at: item for at, row in enumerate(run) if isinstance(item := images.items[row], np.ndarray)}
        for extractor, flip, batch in zip(extractors, flips, batches, strict=True):
            # A run's pictures are of one shape, but its arrays need not be of one type.
            kept = {at: item for at, item in arrays.items() if as_is(extractor, item)}
            prepared = iter(
                extractor.prepare_all([each for at, each in enumerate(views[flip]) if at not in kept])
            )
            direction = -1 if images.is_mirrored != flip else 1
            batch += [kept[at][:, ::direction] if at in kept else next(prepared) for at in range(len(run))]
    return batches


def _mirrors(stack: np.ndarray) -> np.ndarray:
    return mirror_of(stack, axis=2)


def _decoded_runs(
    images: Images, rows: list[int], least: Least, unreadable: dict[int, str]
) -> Iterator[tuple[list[int], list[np.ndarray]]]:
    """Neighbours of one shape, as many as fit in the cache."""
    run: list[int] = []
    pictures: list[np.ndarray] = []
    for row in rows:
        pixels = read_or_note(images, row, least, unreadable)
        if run and (pixels.shape != pictures[0].shape or len(run) * pixels.size > _RUN_BYTES):
            yield run, pictures
            run, pictures = [], []
        run.append(row)
        pictures.append(pixels)
    yield run, pictures
