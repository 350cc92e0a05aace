"""The terms that a class can be defined by, and the sets of objects that satisfy them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dido_mine.learn.rewording import roundest_time, shortest_decimal
from dido_mine.rules.conditions import (
    Cases,
    Categories,
    Condition,
    IsMissing,
    Mask,
    Numbers,
    OneOf,
    Rows,
    Threshold,
    is_missing,
)

Objects: TypeAlias = int
"""Bit `n` is set if the object in row `n` belongs."""

MAX_RANGES = 32
"""An ordered column with more values than this is cut at its quantiles."""
NO_CODE = -1


_Meaning: TypeAlias = tuple[int, int, Condition]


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


class Term(NamedTuple):
    """A column's code lies from `low` to `high`: one category, or one side of a threshold."""

    column: int
    low: int
    high: int

    def implies(self, other: "Term") -> bool:
        return self.column == other.column and other.low <= self.low and self.high <= other.high

    def excludes(self, other: "Term") -> bool:
        return self.column == other.column and (self.high < other.low or other.high < self.low)


Intension: TypeAlias = frozenset[Term]
"""A conjunction, with every term that it implies. A subclass's is so always a superset."""


def essential(intension: Intension) -> list[Term]:
    """The terms that no other implies."""
    return sorted(t for t in intension if not any(o != t and o.implies(t) for o in intension))


class Vocabulary:
    """Every term, and the objects that satisfy it."""

    def __init__(self, cases: Cases, n_objects: int, times: Collection[str] = ()) -> None:
        self.everything: Objects = (1 << n_objects) - 1
        self.conditions: dict[Term, Condition] = {}
        self._codes = np.empty((len(cases), n_objects), np.int32)
        for column, (name, values) in enumerate(cases.items()):
            codes, meanings = (
                _categories(name, values)
                if isinstance(values, Categories)
                else _ranges(name, values, name in times)
            )
            self._codes[column] = np.where(is_missing(values), NO_CODE, codes)
            counts = np.bincount(self._codes[column] + 1)
            for low, high, condition in (*meanings, (NO_CODE, NO_CODE, IsMissing(name))):
                if 0 < counts[low + 1 : high + 2].sum() < n_objects:
                    self.conditions[Term(column, low, high)] = condition
        self.terms = list(self.conditions)
        self._columns, self._lows, self._highs = np.array(self.terms, np.intp).reshape(-1, 3).T
        self._members: dict[Term, Objects] = {}

    def satisfied(self, rows: Sequence[int]) -> Mask:
        """(rows, terms): what is perceived of these objects."""
        codes = self._codes[:, rows].T[:, self._columns]
        return (self._lows <= codes) & (codes <= self._highs)

    def implied(self, term: Term) -> Intension:
        wider = (self._lows <= term.low) & (term.high <= self._highs)
        return frozenset(
            self.terms[place] for place in np.flatnonzero(wider & (self._columns == term.column))
        )

    def members(self, term: Term) -> Objects:
        if term not in self._members:
            codes = self._codes[term.column]
            self._members[term] = from_mask((term.low <= codes) & (codes <= term.high))
        return self._members[term]


def _categories(name: str, values: Categories) -> tuple[Rows, list[_Meaning]]:
    # Sorted, since sources of the same rows may list the categories in different orders.
    labels = sorted(values.labels, key=repr)
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([*(places[label] for label in values.labels), NO_CODE])[values.codes]
    return codes, [(code, code, OneOf(name, (label,))) for label, code in places.items()]


def _ranges(name: str, values: Numbers, is_time: bool) -> tuple[Rows, list[_Meaning]]:
    meanings: list[_Meaning] = []
    cuts, gaps = [], list(_gaps(values))
    comparisons: Any = ("<", ">=") if is_time else ("<=", ">")
    for code, gap in enumerate(gaps):
        value = roundest_time(*gap) if is_time else shortest_decimal(*gap)
        below, above = (Threshold(name, comparison, value) for comparison in comparisons)
        meanings += [(0, code, below), (code + 1, len(gaps), above)]
        cuts.append(below.cut)
    return np.searchsorted(cuts, values), meanings


def _gaps(values: Numbers) -> Iterator[tuple[float, float]]:
    """The neighbouring values between which to cut."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    places = np.arange(len(distinct))
    if len(distinct) > MAX_RANGES:
        quantiles = np.arange(1, MAX_RANGES) * counts.sum() / MAX_RANGES
        places = np.unique(np.searchsorted(counts.cumsum(), quantiles).clip(max=len(distinct) - 2))
    for place in places[places < len(distinct) - 1]:
        yield float(distinct[place]), float(distinct[place + 1])
