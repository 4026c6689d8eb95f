"""Checks on the options that a caller passes."""

import math
from collections.abc import Collection, Hashable
from numbers import Integral, Real

from hingeline.errors import InputError


def require(name: str, value: object, holds: bool, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    holds = isinstance(value, Hashable) and value in choices
    require(name, value, holds, f"one of {', '.join(map(str, choices))}")


def require_count(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    holds = isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high
    bounded = f"a whole number from {low} to {high:,}"
    require(name, value, holds, bounded if high < math.inf else "a positive whole number")


def require_number(name: str, value: object, *, zero: bool = False, below: float = math.inf) -> None:
    """A finite number above 0, or from 0 if `zero` is allowed."""
    holds = isinstance(value, Real) and 0 <= float(value) < below and (zero or value != 0)
    limit = f" but below {below:g}" if below < math.inf else ""
    require(name, value, holds, ("a number from 0 up" if zero else "a positive number") + limit)
