"""Finding the column that tells patients, or other repeated entities, apart."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from dido_mine.data.column_types import IDENTIFIER_NAME
from dido_mine.data.repeats import MAX_PROBED, Distinct
from dido_mine.rules.network import Categories, Numbers, Rows, is_missing, ranks_of

PERSON_NAME = re.compile(r"nr|subject|patient|person|participant|respondent", re.IGNORECASE)
MIN_GROUPS, MIN_RARER_GROUPS = 50, 10
"""With fewer values of the rarer outcomes, a column names a few bad stores and not its patients."""
MAX_GROUP_SHARE = 0.05
FEW_ROWS, MANY_ROWS = 25, 50
"""A value with few rows is seldom worth a rule, and one with many is more likely a product."""
SOME_AGREEMENT, FULL_AGREEMENT = 0.25, 0.9


class FoundGroup(NamedTuple):
    name: str
    is_identifier: bool
    """A measurement that tells patients apart is still a feature."""
    varies: bool

    @property
    def note(self) -> str:
        reason = f"The outcome never varies within {self.name}"
        if self.varies:
            reason = f"Rows with the same {self.name} tend to share their outcome"
        use = "is not tested (--keep prevents this)" if self.is_identifier else "is still tested"
        return f"{reason}, so it was taken for the group, and {use}."


def find_group(distinct: Distinct, kept: Collection[str]) -> FoundGroup | None:
    """A column of many values within which outcomes agree. Identifiers come first."""
    found = _possible_groups(distinct, kept)
    return max(found, key=lambda group: group.is_identifier, default=None)


def _possible_groups(distinct: Distinct, kept: Collection[str]) -> Iterator[FoundGroup]:
    rows = distinct.rows[np.arange(len(distinct.rows))[:MAX_PROBED]]
    drawn = rows.probabilities * len(rows) / len(distinct.rows)
    for name, values in rows.cases.items():
        is_named = bool(IDENTIFIER_NAME.fullmatch(name) or PERSON_NAME.fullmatch(name))
        present = ~is_missing(values)
        if name in kept or present.mean() < 0.5:
            continue
        ranks, strata = ranks_of(values[present]), rows.strata[present]
        # Copies agree in every column, so they speak only for one that is named as an identifier.
        sizes = np.where(is_named, distinct.n_rows[:MAX_PROBED], 1.0)[present]
        if not _are_many_groups(ranks, strata, sizes):
            continue
        agreement, size = _agreement(ranks, strata, sizes, drawn[present])
        is_nominal, is_full = isinstance(values, Categories), agreement > FULL_AGREEMENT
        if is_named:
            is_group = is_full or (agreement > SOME_AGREEMENT and size < FEW_ROWS)
        elif is_nominal:
            is_group = is_full and size < MANY_ROWS
        else:
            is_group = is_full and not _neighbours_agree(ranks, strata)
        if is_group:
            yield FoundGroup(name, is_named or is_nominal, varies=agreement < 1 - 1e-9)


def _are_many_groups(values: Rows, strata: Rows, sizes: Numbers) -> bool:
    in_value = np.bincount(values, sizes)
    is_repeated = in_value > 1
    if is_repeated.sum() < MIN_GROUPS or in_value.max() > MAX_GROUP_SHARE * sizes.sum():
        return False
    is_rarer = is_repeated[values] & (strata != np.bincount(strata, sizes).argmax())
    return bool(np.count_nonzero(np.bincount(values[is_rarer])) >= MIN_RARER_GROUPS)


def _agreement(values: Rows, strata: Rows, sizes: Numbers, drawn: Numbers) -> tuple[float, float]:
    """How far rows of one value agree, and how many rows an average row's value has.

    Agreement is 1 if their outcomes never differ, and 0 if they do as often as any two rows'.
    """
    cells = ranks_of(values * (strata.max() + 1.0) + strata)
    weights = sizes / drawn
    shares = np.bincount(strata, weights) / weights.sum()
    whole, alike = (np.bincount(keys, weights)[keys] for keys in (values, cells))
    others = whole - 1 / drawn
    differing = (weights / whole @ (whole - alike)) / (weights / whole @ others)
    agreement = float(1 - differing / (1 - shares @ shares))
    return agreement, 1 + float(np.average(others, weights=weights))


def _neighbours_agree(ranks: Rows, strata: Rows) -> bool:
    """Then the column is a measurement with a true rule."""
    outcomes = strata[np.unique(ranks, return_index=True)[1]]
    by_chance = 1 - ((np.bincount(outcomes) / len(outcomes)) ** 2).sum()
    return bool((outcomes[1:] != outcomes[:-1]).mean() < by_chance / 2)
