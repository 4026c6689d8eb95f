"""How a column writes its values, and the rules that settle a cell which fits two spellings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hingeline.features.tables import DATE_ORDERS, DECIMAL_MARKS
from hingeline.readers.tables.cells import POSIX_YEAR

_SLIPS = 0.05  # the share of a column's cells that may be mistyped; evidence this rare proves nothing
_CLEAR_YEARS = 10  # years of two digits must leave a gap this long to show where their century ends
_LATEST_MIDDLE = 2040  # records are mostly of the past, so a run of such years centres no later


@dataclass
class Spelling:
    """What training found out about a column of numbers or dates."""

    unit: str = ""
    marks: list[str] = field(default_factory=list)  # the column's own words for a missing value
    # The answer to each doubt: "point" is about 1.234, "comma" about 1,234, and "order" about 01/02/2024.
    settled: dict[str, str] = field(default_factory=dict)
    likely: str | None = None  # the answer to other doubts, from the option or the column's thousands
    first_year: int = POSIX_YEAR  # of the hundred that a year of two digits stands for

    def __post_init__(self) -> None:
        answers = {*self.settled.values(), self.likely} - {None}
        is_typed = type(self.first_year) is int and isinstance(self.marks, list)
        if not (is_typed and all(isinstance(text, str) for text in (self.unit, *self.marks))):
            raise ValueError("a column's spelling is damaged")
        if not (answers <= set(DECIMAL_MARKS) or answers <= set(DATE_ORDERS)):
            raise ValueError("a column's spelling is unknown")


def usual_answer(doubt: str, delimiter: str | None, likely: str | None) -> tuple[str | None, bool]:
    """What a doubtful cell means where training never met one, and whether that is firm or only likely.

    Programs write semicolons where the comma is the decimal mark, though not only there.
    """
    if (delimiter, doubt) == (",", "point"):
        return "point", True
    if (delimiter, doubt) == (";", "comma"):
        return None if likely == "point" else "comma", False
    is_english = (delimiter, doubt) == (",", "comma") or (delimiter != ";" and doubt == "point")
    return likely or ("point" if is_english else None), False


def weigh(
    votes: Mapping[str, int], expected: str | None, doubtful: int, plain: int, least: int
) -> str | None:
    """The spelling of some `doubtful` cells, or None. `votes` counts cells that only one spelling can read.

    The `expected` spelling holds against mere slips. `plain` of the doubtful cells speak for it too, as it
    reads them with no thousands separator. Another spelling must show throughout, in `least` cells or more.
    """
    total = sum(votes.values())
    if expected is not None and _are_slips(total - votes[expected], among=votes[expected] + plain):
        return expected
    leader, lead = max(votes.items(), key=lambda vote: vote[1])
    is_clear = lead >= least and lead > max(total - lead, plain, _SLIPS * doubtful)
    return leader if is_clear and _are_slips(total - lead, among=lead) else None


def _are_slips(count: int, among: int) -> bool:
    return count <= min(among, max(1, _SLIPS * among))


def century_of(short_years: list[int]) -> int | None:
    """The first of a hundred years that hold these in one run: 40 to 99 are not split at 68."""
    years = np.unique(short_years)
    gaps = np.diff(years, append=years[0] + 100)
    first = int(years[gaps.argmax()] + gaps.max() // 2)
    return None if gaps.max() < _CLEAR_YEARS else first + (_LATEST_MIDDLE - 50 - first) // 100 * 100
