"""A long delimited file as a series of tables, in memory that does not grow with its rows.

What `read_delimited` decides from the whole text is decided here from its head, or by another pass.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import NamedTuple

from hingeline.errors import InputError
from hingeline.readers.files import is_pipe, open_input
from hingeline.readers.lines import line_count
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables import delimited as whole
from hingeline.readers.tables.findings import Part
from hingeline.readers.tables.layout import assemble, without_blanks
from hingeline.readers.tables.runs import Runs
from hingeline.readers.tables.table import Column, Table

PART_BYTES = 1 << 22  # each of its columns stays in the cache
LEAST_ROWS, _MOST_BYTES = 2048, 1 << 27  # a wide table's part needs rows to repay the work on each column


class Run(NamedTuple):
    number: int
    text: bytes
    is_last: bool


class Reread(Exception):
    """The parts so far were read on an assumption that the rest of the file has overturned."""


@contextmanager
def temporary_space() -> Iterator[None]:
    """Or a full disk would be blamed on the input or the output."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{gettempdir()}: {error.strerror or error}; set TMPDIR to another folder"
        ) from error


@contextmanager
def long_file(path: Path, expected: Collection[str], options: ReadOptions) -> Iterator["Parts | ReadOptions"]:
    """Its parts or, if it is short, the options to read it whole with. A long pipe waits on disk."""
    with ExitStack() as stack:
        kept = path
        with open_input(path) as file:
            head = block = file.read(2 * PART_BYTES)
            if (is_long := len(head) == 2 * PART_BYTES) and is_pipe(path):
                kept = Path(stack.enter_context(TemporaryDirectory(prefix="hingeline-")), "input")
                while block:
                    with temporary_space(), kept.open("ab") as copy:
                        copy.write(block)
                    block = file.read(PART_BYTES)
        if is_long:
            yield Parts(path, Runs(path, partial(open_input, kept), options), expected, options)
        else:
            yield replace(options, content=head)


class Parts:
    """`runs` is quick. `table` does the work, and threads may call it once the first run has had it."""

    def __init__(self, path: Path, runs: Runs, expected: Collection[str], options: ReadOptions) -> None:
        self._path, self._runs, self._expected, self._options = path, runs, expected, options
        head = next(runs.blocks(PART_BYTES))
        sample = head[: PART_BYTES // 16]
        self._size = min(max(PART_BYTES, LEAST_ROWS * len(sample) // (1 + sample.count(b"\n"))), _MOST_BYTES)
        text = head[: whole.SAMPLE_CHARACTERS * 4].decode(errors="ignore")
        self._delimiter = whole.find_delimiter(path, text, expected, options.by_model)
        self._has_doubled_returns = "\r\r\n" in text[: whole.SAMPLE_CHARACTERS]
        self._quoting, self._spans_lines = True, False
        self._head: whole.Head | None = None
        self._named: list[tuple[int, str, str | None]] = []

    def runs(self) -> Iterator[Run]:
        for number, (text, is_last) in enumerate(self._runs.cut(self._size, self._delimiter, self._quoting)):
            yield Run(number, text.replace(b"\r\r\n", b"\n") if self._has_doubled_returns else text, is_last)

    def table(self, run: Run, first_row: int | None = None) -> Table:
        """With its `first_row`, errors give the right row and line, which takes a pass to count."""
        lines = 0 if first_row is None else sum(line_count(each.text) for each in self._before(run))
        if run.number == 0:
            self._head = whole.find_head(
                self._path, run.text, self._expected, True, self._delimiter, self._quoting
            )
        head = self._head
        assert head is not None
        part = Part(run.number == 0, run.is_last, lambda: map(self.table, self._before(run)))
        body = run.text[head.start :] if part.is_first else run.text
        notes = list[str]()
        if run.is_last and head.width == 1:
            body = whole.without_blank_end(body, notes)
        lines += line_count(run.text[: head.start]) if part.is_first else 0
        cells = whole.cut_body(self._path, body, head, lines, use_threads=False)
        columns = [Column("", each, origin=first_row or 0) for each in cells]
        is_open = self._quoting and not self._spans_lines
        may_span = is_open and b'"' in body and columns and body.count(b"\n") > len(columns[0])
        if may_span and whole.spans_lines(columns):
            self._spans_lines = True
        delimiter = self._delimiter if head.width > 1 else None
        if part.is_first:
            table = assemble(str(self._path), head.layout, columns, delimiter, part)
            self._named = [(at, each.name, each.declared) for at, each in enumerate(columns) if each.name]
        else:
            named = [
                replace(columns[at], name=name, declared=kind) for at, name, kind in self._named if columns
            ]
            table = without_blanks(
                Table(str(self._path), named, head.layout.header is not None, delimiter, part=part)
            )
        table.notes += notes
        return table

    def _before(self, run: Run) -> Iterator[Run]:
        return islice(self.runs(), run.number)

    @cached_property
    def _unquoted_rows(self) -> int | None:
        """How many rows there are if quotation marks are plain text, and every line is then a row."""
        plain = Parts(self._path, self._runs, self._expected, self._options)
        plain._quoting = False
        try:
            return sum(plain.table(run).n_rows for run in plain.runs())
        except InputError:
            return None

    def reconsider(self) -> None:
        """After a fault in cutting: a tab-separated file may have no quoting."""
        if self._quoting and self._delimiter == "\t" and self._unquoted_rows is not None:
            self._quoting = False
            raise Reread

    def last_notes(self, n_rows: int) -> list[str]:
        """Once all the parts have been read."""
        notes = whole.encoding_notes(self._runs.encoding or "utf-8", self._options)
        if self._quoting and self._spans_lines and (n_lines := self._unquoted_rows) is not None:
            assert self._head is not None
            if whole.are_lines_rows(self._path, self._delimiter, self._head.width, n_lines, n_rows, notes):
                self.reconsider()
        return notes
