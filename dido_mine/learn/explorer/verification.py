"""What must have been tried before a theory is believed."""

from typing import NamedTuple

import numpy as np

from dido_mine.domains.interactive import NOTHING
from dido_mine.learn.explorer.coverage import Check
from dido_mine.learn.explorer.pool import Pool
from dido_mine.network.cases import Numbers, Rows

DOUBT = 0.02
"""The chance of having missed a rule that may be left in any one cell."""
DOUBT_OF_TRIPLES = 0.17
"""The same, on average, for three columns, in a domain that has shown no rule so narrow."""


class Demand(NamedTuple):
    check: Check
    prior: float
    """How likely a hidden rule of this kind is."""
    is_strict: bool


class Verification:
    """Every value in every rule, every pair of values, and most triples or all."""

    def __init__(self, pool: Pool, leaves: Rows, predicted: Rows) -> None:
        shares = np.bincount(predicted) / len(pool)
        usual = shares.argmax() if shares[NOTHING] < 0.25 and shares.max() > 0.5 else NOTHING
        background, codes, cells = predicted == usual, pool.codes[:, : len(pool)], pool.cells
        # One narrow rule makes others likely, and is the only evidence that there could be any.
        is_deep = any(
            (np.ptp(codes[:, leaves == leaf], axis=1) == 0).sum() >= 3 for leaf in np.unique(leaves)
        )
        self._demands = [
            Demand(cells[1].within(leaves), 0.5, is_strict=True),
            Demand(cells[2].across(background), 0.5, is_strict=True),
            Demand(cells[3].across(background), 0.2, is_strict=is_deep),
        ]
        if is_deep:
            self._demands.append(Demand(cells[2].within(leaves), 0.2, is_strict=True))

    def assess(self, tried: Rows, slip: float) -> tuple[bool, Numbers]:
        """Whether all demands are met, and each object's chance of showing a hidden rule."""
        is_met, promises = True, []
        for check, prior, is_strict in self._demands:
            doubts = check.doubts(tried, slip)
            is_met &= (
                doubts.max() <= DOUBT if is_strict else doubts @ check.weights <= DOUBT_OF_TRIPLES
            )
            promises.append(prior * (1 - slip) * check.promise(doubts))
        return is_met, np.sum(promises, axis=0)
