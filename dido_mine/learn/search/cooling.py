"""One cooling of one chain: how price and temperature fall, and how the caps are met."""

from dataclasses import dataclass, replace

from dido_mine.learn.search.chain import Chain, Pressure, Terms
from dido_mine.learn.search.limits import Limits
from dido_mine.learn.search.prices import TYPICAL_NATS, UNFINED, Prices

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
    n_steps: int = 16


def cool(chain: Chain, cooling: Cooling, prices: Prices, limits: Limits, work: float) -> None:
    def step(terms: Terms, share: float = 1.0) -> None:
        # A larger tree has more places to visit.
        scale = (chain.size / 24 + 0.2) ** 0.5
        chain.run(terms, share * cooling.share * work / cooling.n_steps * scale)

    # At a hard cap a rule would have to go before a better one could come. So the tree may
    # overshoot for now, while prices rise until it stays near the cap.
    loose = Terms(
        allowed=UNFINED, ceiling=_slack(limits.conditions), split_ceiling=_slack(limits.rules) - 1
    )
    if not chain.size:
        greedy = max(1.0, cooling.markup) * 4 * prices.per_nat
        step(replace(loose, price=greedy, temperature=1e-5), share=0.5)
    for index in range(cooling.n_steps):
        progress = index / (cooling.n_steps - 1)
        markup = cooling.markup ** max(0.0, 1 - 1.5 * progress)
        price = prices.per_nat * markup * chain.pressure.on_conditions
        fine = prices.fine(chain.loss, chain.size) * markup
        split_fine = TYPICAL_NATS * prices.per_nat * (chain.pressure.on_rules - 1)
        scale = TYPICAL_NATS * price + fine * (chain.size >= UNFINED) + split_fine / 2
        heat = cooling.heat * (LAST_HEAT / cooling.heat) ** progress
        terms = replace(loose, price=price, fine=fine, split_fine=split_fine)
        step(replace(terms, temperature=scale * heat))
        chain.pressure = Pressure(
            _adjusted(chain.pressure.on_conditions, chain.size, limits.conditions),
            _adjusted(chain.pressure.on_rules, chain.n_rules, limits.rules),
        )
        if index % 5 == 0 and len(chain.sample.words) > 32 and chain.size > 12:
            chain.regroup()

    tight = Terms(prices.per_nat, 0.0, UNFINED, fine, limits.conditions, 0.0, limits.rules - 1)
    squeeze, terms = scale, replace(tight, price=price, temperature=scale * LAST_HEAT)
    while chain.size > limits.conditions or chain.n_rules > limits.rules:
        if chain.n_rules > limits.rules:
            step(replace(terms, split_fine=squeeze), share=0.2)
        else:
            step(replace(terms, allowed=limits.conditions, fine=squeeze), share=0.2)
        squeeze *= 1.5
    for heat in QUENCH:
        step(replace(tight, temperature=scale * heat))


def _slack(cap: int) -> int:
    return cap + cap // 4 + 2


def _adjusted(pressure: float, size: int, cap: int) -> float:
    return max(1.0, pressure * (2 if size >= _slack(cap) else 1.2 if size > cap else 1 / 1.2))
