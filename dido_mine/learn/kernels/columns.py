"""Passes over whole columns: binning numbers, and summing residuals over pairs of columns."""

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.kernels.compiling import entry
from dido_mine.learn.kernels.layout import MISSING
from dido_mine.rules.network import Numbers

GROUPS = 16
"""Each column is cut into this many groups."""


@entry
def bin_values(values: Numbers, cuts: Numbers, codes: NDArray[np.uint8]) -> None:
    """How many of 255 rising cuts lie below each value. With no branch, it outruns NumPy."""
    for row in range(len(values)):
        value, code = values[row], 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            code += step * (cuts[code + step - 1] < value)
        codes[row] = code if value == value else MISSING


@entry
def extreme_cells(
    groups: NDArray[np.uint8],
    rows: Numbers,
    pairs: NDArray[np.int64],
    sums: Numbers,
    found: Numbers,
) -> None:
    """For each pair, find the cell whose summed residual is the most standard deviations above 0.

    `groups` is (columns, rows). `rows` holds each row's residual and variance, and `sums` is room
    for the same in each cell. `found` starts at zero, and gets each pair's squared score and cell.
    """
    for pair in range(len(pairs)):
        for cell in range(len(sums)):
            sums[cell, 0] = sums[cell, 1] = 0.0
        first, second = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        for row in range(len(rows)):
            its = np.uint8(groups[first, row] * GROUPS + groups[second, row])
            sums[its, 0] += rows[row, 0]
            sums[its, 1] += rows[row, 1]
        for cell in range(len(sums)):
            residual, variance = sums[cell, 0], sums[cell, 1]
            if residual > 0 and variance > 0 and residual**2 > found[pair, 0] * variance:
                found[pair, 0], found[pair, 1] = residual**2 / variance, cell
