"""Where the model that is being read lies. It is apart from the networks, which most models never load."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

model_folder: ContextVar[Path | None] = ContextVar("model_folder", default=None)


@contextmanager
def loading_from(path: Path) -> Iterator[None]:
    """Networks of a model that is read in this block are also looked for near its file."""
    token = model_folder.set(path.absolute().parent)
    try:
        yield
    finally:
        model_folder.reset(token)
