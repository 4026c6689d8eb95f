"""A term's key is a 62-bit hash of its bytes, and a table maps keys to numbers by linear probing.

Keys are worked out afresh from the terms when a model is loaded, so the hash is no part of the format.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import prefetch

OVERREAD = 16  # bytes that `key_of` may read past a term's end
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
_AHEAD = 16  # keys; about as many fetches as a core keeps in flight


@intrinsic
def _eight_bytes(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.int64), generate


@bare_inline
def key_of(text: Any, start: int, stop: int, is_piece: bool) -> int:
    """The lowest bit tells a piece of a word from a word. The next is set, as 0 marks an empty slot."""
    key = np.uint64(0)
    while True:  # nearly always once, so the branch is predicted
        left = stop - start
        key = (key ^ _eight_bytes(text, start) & _FIRST_BYTES[np.uint64(min(left, 8))]) * _ODD[0]
        key ^= key >> _HALF
        second = _eight_bytes(text, start + 8) & _FIRST_BYTES[np.uint64(min(max(left - 8, 0), 8))]
        key = (key * _ODD[1] ^ second) * _ODD[0]
        key ^= key >> _HALF
        start += 16
        if start >= stop:
            return np.int64(key) & ~3 | 2 | is_piece  # type: ignore[return-value]


def empty_table(n_slots: int) -> np.ndarray:
    """Rows of (key, value). Their number is a power of two, and some must stay empty."""
    return np.zeros((1 << max(n_slots, 2).bit_length(), 2), np.int64)


@bare_inline
def fetch_slot(table: Any, key: int) -> None:
    prefetch(table, 2 * (key >> 2 & len(table) - 1))


@bare_inline
def slot_of(table: Any, key: int) -> Any:
    """Where the key is, or else the empty slot where it belongs."""
    slot = key >> 2 & len(table) - 1
    while min(np.uint64(table[np.uint64(slot), 0]), np.uint64(table[np.uint64(slot), 0] ^ key)):
        slot = slot + 1 & len(table) - 1
    return np.uint64(slot)


@bare_kernel
def enter(table: Any, keys: Any, values: Any) -> None:
    for place in range(len(keys)):
        fetch_slot(table, keys[min(place + _AHEAD, len(keys) - 1)])
        slot = slot_of(table, keys[place])
        table[slot, 0], table[slot, 1] = keys[place], values[place]


def values_in(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """0 for a key that is not there."""
    values = np.empty(len(keys), np.int64)
    _look_up(table, keys, values)
    return values


@bare_kernel
def _look_up(table: Any, keys: Any, values: Any) -> None:
    for place in range(len(keys)):
        fetch_slot(table, keys[min(place + _AHEAD, len(keys) - 1)])
        values[place] = table[slot_of(table, keys[place]), 1]
