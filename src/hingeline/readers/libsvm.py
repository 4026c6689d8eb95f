"""LIBSVM text, `label index:value ...`, read a chunk of whole lines at a time."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hingeline.base.wording import counted, quoted
from hingeline.data.label_lists import Separator
from hingeline.data.scratch import Scratch, fits_in_memory
from hingeline.errors import InputError
from hingeline.readers import libsvm_scan as scanner
from hingeline.readers.files import open_input
from hingeline.readers.libsvm_labels import LineLabels
from hingeline.readers.lines import line_count

CHUNK_BYTES = 2**20
MAX_LINE_BYTES = 2**28
INTERPRETED_BYTES = 2**21  # a little less than the interpreter scans in the time Numba takes to start
_ALWAYS_DENSE_CELLS = 2**16
_CHUNKS_IN_A_RUN = 12
_KERNEL_ROWS = 10  # features are not symmetric by chance in so many
_PRINTED_PRECISION = 1e-3  # two sides of a symmetric matrix may be rounded apart
# Extreme classification's: the numbers of rows, features and labels.
_HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+\d+[ \t]+\d+[ \t]*(\r\n?|\n)")
_BLANK_LINE = re.compile(rb"\n[ \t]*[\r\n]")
_TOKEN = re.compile(rb"[^ \t\r\n]{0,200}")


@dataclass
class SparseRows:
    """Rows as the file has them: `indices` are the file's own, ascending within each row."""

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


def read_runs(
    path: Path, n_jobs: int | None = None, separator: Separator = None
) -> tuple[list[SparseRows], Any]:
    """The file and its labels: one run of rows if it fits in memory, or else many, mapped from scratch."""
    labels = LineLabels(separator)
    held: list[SparseRows] = []
    size, chunks = 0, _read_chunks(path, labels, n_jobs)
    for chunk in chunks:
        held.append(chunk)
        size += chunk.indices.nbytes + chunk.values.nbytes
        if not fits_in_memory(size):
            break
    else:
        return [_joined(held)], labels.typed()
    chunks, readers = chain((held.pop(0) for _ in range(len(held))), chunks), []
    with Scratch() as scratch:
        while batch := list(islice(chunks, _CHUNKS_IN_A_RUN)):
            run = _joined(batch)
            readers.append([scratch.put(array) for array in (run.indptr, run.indices, run.values)])
    return [SparseRows(*(read() for read in parts)) for parts in readers], labels.typed()


def _joined(chunks: list[SparseRows]) -> SparseRows:
    offsets = np.cumsum([0] + [len(chunk.values) for chunk in chunks[:-1]])
    return SparseRows(
        np.concatenate(
            [[0], *(chunk.indptr[1:] + offset for chunk, offset in zip(chunks, offsets, strict=True))]
        ),
        np.concatenate([chunk.indices for chunk in chunks]),
        np.concatenate([chunk.values for chunk in chunks]),
    )


def _read_chunks(path: Path, labels: LineLabels, n_jobs: int | None) -> Iterator[SparseRows]:
    """The rows in order, in bounded memory."""
    from hingeline.base.threads import team

    line, n_rows, n_stated = 1, 0, None
    with open_input(path) as file:
        texts = _whole_lines(file, path)
        head = list(islice(texts, INTERPRETED_BYTES // CHUNK_BYTES + 1))
        scan = _choice.for_job(sum(map(len, head)))
        texts = chain(head, texts)
        if head and (header := _HEADER.match(head[0])):
            head[0], line, n_stated = head[0][header.end() :], 2, int(header[1])
            texts = _with_empty_rows(texts, n_stated)
            labels.expect_tags()
        with team(1 if scan is scanner.scan or len(head) < 2 else n_jobs) as threads:
            while batch := list(islice(texts, 4 * threads.size)):
                for chunk in threads.map(lambda text: _Chunk(text, scan), batch):
                    rows = chunk.checked(labels, path, line)
                    if line == 1 and _is_kernel(rows):
                        raise InputError(
                            f"{path}: is a precomputed kernel (LIBSVM's -t 4), where 0:i numbers the rows; "
                            "a linear classifier needs the features themselves"
                        )
                    line, n_rows = line + chunk.n_lines, n_rows + rows.n_rows
                    if rows.n_rows:
                        yield rows
    if not n_rows:
        raise InputError(f"{path}: the file has no rows")
    if n_stated not in (None, n_rows):
        raise InputError(
            f"{path}: has {counted(n_rows, 'row')}, but its first line says {n_stated:,}; "
            "if the file is complete, correct that line"
        )


def _with_empty_rows(texts: Iterator[bytes], n_rows: int) -> Iterator[bytes]:
    """Under a header, a blank line among the rows has no labels and no features. A comma makes it a row."""
    for text in texts:
        n_lines = line_count(text)
        if n_rows > 0 and _BLANK_LINE.search(b"\n" + text):
            lines = text.splitlines(keepends=True)
            text = b"".join(b"," * (at < n_rows and each.isspace()) + each for at, each in enumerate(lines))
        n_rows -= n_lines
        yield text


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


class _Chunk:
    """Whole lines, scanned on any thread and then checked in the file's order."""

    def __init__(self, text: bytes, scan: scanner.Scan) -> None:
        self.text, self.n_lines = text, line_count(text)
        room = np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":"))
        rows, indices, values = (
            np.empty((self.n_lines, 4), np.int64),
            np.empty(room, np.int64),
            np.empty(room),
        )
        self.status, self.stop, n_rows, n_pairs = scan(text, rows, indices, values)
        self.rows, self.indices, self.values = rows[:n_rows], indices[:n_pairs], values[:n_pairs]
        if self.indices.max(initial=0) < 2**31:
            self.indices = self.indices.astype(np.int32)

    def checked(self, labels: LineLabels, path: Path, first_line: int) -> SparseRows:
        def error_at(position: int, cause: str) -> InputError:
            return InputError(f"{path}, line {first_line + line_count(self.text[:position])}: {cause}")

        if self.status != scanner.DONE:
            raise error_at(self.stop, self._why_it_stopped())
        indptr = np.concatenate([[0], self.rows[:, 2]])
        if self.rows[:, 3].any():
            row = np.repeat(np.arange(len(self.rows)), np.diff(indptr))
            order = np.lexsort((self.indices, row))
            self.indices, self.values = self.indices[order], self.values[order]
            for twin in np.flatnonzero((np.diff(self.indices) == 0) & (np.diff(row) == 0))[:1]:
                raise error_at(self.rows[row[twin], 0], f"index {self.indices[twin]} appears twice")
        spellings = [self.text[start:end] for start, end in self.rows[:, :2].tolist()]
        labels.add(spellings, lambda row, cause: error_at(self.rows[row, 0], cause))
        return SparseRows(indptr, self.indices, self.values)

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
