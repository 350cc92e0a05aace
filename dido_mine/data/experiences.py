"""Rows in memory that the learner is given."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from dido_mine.rules.network import Cases, Categories, Mask, Numbers, Rows, Rule, Values
from dido_mine.rules.schema import Column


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
    groups: Numbers | None = None
    """A hash of each row's group, if there are groups. NaN for a row without one."""
    outcomes: Numbers | None = None
    """Where strata are bands: a number that tells rows with different outcomes apart."""
    units: Numbers | None = None
    """How many independent cases each row holds, where that is not its frequency."""
    table_weights: Numbers | None = None
    """How much of the table each row stands for, where `weights` count evidence instead."""
    _distinct: dict[str, Numbers] = field(default_factory=dict)
    """Shared with every copy that has the same rows."""

    @classmethod
    def unanswered(cls, cases: Cases, n_rows: int, columns: Iterable[Column]) -> Experiences:
        times = frozenset(column.name for column in columns if column.kind == "time")
        return cls(cases, np.zeros(n_rows, np.intp), np.ones(n_rows), np.ones(n_rows), times)

    def __len__(self) -> int:
        return len(self.strata)

    def __getitem__(self, rows: Rows | Mask) -> Experiences:
        cases = {name: values[rows] for name, values in self.cases.items()}
        return replace(
            self, cases=cases, _distinct={}, **{n: each[rows] for n, each in self._arrays.items()}
        )

    def __add__(self, other: Experiences) -> Experiences:
        cases = {name: _join(values, other.cases[name]) for name, values in self.cases.items()}
        arrays: Any = {n: np.append(each, other._arrays[n]) for n, each in self._arrays.items()}
        return replace(self, cases=cases, _distinct={}, **arrays)

    @property
    def _arrays(self) -> dict[str, Any]:
        names = [
            "strata",
            "frequencies",
            "probabilities",
            "groups",
            "outcomes",
            "units",
            "table_weights",
        ]
        return {name: each for name in names if (each := getattr(self, name)) is not None}

    @property
    def n_cases(self) -> Numbers:
        """How many independent cases each row holds."""
        return self.frequencies if self.units is None else self.units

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
