"""What a sheet's columns hold, by which to tell its records from its other rows."""

import re
from collections import Counter
from collections.abc import Sequence
from math import isclose

from dido_connectors.spelling import MISSING, is_number

MIN_RECORDS = 8
"""Fewer rows do not show what a column holds."""
MAX_SUMMED = 16
_DATE = re.compile(r"\d{1,4}[-/. ]?(\d\d?|[A-Za-z]{3,9})[-/. ]?\d{2,4}\b.*")


class Contents:
    """What one column holds in the first rows."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.counts = Counter(cell for cell in cells if cell.lower() not in MISSING)
        n_filled, n_lone = self.counts.total(), sum(n == 1 for n in self.counts.values())
        n_measured = sum(n for cell, n in self.counts.items() if _is_measured(cell))
        self.is_full = len(cells) >= MIN_RECORDS and all(cells[:-3])
        self.is_measured = n_measured >= 0.75 * max(n_filled, MIN_RECORDS / 2)
        self._is_closed = n_filled >= max(MIN_RECORDS, 4 * len(self.counts)) and n_lone < 3

    def fit(self, cell: str) -> int:
        """1 if the cell is like the others, -1 if it is unlike them, and 0 if nothing tells."""
        if cell.lower() in MISSING:
            return 0
        if self.is_measured:
            return 1 if _is_measured(cell) else -any(map(str.isalpha, cell))
        return 1 if self.counts[cell] > 1 else -self._is_closed


class Sums:
    """The running sums of the records' numbers, which show a row of totals for what it is."""

    def __init__(self, columns: Sequence[Contents]) -> None:
        self._places = [n for n, column in enumerate(columns) if column.is_measured][-MAX_SUMMED:]
        self._sums, self._n_terms = [0.0] * len(self._places), [0] * len(self._places)
        self._largest = [0.0] * len(self._places)
        self._starts = [self._sums]
        """The sums as they stood at the start, and at the latest totals."""
        self.waiting: list[list[str]] = []

    def add_waiting(self) -> None:
        columns = [[_amount(cells[n]) for cells in self.waiting] for n in self._places]
        self._sums = [old + sum(new) for old, new in zip(self._sums, columns, strict=True)]
        self._n_terms = [n + sum(map(bool, c)) for n, c in zip(self._n_terms, columns, strict=True)]
        self._largest = [max([old, *new]) for old, new in zip(self._largest, columns, strict=True)]
        self.waiting.clear()

    def are_in(self, cells: Sequence[str], min_terms: int) -> bool:
        """Whether most of a row's numbers are the sums since the start, or since some total."""
        given = self._numbers(cells)
        for start in self._starts:
            sums = [
                k for k, x in given.items() if isclose(x, self._sums[k] - start[k], rel_tol=1e-3)
            ]
            # A small whole number may equal a sum by chance.
            sure = (k for k in sums if abs(given[k]) >= 10 or given[k] % 1)
            if 2 * len(sums) > len(given) and any(self._n_terms[k] >= min_terms for k in sure):
                self._starts[1:] = [*self._starts[1:][-50:], self._sums]
                return True
        return False

    def are_exceeded(self, cells: Sequence[str]) -> list[bool]:
        """For each of a row's numbers, whether it is well above that of every record so far."""
        return [x > 1.5 * self._largest[k] for k, x in self._numbers(cells).items()]

    def _numbers(self, cells: Sequence[str]) -> dict[int, float]:
        self.add_waiting()
        given = {k: _amount(cells[n]) for k, n in enumerate(self._places) if cells[n : n + 1]}
        return {k: amount for k, amount in given.items() if amount}


def _is_measured(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or is_number(cell) or bool(_DATE.fullmatch(cell))


def _amount(cell: str) -> float:
    """A cell's number, in whichever spelling is likeliest, or else 0."""
    try:
        return number if abs(number := float(cell)) < 1e300 else 0.0
    except ValueError:
        found = re.fullmatch(r"(\W*)(\d[\d., ]*?)(?:[.,](\d\d?))?\W*", cell)
    sign = -1 if found and set(found[1]) & set("-(") else 1
    return sign * float(re.sub(r"\D", "", found[2]) + f".{found[3] or 0}") if found else 0.0
