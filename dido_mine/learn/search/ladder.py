"""Quick networks of other sizes, to show what fewer or more conditions would give."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace

import numpy as np

from dido_mine.learn.kernels.loss import MIN_WEIGHT
from dido_mine.learn.search.chain import Chain
from dido_mine.learn.search.cooling import Cooling, cool
from dido_mine.learn.search.limits import NO_LIMIT
from dido_mine.learn.search.stages import Search
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import Standing

BRIEFLY = Cooling(markup=1.0, heat=0.15, share=0.03, n_steps=3)


def other_sizes(search: Search, best: Chain) -> list[Chain]:
    """About a quarter, a half and twice the size. They leave the search's own luck untouched."""
    if not best.size:
        return []
    limits = replace(search.limits, rules=NO_LIMIT)
    # The larger one pays no fine, and then keeps only what luck cannot explain.
    prices = replace(search.prices, blank_loss=0.0)

    def resized(caps: list[int]) -> list[Chain]:
        own, chains = deepcopy(search), [best]
        for cap in filter(None, caps):
            chain = own.chain(best.sample, chains[-1].tree)
            share = BRIEFLY.share * (1 if cap < best.size else 3)
            cool(
                chain,
                replace(BRIEFLY, share=share),
                prices,
                replace(limits, conditions=cap),
                own.work,
            )
            chains.append(own.audit(chain) if cap > best.size else chain)
        return chains[1:]

    with ThreadPoolExecutor(2) as pool:
        smaller, larger = pool.map(resized, ([best.size // 2, best.size // 4], [2 * best.size]))
    return smaller + larger


def standing(chain: Chain, totals: Numbers) -> Standing:
    """How a chain does on the learning rows, whose weight for each outcome is `totals`."""
    counts = chain.tree.counts.clip(0)
    counts = counts[counts.sum(axis=1) > MIN_WEIGHT]
    # This undoes the emphasis on rare outcomes.
    shares = counts * totals / totals.sum() / counts.sum(axis=0).clip(MIN_WEIGHT)
    rates = shares / shares.sum(axis=1, keepdims=True)
    return Standing(
        n_conditions=chain.size,
        n_rules=len(counts),
        accuracy=min(1.0, float(shares.max(axis=1).sum())),
        uncertainty=abs(float((shares * np.log2(rates.clip(1e-300))).sum())),
    )
