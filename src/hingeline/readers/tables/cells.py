"""How people write numbers, durations, dates and missing values in a cell."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hingeline.readers.tables.table import normalised

# Missing in a column of numbers or dates. In any other column these are values like the rest.
MISSING = frozenset({
    "", "?", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing", "unknown", "\\n",
    "-", "--", "–", "—", ".", "..", "...",
    "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!",
})  # fmt: skip

CURRENCIES = "$€£¥₹"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>[{CURRENCIES}]?) ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?[0-9][0-9., '’]*?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?: ?(?P<symbol>[%{CURRENCIES}gml]|°[CF]?)"
    # Straight after the digits, one letter makes a code (3B), and some pairs an ordinal (11th).
    r"|(?: |(?=[^\W\d_]{2})(?!(?:st|nd|rd|th)$))(?P<unit>[^\W\d_]{1,8}(?:/[^\W\d_]{1,3})?))?"
)
_DURATION = re.compile(r"(?:(-?[0-9]+) days?,? \+?)?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
DURATION = "duration"  # the unit of a length of time, in seconds
POSIX_YEAR = 1969  # the first of the hundred years that two digits usually stand for


def _digits_pattern(mark: str, separator: str) -> re.Pattern[str]:
    thousands = rf"(?:[{separator} '’][0-9]{{3}})+"
    lakhs = rf"(?:[{separator}][0-9]{{2}})+[{separator}][0-9]{{3}}"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{thousands}|{lakhs})"
    return re.compile(rf"({grouped}|[0-9]*)(?:[{mark}]([0-9]*))?")


_DIGITS = (_digits_pattern(".", ","), _digits_pattern(",", "."))
_NUMBER_LIST = re.compile(r"\[?[0-9]+(?: ?[,;|] ?[0-9]+)+\]?")
_NOT_DIGIT = re.compile("[^0-9]")


class Number(NamedTuple):
    """A cell's value under each decimal mark, or None where the cell cannot be using that mark."""

    point: float | None
    comma: float | None
    unit: str


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def read_number(text: str) -> Number | None:
    """`-1.5e3`, `1,234.5`, `1 234,5`, `$12`, `(12.50)`, `40%`, `3 kg` or `0 days 00:52:12`."""
    if len(text) > 60:
        return None
    text = normalised(text).replace("−", "-")
    if span := _DURATION.fullmatch(text):
        seconds = ((int(span[1] or 0) * 24 + int(span[2])) * 60 + int(span[3])) * 60 + float(span[4])
        return Number(seconds, seconds, DURATION)
    if text.startswith("(") and text.endswith(")"):  # accountants' negatives
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    parts = _NUMBER.fullmatch(text)
    if parts is None:
        return None
    sign, exponent = parts["late_sign"] or parts["sign"], parts["exponent"] or ""
    point, comma = (
        digits and float(f"{sign}0{_NOT_DIGIT.sub('', digits[1])}.{digits[2] or ''}{exponent}")
        for digits in (pattern.fullmatch(parts["digits"]) for pattern in _DIGITS)
    )
    if point is None and comma is None:
        return None
    return Number(point, comma, parts["currency"] or parts["symbol"] or parts["unit"] or "")


class Moment(NamedTuple):
    """Days since 1970 with the day first and with the month first, or None where that order is impossible."""

    dmy: float | None
    mdy: float | None
    short_year: int | None = None  # if it has only two digits


_MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
           "november", "december")  # fmt: skip
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, None)}
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ][0-9]{2}:)")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>[0-9]{1,4}|[a-z]{3,9})(?P<separator>[-/. ]) ?(?P<second>[0-9]{1,2}|[a-z]{3,9})"
    r",?(?P=separator) ?(?P<third>[0-9]{1,4})"
    r"(?:,?[t ](?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<seconds>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?P<half>am|pm|z|utc|gmt)?)?"
)
_YEAR_AND_MONTH = re.compile("(19|20)[0-9]{2}-[0-9]{2}")
_TIME_ALONE = re.compile("[0-9]{1,2}:")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)


def read_date(text: str, first_year: int = POSIX_YEAR) -> Moment | None:
    """ISO 8601, `31/01/2024`, `1/31/24 3:05 PM`, `31.01.2024`, `Jan 31, 2024`, `2024-01` or `15:05`."""
    if len(text) > 60:
        return None
    if _ISO.match(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            pass  # perhaps a time that ends in PM or UTC
        else:
            days = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / _DAY
            return Moment(days, days)
    text = normalised(text).lower()
    if _YEAR_AND_MONTH.fullmatch(text):
        text += "-01"
    elif _TIME_ALONE.match(text):
        text = "1970-01-01 " + text
    parts = _DATE.fullmatch(text)
    if parts is None:
        return None
    first, second, third = parts["first"], parts["second"], parts["third"]
    if len(first) == 4 and first.isdigit():
        year, readings = first, [(second, third)] * 2
    elif first.isalpha():
        year, readings = third, [(first, second)] * 2
    else:
        is_day_first = second.isalpha() or parts["separator"] == "."
        year, readings = third, [(second, first), (second, first) if is_day_first else (first, second)]
    if len(year) not in (2, 4):
        return None
    short_year = int(year) if len(year) == 2 else None
    whole_year = int(year) if short_year is None else first_year + (short_year - first_year) % 100
    dmy, mdy = (_days(whole_year, month, day, parts) for month, day in readings)
    return None if dmy is None and mdy is None else Moment(dmy, mdy, short_year)


def _days(year: int, month: str, day: str, parts: re.Match[str]) -> float | None:
    hour = int(parts["hour"] or 0)
    if parts["half"] in ("am", "pm"):
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        month_number = _MONTH_NUMBERS.get(month) or int(month)
        moment = datetime(year, month_number, int(day), hour, int(parts["minute"] or 0), tzinfo=UTC)
    except ValueError:
        return None
    return (moment - _EPOCH + timedelta(seconds=float(parts["seconds"] or 0))) / _DAY


def is_quantity(text: str) -> bool:
    """A number, a date or a list of whole numbers, none of which is likely to name a column."""
    return read_number(text) is not None or read_date(text) is not None or bool(_NUMBER_LIST.fullmatch(text))
