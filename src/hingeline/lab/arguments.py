"""Checks on what a caller passes to the lab."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from hingeline.errors import InputError


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_count(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) > 0):
        raise InputError(f"{name} must be a positive whole number, not {value!r}")


def require_number(name: str, value: object, *, zero: bool = False, below: float = math.inf) -> None:
    """A finite number above 0, or from 0 if `zero` is allowed."""
    if not (isinstance(value, Real) and 0 <= float(value) < below and (zero or value != 0)):
        wanted = "a number from 0 up" if zero else "a positive number"
        limit = f" but below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be {wanted}{limit}, not {value!r}")
