"""Conditions, and the rows in memory that they test. A condition compares one column."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

Label: TypeAlias = str | bool | int | float
"""A category or an outcome, in its column's own type."""

Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

Numbers: TypeAlias = NDArray[np.float64]
"""An ordered column. NaN is a missing value; a time is its microseconds since `EPOCH`."""

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)

MAX_LISTED = 8
"""A longer list of categories no longer reads as one condition."""

Comparison: TypeAlias = Literal["<", "<=", ">", ">="]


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


class _Condition(Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    """A `Struct`, so that the model file can tell the three kinds apart by their `type`."""

    column: str

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class Threshold(_Condition, frozen=True):
    """Numbers use `<=` and `>`. Times use `<` and `>=`, so that a bare date means its whole day."""

    comparison: Comparison
    value: float | Annotated[datetime, Meta(tz=False)]
    or_missing: bool = False

    @property
    def above(self) -> bool:
        return self.comparison in (">", ">=")

    @property
    def cut(self) -> float:
        """The highest number on the low side."""
        value = self.value
        limit = (value - EPOCH) / MICROSECOND if isinstance(value, datetime) else value
        return limit if self.comparison in ("<=", ">") else math.nextafter(limit, -math.inf)

    def matches(self, values: Values) -> Mask:
        assert not isinstance(values, Categories)
        found = values > self.cut if self.above else values <= self.cut
        return found | is_missing(values) if self.or_missing else found


class OneOf(_Condition, frozen=True):
    """A list of categories, or all but those. An unseen category is simply not in the list."""

    labels: tuple[Label, ...]
    negated: bool = False
    or_missing: bool = False

    def matches(self, values: Values) -> Mask:
        assert isinstance(values, Categories)
        found = [(label in self.labels) != self.negated for label in values.labels]
        # The code of a missing value, -1, picks the last answer.
        return np.array([*found, self.or_missing])[values.codes]


class IsMissing(_Condition, frozen=True):
    negated: bool = False

    def matches(self, values: Values) -> Mask:
        return is_missing(values) != self.negated


Condition: TypeAlias = Threshold | OneOf | IsMissing
