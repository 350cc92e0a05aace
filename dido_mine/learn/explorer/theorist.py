"""The search of tables, at the scale of a few hundred experiments: a best tree and its rivals."""

import numpy as np

from dido_mine.learn.annealing import Acceptance, Chain
from dido_mine.learn.encoding import blank_tree, pack
from dido_mine.learn.explorer.pool import Pool
from dido_mine.learn.kernels.layout import Tree
from dido_mine.objectives.classes import ClassLoss
from dido_mine.rules.conditions import Rows

EXACT_PRICE = 0.2
"""So low that the simplest tree without an error wins."""
NOISY_PRICE = 1.1
"""About a nat of log loss for a nat of description: the most probable tree wins."""

COOLING = ((2.5, 1.0), (1.5, 0.9), (1.0, 0.75), (1.0, 0.45), (1.0, 1e-4))
"""Each step's markup of the price, and its temperature as a share of that price."""
WORK, RIVAL_WORK = 12_000, 5_000
N_RIVALS, RIVAL_HEAT = 6, 0.9
NO_CEILING = 10**6


class Theorist:
    """Explains one set of experiments: places in the pool, each with its outcome."""

    def __init__(
        self, pool: Pool, tried: Rows, outcomes: Rows, noisy: bool, random: np.random.Generator
    ) -> None:
        keys, repeats = np.unique(outcomes * len(pool) + tried, return_counts=True)
        outcomes, rows = np.divmod(keys, len(pool))
        self._n_outcomes = outcomes.max() + 1
        loss = ClassLoss(np.zeros(self._n_outcomes))
        columns = pool.encoding.columns
        self._sample = pack(pool.codes, rows, outcomes, repeats.astype(float), columns, loss)
        self._noisy, self._random = noisy, random
        self._price = NOISY_PRICE if noisy else EXACT_PRICE
        self._work = WORK * (1 + len(tried) / 40)
        self._is_plain = outcomes.min() == outcomes.max() or not len(columns)

    def explain(self, start: Tree, n_attempts: int) -> list[Tree]:
        """The best tree that is found from `start` and from nothing, then some plausible rivals."""
        if self._is_plain:
            return [self._chain(blank_tree(2, 1)).tree]
        best = self._chain(start)
        for tree in [start, blank_tree(2, 1)] * n_attempts:
            chain = self._chain(tree)
            for markup, heat in COOLING:
                # Under noise true rules barely pay, so the search starts cheap and not dear.
                self._run(chain, markup**-0.5 if self._noisy else markup, heat, self._work)
            best = self._better(best, chain)
        wanderer, rivals = self._chain(best.tree), []
        for _ in range(N_RIVALS):
            self._run(wanderer, 1.0, RIVAL_HEAT, RIVAL_WORK)
            rivals.append(Tree(*(array.copy() for array in wanderer.tree)))
            if self._better(best, wanderer) is wanderer:
                best = self._chain(wanderer.tree)
        return [best.tree, *rivals]

    def _chain(self, tree: Tree) -> Chain:
        counts = np.zeros((len(tree.nodes), self._n_outcomes))
        return Chain(self._sample, tree._replace(counts=counts), int(self._random.integers(2**63)))

    def _run(self, chain: Chain, markup: float, heat: float, work: float) -> None:
        penalty = self._price * markup
        chain.run(Acceptance(penalty, penalty * heat, max_size=NO_CEILING), work)

    def _better(self, best: Chain, other: Chain) -> Chain:
        gain = best.loss - other.loss + self._price * (best.length - other.length)
        return other if gain > 1e-6 else best
