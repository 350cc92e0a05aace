"""Rows in memory that the learner is given, and the check of them for leakage."""

import shlex
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dido_mine.rules.network import Cases, Categories, Mask, Numbers, Rows, Rule, Values

LEAKAGE_SHARE = 0.9
MIN_LEAKAGE_ROWS, MAX_LEAKAGE_ROWS = 50, 4_000
MAX_BANDS = 64
MAX_LEAKS_NAMED = 5


@dataclass(frozen=True)
class Experiences:
    cases: Cases
    strata: Rows
    """Each row's place in the objective's list of strata."""
    frequencies: Numbers
    """How many times each row happened."""
    probabilities: Numbers
    """Each row's inclusion probability: how likely it was to be drawn."""
    times: frozenset[str] = frozenset()
    """The ordered columns whose numbers are times."""
    _distinct: dict[str, Numbers] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.strata)

    def __getitem__(self, rows: Rows | Mask) -> "Experiences":
        cases = {name: values[rows] for name, values in self.cases.items()}
        return Experiences(
            cases, self.strata[rows], self.frequencies[rows], self.probabilities[rows], self.times
        )

    def __add__(self, other: "Experiences") -> "Experiences":
        return replace(
            self,
            cases={name: _join(values, other.cases[name]) for name, values in self.cases.items()},
            strata=np.append(self.strata, other.strata),
            frequencies=np.append(self.frequencies, other.frequencies),
            probabilities=np.append(self.probabilities, other.probabilities),
        )

    @cached_property
    def weights(self) -> Numbers:
        """How many of the domain's cases each row stands for."""
        return np.divide(self.frequencies, self.probabilities, dtype=np.float64)

    def distinct(self, name: str) -> Numbers:
        """An ordered column's values, each once and in order."""
        if name not in self._distinct:
            values = np.unique(np.asarray(self.cases[name], np.float64))
            self._distinct[name] = values[~np.isnan(values)]
        return self._distinct[name]

    def n_categories(self, name: str) -> int:
        """How many categories these rows have, whatever others their source declares."""
        values = self.cases[name]
        assert isinstance(values, Categories)
        return int(np.count_nonzero(np.bincount(values.codes + 1)[1:]))

    def look_up(self, root: Rule, table: Numbers) -> Numbers:
        """Each row's entry in a (rules, strata) table."""
        return table[root.route(self.cases, len(self)), self.strata]

    def tabulate(self, root: Rule, n_strata: int, *weights: Numbers) -> list[Numbers]:
        """A (rules, strata) table of the sums of each of `weights`."""
        cells = root.route(self.cases, len(self)) * n_strata + self.strata
        sums = (np.bincount(cells, each, root.n_rules * n_strata) for each in weights)
        return [table.reshape(root.n_rules, n_strata).astype(np.float64) for table in sums]


def _join(first: Values, second: Values) -> Values:
    if not isinstance(first, Categories):
        assert not isinstance(second, Categories)
        return np.append(first, second)
    assert isinstance(second, Categories)
    codes = {label: code for code, label in enumerate(dict.fromkeys(first.labels + second.labels))}
    recoded = np.array([*(codes[label] for label in second.labels), -1], np.int32)[second.codes]
    return Categories(np.append(first.codes, recoded), tuple(codes))


def leakage_notes(seen: Experiences) -> tuple[str, ...]:
    """Of columns that alone all but decide the outcome, and so may be filled in after it."""
    if len(seen) < MIN_LEAKAGE_ROWS:
        return ()
    if len(seen) > MAX_LEAKAGE_ROWS:
        seen = seen[np.random.default_rng(0).choice(len(seen), MAX_LEAKAGE_ROWS, replace=False)]
    weights = seen.weights / seen.weights.sum()
    baseline = 1 - np.bincount(seen.strata, weights).astype(np.float64)[seen.strata]
    if np.ptp(seen.strata) == 0:
        return ()
    names = [
        name
        for name, values in seen.cases.items()
        if weights @ _disagreement(_groups(values), seen.strata, weights, baseline)
        < (1 - LEAKAGE_SHARE) * (weights @ baseline)
    ]
    return tuple(
        f"{name} alone all but decides the outcome. If it is known only afterwards, "
        f"give --ignore {shlex.quote(name)}."
        for name in names[:MAX_LEAKS_NAMED]
    )


def _groups(values: Values) -> Rows:
    """Categories, or narrow bands of numbers. The missing values are group 0."""
    if isinstance(values, Categories):
        return values.codes.astype(np.intp) + 1
    ends = np.sort(values)[:: max(5, len(values) // MAX_BANDS)]
    return np.where(np.isnan(values), 0, np.searchsorted(ends, values) + 1)


def _disagreement(groups: Rows, strata: Rows, weights: Numbers, baseline: Numbers) -> Numbers:
    """For each row, the share of the others in its group that have another outcome.

    A row is no evidence for itself, or any column of unique values would seem to decide.
    """
    cells = np.unique(groups * (strata.max() + 1) + strata, return_inverse=True)[1]
    whole, alike = (np.bincount(keys, weights)[keys] for keys in (groups, cells))
    return np.divide(whole - alike, whole - weights, out=baseline.copy(), where=whole > weights)
