"""The `hingeline` command. Each command is a module that imports its heavy libraries only when it runs."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from hingeline import __version__
from hingeline.cli.progress import compile_notice
from hingeline.cli.terminal import note
from hingeline.errors import InputError, MissingExtraError

COMMANDS = ("demo", "train", "predict", "evaluate", "inspect", "features")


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
    for name in COMMANDS:
        module = import_module(f"hingeline.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status. What a user can cause ends in one line, not a traceback."""
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), compile_notice():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            args.run(args)
        sys.stdout.flush()
    except (InputError, MissingExtraError) as error:
        note(f"hingeline: error: {error}")
    except MemoryError as error:
        note(f"hingeline: error: out of memory. {error}")
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        _discard_output()
        return 128 + 13
    except OSError as error:
        note(f"hingeline: error: {error.filename or 'standard output'}: {error.strerror or error}")
        _discard_output()
    except KeyboardInterrupt:
        note("hingeline: interrupted")
        return 128 + signal.SIGINT
    else:
        return 0
    return 1


def _discard_output() -> None:
    """Python flushes standard output again as it exits, and would print the same failure as a traceback."""
    if sys.stdout is sys.__stdout__ is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
