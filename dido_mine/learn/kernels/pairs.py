"""Residuals summed over every cell of every pair of columns."""

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.kernels.compiling import entry
from dido_mine.learn.kernels.layout import Floats

GROUPS = 16
"""Each column is cut into this many groups."""


@entry
def oddest_cell(
    groups: NDArray[np.uint8], rows: Floats, pairs: NDArray[np.int64], cells: Floats
) -> tuple[int, int]:
    """The pair, and its cell, whose summed residual is the most standard deviations from zero.

    `groups` is (columns, rows). `rows` holds each row's residual and variance, and `cells` is room
    for GROUPS * GROUPS sums of the same.
    """
    best, best_pair, best_cell = 0.0, 0, 0
    for pair in range(len(pairs)):
        for cell in range(len(cells)):
            cells[cell, 0] = cells[cell, 1] = 0.0
        first, second = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        for row in range(len(rows)):
            cell = np.uint8(groups[first, row] * GROUPS + groups[second, row])
            cells[cell, 0] += rows[row, 0]
            cells[cell, 1] += rows[row, 1]
        for cell in range(len(cells)):
            if cells[cell, 0] ** 2 > best * cells[cell, 1] and cells[cell, 1] > 0:
                best, best_pair, best_cell = cells[cell, 0] ** 2 / cells[cell, 1], pair, cell
    return best_pair, best_cell
