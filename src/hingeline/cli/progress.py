"""What the user sees during long work: a bar on a terminal, and a word about first-run compiling."""

import logging
import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hingeline.base.wording import plain
from hingeline.cli.terminal import note

if TYPE_CHECKING:
    from hingeline.fitted import Progress

QUIET_SECONDS = 0.3  # work that ends sooner shows no bar, and never imports the library that draws it


class Bar:
    """One line on standard error for the work in hand."""

    def __init__(self, title: str, tol: float) -> None:
        self._title, self._tol = title, tol
        self._state: dict[str, Any] = {"description": plain(title), "total": None, "detail": ""}
        self._display: Any = None

    def stage(self, name: str, done: int, total: int) -> None:
        """Counted work, such as images decoded."""
        self._show(description=plain(name), completed=done, total=total, detail=f"{done:,}/{total:,}")

    def gap(self, point: "Progress") -> None:
        """A fit. The gap tends to fall by a constant factor a step, so the bar is logarithmic."""
        digits = -math.log10(min(max(point.gap, self._tol), 1.0))
        share = digits / -math.log10(self._tol) if self._tol < 1 else 1.0
        detail = f"step {point.iteration}, gap {point.gap:.1e}, target {self._tol:.0e}"
        # Short of 100%, at which the clock would stop: tuning runs many fits under one bar.
        self._show(description=self._title, completed=99.9 * share, total=100, detail=detail)

    def _show(self, **state: Any) -> None:
        self._state = state
        if self._display is not None:
            self._display.update(self._task, **state)

    def open(self) -> None:
        from rich import progress
        from rich.console import Console

        display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=24),
            progress.TextColumn("{task.fields[detail]}", markup=False),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )
        self._task = display.add_task(**self._state)
        self._display = display
        self._show(**self._state)  # in case the work moved on meanwhile
        display.start()

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


@contextmanager
def progress_bar(title: str, tol: float = 1.0) -> Iterator[Bar]:
    """A bar that appears only on a terminal, once the work has proved long, and leaves no trace."""
    bar = Bar(title, tol)
    if sys.stderr is None or not sys.stderr.isatty():
        yield bar
        return
    opener = threading.Timer(QUIET_SECONDS, bar.open)
    opener.start()
    try:
        yield bar
    finally:
        opener.cancel()
        opener.join()
        bar.close()


class _CompileNotice(logging.Handler):
    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            self.said = True
            note("compiling for this machine: a few seconds, on first use only")


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say once that Numba is compiling, if it has to."""
    logger, handler = logging.getLogger("hingeline.base.jit"), _CompileNotice()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
