"""Curiosity on a table: where to draw next, and which of the rows there are worth keeping."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from dido_mine.data.experiences import Experiences, tabulate
from dido_mine.data.table import TableDomain
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import Rule, estimate_rates

Sampling: TypeAlias = Literal["curiosity", "uniform"]

FLOOR = 0.12
"""The share of a draw that ignores the theory, in case the theory is confidently wrong."""
RARITY = 0.3
"""The share that is split evenly between (rule, outcome) cells, so that small ones come whole."""


def curious_appetite(root: Rule, sizes: Numbers, hidden: Numbers, n_rows: float) -> Numbers:
    """The rate at which to draw each (rule, outcome) cell of `sizes`, for about `n_rows` in all.

    A row's surprise is 1 less the rate that its rule gives its outcome. Summed over a rule, that
    is the rule's uncertainty (its Gini impurity), which so sets the rule's share of the draw.
    """
    surprise = 1 - estimate_rates(root, sizes)
    sizes = sizes + hidden
    appetite = (
        FLOOR / sizes.sum()
        + RARITY / sizes.size / np.maximum(sizes, 1)
        + (1 - FLOOR - RARITY) * surprise / max(1, (surprise * sizes).sum())
    )
    # Cells that are drawn whole leave part of their share to the others.
    scale = n_rows
    for _ in range(20):
        scale *= n_rows / (sizes * np.minimum(1, scale * appetite)).sum()
    return scale * appetite


class Sampler:
    """The rows drawn so far. Each knows its chance of being drawn in at least one round."""

    def __init__(self, domain: TableDomain, sampling: Sampling) -> None:
        self._domain, self._sampling = domain, sampling
        self._rounds: list[tuple[Rule, Numbers]] = []
        self._positions = np.empty(0, np.intp)
        self.seen: Experiences

    def appetite(self, root: Rule, n_rows: int) -> Numbers:
        """Problem choice: the rate at which to draw from each (rule, outcome) cell."""
        sizes = self._domain.sizes[None]
        if self._sampling == "uniform" or n_rows >= sizes.sum():
            return np.full((root.n_rules, sizes.size), min(1, n_rows / sizes.sum()))
        hidden = 0 * sizes
        if root.exceptions:
            cells = self.seen.cells(root, sizes.size)
            sizes = tabulate(cells, 1 / self.seen.probabilities, root.n_rules, sizes.size)
            # Cells with no row drawn may still hide about as many as one drawn row stands for.
            hidden = (1 / self._rounds[0][1] - 1) / root.n_rules
        return curious_appetite(root, sizes, hidden, n_rows)

    def draw(self, root: Rule, appetite: Numbers, n_rows: int) -> int:
        """Draw with that appetite, keep at most `n_rows` new rows, and say how many that was."""
        n_outcomes, rates = appetite.shape[1], np.minimum(1, appetite)
        draw = self._domain.draw(root, rates, stream=len(self._rounds) + 1)
        fresh = np.flatnonzero(~np.isin(draw.positions, self._positions))
        if len(fresh) > n_rows:
            # Scaling the appetite down drops the rows that only just won their lot.
            margins = (draw.hashes / appetite.flat[draw.experiences.cells(root, n_outcomes)])[fresh]
            limit = np.partition(margins, n_rows)[n_rows]
            fresh, rates = fresh[margins < limit], np.minimum(1, appetite * limit)

        seen = draw.experiences if len(fresh) == len(draw.hashes) else draw.experiences[fresh]
        missed = np.ones(len(seen))
        for earlier, its_rates in self._rounds:
            missed *= 1 - its_rates.flat[seen.cells(earlier, n_outcomes)]
        seen = replace(seen, probabilities=1 - missed)
        if self._rounds:
            seen = self.seen + seen
        now = rates.flat[seen.cells(root, n_outcomes)]
        self.seen = replace(seen, probabilities=seen.probabilities + now * (1 - seen.probabilities))
        self._rounds.append((root, rates))
        self._positions = np.append(self._positions, draw.positions[fresh])
        return len(fresh)
