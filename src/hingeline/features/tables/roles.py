"""What each column is. Only the column's own name and cells count, never the labels."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from hingeline.features.tables.quantities import MOST_MARKS
from hingeline.features.tables.text import words_in
from hingeline.features.tables.values import SERIAL_DAYS, ValueReader
from hingeline.readers.tables.cells import is_missing, read_date, read_number
from hingeline.readers.tables.table import Column, position_name

_ID_WORDS = {"id", "uuid", "guid"}
_WEAK_ID_WORDS = {"index", "idx", "key", "no", "nr", "num", "number", "row", "#"}
_CODE_WORDS = {"zip", "zipcode", "postcode", "postal", "code"}
_DATE_WORDS = {"date", "dob", "birthday", "datetime", "timestamp"}
_PADDED = re.compile("0[0-9]+")
_BARE_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e-?[0-9]+)?")
_SAMPLE_ROWS = 60
_MOSTLY = 0.9
_FEW_LEVELS = 10


def guess_role(reader: ValueReader, column: Column) -> str:
    kind = column.cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    if column.declared_category or pa.types.is_boolean(kind):
        return "category"
    if column.is_numeric:
        return _role_of_numbers(reader, column)
    sample = _sample(column)
    if not sample:
        return "category"
    is_bare = all(map(_BARE_NUMBER.fullmatch, sample))
    if not is_bare and _mostly(read_date, sample):
        return "date"
    if (is_bare or _mostly(read_number, sample)) and not any(map(_PADDED.fullmatch, sample)):
        values = reader.numbers(column)
        if not len(values.unreadable):
            return _role_of_numbers(reader, column)
        readable = values.numbers[~np.isnan(values.numbers)]
        # "0, 1, 2, 3+" are levels. Among measurements, a word is a slip or a mark for "not measured".
        is_slip = len(readable) >= _MOSTLY * (len(readable) + len(values.unreadable))
        is_mark = len(column.take(values.unreadable).distinct[0]) <= MOST_MARKS
        if (is_slip or is_mark) and len(np.unique(readable)) > _FEW_LEVELS:
            return _role_of_numbers(reader, column)
    return _role_of_words(column)


def _sample(column: Column) -> list[str]:
    sample = [text for text in column.spread(_SAMPLE_ROWS) if not is_missing(text)]
    if len(sample) < _FEW_LEVELS:
        sample = [text for text in column.distinct[0] if not is_missing(text)][:_SAMPLE_ROWS]
    return sample


def _mostly(read: Callable[[str], object], sample: list[str]) -> bool:
    distinct = set(sample)
    return sum(read(text) is not None for text in distinct) >= 0.7 * len(distinct)


def _name_words(column: Column) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", column.name)
    return re.findall(r"[^\W_]+|#", spaced.lower()) or [""]


def _is_named_id(words: list[str]) -> bool:
    return words[0] in _ID_WORDS or words[-1] in _ID_WORDS


def _role_of_numbers(reader: ValueReader, column: Column) -> str:
    numbers = reader.numbers(column).numbers
    numbers = numbers[~np.isnan(numbers)]
    words = _name_words(column)
    if not len(numbers):
        return "number"
    low, high = numbers.min(), numbers.max()
    is_named_date = bool(_DATE_WORDS.intersection(words)) or words == ["day"]
    if is_named_date and (
        SERIAL_DAYS[0] <= low <= high <= SERIAL_DAYS[1] or 19000101 <= low <= high <= 21001231
    ):
        return "date"
    if (numbers != np.floor(numbers)).any():
        return "number"
    is_row_index = reader.table.has_header and column.name in (position_name(0), "Unnamed: 0")
    if is_row_index or _is_named_id(words):  # with many repeats it names a shop, say, and not a row
        return "id" if len(np.unique(numbers)) > 0.4 * len(numbers) else "category"
    if words[-1] in _CODE_WORDS:
        return _role_of_words(column)
    if len(numbers) < _FEW_LEVELS or high - low + 1 < len(numbers) or not np.diff(np.sort(numbers)).all():
        return "number"
    steps = np.diff(numbers)
    counts_rows = high - low + 1 <= 1.1 * len(numbers) or (steps == steps[0]).all()
    # A file may also be sorted by a real quantity, so being in order needs a second sign.
    is_serial = (
        len(numbers) >= 3 * _FEW_LEVELS
        and (steps > 0).all()
        and (column is reader.table.columns[0] or steps.mean() <= 10 or words[-1].endswith("id"))
    )
    return "id" if counts_rows or is_serial or words[-1] in _WEAK_ID_WORDS else "number"


def _role_of_words(column: Column) -> str:
    texts, codes = column.distinct
    rows_with = np.bincount(codes, minlength=len(texts))
    n_filled = len(column) - sum(rows_with[index] for index, text in enumerate(texts) if not text)
    filled = [text for text in texts if text]
    if not filled:
        return "category"
    variety = len(filled) / n_filled
    if _is_named_id(_name_words(column)):
        return "id" if variety > 0.4 else "category"
    length = np.mean([words_in(text) for text in filled[:: max(1, len(filled) // _SAMPLE_ROWS)]])
    if variety > 0.5:
        if length >= 3 or (length >= 1.5 and len(filled) >= 2 * _FEW_LEVELS):
            return "text"
        return "id" if variety > _MOSTLY and len(filled) >= _FEW_LEVELS else "category"
    return "text" if length >= 3 and len(filled) > 2 * _FEW_LEVELS else "category"
