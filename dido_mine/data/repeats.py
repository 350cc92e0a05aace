"""Whether repeated or weighted rows are independent cases, told from a sample of the table.

A weight of 3 is treated as three copies throughout. docs/evidence.md explains each test.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dido_mine.data.experiences import Experiences
from dido_mine.rules.network import Categories, Mask, Numbers, Rows, Values, ranks_of
from dido_mine.rules.schema import Schema

type Hashes = NDArray[np.uint64]

MAX_PROBED = 20_000
NEGLIGIBLE = 1.1
"""Repeats that raise no outcome's variance by this factor are left as they are."""
RELISTED = 1.5
"""With so many rows for each distinct one, a table is no plain list of counts."""
MIN_COPIES = 2.5
"""Fewer rows to a cell may well agree, as the members of a family do, without being copies."""
MIN_MULTIPLES = 15
"""So many counts share no divisor by chance."""


def scrambled(numbers: Any, salt: int = 0) -> Hashes:
    """The last step of SplitMix64, after which every bit depends on every other."""
    hashes = numbers.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(multiplier)
    return hashes ^ hashes >> np.uint64(31)


def _bits(values: Values) -> Hashes:
    """64 bits for each value, which do not depend on the other rows."""
    if not isinstance(values, Categories):
        return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    texts = (str(label).encode(errors="replace") for label in values.labels)
    digests = b"".join(blake2b(text, digest_size=8).digest() for text in texts)
    return np.frombuffer(digests + bytes(8), "<u8")[values.codes]


def _hashes(columns: Iterable[Values], n_rows: int) -> Hashes:
    hashes = np.zeros(n_rows, np.uint64)
    for place, values in enumerate(columns):
        hashes += scrambled(_bits(values), place)
    return hashes


def cell_hashes(seen: Experiences, schema: Schema | None = None) -> Hashes:
    """A *cell* is a combination of a group and feature values, whatever the outcome.

    Cells decide what is held out, so the columns and the orders of a rules file play no part.
    """
    cases = dict(seen.cases)
    for column in schema.features if schema else ():
        if schema and column.name in schema.reserved:
            del cases[column.name]
        elif column.levels:
            places = np.nan_to_num(np.asarray(cases[column.name]), nan=-1).astype(np.int32)
            cases[column.name] = Categories(places, column.levels)
    hashes = _hashes(cases.values(), len(seen))
    return hashes if seen.groups is None else hashes + scrambled(_bits(seen.groups), -1)


def outcome_keys(seen: Experiences) -> Hashes:
    return seen.strata.astype(np.uint64) if seen.outcomes is None else _bits(seen.outcomes)


class Distinct(NamedTuple):
    """Each combination of cell and outcome once, in an order that ignores the source's."""

    rows: Experiences
    """With summed frequencies."""
    cells: Hashes
    places: Rows
    """Of each original row among `rows`."""
    frequencies: Numbers
    """Of the original rows."""

    @classmethod
    def of(cls, seen: Experiences, schema: Schema | None = None) -> Distinct:
        cells, reserved = cell_hashes(seen, schema), schema.reserved if schema else ()
        others = _hashes(map(seen.cases.__getitem__, reserved), len(seen))
        keys = scrambled(cells + others + outcome_keys(seen))
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        sums = np.bincount(places, seen.frequencies).astype(np.float64)
        return cls(replace(seen[first], frequencies=sums), cells[first], places, seen.frequencies)

    @property
    def n_rows(self) -> Rows:
        return np.bincount(self.places)

    @property
    def is_default(self) -> Mask:
        """A row that fills much of the table, such as one of all zeros, is so many real cases."""
        n_rows, strata = self.n_rows, self.rows.strata
        is_default = n_rows >= max(50, len(self.places) / 100)
        for place in np.flatnonzero(is_default):
            is_default[place] = n_rows[place] > 20 * np.median(n_rows[strata == strata[place]])
        return is_default


@dataclass(frozen=True)
class Repeats:
    """What it means that a row occurs several times, or weighs more than 1."""

    copies: tuple[float, ...] = ()
    """For each stratum, the weight of one case. Infinity makes each distinct row one case."""
    are_sampling_weights: bool = False
    """Each of the source's rows is a case, though many share a cell."""

    @property
    def are_cases(self) -> bool:
        """Whether every unit of weight is an independent case."""
        return not (self.copies or self.are_sampling_weights)

    def counted(self, distinct: Distinct) -> Experiences:
        """The distinct rows, each with its number of independent cases."""
        rows = distinct.rows
        if self.are_cases:
            return rows
        shares = distinct.frequencies / rows.frequencies[distinct.places]
        units = 1 / np.bincount(distinct.places, shares**2)  # Kish's effective size.
        if not self.are_sampling_weights:
            copied = rows.frequencies / np.array(self.copies)[rows.strata]
            units = np.where(distinct.is_default, units, copied)
        return replace(rows, units=np.maximum(1, units.round()))

    def note(self, is_weighted: bool) -> str:
        if is_weighted:
            return "The weights are not counts of cases, so each row is one piece of evidence."
        return "Some rows are copies. Rates count every copy, but the evidence counts them once."


def find_repeats(distinct: Distinct, n_strata: int, has_holdout: bool) -> Repeats:
    weights, strata = distinct.rows.frequencies, distinct.rows.strata
    has_fractions = bool((weights % 1).any())
    if not has_fractions and _are_negligible(distinct):
        return Repeats()
    cells = _Cells(distinct)
    if not cells.repeat_by_chance():
        return Repeats((np.inf,) * n_strata)

    listings = len(distinct.places) / len(weights)
    if has_fractions:
        is_survey = listings > 1 and not cells.look_like_counts()
        return Repeats(are_sampling_weights=is_survey or cells.agree_too_well())
    # With nothing held out, whole weights stay equal to copies, as scikit-learn requires.
    if has_holdout and listings > RELISTED and not cells.look_like_counts():
        return Repeats(are_sampling_weights=True)
    counts = [weights[strata == stratum].astype(np.int64) for stratum in range(n_strata)]
    if distinct.rows.outcomes is not None:  # A number's bands are copied alike.
        counts = [weights.astype(np.int64)] * n_strata
    divisors = tuple(float(np.gcd.reduce(n)) if len(n) >= MIN_MULTIPLES else 1 for n in counts)
    if max(divisors) > 1 and cells.is_mixed.any():
        return Repeats(divisors)
    sizes = tuple(float(np.average(n, weights=n)) if len(n) else 1 for n in counts)
    return Repeats(sizes if max(sizes) > MIN_COPIES and cells.agree_too_well() else ())


def _are_negligible(distinct: Distinct) -> bool:
    rows, own = distinct.rows, np.bincount(distinct.places, distinct.frequencies**2)
    # A sample has both rows of a pair only by a further chance.
    pairs = (rows.frequencies**2 - own) / rows.probabilities * ~distinct.is_default
    return bool((np.bincount(rows.strata, own + pairs - NEGLIGIBLE * rows.frequencies) <= 0).all())


class _Cells:
    """A table's cells. A *neighbour* of a cell is one step away from it in one column."""

    def __init__(self, distinct: Distinct) -> None:
        rows, self._distinct = distinct.rows, distinct
        self._hashes, first, self._places = np.unique(
            distinct.cells, return_index=True, return_inverse=True
        )
        self._cases = rows[first].cases
        self._totals = np.bincount(self._places, rows.frequencies)
        self._shares = rows.frequencies / self._totals[self._places]
        self.is_mixed = np.bincount(self._places) > 1

        is_merged = np.bincount(self._places, distinct.n_rows) > 1
        self._is_repeated = is_merged | (self._totals >= 2)
        # In a sample, pairs of rows are seldom both drawn, while a weight always shows.
        self._n_repeated = np.where(
            is_merged, 1, rows.probabilities[first] * (self._totals != 1)
        ).sum()

        totals = self._totals.clip(2)
        self._within = (1 - np.bincount(self._places, self._shares**2)) * totals / (totals - 1)
        """How often two cases of a cell differ in outcome."""
        shares = np.bincount(rows.strata, self._shares) / len(first)
        self._overall = 1 - shares @ shares
        """How often the cases of any two cells do."""

    def repeat_by_chance(self) -> bool:
        """Whether independent rows would often fall in the same cell."""
        within, is_mixed = self._within[self._is_repeated], self.is_mixed[self._is_repeated]
        if is_mixed.any() and (is_mixed.mean() > 0.3 or within.mean() > 0.4 * self._overall):
            return True
        n_cells, found = len(self._hashes), [len(cells) for cells, _ in self._neighbours()]
        if max(found, default=0) * max(1, n_cells / MAX_PROBED) >= 0.15 * self._n_repeated:
            return True
        n_continuous = len(self._cases) - len(found)
        return n_cells < (100, 30, 0)[min(2, n_continuous)]

    def agree_too_well(self) -> bool:
        """Whether cases agree within cells, though neighbours show that the outcome is noisy.

        A column that matters makes neighbours differ too, so it must hold in every direction.
        """
        if self.is_mixed.sum() < 2 or self.is_mixed[self._is_repeated].mean() > 0.75:
            return False
        sums = []
        for pair in self._neighbours():
            own, other = np.concatenate(pair), np.concatenate(pair[::-1])
            own, other = own[self._is_repeated[own]], other[self._is_repeated[own]]
            sums.append((len(own), self._within[own].sum(), self._between(own, other)))
        n_pairs, within, between = np.array(sums).reshape(-1, 3).T
        is_noisy = between.sum() > max(20, 0.3 * self._overall * n_pairs.sum())
        is_everywhere = (within < 0.9 * between)[between > 20].all()
        return bool(is_noisy and is_everywhere and within.sum() < 0.75 * between.sum())

    def look_like_counts(self) -> bool:
        """A table of counts has many of 1, or else a row for each outcome of each of its cells."""
        n_rows, places = self._distinct.n_rows, self._places
        in_cell, n_outcomes = np.bincount(places, n_rows)[places], np.bincount(places)[places]
        is_balanced = (n_outcomes > 1) & (n_rows * n_outcomes == in_cell)
        return bool((self._distinct.frequencies == 1).mean() > 0.1 or is_balanced.mean() > 0.5)

    def _neighbours(self) -> Iterator[tuple[Rows, Rows]]:
        """For each column that is not continuous: some cells, and the next ones along it."""
        probes = np.arange(len(self._hashes))[:MAX_PROBED]
        for place, values in enumerate(self._cases.values()):
            if (stepped := _stepped(values)) is not None:
                own, others = (scrambled(_bits(each[probes]), place) for each in (values, stepped))
                wanted = self._hashes[probes] - own + others
                found = np.searchsorted(self._hashes, wanted) % len(self._hashes)
                exists = (self._hashes[found] == wanted) & (own != others)
                yield probes[exists], found[exists]

    def _between(self, cells: Rows, others: Rows) -> float:
        """How often a case of a cell differs from one of the other, summed over these pairs."""
        alike, strata = 0.0, self._distinct.rows.strata
        for stratum in np.unique(strata):
            shares = np.bincount(self._places, self._shares * (strata == stratum))
            alike += float(shares[cells] @ shares[others])
        return len(cells) - alike


def _stepped(values: Values) -> Values | None:
    """The next value of the column after each, or None if its numbers follow no grid."""
    if isinstance(values, Categories):
        return replace(values, codes=np.roll(np.unique(values.codes), -1)[ranks_of(values)])
    numbers = np.unique(values)
    gaps = np.diff(numbers[np.isfinite(numbers)])
    if len(gaps) >= max(8, len(values) / 2) and np.median(gaps) > 2.5 * gaps.min():
        return None
    return np.roll(numbers, -1)[ranks_of(values)]
