"""One cooling of one chain: how price and temperature fall, and how the cap is met."""

from dataclasses import dataclass

from dido_mine.learn.search.chain import Chain, Terms
from dido_mine.learn.search.prices import TYPICAL_NATS, UNFINED, Prices

STEPS = 16
LAST_HEAT = 0.1
QUENCH = (0.06, 0.02, 1e-5)
"""Heats are temperatures as shares of one condition's price."""


@dataclass(frozen=True)
class Cooling:
    markup: float
    """Prices start at this multiple. High, only the main rules form at first; low, rules can
    form that pay only when several stand together."""
    heat: float
    share: float
    """Of the search's work."""


def cool(chain: Chain, cooling: Cooling, prices: Prices, cap: int, work: float) -> None:
    def step(terms: Terms, share: float = 1.0) -> None:
        # A larger tree has more places to visit.
        chain.run(terms, share * cooling.share * work / STEPS * (chain.size / 24 + 0.2) ** 0.5)

    # At a hard cap a rule would have to go before a better one could come. So the tree may
    # overshoot for now, while prices rise until it stays near the cap.
    ceiling = cap + cap // 4 + 2
    if not chain.size:
        greedy = max(1.0, cooling.markup) * 4 * prices.per_nat
        step(Terms(price=greedy, temperature=1e-5, ceiling=ceiling), share=0.5)
    for index in range(STEPS):
        progress = index / (STEPS - 1)
        markup = cooling.markup ** max(0.0, 1 - 1.5 * progress)
        price = prices.per_nat * markup * chain.boost
        fine = prices.fine(chain.loss, chain.size) * markup
        scale = TYPICAL_NATS * price + (fine if chain.size >= UNFINED else 0.0)
        heat = cooling.heat * (LAST_HEAT / cooling.heat) ** progress
        step(Terms(price, scale * heat, UNFINED, fine, ceiling))
        change = 2 if chain.size >= ceiling else 1.2 if chain.size > cap else 1 / 1.2
        chain.boost = max(1.0, chain.boost * change)
        if index % 5 == 0 and len(chain.sample.words) > 32 and chain.size > 12:
            chain.regroup()

    pressure = scale
    while chain.size > cap:
        step(Terms(price, scale * LAST_HEAT, cap, pressure, cap), share=0.2)
        pressure *= 1.5
    for heat in QUENCH:
        step(Terms(prices.per_nat, scale * heat, UNFINED, fine, cap))
