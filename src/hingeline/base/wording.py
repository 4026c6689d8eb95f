"""Wording shared by messages and terminal output."""

import re

# Control characters move the cursor or recolour a terminal, direction marks reorder the line,
# and lone surrogates (from file names that are not UTF-8) cannot be printed.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """The text on one line, with anything a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: match.group().encode("unicode_escape").decode(), str(text))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(text: str, limit: int = 40) -> str:
    """A piece of a user's file, short enough for a one-line message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def is_plain_integer(text: str) -> bool:
    """Whether the text would come back unchanged from an integer, unlike `007` or `+1`."""
    return re.fullmatch("0|-?[1-9][0-9]{0,17}", text) is not None
