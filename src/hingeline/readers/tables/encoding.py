"""Which encoding a table's text is in."""

import io
import re
from itertools import islice

import chardet

from hingeline.base.wording import quoted

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What spreadsheets save. The first is by far the commonest, so it takes a close call.
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874",
               "cp932", "cp949", "gb18030", "big5", "mac-roman", "cp850")  # fmt: skip
_WORD = re.compile(rb"[^\x00-\x2f;]+")  # digits and letters can be the second byte of a character
_SAMPLE = 2_000  # words, or bytes of UTF-16
_CLOSE, _CLEAR = 2.5, 4  # ratios of confidence: a few accents fit several code pages about equally
_FAINT = 0.025  # a confidence too low to choose by


def detected(raw: bytes, code_page: str | None) -> str:
    """What chardet makes of the words that are not ASCII, which the rest would drown. Doubt is an error."""
    lines = () if raw.isascii() else (line for line in io.BytesIO(raw) if not line.isascii())
    words = (word[0] for line in lines for word in _WORD.finditer(line) if not word[0].isascii())
    sample = raw[:_SAMPLE] if re.match(rb"\xff\xfe|\xfe\xff|.?\0", raw) else b" ".join(islice(words, _SAMPLE))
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
