"""Ctrl-C, `kill` and a closed terminal all unwind the stack, so that half-written files are removed."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STOPPING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Stopped(KeyboardInterrupt):
    """Its argument is the signal's number."""


@contextmanager
def stoppable() -> Iterator[None]:
    """Raise `Stopped` on a signal, even if it lands where Python discards exceptions.

    That happens in callbacks from C, such as those of Numba's compiler, which then carries on or fails oddly.
    """
    received: list[int] = []
    retries: list[threading.Timer] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise Stopped(number)

    def discarded(report: Any) -> None:
        if not isinstance(report.exc_value, Stopped):
            return usual_hook(report)
        retries.append(threading.Timer(0.1, os.kill, (os.getpid(), *report.exc_value.args)))
        retries[-1].start()

    # Background jobs start with Ctrl-C ignored, and `nohup` ignores hang-ups: both should stay so.
    numbers = [number for number in _STOPPING if signal.getsignal(number) != signal.SIG_IGN]
    usual_handlers = {number: signal.signal(number, stop) for number in numbers}
    usual_hook, sys.unraisablehook = sys.unraisablehook, discarded
    try:
        yield
    except Exception as error:
        if received:
            raise Stopped(received[0]) from error
        raise
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = usual_hook
        for number, handler in usual_handlers.items():
            signal.signal(number, handler)
