"""Theory modification: a greedy start, then annealed conjecture and retraction.

Two chains run side by side and the better goes on. They are the same two on any number of cores.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from dido_mine.domains.experience import Experiences, tabulate
from dido_mine.learn.chain import Chain, Terms
from dido_mine.learn.cooling import Cooling, cool
from dido_mine.learn.encoding import encode
from dido_mine.learn.kernels.layout import Sample, Tree
from dido_mine.learn.pockets import with_pockets
from dido_mine.learn.prices import TYPICAL_NATS, Prices
from dido_mine.learn.scales import Bins
from dido_mine.learn.trees import blank_tree, to_rule, to_tree
from dido_mine.learn.wording import reword
from dido_mine.network.cases import Numbers
from dido_mine.network.rules import Rule, estimate_rates

WORK = 1.5e7
"""For a table of 10,000 cells. Work is counted in words tested, never in seconds."""
NO_CAP = 10**9

EXPLORE = Cooling(markup=3.0, heat=0.4, share=0.5), Cooling(markup=0.35, heat=0.4, share=0.5)
REFINE = Cooling(markup=1.5, heat=0.25, share=0.5), Cooling(markup=0.7, heat=0.25, share=0.5)
PERFECT = Cooling(markup=1.0, heat=0.5, share=0.3), Cooling(markup=2.0, heat=0.3, share=0.3)

MOST_ATTEMPTS = 4
NEARLY_EXACT = 0.7
"""A tree is nearly exact when its loss is below this share of its cost."""


@dataclass(frozen=True)
class Goal:
    stakes: Numbers
    """What missing each outcome costs, at most 1."""
    cap: int | None
    effort: float
    random: np.random.Generator


def revise(theory: Rule, seen: Experiences, goal: Goal) -> tuple[Rule, float]:
    """A better theory of `seen`, and how much better, in prices of one condition."""
    encoding, sample = encode(seen, goal.stakes, theory)
    if not encoding.names or goal.cap == 0:
        return Rule(), 0.0
    search = Search(sample, goal, _dispersion(theory, seen, len(goal.stakes)))
    start = search.chain(sample, to_tree(theory, encoding, len(goal.stakes)))
    best = search.refine(start) if theory.exceptions else search.from_scratch(start)
    best = search.perfect(best)
    before, after = search.prices.totals([start, best])
    gain = (before - after) / (TYPICAL_NATS * search.prices.per_nat)
    return reword(to_rule(best.tree, encoding), seen), gain


def sharpen(theory: Rule, seen: Experiences, goal: Goal) -> Rule:
    """Move thresholds off the bins' edges, by cutting ever more finely round them."""
    dispersion = _dispersion(theory, seen, len(goal.stakes))
    tested = {name: values for name, values in seen.cases.items() if name in theory.columns}
    seen = replace(seen, cases=tested)
    for _ in range(2):
        encoding, sample = encode(seen, goal.stakes, theory)
        if all(scale.complete for scale in encoding.scales if isinstance(scale, Bins)):
            break
        search = Search(sample, goal, dispersion)
        chain = search.chain(sample, to_tree(theory, encoding, len(goal.stakes)))
        terms = Terms(price=search.prices.per_nat / 3, temperature=1e-5, ceiling=chain.size)
        chain.run(terms, search.work / 12)
        theory = reword(to_rule(chain.tree, encoding), seen)
    return theory


class Search:
    def __init__(self, sample: Sample, goal: Goal, dispersion: float) -> None:
        self._random = goal.random
        self._cap = NO_CAP if goal.cap is None else goal.cap
        n_cells = np.count_nonzero(sample.weights) * len(sample.columns)
        self.work = goal.effort * WORK * (n_cells / 10_000) ** 0.35
        blank = self.chain(sample, blank_tree(2, len(goal.stakes)))
        self.prices = Prices(blank.loss, dispersion)

    def chain(self, sample: Sample, tree: Tree, boost: float = 1.0) -> Chain:
        return Chain(sample, tree, int(self._random.integers(2**63)), boost)

    def from_scratch(self, start: Chain) -> Chain:
        """Explore and refine. A small, clean theory may be one of many: then try again."""
        best = self.refine(self._race(start, EXPLORE, self.prices, self._cap))
        for _ in range(MOST_ATTEMPTS - 1):
            if best.loss >= 2 * best.cost or best.size > 64:
                break
            other = self.refine(self._race(start, EXPLORE, self.prices, self._cap))
            if abs(other.loss - best.loss) < 1 and abs(other.cost - best.cost) < 1:
                break
            best = self.prices.cheapest(best, other)
        return best

    def refine(self, chain: Chain) -> Chain:
        seeded = self.chain(chain.sample, with_pockets(chain, self._random), chain.boost)
        return self.prices.cheapest(chain, self._race(seeded, REFINE, self.prices, self._cap))

    def perfect(self, chain: Chain) -> Chain:
        """Where rules explain nearly all, a surprise is more likely an exception than noise."""
        if not 1 < chain.loss < NEARLY_EXACT * chain.cost or chain.boost > 1:
            return chain
        prices = replace(self.prices, discount=0.35)
        cap = min(self._cap, chain.size + chain.size // 4 + 2)
        return prices.cheapest(chain, self._race(chain, PERFECT, prices, cap))

    def _race(self, start: Chain, coolings: tuple[Cooling, ...], prices: Prices, cap: int) -> Chain:
        chains = [self.chain(start.sample, start.tree, start.boost) for _ in coolings]
        with ThreadPoolExecutor(len(chains)) as pool:
            try:
                runs = [
                    pool.submit(cool, chain, cooling, prices, cap, self.work)
                    for chain, cooling in zip(chains, coolings, strict=True)
                ]
                for run in runs:
                    run.result()
            except BaseException:
                for chain in chains:
                    chain.interrupted = True
                raise
        return prices.cheapest(*chains)


def _dispersion(theory: Rule, seen: Experiences, n_outcomes: int) -> float:
    """How much drawing inflates the variance of a sum of residuals: 1 if every row was drawn."""
    if seen.chances.min() == 1:
        return 1.0
    cells = seen.cells(theory, n_outcomes)
    rates = estimate_rates(theory, tabulate(cells, seen.weights, theory.n_rules, n_outcomes))
    squares = seen.weights * (1 - rates.flat[cells]) ** 2
    return float((squares / seen.chances).sum() / squares.sum()) if squares.any() else 1.0
