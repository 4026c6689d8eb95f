"""The LIBSVM scanner: bytes to indices, values and the positions of labels.

It is plain Python that Numba can also compile. Small files run it interpreted, which is over before
Numba would have been imported; large files run the same code compiled.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

MAX_DIGITS = 18  # of an index; also the most that a number's digits add to an int64

Scan = Callable[[bytes, np.ndarray, np.ndarray, np.ndarray], tuple[int, int, int, int]]

# What `scan` stopped at.
DONE, BAD_INDEX, BAD_VALUE, REPEATED_INDEX = range(4)

_TAB, _LF, _CR, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _COLON = b"\t\n\r #+,-.09:"
_TOKEN_ENDS = 1 << _SPACE | 1 << _TAB | 1 << _LF | 1 << _CR | 1 << _HASH
_D, _E, _I, _Q, _UPPER_E = b"deiqE"
_FULL = 10 ** (MAX_DIGITS - 1)
_MAX_POWER = 64


def _power_of_ten(power: int) -> tuple[float, float]:
    """The nearest double, and what it leaves out."""
    top, bottom = 10 ** max(power, 0), 10 ** max(-power, 0)
    near_top, near_bottom = (top / bottom).as_integer_ratio()
    return top / bottom, (top * near_bottom - near_top * bottom) / (bottom * near_bottom)


_POWERS = np.array([_power_of_ten(power) for power in range(-_MAX_POWER, _MAX_POWER + 1)])


def scan(text: bytes, rows: np.ndarray, indices: np.ndarray, values: np.ndarray) -> tuple[int, int, int, int]:
    """Fill the arrays from `text`, which must end with a line break: that is what stops every loop.

    Each entry of `rows` gets where its label starts and ends, where its pairs end, and whether they are out
    of order. Returns a status, the position it refers to, and the numbers of rows and pairs.
    """
    at = n_rows = n_pairs = 0
    while at < len(text):
        if text[at] == _HASH:
            while text[at] != _LF and text[at] != _CR:
                at += 1
        if _ends_token(text[at]):
            at += 1
            continue
        label_start = at
        while not _ends_token(text[at]) and text[at] != _COLON:
            at += 1
        if text[at] == _COLON:  # no label: the line starts with a pair
            at = label_start
        while at > label_start and text[at - 1] == _COMMA:  # a list may go on after a space: `1, 5 3:0.2`
            end = at
            while text[end] == _SPACE:
                end += 1
            word = end
            while not _ends_token(text[end]) and text[end] != _COLON:
                end += 1
            if end == word or text[end] == _COLON:
                break
            at = end
        label_end, previous, unordered = at, -1, 0
        while True:
            while text[at] == _SPACE or text[at] == _TAB:
                at += 1
            if text[at] == _LF or text[at] == _CR or text[at] == _HASH:
                break
            start, index = at, 0
            while _ZERO <= text[at] <= _NINE and at - start < MAX_DIGITS:
                index = 10 * index + (text[at] - _ZERO)
                at += 1
            if at == start or text[at] != _COLON:
                is_query = text[start] == _Q and text[start + 1] == _I and text[start + 2] == _D
                if not (is_query and text[start + 3] == _COLON):
                    return BAD_INDEX, start, n_rows, n_pairs
                while not _ends_token(text[at]):
                    at += 1
                continue
            value, at = _number(text, at + 1)
            if not (abs(value) < np.inf and _ends_token(text[at])):
                return BAD_VALUE, start, n_rows, n_pairs
            if index == previous:
                return REPEATED_INDEX, start, n_rows, n_pairs
            if index < previous:
                unordered = 1
            indices[n_pairs], values[n_pairs], previous = index, value, index
            n_pairs += 1
        rows[n_rows, 0], rows[n_rows, 1] = label_start, label_end
        rows[n_rows, 2], rows[n_rows, 3] = n_pairs, unordered
        n_rows += 1
    return DONE, at, n_rows, n_pairs


def _ends_token(byte: int) -> bool:
    return byte <= _HASH and ((1 << byte) & _TOKEN_ENDS) != 0


def _number(text: bytes, at: int) -> tuple[float, int]:
    """The decimal number that starts at `at`, or NaN if none does, and the position after it."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    if text[at] == _MINUS or text[at] == _PLUS:
        at += 1
    first, digits, power = at, 0, 0
    while _ZERO <= text[at] <= _NINE:
        if digits < _FULL:
            digits = 10 * digits + (text[at] - _ZERO)
        else:
            power += 1
        at += 1
    if text[at] == _POINT:
        at, first = at + 1, first + 1
        while _ZERO <= text[at] <= _NINE:
            if digits < _FULL:
                digits, power = 10 * digits + (text[at] - _ZERO), power - 1
            at += 1
    if at == first:
        return np.nan, at
    if text[at] == _E or text[at] == _UPPER_E:
        direction = -1 if text[at + 1] == _MINUS else 1
        at += 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else 1
        first, exponent = at, 0
        while _ZERO <= text[at] <= _NINE:
            exponent = min(10 * exponent + (text[at] - _ZERO), 10**12)
            at += 1
        if at == first:
            return np.nan, at
        power += direction * exponent
    return sign * _scaled(digits, power), at


def _scaled(digits: int, power: int) -> float:
    """digits · 10^power, rounded once."""
    if digits < 2**53 and -22 <= power <= 0:  # both are exact doubles
        return digits / float(_POWERS[_MAX_POWER - power, 0])
    if digits == 0 or power < -400:
        return 0.0
    if power > 308:
        return np.inf
    # Otherwise carry each factor as a double plus its remainder (Dekker 1971).
    high = float(digits)
    low = float(digits - int(high))
    shift = 2.0**-128 if power > 0 else 2.0**128  # keeps the remainders clear of overflow and underflow
    high, low = high * shift, low * shift
    while power != 0:
        step = max(-_MAX_POWER, min(power, _MAX_POWER))
        factor, factor_low = float(_POWERS[_MAX_POWER + step, 0]), float(_POWERS[_MAX_POWER + step, 1])
        low = _product_error(high, factor) + (high * factor_low + low * factor)
        high, power = high * factor, power - step
    return (high + low) / shift


def _product_error(a: float, b: float) -> float:
    """What rounding drops from a · b, found by splitting each into halves whose products are exact."""
    a_high, b_high = a * 134217729.0, b * 134217729.0
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


@cache
def compiled_scan() -> Scan:
    """`scan` as machine code that runs without the GIL."""
    from numba.extending import register_jitable

    from hingeline.base.jit import exact_kernel

    for helper in (_ends_token, _number, _scaled, _product_error):
        register_jitable(forceinline=True, error_model="numpy")(helper)
    return exact_kernel(scan)
