"""A rate among some rows, and how far chance could have moved it."""

from dataclasses import dataclass
from math import exp, lgamma, sqrt

_Z_95 = 1.959964
_MAX_ROWS = 1e9
"""Weights can claim more, at which the exact test would lose its precision and its speed."""


@dataclass(frozen=True)
class Share:
    """So many `hits` among so many `rows`."""

    hits: float
    rows: float
    inflation: float = 1.0
    """How many of the rows are worth one independent row: more than 1 under groups or weights."""

    @property
    def rate(self) -> float | None:
        return self.hits / self.rows if self.rows else None

    @property
    def worth(self) -> float:
        """The number of independent rows that would tell as much."""
        return self.rows / self.inflation

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest for few rows and for rates near 0 or 1."""
        if not self.rows:
            return 0.0, 1.0
        hits, rows = self.hits / self.inflation, self.worth
        misses = max(0.0, rows - hits)
        centre = hits + _Z_95**2 / 2
        reach = _Z_95 * sqrt(hits * misses / rows + _Z_95**2 / 4)
        low, high = ((centre + side * reach) / (rows + _Z_95**2) for side in (-1, 1))
        return (low if hits else 0.0), (high if misses else 1.0)


def p_value(one: Share, other: Share) -> float:
    """Fisher's exact test that two shares have one rate: twice the smaller tail."""
    (a, b), (c, d) = _whole(one), _whole(other)
    if a * d > b * c:
        a, b, c, d = c, d, a, b
    margins = sum(lgamma(n + 1) for n in (a + b, c + d, a + c, b + d))
    term = tail = exp(margins - sum(lgamma(n + 1) for n in (a, b, c, d, a + b + c + d)))
    while term > 1e-9 * tail:
        term *= a * d / ((b + 1) * (c + 1))
        a, b, c, d, tail = a - 1, b + 1, c + 1, d - 1, tail + term
    return min(1.0, 2 * tail)


def _whole(share: Share) -> tuple[int, int]:
    """The hits and misses among the independent rows that a share is worth."""
    rate, rows = share.rate or 0.0, min(share.worth, _MAX_ROWS)
    return round(rate * rows), round((1 - rate) * rows)
