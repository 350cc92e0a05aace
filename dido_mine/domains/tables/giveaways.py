"""Columns that alone all but decide the outcome, and so may have been filled in after it."""

import shlex

import numpy as np

from dido_mine.domains.experience import Experiences
from dido_mine.network.cases import Categories, Numbers, Rows, Values

EXPLAINED = 0.9
FEWEST_ROWS, MOST_ROWS = 50, 4_000
MOST_BANDS = 64
MOST_NAMED = 5


def giveaway_notes(seen: Experiences) -> tuple[str, ...]:
    if len(seen) < FEWEST_ROWS:
        return ()
    if len(seen) > MOST_ROWS:
        seen = seen[np.random.default_rng(0).choice(len(seen), MOST_ROWS, replace=False)]
    weights = seen.weights / seen.weights.sum()
    blind = 1 - np.bincount(seen.outcomes, weights).astype(np.float64)[seen.outcomes]
    if np.ptp(seen.outcomes) == 0:
        return ()
    names = [
        name
        for name, values in seen.cases.items()
        if weights @ _surprise(_groups(values), seen.outcomes, weights, blind)
        < (1 - EXPLAINED) * (weights @ blind)
    ]
    return tuple(
        f"{name} alone all but decides the outcome. If it is known only afterwards, "
        f"give --ignore {shlex.quote(name)}."
        for name in names[:MOST_NAMED]
    )


def _groups(values: Values) -> Rows:
    """Categories, or narrow bands of numbers. The missing values are group 0."""
    if isinstance(values, Categories):
        return values.codes.astype(np.intp) + 1
    ends = np.sort(values)[:: max(5, len(values) // MOST_BANDS)]
    return np.where(np.isnan(values), 0, np.searchsorted(ends, values) + 1)


def _surprise(groups: Rows, outcomes: Rows, weights: Numbers, blind: Numbers) -> Numbers:
    """For each row, the share of the others in its group that have another outcome.

    A row is no evidence for itself, or any column of unique values would seem to decide.
    """
    cells = np.unique(groups * (outcomes.max() + 1) + outcomes, return_inverse=True)[1]
    whole, alike = (np.bincount(keys, weights)[keys] for keys in (groups, cells))
    return np.divide(whole - alike, whole - weights, out=blind.copy(), where=whole > weights)
