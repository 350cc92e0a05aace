"""The stages of a search: a greedy start, then annealed conjecture and retraction.

Two chains run side by side and the better goes on. They are the same two on any number of cores.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from dido_mine.learn.kernels.layout import TOP, Sample, Tree
from dido_mine.learn.search.chain import Chain, Penalties, Pressure
from dido_mine.learn.search.cooling import Cooling, cool
from dido_mine.learn.search.limits import Limits
from dido_mine.learn.search.pockets import Test, suspected_pockets, with_rule
from dido_mine.learn.search.prices import Prices
from dido_mine.learn.search.trees import blank_tree
from dido_mine.rules.conditions import Numbers

WORK = 1.2e7
"""For a table of 10,000 cells. Work is counted in words tested, never in seconds."""

EXPLORE = Cooling(markup=3.0, heat=0.4, share=0.5), Cooling(markup=0.35, heat=0.4, share=0.5)
REFINE = Cooling(markup=1.5, heat=0.25, share=0.35), Cooling(markup=0.7, heat=0.25, share=0.35)
PROBE = Cooling(markup=0.5, heat=0.1, share=0.15), Cooling(markup=0.2, heat=0.1, share=0.15)
PERFECT = Cooling(markup=1.0, heat=0.5, share=0.3), Cooling(markup=2.0, heat=0.3, share=0.3)

PROMISING = 0.3
"""The share of its price that a pocket must pay before it has been shaped."""
DISCOUNT = 0.29
BEYOND_DOUBT = 2.0
"""Nats by which a whole theory must beat having none, after paying its cost."""

MAX_ATTEMPTS = 12
CELLS_FOR_ATTEMPTS = 85_000
"""A table that fits into this several times can afford as many attempts."""
NEARLY_EXACT = 1.4
"""A tree is nearly exact when its loss is below this share of its cost."""


@dataclass(frozen=True)
class Goal:
    costs: Numbers
    """What missing each outcome costs, at most 1."""
    limits: Limits
    effort: float
    random: np.random.Generator
    wants_ladder: bool = False
    caution: float = 1.0
    """How many times the noise of drawing a rule must outweigh in the audit."""


class Search:
    def __init__(self, sample: Sample, goal: Goal, dispersion: float) -> None:
        self._random = goal.random
        self.limits, self._caution = goal.limits, goal.caution
        n_cells = int(np.count_nonzero(sample.weights)) * len(sample.columns)
        self.work = goal.effort * WORK * (n_cells / 10_000) ** 0.35
        self._n_attempts = min(MAX_ATTEMPTS, CELLS_FOR_ATTEMPTS // n_cells)
        blank = self.chain(sample, blank_tree(2, len(goal.costs)))
        self.prices = Prices(blank.loss, dispersion)

    def chain(self, sample: Sample, tree: Tree, like: Chain | None = None) -> Chain:
        chain = Chain(sample, tree, int(self._random.integers(2**63)), self.limits)
        chain.pressure = like.pressure if like else Pressure()
        return chain

    def from_scratch(self, start: Chain) -> Chain:
        """Explore and refine. A small, clean theory may be one of many: then try again."""
        if self.prices.dispersion > 1:
            # Found first, a rare outcome's pocket is one rule and not a piece under every other.
            start = self.probe(self.probe(start))
        best = self.refine(self.race(start, EXPLORE, self.prices, self.limits))
        for attempt in range(1, self._n_attempts):
            if best.loss >= (4 if attempt == 1 else 2) * best.length:
                break
            other = self.refine(self.race(start, EXPLORE, self.prices, self.limits))
            if other.loss + best.loss < 1 and abs(other.length - best.length) < 1:
                break
            best = self.prices.cheapest(best, other)
        return best

    def refine(self, chain: Chain) -> Chain:
        return self.prices.cheapest(chain, self.race(chain, REFINE, self.prices, self.limits))

    def probe(self, chain: Chain) -> Chain:
        """Conjecture pockets, and give the search a moment to shape or retract them."""

        def profit(tests: list[Test], node: int) -> float:
            trial = self.chain(chain.sample, with_rule(chain.tree, tests, node))
            if trial.depth > self.limits.conditions_per_rule:
                return 0.0
            penalty = self.prices.per_nat * (trial.length - chain.length)
            return chain.loss - trial.loss - PROMISING * penalty

        tree = start = chain.tree
        for tests, leaf in suspected_pockets(chain, self._random):
            # At the top a rule takes the whole pocket, but also rows that other rules explain.
            if node := next((node for node in (TOP, leaf) if profit(tests, node) > 0), None):
                tree = with_rule(tree, tests, node)
        if tree is start:
            return chain
        seeded = self.chain(chain.sample, tree, chain)
        return self.prices.cheapest(chain, self.race(seeded, PROBE, self.prices, self.limits))

    def audit(self, chain: Chain) -> Chain:
        """Retract what luck could have made: whatever does not repay its cost in log loss alone."""
        sample, penalty = chain.sample, 1 + self._caution * (self.prices.dispersion - 1)
        plain = sample._replace(costs=0 * sample.costs)
        audited = self.chain(plain, chain.tree)
        audited.run(replace(holding(chain, penalty), retracting=True), self.work / 16)
        blank = self.chain(plain, blank_tree(2, len(sample.costs)))
        if blank.loss - audited.loss < penalty * (audited.length + BEYOND_DOUBT):
            audited = blank
        return self.chain(sample, audited.tree, chain)

    def perfect(self, chain: Chain) -> Chain:
        """Where rules explain nearly all, a surprise is more likely an exception than noise."""
        if not 1 < chain.loss < NEARLY_EXACT * chain.length or max(chain.pressure) > 1:
            return chain
        prices = replace(self.prices, discount=DISCOUNT)
        cap = min(self.limits.conditions, chain.size + chain.size // 3 + 2)
        limits = replace(self.limits, conditions=cap)
        for _ in range(max(1, self._n_attempts // 3)):
            chain = prices.cheapest(chain, self.race(chain, PERFECT, prices, limits))
        return chain

    def race(
        self, start: Chain, coolings: tuple[Cooling, ...], prices: Prices, limits: Limits
    ) -> Chain:
        chains = [self.chain(start.sample, start.tree, start) for _ in coolings]
        with ThreadPoolExecutor(len(chains)) as pool:
            try:
                runs = [
                    pool.submit(cool, chain, cooling, prices, limits, self.work)
                    for chain, cooling in zip(chains, coolings, strict=True)
                ]
                for run in runs:
                    run.result()
            except BaseException:
                for chain in chains:
                    chain.interrupted = True
                raise
        return prices.cheapest(*chains)


def holding(chain: Chain, penalty: float) -> Penalties:
    """Terms on which a chain only improves, and grows no larger."""
    return Penalties(penalty, 1e-5, max_size=chain.size, max_splits=chain.n_rules - 1)
