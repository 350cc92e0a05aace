"""A figure among some rows, and how far chance could have moved it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from math import exp, hypot, lgamma, sqrt
from typing import Any, ClassVar, Self

import numpy as np

from dido_mine.formatting import amount, percent
from dido_mine.rules.network import Numbers

N_BATCHES = 256
"""Groups of rows are hashed into this many batches, whose rates scatter as the groups' do. So one
small aggregate gives a design effect, however many groups there are."""
Z_95 = 1.959964
_MAX_TESTED_ROWS = 1e9
"""Weights can claim more, at which the exact test would lose its precision and its speed."""


@dataclass(frozen=True)
class Estimate(ABC):
    """A `total` among so many `rows`. A subclass knows how it varies and how it is written."""

    total: float
    rows: float
    design_effect: float = 1.0
    """How many of the rows tell as much as one independent row."""
    SCALE: ClassVar[float] = 1
    UNIT: ClassVar[str] = ""

    @property
    def value(self) -> float | None:
        return self.total / self.rows if self.rows else None

    @property
    def effective_rows(self) -> float:
        return self.rows / self.design_effect

    @property
    @abstractmethod
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""

    @abstractmethod
    def p_value(self, other: Self) -> float:
        """Of a two-sided test that both have one true value."""

    @abstractmethod
    def margin(self, baseline: float) -> float:
        """The least change that matters, given the same figure among all the rows."""

    def is_within(self, margin: float, other: Self) -> bool:
        """Whether the two cannot differ by `margin`, by Newcombe's interval of the difference."""
        (low, high), (other_low, other_high) = self.interval, other.interval
        value, other_value = self.value or 0.0, other.value or 0.0
        fall = value - other_value + hypot(high - value, other_value - other_low)
        rise = other_value - value + hypot(value - low, other_high - other_value)
        return max(fall, rise) < margin

    @abstractmethod
    def digits(self, value: float) -> str:
        """A value or a limit as it is printed, without its unit."""

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """The figures under their keys in JSON."""

    def without(self, part: Self) -> Self:
        total, rows = max(0.0, self.total - part.total), max(0.0, self.rows - part.rows)
        return replace(self, total=total, rows=rows)

    def cells(self) -> dict[str, str]:
        """The figures as printed, under the keys of `Summary.headings`."""
        value = self.value
        return {
            "rows": amount(self.rows),
            "total": amount(self.total),
            "value": "-" if value is None else self.digits(value) + self.UNIT,
            "range": "-" if value is None else "-".join(map(self.digits, self.interval)),
        }


class Proportion(Estimate):
    """The total is the number of rows that have some outcome."""

    SCALE, UNIT = 100, "%"

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, which stays honest for few rows and for rates near 0 or 1."""
        if not self.rows:
            return 0.0, 1.0
        hits, rows = self.total / self.design_effect, self.effective_rows
        misses = max(0.0, rows - hits)
        centre = hits + Z_95**2 / 2
        reach = Z_95 * sqrt(hits * misses / rows + Z_95**2 / 4)
        low, high = ((centre + side * reach) / (rows + Z_95**2) for side in (-1, 1))
        return (low if hits else 0.0), (high if misses else 1.0)

    def p_value(self, other: Self) -> float:
        """Fisher's exact test: twice the smaller tail."""
        (a, b), (c, d) = self._hits_and_misses(), other._hits_and_misses()
        if a * d > b * c:
            a, b, c, d = c, d, a, b
        margins = sum(lgamma(n + 1) for n in (a + b, c + d, a + c, b + d))
        term = tail = exp(margins - sum(lgamma(n + 1) for n in (a, b, c, d, a + b + c + d)))
        while term > 1e-9 * tail:
            term *= a * d / ((b + 1) * (c + 1))
            a, b, c, d, tail = a - 1, b + 1, c + 1, d - 1, tail + term
        return min(1.0, 2 * tail)

    def margin(self, baseline: float) -> float:
        """Ten points, or the doubling of a rare outcome's rate."""
        return min(0.1, max(min(rate, 1 - rate) for rate in (self.value or 0.0, baseline)))

    def digits(self, value: float) -> str:
        return percent(value)

    def record(self) -> dict[str, Any]:
        return {"rows": self.rows, "cases": self.total, **self.named("rate")}

    def named(self, name: str) -> dict[str, float | None]:
        low, high = self.interval
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}

    def _hits_and_misses(self) -> tuple[int, int]:
        rate, rows = self.value or 0.0, min(self.effective_rows, _MAX_TESTED_ROWS)
        return round(rate * rows), round((1 - rate) * rows)


def t_ratio(n_cases: float) -> float:
    """Student's 97.5% point over the normal one, nearly."""
    return 1 + 1.21 / (n_cases - 1) + 2.2 / (n_cases - 1) ** 2


def unit_weight(batches: Numbers) -> float:
    """The weight of the unit that an average row belongs to, told from the batches' weights."""
    return float(batches.var(ddof=1) / batches.mean()) if batches.any() else 1.0


def proportion_design_effect(hits: Numbers, rows: Numbers, heaviest_unit: float) -> float:
    """How much more a rate scatters between batches than it would if rows were independent.

    `heaviest_unit` is the `unit_weight` of whichever outcome has the highest.
    """
    total, n_filled = rows.sum(), np.count_nonzero(rows)
    if n_filled < 2:
        return max(1.0, float(total))
    rate = hits.sum() / total
    if not 0 < rate < 1:
        # No scatter to measure, so assume the worst: a group's rows are all one case.
        return max(1.0, unit_weight(rows), heaviest_unit)
    scatter = ((hits - rate * rows) ** 2).sum() * n_filled / (n_filled - 1)
    # Few batches measure it roughly. This is Korn and Graubard's remedy.
    margin = t_ratio(float(n_filled)) ** 2
    # So do few cases of the rarer side, each of which may have been copied many times.
    n_rarer = min(int(np.count_nonzero(side)) for side in (hits, rows - hits))
    margin = margin * (1 + 1 / max(1, n_rarer))
    return float(np.clip(margin * scatter / (total * rate * (1 - rate)), 1.0, max(1.0, total)))
