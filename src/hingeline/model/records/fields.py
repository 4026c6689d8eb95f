"""Telling records from other input, and finding a model's columns among their fields."""

from collections.abc import Mapping, Sequence
from typing import Any

from hingeline.base.wording import quoted
from hingeline.errors import InputError
from hingeline.readers.tables.json_lines import flattened
from hingeline.readers.tables.table import name_key
from hingeline.readers.tables.typed import is_column

_NAMED = 10  # of the absent fields, in a message


def records_in(data: Any, names: Sequence[str], is_one_text: bool) -> Sequence[Any] | None:
    """None for a dict of columns, and for a Series or a list of texts."""
    if type(data) is dict or isinstance(data, Mapping):
        return None if data and all(map(is_column, data.values())) else [data]
    if isinstance(data, list | tuple):
        return data if (isinstance(data[0], Mapping) if data else not is_one_text) else None
    if hasattr(data, "iloc") and not hasattr(data, "columns"):
        is_row = not is_one_text or (data.index.is_unique and names[0] in data.index)
        return [dict(zip(data.index.tolist(), data.tolist(), strict=True))] if is_row else None
    return None


def aligned(record: Any, names: Sequence[str], title: str) -> Mapping[str, Any]:
    """The record with its fields spelt as the `names` are. Only None is a gap: a typing error is not."""
    if not isinstance(record, Mapping):
        raise InputError(f"{title} is a {type(record).__name__}, and not a dict of fields")
    if all(name in record for name in names):
        return record
    fields, spare = flattened(dict(record)), dict[str, list[str]]()
    for field in sorted(fields.keys() - set(names)):
        spare.setdefault(name_key(field), []).append(field)
    absent = []
    for name in (name for name in names if name not in fields):
        alike = spare.pop(name_key(name), [])
        if len(alike) > 1:
            raise InputError(f"{title} has {quoted(name)} twice, as {' and '.join(map(quoted, alike[:2]))}")
        if alike:
            fields[name] = fields.pop(alike[0])
        else:
            absent.append(name)
    if absent:
        listing = ", ".join(_with_hint(name, spare) for name in absent[:_NAMED])
        more = f" and {len(absent) - _NAMED:,} more" if absent[_NAMED:] else ""
        raise InputError(f"{title} lacks {listing}{more}; give an unknown value as None (null in JSON)")
    return fields


def _with_hint(name: str, spare: Mapping[str, list[str]]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name_key(name), spare, 1)
    return quoted(name) + (f" (is {quoted(spare[close[0]][0])} misspelt?)" if close else "")
