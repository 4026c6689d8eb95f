"""Encoders to and from the values in a model file, of this format and of format 1."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.encoder import Encoder
from hingeline.features.tables.quantities import DateEncoder, NumberEncoder
from hingeline.features.tables.spelling import Spelling
from hingeline.features.tables.text import TextEncoder
from hingeline.features.text.catalogue import extractor_class
from hingeline.features.text.joined import TextFeatures

ENCODERS: dict[str, Any] = {
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
}
_REACH = 10  # standard deviations, within which nearly all of a column lies


def values_of(encoder: Any) -> dict[str, Any]:
    """Unlike `asdict`, this does not copy a list of categories one by one."""
    values = {part.name: getattr(encoder, part.name) for part in fields(encoder)}
    return values | {"spelling": asdict(encoder.spelling)} if "spelling" in values else values


def text_encoder_from(values: dict[str, Any], arrays: dict[str, np.ndarray], prefix: str) -> TextEncoder:
    if "extractors" in values:
        return TextEncoder(TextFeatures.from_state(values, arrays, prefix))
    return TextEncoder(TextFeatures((extractor_class("ngrams").from_version_1(**values),)))


def encoder_from(role: str, values: dict[str, Any], table: dict[str, Any]) -> Encoder:
    if "spelling" in values:
        values["spelling"] = Spelling(**values["spelling"])
    elif "unit" in values:  # format 1, which had one spelling for the table
        likely = table["dates" if role == "date" else "decimal"]
        spelling = values["spelling"] = Spelling(values.pop("unit"), values.pop("marks"), likely=likely)
        # Where values reach the thousands, the other mark may have grouped them in training.
        reach = sum(map(abs, values["means"][:1])) + _REACH * sum(values["scales"][:1])
        if role == "number" and likely and reach >= 1000:
            spelling.settled["comma" if likely == "point" else "point"] = likely
    return ENCODERS[role](**values)
