"""Columns as one-byte codes, and the tests on those codes as conditions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dido_mine.data.experiences import Experiences
from dido_mine.learn.kernels.columns import bin_values
from dido_mine.learn.kernels.layout import ANY_VALUE, COLUMN, MISSING, Record, Records
from dido_mine.rules.conditions import (
    MAX_LISTED,
    Categories,
    Condition,
    IsMissing,
    Label,
    Numbers,
    OneOf,
    Threshold,
)
from dido_mine.rules.network import Rule

Codes: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Bins:
    """An ordered column. A value's code is the first cut that it does not exceed."""

    cuts: Numbers
    complete: bool
    """Every two values are told apart."""

    @classmethod
    def of(cls, values: Numbers, distinct: Numbers, focus: Sequence[float]) -> tuple["Bins", Codes]:
        """Cut between all values or, if they are too many, most finely round those in `focus`."""
        n_gaps = len(distinct) - 1
        places = np.arange(n_gaps)
        if n_gaps > ANY_VALUE:
            near = _around(np.searchsorted(distinct, focus, side="right") - 1, n_gaps)
            # The other cuts are denser in the tails, where rare outcomes live.
            shares = (1 - np.cos(np.linspace(0, np.pi, ANY_VALUE - len(near)))) / 2
            places = np.union1d(near, (shares * (n_gaps - 1)).astype(np.intp))
        padded, codes = np.full(MISSING, np.inf), np.empty(len(values), np.uint8)
        padded[: len(places)] = distinct[places]
        bin_values(np.require(values, requirements=["C", "W"]), padded, codes)
        return cls(distinct[places], complete=n_gaps <= ANY_VALUE), codes

    @property
    def n_codes(self) -> int:
        return len(self.cuts) + 1

    def condition(self, column: str, test: Record, or_missing: bool) -> Threshold:
        value = float(self.cuts[test["cut"]])
        return Threshold(column, ">" if test["negated"] else "<=", value, or_missing)

    def fill(self, test: Record, condition: Threshold) -> None:
        test["cut"] = max(0, np.searchsorted(self.cuts, condition.cut, side="right") - 1)
        test["negated"] = condition.above


def _around(places: NDArray[np.intp], n_gaps: int) -> NDArray[np.intp]:
    """The places themselves and, with up to half the cuts, others at growing distances."""
    places = np.unique(places)[:ANY_VALUE]
    n_steps = max(0, ANY_VALUE // (4 * len(places) + 1) - 1)
    steps = np.geomspace(1, 2 * n_gaps / ANY_VALUE, n_steps).round().astype(np.intp)
    return np.unique(np.clip(places[:, None] + np.concatenate([[0], steps, -steps]), 0, n_gaps - 1))


@dataclass(frozen=True)
class CategoryCodes:
    """A nominal column. A value's code is its place in `labels`; rarer ones share ANY_VALUE."""

    labels: tuple[Label, ...]
    complete: bool

    @classmethod
    def of(
        cls, values: Categories, weights: Numbers, focus: Sequence[Label]
    ) -> tuple["CategoryCodes", Codes]:
        """Name the most common categories, and all those in `focus`."""
        mass = np.bincount(values.codes + 1, weights, len(values.labels) + 1)[1:]
        seen, wanted = np.flatnonzero(mass).tolist(), set(focus)
        # Ties go by label, so that the order of the rows does not matter.
        seen.sort(key=values.labels.__getitem__)
        seen.sort(key=lambda code: (values.labels[code] not in wanted, -mass[code]))
        named = seen[:ANY_VALUE]
        codes = np.full(len(values.labels) + 1, ANY_VALUE, np.uint8)
        codes[named], codes[-1] = range(len(named)), MISSING
        labels = tuple(values.labels[code] for code in named)
        return cls(labels, complete=named == seen), codes[values.codes]

    @property
    def n_codes(self) -> int:
        return len(self.labels)

    def condition(self, column: str, test: Record, or_missing: bool) -> OneOf:
        listed = {int(test["listed"]) >> 8 * place & 255 for place in range(test["n_listed"])}
        negated = bool(test["negated"])
        others = set(range(self.n_codes)) - listed
        if self.complete and 0 < len(others) < len(listed) + negated:
            listed, negated = others, not negated
        return OneOf(column, tuple(sorted(self.labels[c] for c in listed)), negated, or_missing)

    def fill(self, test: Record, condition: OneOf) -> None:
        listed = [code for code, label in enumerate(self.labels) if label in condition.labels]
        test["listed"] = packed(listed)
        test["n_listed"], test["negated"] = len(listed), condition.negated


def packed(codes: Sequence[int]) -> int:
    """Category codes as a test lists them: a byte each, in one signed 64-bit number."""
    return int.from_bytes(bytes(codes).ljust(8, b"\0"), "little", signed=True)


@dataclass(frozen=True)
class Encoding:
    """The dictionary between the network's conditions and the kernels' tests."""

    names: list[str]
    scales: list[Any]
    columns: Records

    def condition(self, test: Record) -> Condition:
        column = test["column"]
        if not test["n_listed"] and test["cut"] == ANY_VALUE:
            return IsMissing(self.names[column], negated=not test["negated"])
        or_missing = bool(test["missing"] != test["negated"])
        return self.scales[column].condition(self.names[column], test, or_missing)

    def fill(self, test: Record, condition: Condition) -> None:
        test["column"] = column = self.names.index(condition.column)
        if isinstance(condition, IsMissing):
            test["cut"], test["negated"] = ANY_VALUE, not condition.negated
        else:
            self.scales[column].fill(test, condition)
            test["missing"] = condition.or_missing != test["negated"]


def to_codes(seen: Experiences, start: Rule) -> tuple[Encoding, Codes]:
    """The (columns, rows) codes, on scales in which the conditions of `start` can be said."""
    focus = defaultdict[str, list[Any]](list)
    for rule in start.walk():
        for condition in rule.conditions:
            if isinstance(condition, Threshold):
                focus[condition.column].append(condition.cut)
            elif isinstance(condition, OneOf):
                focus[condition.column].extend(condition.labels)

    names, scales, coded = [], [], []
    for name, values in seen.cases.items():
        scale, codes = (
            CategoryCodes.of(values, seen.frequencies, focus[name])
            if isinstance(values, Categories)
            else Bins.of(values, seen.distinct(name), focus[name])
        )
        if codes.min() < codes.max():
            names.append(name)
            scales.append(scale)
            coded.append(codes)
    columns = np.zeros(len(names), COLUMN)
    for column, scale, codes in zip(columns, scales, coded, strict=True):
        column["n_codes"], column["nominal"] = scale.n_codes, isinstance(scale, CategoryCodes)
        column["has_missing"] = codes.max() == MISSING
        lists = [math.comb(scale.n_codes, length) for length in range(1, MAX_LISTED + 1)]
        choices = [2 if column["nominal"] else scale.n_codes, *lists]
        column["lengths"] = np.log(np.maximum(2, np.array(choices, float)) * len(names))

    matrix = np.array(coded, np.uint8).reshape(len(names), len(seen))
    return Encoding(names, scales, columns), matrix
