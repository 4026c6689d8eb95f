"""The `hingeline` command. Each command is a module that imports its heavy libraries only when it runs."""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import NoReturn

from hingeline import __version__
from hingeline.cli import demo, evaluate, explain, export, features, inspect, playground, predict, train
from hingeline.cli.progress import compile_notice
from hingeline.cli.signals import Stopped, stoppable
from hingeline.cli.terminal import note
from hingeline.errors import InputError, MissingExtraError

_MODULES = (demo, train, predict, evaluate, inspect, explain, export, features, playground)
COMMANDS = {module.__name__.rpartition(".")[2]: module for module in _MODULES}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"{self.prog}: error: {message} (see {self.prog} --help)")
        raise SystemExit(2)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hingeline",
        description="Train linear classifiers to the proven optimum, from raw files to a saved model.",
        epilog="Start with: hingeline demo",
    )
    parser.add_argument("--version", action="version", version=f"hingeline {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    parser.set_defaults(run=lambda args: parser.print_help())
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status. What a user can cause ends in one line, not a traceback."""
    args = build_parser().parse_args(argv)
    gc.set_threshold(*gc.get_threshold()[:2], 100)  # full collections take a fifth of Numba's loading time
    atexit.register(gc.freeze)  # or Python spends its last moments collecting Numba's many objects
    try:
        with stoppable(), warnings.catch_warnings(), compile_notice(), _checked_output():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            args.run(args)
    except (InputError, MissingExtraError) as error:
        note(f"hingeline: error: {error}")
    except MemoryError as error:
        note(f"hingeline: error: out of memory. {error}")
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        return 128 + 13
    except OSError as error:
        note(f"hingeline: error: {error.filename or 'standard output'}: {error.strerror or error}")
    except Stopped as stop:
        note("hingeline: interrupted")
        return 128 + stop.args[0]
    else:
        return 0
    return 1


@contextmanager
def _checked_output() -> Iterator[None]:
    """Standard output with a buffer of our own, closed while a failure can still be reported.

    Python's stream fails as the interpreter exits, or with PYTHONUNBUFFERED drops the rest of a short write.
    """
    if sys.stdout is not sys.__stdout__:  # a caller has redirected it
        yield
        return
    if sys.stdout is None:
        raise InputError("standard output is closed")
    descriptor, encoding = sys.stdout.fileno(), sys.stdout.encoding
    with (
        open(descriptor, "w", encoding=encoding, errors="backslashreplace", closefd=False) as stream,
        redirect_stdout(stream),
    ):
        yield
