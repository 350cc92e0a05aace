"""What must have been tried before a theory is believed."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from dido_mine.exploration.domain import NO_EFFECT
from dido_mine.learn.explorer.coverage import Check
from dido_mine.learn.explorer.pool import Pool
from dido_mine.rules.conditions import Numbers, Rows

DOUBT = 0.02
"""The chance of having missed a rule that may be left in any one cell."""
DOUBT_OF_TRIPLES = 0.14
"""The same, on average, for three columns, in a domain that has shown no rule so narrow."""
EXPLAINED = 0.4
"""A rule is so much less likely to hide among objects that another already explains."""


class Demand(NamedTuple):
    check: Check
    prior: float
    """How likely a hidden rule of this kind is."""
    is_met_by: Callable[[Numbers], bool]


class Verification:
    """Every value in every rule, every pair of values, and most triples or all."""

    def __init__(self, pool: Pool, leaves: Rows, predicted: Rows) -> None:
        self._pool, self._leaves = pool, leaves
        shares = np.bincount(predicted) / len(pool)
        usual = shares.argmax() if shares[NO_EFFECT] < 0.25 and shares.max() > 0.5 else NO_EFFECT
        self._background = predicted == usual
        codes = pool.codes[:, : len(pool)]
        self.has_narrow_rule = any(
            (np.ptp(codes[:, leaves == leaf], axis=1) == 0).sum() >= 3 for leaf in np.unique(leaves)
        )
        self._demands = cache(self._make_demands)

    def assess(self, tried: Rows, slip: float, thorough: bool) -> tuple[bool, Numbers]:
        """Whether all demands are met, and each object's chance of showing a hidden rule."""
        is_met, promises = True, []
        for check, prior, is_met_by in self._demands(thorough):
            doubts = check.doubts(tried, slip)
            is_met &= (is_done := is_met_by(doubts))
            # Under noise every cell needs many experiments, and none can be spared for the rest.
            if slip:
                doubts = doubts * (0.1 if is_done else np.where(doubts > DOUBT, 1, 0.1))
            promises.append(prior * (1 - slip) * check.promise(doubts))
        return is_met, np.sum(promises, axis=0) * np.where(
            self._background | (slip > 0), 1, EXPLAINED
        )

    def _make_demands(self, thorough: bool) -> list[Demand]:
        def everywhere(doubts: Numbers) -> bool:
            return bool(doubts.max(initial=0) <= DOUBT)

        def mostly(doubts: Numbers) -> bool:
            # Where rules already explain every object, a narrow one is far less likely.
            return not self._background.any() or bool(doubts @ triples.weights <= DOUBT_OF_TRIPLES)

        cells = self._pool.cells
        triples = cells[3].across(self._background)
        demands = [
            Demand(cells[1].within(self._leaves), 0.3, everywhere),
            Demand(cells[2].across(self._background), 0.8, everywhere),
            Demand(triples, 0.2, everywhere if thorough else mostly),
        ]
        if thorough:
            demands.append(Demand(cells[2].within(self._leaves), 0.2, everywhere))
        return demands
