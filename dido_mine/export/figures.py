"""How well each rule holds: on the rows held out, or on the learning rows if none were."""

from dataclasses import dataclass
from math import floor, log10, sqrt

import numpy as np
from numpy.typing import NDArray

from dido_mine.network.rules import Network

_Z_95 = 1.959964


@dataclass(frozen=True)
class Share:
    """So many `hits` among so many `rows`."""

    hits: float
    rows: float

    @property
    def rate(self) -> float | None:
        return self.hits / self.rows if self.rows else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest for few rows and for rates near 0 or 1."""
        hits, misses, rows = self.hits, self.rows - self.hits, self.rows
        if not rows:
            return 0.0, 1.0
        centre = hits + _Z_95**2 / 2
        reach = _Z_95 * sqrt(hits * misses / rows + _Z_95**2 / 4)
        low, high = ((centre + side * reach) / (rows + _Z_95**2) for side in (-1, 1))
        return (low if hits else 0.0), (high if misses else 1.0)


def judged_counts(network: Network) -> NDArray[np.float64]:
    """(rules, outcomes): the rows that figures are for."""
    return network.held_out if network.held_out.any() else network.learned


def rarer_outcome(network: Network) -> int | None:
    """The place of the outcome to report, if there are just two. A tie goes to the second."""
    if len(network.outcomes) != 2:
        return None
    first, second = (network.learned + network.held_out).sum(axis=0)
    return 0 if first < second else 1


def shares(network: Network, outcome: int | None = None) -> list[Share]:
    """For each rule, the share of its rows with `outcome`: by default, the one it predicts."""
    return [
        Share(float(counts[predicted if outcome is None else outcome]), float(counts.sum()))
        for counts, predicted in zip(judged_counts(network), network.predictions, strict=True)
    ]


def accuracy(network: Network) -> float:
    return sum(share.hits for share in shares(network)) / float(judged_counts(network).sum())


def baseline(network: Network) -> tuple[int, float]:
    """The place of the commonest outcome, and the accuracy of always predicting it."""
    commonest = int(network.learned.sum(axis=0).argmax())
    totals = judged_counts(network).sum(axis=0)
    return commonest, float(totals[commonest] / totals.sum())


def percent(rate: float, digits: int = 2) -> str:
    """`rate` in percent, to `digits` digits, or more if it would otherwise pass for 100."""
    value = 100 * rate
    return f"{value:.{max(_decimals(value, digits), _decimals(100 - value, 1))}f}"


def _decimals(value: float, digits: int) -> int:
    """The decimal places that show `digits` significant digits of `value`."""
    rounded = float(f"{value:.{digits}g}")
    return min(max(0, digits - 1 - floor(log10(rounded))), 6) if rounded > 0 else 0


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def amount(rows: float) -> str:
    """A number of rows, which weights can make fractional."""
    return f"{rows:,.0f}" if rows >= 100 else f"{rows:.3g}"
