"""Rows in memory, column by column, in the two forms that conditions can test."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Label: TypeAlias = str | bool | int | float
"""A category or an outcome, in its column's own type."""

Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

Numbers: TypeAlias = NDArray[np.float64]
"""An ordered column. NaN is a missing value; a time is its microseconds since `EPOCH`."""

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Categories:
    """A nominal column: each code is a place in `labels`, or -1 for a missing value."""

    codes: NDArray[np.int32]
    labels: tuple[Label, ...]

    def __getitem__(self, rows: Rows | Mask) -> "Categories":
        return Categories(self.codes[rows], self.labels)

    def __len__(self) -> int:
        return len(self.codes)


Values: TypeAlias = Numbers | Categories
Cases: TypeAlias = Mapping[str, Values]


def is_missing(values: Values) -> Mask:
    return values.codes < 0 if isinstance(values, Categories) else np.isnan(values)
