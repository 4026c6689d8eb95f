"""Bytes to text. Unless it is named, the encoding is found as a table's is."""

import codecs
from collections.abc import Sequence
from contextlib import suppress

from hingeline.errors import Caution, InputError
from hingeline.readers.text.texts import MAX_TEXT_BYTES

UNKNOWN = "\ufffd"  # for bytes that the encoding does not allow
_USUAL = "utf-8-sig"  # its mark at the start is dropped
_AMPLE_WORDS = 2000  # that are not ASCII; more would not change the choice
_MARKS = {  # the first starts with the third
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Decoder:
    """For the parts of one corpus, which may mix Unicode with one code page."""

    def __init__(self, encoding: str | None) -> None:
        try:
            "".encode(encoding or _USUAL)
        except LookupError as error:
            raise InputError(f"{encoding!r} is not a text encoding; try cp1252 or utf-16") from error
        self.given = encoding
        self._words, self._code_page = dict[bytes, None](), _USUAL
        self._used: dict[str, None] = {}

    def declared(self, head: bytes) -> str | None:
        """By the user, or by a byte order mark."""
        return self.given or next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)

    def texts(self, parts: Sequence[bytes]) -> list[str]:
        """Those in a code page are judged together, as one alone may be too short to tell."""
        names = list(map(self.declared, parts))
        texts = [part.decode(name or _USUAL, "replace") for part, name in zip(parts, names, strict=True)]
        others = [at for at, text in enumerate(texts) if not names[at] and not _was_utf8(parts[at], text)]
        if others and len(self._words) < _AMPLE_WORDS:
            self._weigh(b"\n".join(parts[at] for at in others))
        for at in others if self._code_page != _USUAL else ():
            texts[at], self._used[self._code_page] = parts[at].decode(self._code_page, "replace"), None
        return texts

    def _weigh(self, raw: bytes) -> None:
        """With all that came before, and each word once, as a few accents or a signature can mislead."""
        from hingeline.readers.tables.encoding import UNICODE, detected

        self._words |= dict.fromkeys(word for word in raw.split() if not word.isascii())
        with suppress(ValueError):  # in doubt the last choice stands, and with none the letters are lost
            found = detected(b" ".join(self._words), None)
            self._code_page = self._code_page if found in UNICODE else found

    def notes(self, lost_in: str | None) -> list[str]:
        advice, notes = "--encoding names another encoding", list[str]()
        if self._used:
            notes.append(Caution(f"what is not UTF-8 was read as {' or '.join(self._used)}; {advice}"))
        if lost_in:
            notes.append(
                Caution(f"characters that are not {self.given or 'UTF-8'} were lost in {lost_in}; {advice}")
            )
        return notes


def _was_utf8(raw: bytes, text: str) -> bool:
    """Though perhaps damaged. By chance alone, few of a code page's letters make valid UTF-8."""
    if UNKNOWN not in text or b"\0" in raw:
        return True
    n_invalid = text.count(UNKNOWN) - raw.count(UNKNOWN.encode())
    return 2 * n_invalid <= len(text) - len(text.encode("ascii", "ignore"))


class StreamDecoder(codecs.IncrementalDecoder):
    """It guesses on whole lines, which no code page's character straddles."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self._decoder = decoder
        self._known: codecs.IncrementalDecoder | None = None
        self._held, self._has_begun = b"", False

    def decode(self, raw: bytes, final: bool = False) -> str:  # type: ignore[override]
        if not self._has_begun:
            name = self._decoder.declared(raw)
            self._known = codecs.getincrementaldecoder(name)("replace") if name else None
            self._has_begun = True
        if self._known is not None:
            return self._known.decode(raw, final)
        raw = self._held + raw
        is_last = final or len(raw) > MAX_TEXT_BYTES  # the caller refuses so long a line
        end = len(raw) if is_last else max(raw.rfind(b"\n"), raw.rfind(b"\r")) + 1
        self._held = raw[end:]
        return self._decoder.texts([raw[:end]])[0]
