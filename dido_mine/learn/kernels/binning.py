"""Numbers to one-byte codes."""

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.kernels.compiling import entry
from dido_mine.learn.kernels.layout import MISSING, Floats


@entry
def bin_values(values: Floats, cuts: Floats, codes: NDArray[np.uint8]) -> None:
    """How many of 255 rising cuts lie below each value. With no branch, it outruns NumPy."""
    for row in range(len(values)):
        value, code = values[row], 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            code += step * (cuts[code + step - 1] < value)
        codes[row] = code if value == value else MISSING
