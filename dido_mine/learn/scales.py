"""Scales: how a column's values become one-byte codes, and its tests become conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dido_mine.learn.kernels.layout import ANY_VALUE, MISSING, Record
from dido_mine.network.cases import Categories, Label, Numbers
from dido_mine.network.conditions import OneOf, Threshold

Codes: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Bins:
    """An ordered column. A value's code is the first cut that it does not exceed."""

    cuts: Numbers

    @classmethod
    def of(cls, values: Numbers, weights: Numbers, focus: Sequence[float]) -> tuple["Bins", Codes]:
        """Cut at quantiles, and more finely round each threshold in `focus`."""
        distinct, inverse = np.unique(values, return_inverse=True)
        present = distinct[~np.isnan(distinct)]
        places = np.arange(len(present) - 1)
        if len(places) > ANY_VALUE:
            near = _around(np.searchsorted(present, focus, side="right") - 1, len(places))
            mass = np.bincount(inverse, weights)[: len(present)]
            places = np.union1d(near, _quantiles(mass, ANY_VALUE - len(near)))
        codes = np.searchsorted(places, np.arange(len(distinct))).astype(np.uint8)
        codes[len(present) :] = MISSING
        return cls(present[places]), codes[inverse]

    @property
    def n_codes(self) -> int:
        return len(self.cuts) + 1

    def condition(self, column: str, test: Record, or_missing: bool) -> Threshold:
        value = float(self.cuts[test["cut"]])
        return Threshold(column, ">" if test["negated"] else "<=", value, or_missing)

    def fill(self, test: Record, condition: Threshold) -> None:
        test["cut"] = max(0, np.searchsorted(self.cuts, condition.cut, side="right") - 1)
        test["negated"] = condition.above


def _quantiles(mass: Numbers, n_cuts: int) -> NDArray[np.intp]:
    """Places of cuts among distinct values: denser in the tails, where rare outcomes live."""
    # A value that many rows share would swallow cuts that its neighbours could use.
    shares = np.cumsum(np.minimum(mass, mass.sum() / (4 * ANY_VALUE)))
    wanted = (1 - np.cos(np.linspace(0, np.pi, n_cuts))) / 2
    return np.minimum(np.searchsorted(shares, wanted * shares[-1]), len(mass) - 2)


def _around(places: NDArray[np.intp], n_places: int) -> NDArray[np.intp]:
    """The places themselves and, while half the cuts suffice, some at doubling distances."""
    places = np.unique(places)[:ANY_VALUE]
    steps = n_places / ANY_VALUE / 2.0 ** np.arange(min(5, ANY_VALUE // (8 * len(places) + 1)))
    offsets = np.concatenate([[0], steps, -steps, 0.75 * steps, -0.75 * steps]).astype(np.intp)
    return np.unique(np.clip(places[:, None] + offsets, 0, n_places - 1))


@dataclass(frozen=True)
class Names:
    """A nominal column. A value's code is its place in `labels`; rarer ones share ANY_VALUE."""

    labels: tuple[Label, ...]
    complete: bool

    @classmethod
    def of(
        cls, values: Categories, weights: Numbers, focus: Sequence[Label]
    ) -> tuple["Names", Codes]:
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
        listed = bytes(code for code, label in enumerate(self.labels) if label in condition.labels)
        test["listed"] = int.from_bytes(listed.ljust(8, b"\0"), "little", signed=True)
        test["n_listed"], test["negated"] = len(listed), condition.negated
