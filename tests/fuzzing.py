"""Seeded damage to valid files. HINGELINE_FUZZ_ROUNDS makes the search longer."""

import os
import random
from contextlib import suppress

from hingeline import InputError

ROUNDS = int(os.environ.get("HINGELINE_FUZZ_ROUNDS", 150))
PIECES = [*(bytes([byte]) for byte in b" \t\r\n:#.e-+019\0\xff"), b"qid:", b"nan", b"9" * 19, b"\xff" * 4]


def mutants(content, count, pieces=PIECES):
    """With up to three places overwritten, stretched, shortened or cut off."""
    rng = random.Random(0)
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mutant) + 1)
            piece = rng.choice([b"", rng.randbytes(1), rng.choice(pieces), rng.choice(pieces)])
            mutant[at : at + rng.choice([0, len(piece), len(piece), 3, 10**6])] = piece
        yield bytes(mutant)


def check_mutants(path, content, check, pieces=PIECES, count=ROUNDS):
    """`check(path)` asserts what must hold, or raises `InputError`. Some mutants must do each."""
    path.write_bytes(content)
    check(path)
    accepted = 0
    for mutant in mutants(content, count, pieces):
        path.write_bytes(mutant)
        with suppress(InputError):
            check(path)
            accepted += 1
    assert 0 < accepted < count
