"""Applying a table's recipe to a long file, a part at a time, with the results of reading it whole.

A row's features depend on that row and on the file's spelling. Each part settles the spelling for itself. If
all agree, that is the file's; otherwise the evidence of all is weighed together, and they are read again.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from hingeline.base.threads import thread_count
from hingeline.errors import InputError
from hingeline.features.job import Job
from hingeline.features.tables import DATE_ORDERS, DECIMAL_MARKS
from hingeline.features.tables.matching import matched
from hingeline.features.tables.quantities import NumberEncoder
from hingeline.features.tables.values import Answers, InDoubt, ValueReader
from hingeline.features.tables.witnesses import Witnesses, answers_from
from hingeline.readers.tables.findings import Finding
from hingeline.readers.tables.parts import Parts, Reread, Run
from hingeline.readers.tables.table import Table
from hingeline.recipes.base import Examples
from hingeline.recipes.table import TableRecipe

_MOST_THREADS = 8  # one thread reads for all, and each holds a few parts in memory


class Sink(Protocol):
    def write(self, content: Any, /) -> Any: ...
    def seek(self, offset: int, /) -> Any: ...
    def truncate(self) -> Any: ...


# Takes a part's examples, whose X may be `Unjoined`, and whether it is the first. Threads call it.
Work = Callable[[Examples, bool], bytes]


@dataclass
class _Outcome:
    n_rows: int
    content: bytes
    notes: list[str]
    findings: dict[tuple[str, ...], Finding]
    spellings: set[str]  # that its cells showed, or were read by


class TableStream:
    def __init__(self, recipe: TableRecipe, parts: Parts, work: Work, job: Job) -> None:
        self._recipe, self._parts, self._work, self._job = recipe, parts, work, job
        self._wanted, self._n_threads = recipe.wanted, 1
        self._answers: Answers | None = None
        if not any(column.role == "text" for column in recipe.columns):  # which has threads of its own
            self._n_threads, self._job = min(thread_count(job.n_jobs), _MOST_THREADS), Job(1)

    def write(self, sink: Sink) -> list[str]:
        """Write what the work makes of each part, in order, and return the notes on the file."""
        while True:
            try:
                return self._one_pass(sink)
            except Reread:
                sink.seek(0)
                sink.truncate()

    def _one_pass(self, sink: Sink) -> list[str]:
        notes, findings = dict[str, None](), dict[tuple[str, ...], Finding]()
        spellings, n_rows = set[str](), 0
        with ThreadPoolExecutor(self._n_threads) as pool:
            for run, future in self._started(pool):
                try:
                    outcome = future.result()
                except InputError:
                    outcome = self._again(run, n_rows)
                sink.write(outcome.content)
                notes |= dict.fromkeys(outcome.notes)
                for key, finding in outcome.findings.items():
                    blank = Finding(finding.source, finding.verdict, Counter(), {})
                    findings.setdefault(key, blank).add(finding, n_rows)
                spellings, n_rows = spellings | outcome.spellings, n_rows + outcome.n_rows
                is_mixed = spellings >= set(DECIMAL_MARKS) or spellings >= set(DATE_ORDERS)
                if is_mixed and self._answers is None:
                    self._weigh_all()
        last = self._parts.last_notes(n_rows)
        return [*notes, *last, *filter(None, (each.verdict(each) for each in findings.values()))]

    def _started(self, pool: ThreadPoolExecutor) -> Iterator[tuple[Run, "Future[_Outcome]"]]:
        """In order, with the next few under way. The first run names the columns for the others."""
        runs, ahead = self._parts.runs(), deque[tuple[Run, Future[_Outcome]]]()
        for run in islice(runs, 1):
            ahead.append((run, pool.submit(self._applied, self._cut(run, 0))))
        for run in runs:
            ahead.append((run, pool.submit(self._read, run)))
            if len(ahead) > self._n_threads:
                yield ahead.popleft()
        yield from ahead

    def _again(self, run: Run, first_row: int) -> _Outcome:
        """A part has failed. Either the whole file settles that, or the error is given its place."""
        self._cut(run, first_row)
        try:
            return self._applied(self._parts.table(run, first_row))
        except InDoubt:
            if self._answers is None:
                self._weigh_all()
            raise

    def _cut(self, run: Run, first_row: int) -> Table:
        """With the file's own answer to a fault: another way to cut it, or an error with the right line."""
        try:
            return self._parts.table(run)
        except InputError:
            self._parts.reconsider()
            return self._parts.table(run, first_row)

    def _read(self, run: Run) -> _Outcome:
        return self._applied(self._parts.table(run))

    def _applied(self, table: Table) -> _Outcome:
        assert table.part is not None
        findings = table.part.findings
        if not table.n_rows:
            return _Outcome(0, b"", table.notes, findings, set())
        table, found = matched(table, self._wanted)
        reader = ValueReader(table)
        reader.job, reader.given = self._job, self._answers
        content = self._work(self._recipe.later_examples(reader, found), table.opens_file)
        return _Outcome(table.n_rows, content, table.notes, findings, reader.spellings)

    def _weigh_all(self) -> None:
        encoders = {column.name: column.encoder for _, column in self._recipe.placed}
        witnesses = {
            name: Witnesses(each.role, each.spelling)
            for name, each in encoders.items()
            if isinstance(each, NumberEncoder)
        }
        n_rows = 0
        for run in self._parts.runs():
            if (table := self._cut(run, n_rows)).n_rows:
                table, found = matched(table, self._wanted)
                for name, each in witnesses.items():
                    each.add(ValueReader(table), found[name], n_rows)
                n_rows += table.n_rows
        self._answers = answers_from(witnesses.values(), table.source, table.delimiter)
        raise Reread
