"""Numbers and users' names as the page writes them."""

import math

from markupsafe import Markup

from hingeline.base.wording import plain


def percent(share: float, digits: int = 1) -> str:
    """Only none is 0%, and only all is 100%."""
    if math.isnan(share):
        return "–"
    step = 10.0 ** -(digits + 2)
    if 0 < share < step / 2:
        return f"<{step:.{digits}%}"
    return f"{min(share, 1 - step) if share < 1 - 1e-12 else share:.{digits}%}"


def rough_percent(share: float) -> str:
    """For a sentence. Near the ends, whole numbers would hide too much."""
    return percent(share, 1 if 0 < min(share, 1 - share) < 0.02 else 0)


def clipped(text: object, length: int = 80) -> str:
    """Cut in the middle, since long names often differ only at one end."""
    text = plain(text)
    return text if len(text) <= length else f"{text[: length - length // 3 - 1]}…{text[-(length // 3) :]}"


def breakable(text: object, length: int = 80) -> Markup:
    """Escaped, and free to wrap after each underscore, which a browser takes for a letter."""
    return Markup("_<wbr>").join(clipped(text, length).split("_"))


def named(text: object) -> str:
    """A user's name inside a sentence."""
    return f"“{clipped(text, 60)}”"
