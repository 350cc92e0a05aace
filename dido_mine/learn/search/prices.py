"""What a condition must earn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dido_mine.learn.search.chain import Chain

PER_ERROR = 2.0
"""The loss for a wrong prediction, in nats."""
PER_NAT = 2.05
"""Loss to be saved for each nat that it takes to name a condition."""
TYPICAL_NATS = 5

UNFINED = 12
"""So many conditions are easily read, and need only be real."""
ELASTICITY = 0.2
"""Beyond that, 10% more conditions must lower the loss by up to about 1%..."""
HIGHEST_FINE = 70
"""...but a saving this large is worth a condition on any table, so that rare pockets are kept."""

PER_DISPERSION, FINE_PER_DISPERSION = 1.5, 9
"""How much PER_NAT and HIGHEST_FINE rise as drawing makes the loss noisier."""


@dataclass(frozen=True)
class Prices:
    blank_loss: float
    """The loss with no rules. Zero waives the fine."""
    dispersion: float
    """How many times noisier the loss is for being estimated from drawn rows."""
    discount: float = 1.0

    @property
    def per_nat(self) -> float:
        return (PER_NAT + PER_DISPERSION * (self.dispersion - 1)) * self.discount

    def size_penalty(self, loss: float, size: float) -> float:
        """The extra price of each condition past UNFINED. Without it, size grows with the rows."""
        left = min(1.0, loss / self.blank_loss) if self.blank_loss else 0.0
        # Where little can be explained, a small share of the loss is already a finding. Where
        # nearly all can be, the table is one of many true rules.
        elasticity = ELASTICITY * math.sqrt(1 - left) * left
        highest = HIGHEST_FINE + FINE_PER_DISPERSION * (self.dispersion - 1)
        return min(elasticity * loss / max(size, UNFINED), highest)

    def totals(self, chains: Sequence[Chain]) -> list[float]:
        """Loss plus prices. The fine depends on the tree, so all are judged at one between them."""
        loss = sum(chain.loss for chain in chains) / len(chains)
        size_penalty = self.size_penalty(
            loss, math.prod(chain.size for chain in chains) ** (1 / len(chains))
        )
        return [
            chain.loss + self.per_nat * chain.length + size_penalty * max(0, chain.size - UNFINED)
            for chain in chains
        ]

    def cheapest(self, *chains: Chain) -> Chain:
        totals = self.totals(chains)
        return chains[totals.index(min(totals))]
