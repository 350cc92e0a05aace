"""Sets of objects as the bits of an integer, which stay quick for a million objects."""

from typing import TypeAlias

import numpy as np

from dido_mine.network.cases import Mask

Objects: TypeAlias = int
"""Bit `n` is set if the object in row `n` belongs."""


def from_mask(mask: Mask) -> Objects:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def pick(objects: Objects, random: np.random.Generator) -> int:
    """The row of a random member, found by halving."""
    rank, row = int(random.integers(objects.bit_count())), 0
    while half := objects.bit_length() // 2:
        lower = objects & ((1 << half) - 1)
        if rank < (n_lower := lower.bit_count()):
            objects = lower
        else:
            objects, rank, row = objects >> half, rank - n_lower, row + half
    return row
