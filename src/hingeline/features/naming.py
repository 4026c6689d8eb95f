"""How `--features` spells extractors: names parted by commas, each with its options after colons."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from hingeline.errors import InputError

_WORDS = ("revision",)  # a commit such as 1e5 is no number


def parse_entries(features: str | Sequence[Any], parse: Callable[[str, dict[str, Any]], Any]) -> list[Any]:
    """`parse(name, options)` of each entry such as `hog:cell=4`. A transformer is kept as it is."""
    entries = features.split(",") if isinstance(features, str) else features
    if not entries:
        raise InputError("features must name at least one extractor")
    return [parse(*_split(entry.strip())) if isinstance(entry, str) else entry for entry in entries]


def names_a_network(name: str) -> bool:
    return "/" in name or (Path(name) / "config.json").exists()


def options_from(options: Any, name: str, given: dict[str, Any]) -> Any:
    known = [field.name for field in fields(options)]
    if unknown := sorted(set(given) - set(known)):
        raise InputError(f"{name} has no option {unknown[0]!r}: it has {', '.join(known)}")
    return options(**given)


def _split(entry: str) -> tuple[str, dict[str, Any]]:
    parts = entry.split(":")
    name = ":".join(part for part in parts if "=" not in part)  # a Windows path has a colon too
    pairs = (part.partition("=") for part in parts if "=" in part)
    return name, {key: text if key in _WORDS else _value(text) for key, _, text in pairs}


def _value(text: str) -> Any:
    """A number, true or false, numbers joined by x, + or -, or else a word."""
    parts = re.split("[-+x]", text)
    if len(parts) > 1 and all(part.isdecimal() for part in parts):
        return tuple(map(int, parts))
    try:
        return json.loads(text.lower())
    except ValueError:
        return text
