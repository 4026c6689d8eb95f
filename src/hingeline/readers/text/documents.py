"""Files that are one text each: a list of them, or a folder with a folder for each class."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hingeline.base.wording import counted
from hingeline.errors import InputError
from hingeline.readers.files import open_input
from hingeline.readers.folders import IMAGE_SUFFIXES, list_examples
from hingeline.readers.text.corpus import NOT_TEXT, UNKNOWN, Corpus, checked_encoding, collected, misread
from hingeline.readers.text.texts import MAX_TEXT_BYTES, TOO_LONG, Run, Texts

_RUN_CHARACTERS = 1 << 20
_FIRST_BYTES = 1 << 16  # asking for the most that a text may have would set that much aside for every file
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
    encoding, corpus = checked_encoding(encoding), Corpus(Texts([]), echo={"file": paths})
    damaged: list[str] = []

    def runs() -> Iterator[Run]:
        waiting, size = [], 0
        for row, path in enumerate(paths):
            try:
                text = _read(path, encoding)
            except InputError as error:
                text, corpus.unreadable[row] = "", str(error)
            if UNKNOWN in text:
                damaged.append(path)
            waiting.append(text)
            if (size := size + len(text)) > _RUN_CHARACTERS or row == len(paths) - 1:
                yield Run.of(waiting)
                waiting, size = [], 0

    corpus.texts = collected(runs())
    if damaged:
        corpus.notes.append(misread(f"{counted(len(damaged), 'file')}, such as {damaged[0]}", encoding))
    return corpus


def _read(path: str, encoding: str) -> str:
    with open_input(Path(path)) as file:
        content = file.read(_FIRST_BYTES)
        if len(content) == _FIRST_BYTES:
            content += file.read(MAX_TEXT_BYTES)
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(f"{path}: {TOO_LONG}")
    if "\0" in (text := content.decode(encoding, "replace")):
        raise InputError(f"{path}: {NOT_TEXT}")
    return text
