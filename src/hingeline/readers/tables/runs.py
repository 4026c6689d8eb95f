"""A delimited file as runs of whole records, in UTF-8. It can be read again and again."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from hingeline.errors import InputError
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.delimited import quotes_enclose_cells, records_of, unreadable_text
from hingeline.readers.tables.encoding import detected_in, is_wide
from hingeline.readers.tables.table import MAX_BYTES

_EMPTY_ROWS = re.compile(rb'[\s,;|"]*')


class Runs:
    def __init__(
        self, path: Path, opened: Callable[[], AbstractContextManager[BinaryIO]], options: ReadOptions
    ) -> None:
        self._path, self._opened, self._options = path, opened, options
        self.encoding: str | None = None  # once anything but ASCII has been met

    @cached_property
    def _detected(self) -> str:
        with self._opened() as file:
            self.encoding = detected_in(file, self._options.encoding)
        return self.encoding

    def blocks(self, size: int) -> Iterator[bytes]:
        decoder, is_first = None, True
        try:
            with self._opened() as file:
                while block := file.read(size) + file.readline(size // 8):  # most runs then need no cutting
                    if decoder is None and (not block.isascii() or (is_first and is_wide(block))):
                        decoder = codecs.getincrementaldecoder(self._detected)()
                    block = decoder.decode(block).encode() if decoder else block
                    yield block.removeprefix(codecs.BOM_UTF8) if is_first else block
                    is_first = False
            if decoder:
                decoder.decode(b"", final=True)
        except InputError:
            raise
        except (ValueError, LookupError) as error:
            raise unreadable_text(self._path, error, self._options) from error

    def cut(self, size: int, delimiter: str, quoting: bool) -> Iterator[tuple[bytes, bool]]:
        """Each run, and whether it is the last. That one holds the last row, and some before it."""
        blocks = self.blocks(size)
        held, least = next(blocks, b""), 0
        for block in blocks:
            is_tail = len(block) < size // 8 or _EMPTY_ROWS.fullmatch(block)
            if not is_tail and len(held) > least:
                end = self._end_of_records(held, delimiter, quoting)
                if end:
                    yield held[:end], False
                # Doubling keeps the search linear where a quotation runs on and on.
                held, least = held[end:], 0 if end else 2 * len(held)
            held += block
            if len(held) > MAX_BYTES:
                raise InputError(f"{self._path}: one row has more text than the limit of {MAX_BYTES:,} bytes")
        yield held, True

    def _end_of_records(self, text: bytes, delimiter: str, quoting: bool) -> int:
        end = _end_of_lines(text, len(text))
        if not quoting or b'"' not in text:
            return end
        outside, is_inside = end, text.count(b'"', 0, end) % 2
        while is_inside and outside:
            before = _end_of_lines(text, text.rfind(b'"', 0, outside))
            outside, is_inside = before, (is_inside + text.count(b'"', before, outside)) % 2
        if outside and quotes_enclose_cells(memoryview(text)[:outside], delimiter):
            return outside
        ends = [0]
        with suppress(InputError):  # a quotation that is still open, or a fault that its run will show
            ends += (
                record.end for record in records_of(self._path, text[:end], delimiter, True, checked=False)
            )
        return ends[-1]


def _end_of_lines(text: bytes, limit: int) -> int:
    """A carriage return at the very end may be half of a line break."""
    return text.rfind(b"\n", 0, limit) + 1 or text.rfind(b"\r", 0, max(0, limit - 2)) + 1
