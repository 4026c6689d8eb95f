"""What each column is. Its values decide, its name only breaks a tie, and the labels play no part."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import regex

from hingeline.features.tables.readings import SERIAL_DAYS
from hingeline.features.tables.values import LARGEST, ValueReader
from hingeline.features.text import UNSPACED
from hingeline.readers.tables.cells import is_missing, read_date, read_number
from hingeline.readers.tables.table import SECONDS_A_DAY, Column

_ID_WORDS = {"id", "uuid", "guid"}
# Quantities have such names too, so these make an ID only of values that never repeat.
_WEAK_ID_WORDS = {"idx", "key", "no", "nr", "num", "number", "ref", "row", "#"}
_INDEX = re.compile(r"|Unnamed: 0(\.[0-9]+)?")  # what Polars and pandas call a saved index when they read it
_CODE_WORDS = {"zip", "zipcode", "postcode", "postal", "code"}
_DATE_WORDS = {"date", "dob", "birthday", "datetime", "timestamp"}
_LATEST_DAY = 55_000  # as a spreadsheet's day number, the year 2050
_PADDED = re.compile("0[0-9]+")
_BARE_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e-?[0-9]+)?")
_SPACED_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_SAMPLE_ROWS = 60
_MOSTLY = 0.9
_READABLE = 0.7  # of a sample's different cells; marks for a missing value may be the rest
_FEW_LEVELS = 10
_FEW_MARKS = 3
_RECURRING = 0.4  # different values for each row, at most, in a column of codes


def guess_role(reader: ValueReader, column: Column) -> str:
    if is_index(column):
        return "id"
    if not column.mixed and "instant" in column.typed:
        return "date"
    if column.declared == "category" or pa.types.is_boolean(column.cells.type):
        return "category"
    sample = _sample(column) if column.is_written else []
    if sample and not all(map(_BARE_NUMBER.fullmatch, sample)):
        dates, numbers = _share(read_date, sample), _share(read_number, sample)
        if max(dates, numbers) < _READABLE:
            return _role_of_words(column)
        if dates >= numbers and "duration" not in column.typed:
            return "date"
    values = reader.bare(column)
    if values is None:
        values = reader.readings(column).under("point")
        if _are_levels(reader, column, values):
            return _role_of_words(column)
        if unit := reader.readings(column).unit:  # a few values such as 4WD or 64GB are names
            return "category" if unit.isupper() and len(column.distinct[0]) <= _FEW_LEVELS else "number"
    known = values[np.abs(values) <= LARGEST]
    if not len(known):
        return "number" if column.typed else "category"
    return _role_of_numbers(known, column, any(map(_PADDED.fullmatch, sample)), reader.table.columns[0])


def is_index(column: Column) -> bool:
    return column.declared == "index" or _INDEX.fullmatch(column.name) is not None


def is_echoed(column: Column, role: str) -> bool:
    """Whether the column tells a reader which row is which, be it a feature too or not."""
    is_named = role in ("number", "category") and is_named_id(column.name, weakly=True)
    return role == "id" or (is_named and len(column.distinct[0]) > _RECURRING * len(column))


def is_named_id(name: str, weakly: bool = False) -> bool:
    words = _subject(name)
    is_weak = weakly and _words(name)[-1] in _WEAK_ID_WORDS
    return is_weak or name.lower() == "index" or not _ID_WORDS.isdisjoint((words[0], words[-1]))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _subject(name: str) -> list[str]:
    """The words before `of` or `per`: `views_per_id` is views, and `date_of_birth` a date."""
    return re.split(" (?:of|per) ", " ".join(_words(name)))[0].split(" ")


def _sample(column: Column) -> list[str]:
    sample = [text for text in column.spread(_SAMPLE_ROWS) if not is_missing(text)]
    if len(sample) < _FEW_LEVELS:
        sample = [text for text in column.distinct[0] if not is_missing(text)][:_SAMPLE_ROWS]
    return sample


def _share(read: Callable[[str], object], sample: list[str]) -> float:
    return sum(read(text) is not None for text in set(sample)) / len(set(sample))


def _are_levels(reader: ValueReader, column: Column, values: np.ndarray) -> bool:
    """As in "0, 1, 2, 3+", or "1,2" for two boxes ticked. Among measurements, a word is a slip or a mark."""
    texts, is_read = set(column.distinct[0]), reader.readings(column).in_usual_unit
    lists = [text.split(",") for text in texts if "," in text and reader.table.delimiter != ";"]
    if len(lists) > 0 and all(texts.issuperset(parts) and len(set(map(len, parts))) == 1 for parts in lists):
        return len(texts) - len(lists) <= _FEW_LEVELS
    words = [text for text in column.take(np.flatnonzero(~is_read)).texts() if not is_missing(text)]
    is_slip = is_read.sum() >= _MOSTLY * (is_read.sum() + len(words)) or len(set(words)) <= _FEW_MARKS
    return bool(words) and not (is_slip and len(np.unique(values[is_read])) > _FEW_LEVELS)


def _role_of_numbers(numbers: np.ndarray, column: Column, is_padded: bool, first: Column) -> str:
    words, low, high = _subject(column.name), numbers.min(), numbers.max()
    if (_DATE_WORDS.intersection(words) or words == ["day"]) and _could_be_dates(numbers):
        return "date"
    if (numbers != np.floor(numbers)).any():
        return "number"
    is_id = is_named_id(column.name)
    is_code = is_id or is_padded or words[-1] in _CODE_WORDS
    if not is_code and (len(numbers) < _FEW_LEVELS or high - low + 1 < _MOSTLY * len(numbers)):
        return "number"
    if is_padded and words[-1] in _CODE_WORDS:
        return _role_of_words(column)
    count = len(column.distinct[0]) if high > 2**53 else len(np.unique(numbers))
    if (is_code and count <= _RECURRING * len(numbers)) or (is_padded and count < _FEW_LEVELS):
        return "category"
    steps = np.diff(numbers)
    counts_rows = count > _MOSTLY * max(len(numbers), high - low + 1) or (steps == steps[:1]).all()
    if counts_rows or (is_id and (count > _MOSTLY * len(numbers) or (steps >= 0).all())):
        return "id"
    # A file may also be sorted by a real quantity, so being in order needs a second sign.
    is_sorted = len(numbers) >= 3 * _FEW_LEVELS and (steps > 0).all()
    is_serial = is_sorted and (column is first or steps.mean() <= 10)
    return (
        "id" if is_serial or (count == len(numbers) and is_named_id(column.name, weakly=True)) else "number"
    )


def _could_be_dates(numbers: np.ndarray) -> bool:
    """Like 20240131, or a spreadsheet's days to the second. Amounts with cents are not."""

    def are_whole(parts: int) -> bool:
        return np.allclose(numbers * parts, np.rint(numbers * parts), 0, 1e-3)

    if SERIAL_DAYS[0] <= numbers.min() <= numbers.max() <= _LATEST_DAY:
        return are_whole(1) or (are_whole(SECONDS_A_DAY) and not are_whole(100))
    return 19000101 <= numbers.min() <= numbers.max() <= 21001231 and are_whole(1)


def _words_in(text: str) -> int:
    """Roughly how many words a reader would count: a path or a UUID is one."""
    return len(_SPACED_WORD.findall(text[:200]))


def _role_of_words(column: Column) -> str:
    filled = [text for text in column.distinct[0] if text]
    if not filled:
        return "category"
    variety = len(filled) / (len(column) if len(filled) == len(column.distinct[0]) else column.filled.sum())
    length = np.mean([_words_in(text) for text in filled[:: max(1, len(filled) // _SAMPLE_ROWS)]])
    is_id = is_named_id(column.name)
    if is_id and variety == 1 and length < 3:
        return "id"
    if variety > 0.5:
        if length >= 3 or (length >= 1.5 and len(filled) >= 2 * _FEW_LEVELS):
            return "text"
        return "id" if variety > _MOSTLY and len(filled) >= _FEW_LEVELS else "category"
    return "text" if length >= 3 and len(filled) > 2 * _FEW_LEVELS else "category"
