"""Which encoding a table's text is in."""

import io
import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import BinaryIO

from hingeline.base.wording import quoted

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What spreadsheets save. The first is by far the commonest, so it takes a close call.
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874",
               "cp932", "cp949", "gb18030", "big5", "mac-roman", "cp850")  # fmt: skip
_WORD = re.compile(rb"[^\x00-\x2f;]+")  # digits and letters can be the second byte of a character
_SAMPLE = 2_000  # words, or bytes of UTF-16
_BLOCK = 1 << 20
_CLOSE, _CLEAR = 2.5, 4  # ratios of confidence: a few accents fit several code pages about equally
_FAINT = 0.025  # a confidence too low to choose by


def is_wide(head: bytes) -> bool:
    """UTF-16 or UTF-32."""
    return re.match(rb"\xff\xfe|\xfe\xff|.?\0", head) is not None


def detected(raw: bytes, code_page: str | None) -> str:
    return _named(raw, [] if raw.isascii() else io.BytesIO(raw), code_page)


def detected_in(file: BinaryIO, code_page: str | None) -> str:
    """The same for a file, of which little is held at once."""
    head = file.read(_SAMPLE)
    blocks = iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b"")
    texts = chain([head + file.readline(_BLOCK)], blocks)
    return _named(
        head, (line for text in texts if not text.isascii() for line in io.BytesIO(text)), code_page
    )


def _named(head: bytes, lines: Iterable[bytes], code_page: str | None) -> str:
    """What chardet makes of the words that are not ASCII, which the rest would drown. Doubt is an error."""
    words = (
        word[0]
        for line in lines
        if not line.isascii()
        for word in _WORD.finditer(line)
        if not word[0].isascii()
    )
    sample = head[:_SAMPLE] if is_wide(head) else b" ".join(islice(words, _SAMPLE))
    if not sample:
        return UNICODE[0]
    import chardet  # slow to import

    pages = [code_page] if code_page else _CODE_PAGES
    ranking = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=(*UNICODE, *pages),
        no_match_encoding=pages[0],
        compat_names=False,
    )
    fits = {str(guess["encoding"]): guess["confidence"] for guess in ranking}
    best, usual = next(iter(fits)), pages[0]
    if best in UNICODE or fits[best] > max(_FAINT, _CLEAR * fits.get(usual, 0)):
        return best
    readings = {quoted(sample.decode(name, "replace")): name for name in (best, usual)}
    if code_page or len(readings) == 1 or fits[best] <= _CLOSE * fits.get(usual, 0):
        return usual
    raise ValueError("it could say " + " or ".join(f"{text} in {name}" for text, name in readings.items()))
