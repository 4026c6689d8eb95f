"""Which encoding a table's text is in."""

import re
from itertools import islice

import chardet

from hingeline.text import quoted

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_WESTERN = "Windows-1252"
# What spreadsheets save in other parts of the world, and on a Macintosh.
_OTHERS = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "big5", "mac_roman", "cp850"),
)
# Digits and letters can be the second byte of a character, so only lower codes and ";" end a word.
_FOREIGN_WORD = re.compile(rb"(?<![^\x00-\x2f;])[0-:<-\x7f]*+[\x80-\xff][^\x00-\x2f;]*")
_ASCII_BYTES = 1 << 20  # with no high byte anywhere, the start tells ASCII from UTF-16
_SAMPLED_WORDS = 2_000
_FAINT = 0.025  # a confidence too low to choose by
# Lone signs and capitals, as in £5 and JOSÉ, fit no language, so they cast no doubt on Windows-1252.
_SMALL_LETTER_OR_PAIR = re.compile(rb"[\xdf-\xff]|[\x80-\xff]{2}")


def detected(raw: bytes, legacy: str | None) -> str:
    """A Unicode encoding if the bytes are one, else `legacy` or the likeliest. ValueError if in doubt."""
    candidates = (*UNICODE, legacy or _WESTERN)
    enough = _ASCII_BYTES if raw.isascii() else len(raw) + 1
    found = chardet.detect(raw, max_bytes=enough, include_encodings=candidates)["encoding"]
    if found and found.lower() in UNICODE:
        return found.lower()
    words = _foreign_words(raw)
    if not words:
        return "utf-8"  # ASCII with control characters
    return legacy or _code_page(words)


def _code_page(words: bytes) -> str:
    """A few Western accents fit several code pages about equally, so another must be well ahead."""
    ranking = chardet.detect_all(words, ignore_threshold=True, include_encodings=(_WESTERN, *_OTHERS))
    fits = {guess["encoding"] or _WESTERN: guess["confidence"] for guess in ranking}
    best, western = next(iter(fits)), fits.get(_WESTERN, 0)
    if fits[best] <= 2 * western or (fits[best] < _FAINT and not _SMALL_LETTER_OR_PAIR.search(words)):
        return _WESTERN
    text = words.decode(best, "replace")
    if text == words.decode(_WESTERN, "replace"):
        return best
    rival = next((name for name in fits if words.decode(name, "replace") != text), _WESTERN)
    if fits[best] < max(_FAINT, 4 * western, 2 * fits.get(rival, 0)):
        raise ValueError(_doubt(words, best, _WESTERN))
    return best


def _doubt(words: bytes, *encodings: str) -> str:
    word = max(words.split(b" "), key=lambda word: len({word.decode(name, "replace") for name in encodings}))
    readings = " or ".join(quoted(word.decode(name, "replace")) for name in encodings)
    return f"it could be {' or '.join(encodings)}, among others: one word reads {readings}"


def _foreign_words(raw: bytes) -> bytes:
    """Words that are not ASCII. The rest of a table says nothing of its encoding, and would drown them."""
    return b" ".join(word[0] for word in islice(_FOREIGN_WORD.finditer(raw), _SAMPLED_WORDS))
