"""Files that are one text each: a list of them, or a folder with a folder for each class."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hingeline.base.wording import counted
from hingeline.errors import InputError
from hingeline.readers.files import first_bytes
from hingeline.readers.folders import IMAGE_SUFFIXES, list_examples
from hingeline.readers.text.corpus import NOT_TEXT, Corpus, collected
from hingeline.readers.text.decoding import UNKNOWN, Decoder
from hingeline.readers.text.texts import MAX_TEXT_BYTES, TOO_LONG, Run, Texts

_RUN_BYTES = 1 << 20
_OTHER_KINDS = (*IMAGE_SUFFIXES, ".pdf", ".doc", ".docx", ".odt", ".rtf", ".xlsx", ".zip", ".npy", ".npz")
_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e)(\.\w+)?")


def read_folder(folder: Path, encoding: str | None = None) -> Corpus:
    listing = list_examples(folder, _is_text, "text files")
    corpus = read_documents(listing.paths, encoding)
    if any(listing.classes):
        corpus.labels = np.array(listing.classes)
    if others := listing.other_files:
        corpus.notes.append(f"files that are not examples were left out: {len(others)}, such as {others[0]}")
    return corpus


def _is_text(path: str) -> bool:
    name = path.rpartition(os.sep)[2].lower()
    return not (name.endswith(_OTHER_KINDS) or _ABOUT_THE_DATA.fullmatch(name))


def read_documents(paths: Sequence[str], encoding: str | None = None) -> Corpus:
    decoder, corpus = Decoder(encoding), Corpus(Texts([]), echo={"file": paths})
    damaged: list[str] = []

    def run_of(contents: dict[int, bytes]) -> Run:
        texts = dict(zip(contents, decoder.texts(list(contents.values())), strict=True))
        for row, text in texts.items():
            if "\0" in text:
                texts[row], corpus.unreadable[row] = "", f"{paths[row]}: {NOT_TEXT}"
            elif UNKNOWN in text:
                damaged.append(paths[row])
        return Run.of(list(texts.values()))

    def runs() -> Iterator[Run]:
        waiting, size = {}, 0
        for row, path in enumerate(paths):
            try:
                waiting[row] = _read(path)
            except InputError as error:
                waiting[row], corpus.unreadable[row] = b"", str(error)
            if (size := size + len(waiting[row])) > _RUN_BYTES or row == len(paths) - 1:
                yield run_of(waiting)
                waiting, size = {}, 0

    corpus.texts = collected(runs())
    corpus.unreadable = dict(sorted(corpus.unreadable.items()))
    corpus.notes += decoder.notes(
        f"{counted(len(damaged), 'file')}, such as {damaged[0]}" if damaged else None
    )
    return corpus


def _read(path: str) -> bytes:
    if len(content := first_bytes(path, MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise InputError(f"{path}: {TOO_LONG}")
    return content
