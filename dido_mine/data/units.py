"""The unit of evidence: which rows of a table are independent cases, told from a sample of it.

Copies, oversampling, survey weights and a patient's visits all make rows agree in outcome more
than independent cases would. A weight of 3 is treated as three copies throughout.
docs/evidence.md explains each test.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dido_mine.data.column_types import IDENTIFIER_NAME
from dido_mine.data.experiences import Experiences
from dido_mine.rules.network import Categories, Numbers, Rows, Values, is_missing

Hashes: TypeAlias = NDArray[np.uint64]

NEGLIGIBLE = 1.1
"""Repeats that raise no outcome's variance by this factor are left as they are."""
MIN_MIXED, MIN_NEIGHBOURS = 0.05, 0.15
"""For each repeated cell: so many cells with several outcomes, or with a neighbour, show chance."""
FEW_CELLS = 100
MIN_CONTINUOUS = 8
MIN_MULTIPLES = 15
"""So many counts share no divisor by chance."""
MIN_EMPTY, MAX_STRAY_ONES = 0.2, 0.02
"""An outcome is copied if it is absent from so many cells, and yet so seldom occurs just once."""
MIN_ONES = 0.1
RELISTED = 1.5
"""With so many rows for each distinct one, a table is no plain list of counts."""
MAX_PROBED = 20_000

MIN_GROUPS, MIN_RARER_GROUPS = 50, 10
"""With fewer values of the rarer outcomes, a column names a few bad stores and not its patients."""
MAX_GROUP_SHARE = 0.05
GROUP_AGREEMENT = 0.9
"""How much of the outcome's variation a group must take away."""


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


def cell_hashes(seen: Experiences) -> Hashes:
    """A *cell* is a combination of a group and feature values, whatever the outcome."""
    hashes = np.zeros(len(seen), np.uint64)
    for place, values in enumerate(seen.cases.values()):
        hashes += scrambled(_bits(values), place)
    return hashes if seen.groups is None else hashes + scrambled(_bits(seen.groups), -1)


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
    def of(cls, seen: Experiences) -> "Distinct":
        cells = cell_hashes(seen)
        keys = scrambled(cells + seen.strata.astype(np.uint64))
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        sums = np.bincount(places, seen.frequencies).astype(np.float64)
        return cls(replace(seen[first], frequencies=sums), cells[first], places, seen.frequencies)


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
        if self.are_sampling_weights:
            shares = distinct.frequencies / rows.frequencies[distinct.places]
            units = 1 / np.bincount(distinct.places, shares**2)  # Kish's effective size.
        else:
            units = rows.frequencies / np.array(self.copies)[rows.strata]
        return replace(rows, units=np.maximum(1, units.round()))

    def note(self, is_weighted: bool) -> str:
        if is_weighted:
            return "A weight says how much a row matters: it does not make the row more evidence."
        return "Some rows are copies. They count once as evidence, and are held out together."


def find_repeats(distinct: Distinct, n_strata: int, has_holdout: bool) -> Repeats:
    rows = distinct.rows
    weights, strata = rows.frequencies, rows.strata
    if not (weights % 1).any() and _are_negligible(distinct):
        return Repeats()
    _, first, cells = np.unique(distinct.cells, return_index=True, return_inverse=True)
    is_merged = np.bincount(cells[distinct.places]) > 1
    # In a sample, pairs of rows are seldom both drawn, while a weight always shows.
    shown = np.where(is_merged, 1, rows.probabilities[first] * (weights[first] != 1)).sum()
    is_mixed = np.bincount(cells) > 1
    if is_mixed.sum() < max(2, MIN_MIXED * shown) and not _is_filled(rows[first], shown):
        return Repeats((np.inf,) * n_strata)
    is_relisted = len(distinct.places) > RELISTED * len(rows)
    if (weights % 1).any():
        return Repeats(are_sampling_weights=is_relisted)
    # With nothing held out, whole weights stay equal to copies, as scikit-learn requires.
    if is_relisted and has_holdout and not _look_like_counts(distinct, cells):
        return Repeats(are_sampling_weights=True)

    in_cell = np.bincount(cells, weights)[cells]
    copies = [
        _copies(weights[its], in_cell[its], weights.sum(), len(first)) if is_mixed.any() else 1
        for its in (strata == stratum for stratum in range(n_strata))
    ]
    return Repeats(tuple(copies) if max(copies) > 1 else ())


def _are_negligible(distinct: Distinct) -> bool:
    rows, own = distinct.rows, np.bincount(distinct.places, distinct.frequencies**2)
    # A sample has both rows of a pair only by a further chance.
    squares = own + (rows.frequencies**2 - own) / rows.probabilities
    return bool((np.bincount(rows.strata, squares - NEGLIGIBLE * rows.frequencies) <= 0).all())


def _look_like_counts(distinct: Distinct, cells: Rows) -> bool:
    """A table of counts has many of 1, or else a row for each outcome of each of its own cells."""
    n_rows = np.bincount(distinct.places)
    in_cell, n_outcomes = np.bincount(cells, n_rows)[cells], np.bincount(cells)[cells]
    is_balanced = (n_outcomes > 1) & (n_rows * n_outcomes == in_cell)
    return bool((distinct.frequencies == 1).mean() > MIN_ONES or is_balanced.mean() > 0.5)


def _is_filled(cells: Experiences, n_repeated: float) -> bool:
    """Whether the cells lie so close together that independent rows would fall in the same ones.

    Then a cell's neighbour, which is one step away in one column, is often in the table too.
    """
    hashes, n_continuous = cell_hashes(cells), 0
    known, probes = np.sort(hashes), np.arange(len(cells))[:MAX_PROBED]
    for place, values in enumerate(cells.cases.values()):
        if (stepped := _stepped(values)) is None:
            n_continuous += 1
            continue
        own, others = (scrambled(_bits(each[probes]), place) for each in (values, stepped))
        neighbours = (hashes[probes] - own + others)[own != others]
        found = known[np.searchsorted(known, neighbours) % len(known)] == neighbours
        if found.sum() * len(cells) / len(own) >= MIN_NEIGHBOURS * n_repeated:
            return True
    return len(cells) < FEW_CELLS and not n_continuous


def _stepped(values: Values) -> Values | None:
    """The next value of the column after each, or None if its numbers follow no grid."""
    if isinstance(values, Categories):
        codes, places = np.unique(values.codes, return_inverse=True)
        return replace(values, codes=np.roll(codes, -1)[places])
    numbers, places = np.unique(values, return_inverse=True)
    gaps = np.diff(numbers[np.isfinite(numbers)])
    is_varied = len(gaps) >= max(MIN_CONTINUOUS, len(values) / 2)
    return (
        None if is_varied and np.median(gaps) > 2.5 * gaps.min() else np.roll(numbers, -1)[places]
    )


def _copies(counts: Numbers, in_cell: Numbers, total: float, n_cells: int) -> float:
    """How often each case of one outcome was copied, where cells also repeat by chance.

    `counts` are the outcome's in the cells that have it, and `in_cell` those cells' totals.
    """
    if len(counts) < MIN_MULTIPLES or (counts == 1).mean() > MAX_STRAY_ONES:
        return 1
    if (divisor := np.gcd.reduce(counts.astype(np.int64))) > 1:
        return float(divisor)
    # Independent cases that leave some cells empty would leave others with a count of 1.
    n_without, is_alone = n_cells - len(counts), counts == in_cell
    swells = in_cell.mean() * n_without > 1.5 * (total - in_cell.sum())
    if n_without < MIN_EMPTY * n_cells or is_alone.all() or not (is_alone.any() or swells):
        return 1
    return float(counts @ counts / counts.sum())


class FoundGroup(NamedTuple):
    name: str
    is_identifier: bool
    """A measurement that tells patients apart is still a feature."""
    varies: bool


def find_group(distinct: Distinct, kept: set[str]) -> FoundGroup | None:
    """A column of many values within which the outcome hardly varies. Identifiers come first."""
    found = _possible_groups(distinct, kept)
    return max(found, key=lambda group: group.is_identifier, default=None)


def _possible_groups(distinct: Distinct, kept: set[str]) -> Iterator[FoundGroup]:
    rows, n_rows = distinct.rows[np.arange(len(distinct.rows))[:MAX_PROBED]], len(distinct.places)
    copies = np.bincount(distinct.places)[:MAX_PROBED]
    for name, values in rows.cases.items():
        is_named, is_nominal = bool(IDENTIFIER_NAME.fullmatch(name)), isinstance(values, Categories)
        present = ~is_missing(values)
        if name in kept or present.mean() < 0.5 or n_rows < 2 * MIN_GROUPS:
            continue
        keys = values.codes if isinstance(values, Categories) else values
        if not MIN_GROUPS <= len(np.unique(keys)) <= len(keys) - MIN_GROUPS * (not is_named):
            continue
        # Copies agree in every column, so they speak only for one that is named as an identifier.
        sizes = np.where(is_named, copies, 1.0)[present]
        ranks = np.unique(keys[present], return_inverse=True)[1]
        agreement = _agreement(ranks, rows.strata[present], sizes, rows.probabilities[present])
        if agreement < GROUP_AGREEMENT:
            continue
        # Where neighbouring numbers agree as well, the column is a measurement with a true rule.
        outcomes = rows.strata[present][np.unique(ranks, return_index=True)[1]]
        by_chance = 1 - ((np.bincount(outcomes) / len(outcomes)) ** 2).sum()
        if is_named or is_nominal or (outcomes[1:] != outcomes[:-1]).mean() > by_chance / 2:
            yield FoundGroup(name, is_named or is_nominal, varies=agreement < 1 - 1e-9)


def _agreement(values: Rows, strata: Rows, sizes: Numbers, probabilities: Numbers) -> float:
    """1 if rows of one value never differ in outcome, and 0 if they do as often as any two rows.

    It is 0 too if the values do not look like many groups.
    """
    cells = np.unique(values * (strata.max() + 1) + strata, return_inverse=True)[1]
    weights, in_value = sizes / probabilities, np.bincount(values, sizes)
    shares = np.bincount(strata, weights) / weights.sum()
    is_repeated = in_value[values] > 1
    n_rarer = len(np.unique(values[is_repeated & (strata != shares.argmax())]))
    if n_rarer < MIN_RARER_GROUPS or in_value.max() > MAX_GROUP_SHARE * sizes.sum():
        return 0.0
    if np.count_nonzero(in_value > 1) < MIN_GROUPS:
        return 0.0
    whole, alike = (np.bincount(keys, weights)[keys] for keys in (values, cells))
    pairs, differing = (
        weights / whole @ others for others in (whole - 1 / probabilities, whole - alike)
    )
    return float(1 - differing / pairs / (1 - shares @ shares))
