"""IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, their sizes, the values."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.errors import InputError
from hingeline.readers.files import COMPRESSED_SUFFIXES, open_input

MAX_IDX_BYTES = 2**36
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_PIECE_BYTES = 2**22


def read_idx(path: Path) -> np.ndarray:
    """The array in a plain or compressed IDX file, in this machine's byte order."""
    with open_input(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not 1 <= magic[3] <= 4:
            raise InputError(
                f"{path}: not an IDX file of 1 to 4 dimensions (it starts with {magic.hex(' ')})"
            )
        sizes = file.read(4 * magic[3])
        if len(sizes) < 4 * magic[3]:
            raise InputError(f"{path}: the IDX header is cut short")
        shape, dtype = tuple(np.frombuffer(sizes, ">u4").tolist()), np.dtype(_TYPES[magic[2]])
        expected = math.prod(shape) * dtype.itemsize
        if not 0 < expected <= MAX_IDX_BYTES:
            cause = "holds no values" if expected == 0 else "is past the limit of 64 GiB"
            raise InputError(f"{path}: an IDX array shaped {shape} {cause}")
        if path.suffix.lower() not in COMPRESSED_SUFFIXES and file.seekable():
            content: Any = np.memmap(file, mode="r")[4 + len(sizes) :]
        else:  # memory grows with what is really there, not with what a damaged header promises
            content = bytearray()
            while len(content) <= expected and (piece := file.read(_PIECE_BYTES)):
                content += piece
    if len(content) != expected:
        found = f"only {len(content):,}: it is cut short" if len(content) < expected else "more"
        raise InputError(f"{path}: the IDX shape {shape} needs {expected:,} bytes, and the file has {found}")
    return np.frombuffer(content, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)
