"""The errors and warnings that users are meant to read."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad data, a bad file or a bad option. The message is one line: the file, the place, the cause."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message gives the install command."""


class ConvergenceWarning(UserWarning):
    """A fit ended with its duality gap above `tol`."""


class Caution(str):
    """A note on the input that changes the answer. Python gives it as a warning."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs {error.name}: run  pip install ".[{extra}]"  in the Hingeline folder'
        ) from error
