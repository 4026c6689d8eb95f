"""What an export takes for each column."""

from typing import Any

from hingeline.features.tables.categories import CategoryEncoder
from hingeline.features.tables.quantities import DateEncoder
from hingeline.model.folded.pieces import Pieces
from hingeline.readers.tables.cells import DURATION, is_missing, read_date, read_number

USUAL_GAPS = ("", "?", "NA", "N/A", "NaN", "null", "None", "-")


def written_name(recipe: Any, name: str) -> str:
    """A model knows `area m²` as `area m2`, but a database and a caller do not."""
    return getattr(recipe, "written_names", {}).get(name, name)


def spellings(encoder: CategoryEncoder) -> dict[str, int]:
    """Texts with their places. An export can only look a text up, so the usual respellings are listed."""
    known = {level: place for place, level in enumerate(encoder.levels)}
    others = [*encoder.other_spellings, ""]
    for text in [*encoder.levels, *encoder.other_spellings]:
        others += _respelt(text)
    found = ((text, encoder.place(text)) for text in dict.fromkeys(others) if text not in known)
    return known | {text: place for text, place in found if place >= 0}


def _respelt(text: str) -> list[str]:
    """In another case, or as a frame or a database writes the value once it has typed it."""
    forms = list(USUAL_GAPS) if is_missing(text) else [text]
    if (number := read_number(text)) and not number.unit:
        value = float(number.comma or 0) if number.point is None else number.point
        forms += [repr(value), repr(value).removesuffix(".0"), text.lstrip("0")]
        forms += {0: ["false"], 1: ["true"]}.get(value, [])  # type: ignore[call-overload]
    elif (moment := read_date(text)) and moment.dmy == moment.mdy:
        day = DateEncoder.written(moment.dmy or 0)
        forms += [day, day.replace(" ", "T"), f"{day} 00:00:00", f"{day}T00:00:00"]
    forms += {"false": ["0", "0.0"], "true": ["1", "1.0"]}.get(text.lower(), [])
    return [each for form in forms for each in (form, form.lower(), form.upper(), form.title())]


def number_meaning(pieces: Pieces) -> str:
    unit = pieces.encoder.spelling.unit if pieces.encoder else ""
    known = {"": "a number", "%": "a percentage (40 for 40%)", DURATION: "a duration in seconds"}
    return known.get(unit, f"a number, in {unit}")
