"""One cooling of one chain: how price and temperature fall, and how the caps are met."""

from dataclasses import dataclass, replace

from dido_mine.learn.search.chain import Chain, Penalties, Pressure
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
    def step(penalties: Penalties, share: float = 1.0) -> None:
        # A larger tree has more places to visit.
        scale = (chain.size / 24 + 0.2) ** 0.5
        chain.run(penalties, share * cooling.share * work / cooling.n_steps * scale)

    # At a hard cap a rule would have to go before a better one could come. So the tree may
    # overshoot for now, while prices rise until it stays near the cap.
    loose = Penalties(
        free_size=UNFINED, max_size=_slack(limits.conditions), max_splits=_slack(limits.rules) - 1
    )
    if not chain.size:
        greedy = max(1.0, cooling.markup) * 4 * prices.per_nat
        step(replace(loose, penalty=greedy, temperature=1e-5), share=0.5)
    for index in range(cooling.n_steps):
        progress = index / (cooling.n_steps - 1)
        markup = cooling.markup ** max(0.0, 1 - 1.5 * progress)
        penalty = prices.per_nat * markup * chain.pressure.on_conditions
        size_penalty = prices.size_penalty(chain.loss, chain.size) * markup
        rule_penalty = TYPICAL_NATS * prices.per_nat * (chain.pressure.on_rules - 1)
        scale = TYPICAL_NATS * penalty + size_penalty * (chain.size >= UNFINED) + rule_penalty / 2
        heat = cooling.heat * (LAST_HEAT / cooling.heat) ** progress
        penalties = replace(
            loose, penalty=penalty, size_penalty=size_penalty, rule_penalty=rule_penalty
        )
        step(replace(penalties, temperature=scale * heat))
        chain.pressure = Pressure(
            _adjusted(chain.pressure.on_conditions, chain.size, limits.conditions),
            _adjusted(chain.pressure.on_rules, chain.n_rules, limits.rules),
        )
        if index % 5 == 0 and len(chain.sample.words) > 32 and chain.size > 12:
            chain.regroup()

    tight = Penalties(
        prices.per_nat, 0.0, UNFINED, size_penalty, limits.conditions, 0.0, limits.rules - 1
    )
    squeeze, penalties = scale, replace(tight, penalty=penalty, temperature=scale * LAST_HEAT)
    while chain.size > limits.conditions or chain.n_rules > limits.rules:
        if chain.n_rules > limits.rules:
            step(replace(penalties, rule_penalty=squeeze), share=0.2)
        else:
            step(replace(penalties, free_size=limits.conditions, size_penalty=squeeze), share=0.2)
        squeeze *= 1.5
    for heat in QUENCH:
        step(replace(tight, temperature=scale * heat))


def _slack(cap: int) -> int:
    return cap + cap // 4 + 2


def _adjusted(pressure: float, size: int, cap: int) -> float:
    return max(1.0, pressure * (2 if size >= _slack(cap) else 1.2 if size > cap else 1 / 1.2))
