"""Whole columns as numbers or dates. Training settles each column's spelling, and later files follow it."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import pyarrow as pa

from hingeline.base.arguments import require_choice
from hingeline.base.threads import team
from hingeline.base.wording import quoted
from hingeline.errors import InputError
from hingeline.features.job import Job
from hingeline.features.tables import DATE_ORDERS, DECIMAL_MARKS
from hingeline.features.tables.readings import Readings, bare_numbers, date_readings, number_readings
from hingeline.features.tables.spelling import Spelling, century_of, usual_answer, weigh
from hingeline.readers.tables.cells import DURATION, POSIX_YEAR, is_missing, read_date
from hingeline.readers.tables.findings import Finding
from hingeline.readers.tables.table import Column, Table

YEAR = 365.2425
LARGEST = 1e150  # its square is still finite
_MANY_CELLS = 1_000_000
_FIRST_ROWS = 200  # enough for most columns to show their points
_MOST_MARKS = 100
_TO_OVERRULE = 10  # different cells, before a file may depart from the spelling that was settled or given
_WHOLE_YEAR = re.compile(r"(?<!:\d\d\.)(?<!\d)\d{4}")
_DOUBTS = {
    "number": "may hold a decimal mark or a thousands separator{}; write 1234.5, or train with --decimal",
    "date": "has the day or the month first{}; write 2024-01-31, or train with --dates dmy|mdy",
}

# By a column's name and a doubt. The doubt "" has the spelling of the column as a whole.
Answers = dict[tuple[str, str], str]


class InDoubt(InputError):
    """The cells at hand do not settle a spelling."""


class ValueReader:
    """`decimal` and `dates` are training's options. `roles` lists the columns in use, the only evidence."""

    def __init__(
        self, table: Table, decimal: str | None = None, dates: str | None = None, *, training: bool = False
    ) -> None:
        for name, given, choices in (("decimal", decimal, DECIMAL_MARKS), ("dates", dates, DATE_ORDERS)):
            if given is not None:
                require_choice(name, given, choices)
        self.table, self.options, self.training = table, {"number": decimal, "date": dates}, training
        self.roles: dict[Column, str] = {}
        self.job = Job()
        self.answers: Answers = {}  # that it came to
        self.given: Answers | None = None  # for a part of a file, those of the whole
        self.spellings: set[str] = set()  # that any cell showed or was read by
        self.bare, self._readings = cache(bare_numbers), dict[tuple[Column, str, int], Readings]()
        self._pools: dict[tuple[str, bool], Counter[str]] = {}

    def read_ahead(self, columns: Sequence[Column], n_jobs: int | None) -> None:
        """Convert bare numbers on all cores, where there are enough cells to gain by it."""
        if len(columns) * self.table.n_rows > _MANY_CELLS:
            with team(n_jobs) as threads:
                threads.map(self.bare, [column for column in columns if column.cells.type == pa.string()])

    def readings(self, column: Column, role: str = "number", first_year: int = POSIX_YEAR) -> Readings:
        if (key := (column, role, first_year if role == "date" else 0)) not in self._readings:
            self._readings[key] = (
                date_readings(column, first_year)
                if role == "date"
                else number_readings(column, self.bare(column))
            )
        return self._readings[key]

    def learn(self, column: Column, role: str) -> tuple[Spelling, np.ndarray]:
        """The column's spelling, and its values."""
        spelling = Spelling(likely=self.options[role])
        if role == "number" and (bare := self.bare(column)) is not None:
            values = self.read(column, role, spelling)
            if not column.typed and not spelling.settled and (bare > np.floor(bare)).any():
                spelling.settled["point"] = "point"
            return spelling, values
        first_year = self._century(column) if role == "date" else None
        spelling.first_year = first_year or POSIX_YEAR
        readings = self.readings(column, role, spelling.first_year)
        spelling.unit = readings.unit
        if readings.readable.any():
            odd = column.take(np.flatnonzero(~readings.readable)).distinct[0]
            spelling.marks = [text for text in odd if not is_missing(text)][:_MOST_MARKS]
        values = self.read(column, role, spelling)
        if shown := weigh(readings.votes, None, doubtful=0, plain=0, least=2):
            spelling.settled.setdefault("order" if role == "date" else shown, shown)
            if any("." in text and "," in text for text in column.distinct[0]):
                spelling.likely = shown
        if role == "date" and first_year is None and readings.readable.any():
            middle = 1970 + np.nanquantile(values, [0.01, 0.99]).mean() / YEAR
            spelling.first_year = round(middle) - 50
        return spelling, values

    def _century(self, column: Column) -> int | None:
        """Where years of two digits begin, if the column has any."""
        texts = column.distinct[0] if column.is_written else []
        moments = {text: read_date(text) for text in texts if not _WHOLE_YEAR.search(text)}
        short = {
            text: each.short_year for text, each in moments.items() if each and each.short_year is not None
        }
        if not short:
            return None
        if (first := century_of(list(short.values()))) is None:
            row = int(column.holds(short).argmax())
            raise self.table.error(column, row, "could be of either century; write its year in full")
        self.table.notes.append(f"two-digit years in {quoted(column.name)} are {first} to {first + 99}")
        return first

    def read(self, column: Column, role: str, spelling: Spelling) -> np.ndarray:
        """Numbers, or days since 1970. NaN where a cell is missing or, with a note, unreadable."""
        bare = self.bare(column) if role == "number" and spelling.unit != DURATION else None
        if bare is not None and (column.typed or self._points_hold(column, spelling)):
            values, is_odd = bare, np.abs(bare) > LARGEST
            self.spellings.add("point")
        else:
            readings = self.readings(column, role, spelling.first_year)
            values = self.settled(column, role, spelling)
            is_odd = ~(np.abs(values) <= LARGEST) | self._in_other_units(column, readings, spelling)
        if spelling.marks and bare is None:
            is_odd |= column.holds(spelling.marks)
        if is_odd.any():
            values = np.where(is_odd, np.nan, values)
        if self.table.part or is_odd.any():
            self._report_unreadable(column, role, spelling, values, is_odd)
        return values

    def _expected(self, role: str, doubt: str, spelling: Spelling) -> tuple[str | None, bool]:
        """The answer unless cells show otherwise, and whether it stands against the other columns."""
        firm = spelling.settled.get(doubt, self.options[role])
        return (firm, True) if firm else usual_answer(doubt, self.table.delimiter, spelling.likely)

    def _points_hold(self, column: Column, spelling: Spelling) -> bool:
        """Whether `settled` would take bare digits as they are, so that they need no closer look."""
        if self.given is not None:
            return "comma" not in (self.given.get((column.name, "point")), self.given.get((column.name, "")))
        expected, is_firm = self._expected("number", "point", spelling)
        if expected is None:
            first = column.take(np.arange(_FIRST_ROWS)) if len(column) > _FIRST_ROWS else column
            return self.readings(first).votes["point"] >= _TO_OVERRULE
        return expected == "point" and (is_firm or not self._pooled("number", with_bare=False)["comma"])

    def _pooled(self, role: str, with_bare: bool = True) -> Counter[str]:
        if (role, with_bare) not in self._pools:
            votes = self._pools[role, with_bare] = Counter()
            for column, its_role in self.roles.items():
                if its_role == role and (with_bare or self.bare(column) is None):
                    votes.update(self.readings(column, role).votes)
        return self._pools[role, with_bare]

    def settled(self, column: Column, role: str, spelling: Spelling) -> np.ndarray:
        readings, given = self.readings(column, role, spelling.first_year), self.given or {}
        self.spellings.update(shown for shown, votes in readings.votes.items() if votes)
        usual = max(readings.spellings, key=readings.votes.__getitem__)
        values = readings.under(usual)
        for doubt, rows in readings.doubts.items():
            if rows.any():
                usual = given.get((column.name, doubt)) or self._answer(
                    column, role, readings, spelling, doubt
                )
                self.answers[column.name, doubt] = usual
                self.spellings.add(usual)
                values[rows] = readings.under(usual)[rows]
                if self.training:
                    spelling.settled[doubt] = usual
                elif spelling.settled.get(doubt, usual) != usual:
                    self.table.caution(
                        column, rows, f"is read as {usual}, like this file but unlike training"
                    )
        usual = self.answers[column.name, ""] = given.get((column.name, ""), usual)
        self.table.caution(column, readings.misfits(usual), f"is not spelled like the other cells ({usual})")
        return values

    def _answer(self, column: Column, role: str, readings: Readings, spelling: Spelling, doubt: str) -> str:
        """The column's own cells are asked first, and then all the columns of its role."""
        expected, is_firm = self._expected(role, doubt, spelling)
        rows, given = readings.doubts[doubt], self.options[role]
        # At prediction, a single cell never decides how another row is read.
        least = 1 if self.training and not given else _TO_OVERRULE if expected else 2
        count = readings.count(rows)
        poll = partial(
            weigh, expected=expected, doubtful=count, plain=count * (expected == doubt), least=least
        )
        own = poll(readings.votes) if is_firm or sum(readings.votes.values()) > 1 else None
        if answer := own or given or poll(self._pooled(role)):
            return answer
        odd = np.flatnonzero(readings.misfits(expected or readings.spellings[0]))[:1].tolist()
        rival = "".join(
            f", given {quoted(column.cell(row))} in data row {column.at(row).row + 1}" for row in odd
        )
        raise InDoubt(*self.table.error(column, int(rows.argmax()), _DOUBTS[role].format(rival)).args)

    def _in_other_units(self, column: Column, readings: Readings, spelling: Spelling) -> np.ndarray:
        """Units are not converted. Where training wrote none, one that is written now is left off."""
        units = readings.units
        other = (units != spelling.unit) & ((units != "") | (spelling.unit == DURATION))
        if spelling.unit or not other.any():
            return other
        left_off = other & (units != "%") & (units != DURATION)
        self.table.caution(column, left_off, "has a unit, which is ignored as training had none")
        return other & ~left_off

    def _report_unreadable(
        self, column: Column, role: str, spelling: Spelling, values: np.ndarray, is_odd: np.ndarray
    ) -> None:
        odd = column.take(np.flatnonzero(is_odd)).distinct[0] if is_odd.any() else []
        words = {text for text in odd if not is_missing(text)}
        fault = f"is not a {role}" + (f" in the unit of training ({spelling.unit})" if spelling.unit else "")

        def verdict(found: Finding) -> None:
            if found.counts["new"] > found.counts["values"]:
                raise found.error("new", f"{fault}, and nor are most cells there")

        new = column.holds(words.difference(spelling.marks)) & is_odd if words else is_odd[:0]
        firsts = {"new": column.at(int(new.argmax()))} if new.any() else {}
        self.table.report(
            (column.name, "unreadable"),
            verdict,
            firsts,
            new=new.sum(),
            values=np.count_nonzero(~np.isnan(values)),
        )
        if words:
            self.table.caution(column, column.holds(words) & is_odd, f"{fault}, so it is taken as missing")
