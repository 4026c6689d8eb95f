"""One self-contained HTML page about a model and how it does on some data."""

import os
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from hingeline.base.output import atomic_write
from hingeline.base.wording import counted, plain
from hingeline.model import Model
from hingeline.recipes.base import Examples
from hingeline.report.content import page_content


def write_report(
    path: str | os.PathLike[str], model: Model, examples: Examples, *, on_training_data: bool
) -> None:
    """`examples` is `model.read(data)`, with labels. The page has no scripts and loads nothing."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "counted": counted, "plain": plain, "clipped": _clipped}
    page = environment.get_template("page.html").render(
        page_content(model, examples), on_training_data=on_training_data
    )
    with atomic_write(path) as file:
        file.write(page.encode())


def _percent(share: float) -> str:
    """Never rounds an imperfect score up to 100%."""
    return "–" if share != share else f"{min(share, 0.999) if share < 1 else share:.1%}"


def _clipped(text: object, length: int) -> str:
    """Cut in the middle, since long names often differ only at one end."""
    text = plain(text)
    return text if len(text) <= length else f"{text[: length - length // 3 - 1]}…{text[-(length // 3) :]}"
