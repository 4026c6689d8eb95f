"""LIBSVM text, `label index:value ...`, read a chunk of whole lines at a time."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hingeline.base.wording import quoted
from hingeline.data.labels import label_fault, typed_labels
from hingeline.data.scratch import Scratch, fits_in_memory
from hingeline.errors import InputError
from hingeline.readers import libsvm_scan as scanner
from hingeline.readers.files import open_input

CHUNK_BYTES = 2**20
MAX_LINE_BYTES = 2**28
INTERPRETED_BYTES = 2**21  # a little less than the interpreter scans in the time Numba takes to start
_ALWAYS_DENSE_CELLS = 2**16
_CHUNKS_IN_A_RUN = 12
_KERNEL_ROWS = 10  # features are not symmetric by chance in so many
_PRINTED_PRECISION = 1e-3  # two sides of a symmetric matrix may be rounded apart
_TOKEN = re.compile(rb"[^ \t\r\n]{0,200}")


@dataclass
class SparseRows:
    """Rows as the file has them: `indices` are the file's own, ascending within each row."""

    labels: np.ndarray | None
    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def matrix(self, columns: np.ndarray, kept: np.ndarray, width: int) -> Any:
        """The `kept` values in their columns. Dense if small or half filled, which spares importing SciPy."""
        indptr, values = self.indptr, self.values
        if not kept.all():
            indptr = indptr - np.searchsorted(np.flatnonzero(~kept), indptr)
            columns, values = columns[kept], values[kept]
        if self.n_rows * width <= max(_ALWAYS_DENSE_CELLS, 2 * len(values)):
            X = np.zeros((self.n_rows, width))
            X[np.repeat(np.arange(self.n_rows), np.diff(indptr)), columns] = values
            return X
        from scipy.sparse import csr_array

        index_type = np.int32 if max(len(values), width) < 2**31 else np.int64
        parts = values, columns.astype(index_type, copy=False), indptr.astype(index_type, copy=False)
        return csr_array(parts, shape=(self.n_rows, width))


class _ScannerChoice:
    """Interprets until that has cost this process about as much as starting Numba, then compiles."""

    bytes_seen = 0

    def for_job(self, n_bytes: int) -> scanner.Scan:
        self.bytes_seen += n_bytes
        return scanner.scan if self.bytes_seen <= INTERPRETED_BYTES else scanner.compiled_scan()


_choice = _ScannerChoice()


class _Fault(Exception):
    """A position in a chunk, and what is wrong there."""


def read_runs(path: Path, n_jobs: int | None = None) -> tuple[list[SparseRows], np.ndarray | None]:
    """The file and its labels: one run of rows if it fits in memory, or else many, mapped from scratch."""
    labels: list[np.ndarray | None] = []
    held: list[SparseRows] = []
    size, chunks = 0, read_chunks(path, n_jobs)
    for chunk in chunks:
        held.append(chunk)
        size += chunk.indices.nbytes + chunk.values.nbytes
        if not fits_in_memory(size):
            break
    else:
        return [_joined(held)], _typed([chunk.labels for chunk in held])
    chunks, readers = chain((held.pop(0) for _ in range(len(held))), chunks), []
    with Scratch() as scratch:
        while batch := list(islice(chunks, _CHUNKS_IN_A_RUN)):
            labels += [chunk.labels for chunk in batch]
            run = _joined(batch)
            readers.append([scratch.put(array) for array in (run.indptr, run.indices, run.values)])
    return [SparseRows(None, *(read() for read in parts)) for parts in readers], _typed(labels)


def _joined(chunks: list[SparseRows]) -> SparseRows:
    offsets = np.cumsum([0] + [len(chunk.values) for chunk in chunks[:-1]])
    return SparseRows(
        None,
        np.concatenate(
            [[0], *(chunk.indptr[1:] + offset for chunk, offset in zip(chunks, offsets, strict=True))]
        ),
        np.concatenate([chunk.indices for chunk in chunks]),
        np.concatenate([chunk.values for chunk in chunks]),
    )


def _typed(labels: list[Any]) -> np.ndarray | None:
    return None if labels[0] is None else typed_labels(np.concatenate(labels).tolist())


def read_chunks(path: Path, n_jobs: int | None = None) -> Iterator[SparseRows]:
    """The rows in order, in bounded memory. Labels stay text: only the whole file tells their type."""
    from hingeline.base.threads import team

    labelled: bool | None = None
    line = 1
    with open_input(path) as file:
        texts = _whole_lines(file, path)
        head = list(islice(texts, INTERPRETED_BYTES // CHUNK_BYTES + 1))
        scan = _choice.for_job(sum(map(len, head)))
        texts = chain(head, texts)
        with team(1 if scan is scanner.scan or len(head) < 2 else n_jobs) as threads:
            while batch := list(islice(texts, 4 * threads.size)):
                for chunk in threads.map(lambda text: _Chunk(text, scan), batch):
                    if labelled is None and len(chunk.rows):
                        labelled = bool(chunk.has_label[0])
                    try:
                        rows = chunk.checked(bool(labelled))
                    except _Fault as fault:
                        position, cause = fault.args
                        raise InputError(
                            f"{path}, line {line + _count_lines(chunk.text[:position])}: {cause}"
                        ) from None
                    if line == 1 and _is_kernel(rows):
                        raise InputError(
                            f"{path}: is a precomputed kernel (LIBSVM's -t 4), where 0:i numbers the rows; "
                            "a linear classifier needs the features themselves"
                        )
                    line += chunk.n_lines
                    if rows.n_rows:
                        yield rows
    if labelled is None:
        raise InputError(f"{path}: the file has no rows")


def _is_kernel(rows: SparseRows) -> bool:
    """Whether the rows are `0:i 1:K(i, 1) 2:K(i, 2) ...`: each has its own i, and K is symmetric."""
    spans = [slice(*span) for span in pairwise(rows.indptr[: _KERNEL_ROWS + 1])]
    if len(spans) < 2 or any(rows.indices[span][:1].tolist() != [0] for span in spans):
        return False
    serials = [rows.values[span.start] for span in spans]
    if len(set(serials)) < len(serials) or min(serials) < 1:
        return False
    K = np.array([[rows.values[span] @ (rows.indices[span] == i) for i in serials] for span in spans])
    return 2 * int(np.count_nonzero(K.diagonal())) > len(K) and np.allclose(K, K.T, rtol=_PRINTED_PRECISION)


def _whole_lines(file: BinaryIO, path: Path) -> Iterator[bytes]:
    """Pieces of about CHUNK_BYTES, each ending with a line break."""
    text = file.read(CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
    if b"\0" in text[:1024]:
        raise InputError(f"{path}: is binary or UTF-16, and LIBSVM data must be ASCII or UTF-8 text")
    while text:
        rest = file.readline(MAX_LINE_BYTES)
        if len(rest) == MAX_LINE_BYTES:
            raise InputError(f"{path}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        text += rest
        yield text if text.endswith(b"\n") else text + b"\n"
        text = file.read(CHUNK_BYTES)


def _count_lines(text: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return feeds + text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else feeds


class _Chunk:
    """Whole lines, scanned on any thread and then checked in the file's order."""

    def __init__(self, text: bytes, scan: scanner.Scan) -> None:
        self.text, self.n_lines = text, _count_lines(text)
        room = np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":"))
        rows, indices, values = (
            np.empty((self.n_lines, 4), np.int64),
            np.empty(room, np.int64),
            np.empty(room),
        )
        self.status, self.stop, n_rows, n_pairs = scan(text, rows, indices, values)
        self.rows, self.indices, self.values = rows[:n_rows], indices[:n_pairs], values[:n_pairs]
        self.has_label = self.rows[:, 1] > self.rows[:, 0]
        if self.indices.max(initial=0) < 2**31:
            self.indices = self.indices.astype(np.int32)

    def checked(self, labelled: bool) -> SparseRows:
        if self.status != scanner.DONE:
            raise _Fault(self.stop, self._why_it_stopped())
        if len(odd := np.flatnonzero(self.has_label != labelled)):
            cause = (
                "has no label, but earlier lines do" if labelled else "has a label, but earlier lines do not"
            )
            raise _Fault(self.rows[odd[0], 0], f"the line {cause}")
        indptr = np.concatenate([[0], self.rows[:, 2]])
        if self.rows[:, 3].any():
            self._sort_pairs(indptr)
        return SparseRows(self._labels() if labelled else None, indptr, self.indices, self.values)

    def _sort_pairs(self, indptr: np.ndarray) -> None:
        row = np.repeat(np.arange(len(self.rows)), np.diff(indptr))
        order = np.lexsort((self.indices, row))
        self.indices, self.values = self.indices[order], self.values[order]
        if len(twins := np.flatnonzero((np.diff(self.indices) == 0) & (np.diff(row) == 0))):
            raise _Fault(self.rows[row[twins[0]], 0], f"index {self.indices[twins[0]]} appears twice")

    def _labels(self) -> np.ndarray:
        spellings = [self.text[start:end] for start, end in self.rows[:, :2].tolist()]
        names = {}
        for spelling in dict.fromkeys(spellings):
            try:
                names[spelling] = spelling.decode("utf-8-sig")  # joined files have marks in the middle
                cause = label_fault(names[spelling])
            except UnicodeDecodeError:
                cause = "the label is not UTF-8 text"
            if cause:
                raise _Fault(self.rows[spellings.index(spelling), 0], cause)
        return np.array([names[spelling] for spelling in spellings], dtype=object)

    def _why_it_stopped(self) -> str:
        token = _TOKEN.findall(self.text[self.stop : self.stop + 200])[0].decode(errors="replace")
        index, colon, value = token.partition(":")
        if self.status == scanner.REPEATED_INDEX:
            return f"index {index} appears twice"
        if self.status == scanner.BAD_VALUE and value:
            hint = " (write decimals with a point, and separate pairs with spaces)" if "," in value else ""
            return f"the value in {quoted(token)} is not a finite number{hint}"
        if self.status == scanner.BAD_VALUE:
            return f"{quoted(token)} has no value: is the line cut off?"
        if colon:
            return f"the index in {quoted(token)} is not a whole number from 0 to 10^{scanner.MAX_DIGITS} - 1"
        return (
            f"expected index:value but found {quoted(token)}: the line is cut off, or this is not LIBSVM data"
        )
