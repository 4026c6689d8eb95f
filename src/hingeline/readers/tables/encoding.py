"""Which encoding a table's text is in."""

import re
from itertools import islice

import chardet

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_WESTERN = "cp1252"
# What spreadsheets save in other parts of the world, and on a Macintosh.
_OTHERS = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "big5", "mac_roman", "cp850"),
)
# Digits and letters can be the second byte of a character, so only lower codes and ";" end a word.
_FOREIGN_WORD = re.compile(rb"(?<![^\x00-\x2f;])[0-:<-\x7f]*+[\x80-\xff][^\x00-\x2f;]*")
_SAMPLED_WORDS = 2_000
_NO_EVIDENCE = 0.025  # signs such as £ and ° give every encoding a confidence under this


def detected(raw: bytes, legacy: str | None) -> str:
    """A Unicode encoding if the bytes are one, else `legacy` or the likeliest. ValueError if in doubt."""
    candidates = (*UNICODE, legacy or _WESTERN)
    found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=candidates)["encoding"]
    if found and found.lower() in UNICODE:
        return found.lower()
    words = _foreign_words(raw)
    if not words:
        return "utf-8"  # ASCII with control characters
    return legacy or _code_page(words)


def _code_page(words: bytes) -> str:
    """A few Western accents fit several code pages about equally, so another must be well ahead."""
    ranking = chardet.detect_all(words, ignore_threshold=True, include_encodings=(_WESTERN, *_OTHERS))
    name, confidence = ranking[0]["encoding"], ranking[0]["confidence"]
    western = sum(guess["confidence"] for guess in ranking if guess["encoding"] == "Windows-1252")
    if not name or confidence < max(_NO_EVIDENCE, 2 * western):
        return _WESTERN
    if confidence < 4 * western and words.decode(name, "replace") != words.decode(_WESTERN, "replace"):
        raise ValueError(f"it could be {name} or Windows-1252")
    return name


def _foreign_words(raw: bytes) -> bytes:
    """Words that are not ASCII. The rest of a table says nothing of its encoding, and would drown them."""
    return b" ".join(word[0] for word in islice(_FOREIGN_WORD.finditer(raw), _SAMPLED_WORDS))
