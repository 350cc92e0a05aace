"""Sets of values as bits, so that overlap and implication are each one operation on integers.

The conditions of a network cut each column into cells whose values no condition tells apart.
"""

from math import inf, nan

import numpy as np

from dido_mine.rules.conditions import Categories, Condition, OneOf, Threshold, Values
from dido_mine.rules.network import Rule


class Cells:
    """One bit for each cell of each column that the rules test."""

    def __init__(self, root: Rule) -> None:
        by_column: dict[str, list[Condition]] = {}
        for rule in root.walk():
            for test in rule.conditions:
                by_column.setdefault(test.column, []).append(test)
        self._samples = {column: _samples(tests) for column, tests in by_column.items()}
        self._starts: dict[str, int] = {}
        self._found: dict[Condition, int] = {}
        self.of_column: dict[str, int] = {}
        # A spare bit, so that no columns at all differs from a contradiction.
        self.all = 1
        for column, samples in self._samples.items():
            self._starts[column] = start = self.all.bit_length()
            self.of_column[column] = ((1 << len(samples)) - 1) << start
            self.all |= self.of_column[column]

    def matching(self, test: Condition) -> int:
        if (found := self._found.get(test)) is None:
            bits = np.packbits(test.matches(self._samples[test.column]), bitorder="little")
            found = int.from_bytes(bits.data, "little") << self._starts[test.column]
            self._found[test] = found
        return found

    def missing(self, column: str) -> int:
        return 1 << self._starts[column]


def _samples(tests: list[Condition]) -> Values:
    """A value from each cell of one column, the missing one first."""
    lists = [test.labels for test in tests if isinstance(test, OneOf)]
    labels = tuple(dict.fromkeys(label for each in lists for label in each))
    if not lists:
        return np.array([nan, *{test.cut for test in tests if isinstance(test, Threshold)}, inf])
    # NaN is in no list, so it stands for every unseen category. Booleans have none.
    labels = (False, True) if labels and isinstance(labels[0], bool) else (*labels, nan)
    return Categories(np.arange(-1, len(labels), dtype=np.int32), labels)
