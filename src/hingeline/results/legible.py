"""What of a text model to show a person: whole words, and the start of each text."""

from dataclasses import replace

from hingeline.model import Model
from hingeline.recipes.base import Examples


def legible(model: Model) -> Model:
    """For listing features only. Pieces of words and an encoder's numbers lose their weights."""
    readable = getattr(model.recipe, "readable", None)
    if readable is None or (shown := readable()).all():
        return model
    return replace(model, fitted=replace(model.fitted, coef=model.fitted.coef * shown))


def excerpt(examples: Examples, row: int, length: int) -> str:
    """The start of a row's text, on one line."""
    text = " ".join(examples.texts[row].split(maxsplit=length)[:length])
    return text if len(text) <= length else f"{text[: length - 1]}…"
