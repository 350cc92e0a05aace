"""What a domain gives the learner: objects, and what happened to each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dido_mine.network.cases import Cases, Categories, Mask, Numbers, Rows, Values
from dido_mine.network.rules import Rule


@dataclass(frozen=True)
class Experiences:
    cases: Cases
    outcomes: Rows
    """Each row's place in the domain's list of outcomes."""
    frequencies: Numbers
    """How many times each row happened."""
    chances: Numbers
    """How likely each row was to be drawn."""
    times: frozenset[str] = frozenset()
    """The ordered columns whose numbers are times."""

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: Rows | Mask) -> "Experiences":
        cases = {name: values[rows] for name, values in self.cases.items()}
        return Experiences(
            cases, self.outcomes[rows], self.frequencies[rows], self.chances[rows], self.times
        )

    def __add__(self, other: "Experiences") -> "Experiences":
        return replace(
            self,
            cases={name: _join(values, other.cases[name]) for name, values in self.cases.items()},
            outcomes=np.append(self.outcomes, other.outcomes),
            frequencies=np.append(self.frequencies, other.frequencies),
            chances=np.append(self.chances, other.chances),
        )

    @cached_property
    def weights(self) -> Numbers:
        """How many of the domain's cases each row stands for."""
        return np.divide(self.frequencies, self.chances, dtype=np.float64)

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

    @cached_property
    def _distinct(self) -> dict[str, Numbers]:
        return {}

    def cells(self, root: Rule, n_outcomes: int) -> Rows:
        """Each row's place in a flattened (rules, outcomes) table."""
        return root.route(self.cases, len(self)) * n_outcomes + self.outcomes


def tabulate(cells: Rows, weights: Numbers, n_rules: int, n_outcomes: int) -> Numbers:
    sums = np.bincount(cells, weights, n_rules * n_outcomes)
    return sums.reshape(n_rules, n_outcomes).astype(np.float64)


def _join(first: Values, second: Values) -> Values:
    if not isinstance(first, Categories):
        assert not isinstance(second, Categories)
        return np.append(first, second)
    assert isinstance(second, Categories)
    codes = {label: code for code, label in enumerate(dict.fromkeys(first.labels + second.labels))}
    recoded = np.array([*(codes[label] for label in second.labels), -1], np.int32)[second.codes]
    return Categories(np.append(first.codes, recoded), tuple(codes))
