"""Drawing a table's rows by curiosity. It needs no kernels, and so can start while they load."""

from dataclasses import replace

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.settings import Task
from dido_mine.rules.network import Numbers, Rule


class Sampler:
    """The rows drawn so far. Each knows its probability of being drawn in at least one round."""

    def __init__(self, domain: TableDomain, task: Task) -> None:
        self._domain, self._task = domain, task
        self._rounds: list[tuple[Rule, Numbers]] = []
        self._positions = np.empty(0, np.intp)
        self.seen: Experiences

    def rates(self, root: Rule, n_rows: int) -> Numbers:
        """The sampling rate of each (rule, stratum) cell, for about `n_rows` in all.

        A rate of 1 or more takes the whole cell.
        """
        sizes, settings = self._domain.sizes[None], self._task.settings
        if self._task.options.sampling == "uniform" or n_rows >= sizes.sum():
            return np.full((root.n_rules, sizes.size), min(1, n_rows / sizes.sum()))
        if root.exceptions and not self._rounds:
            return np.repeat(self.rates(Rule(), n_rows), root.n_rules, axis=0)
        if root.exceptions:
            [sizes] = self.seen.tabulate(root, sizes.size, 1 / self.seen.probabilities)
        surprise = self._task.objective.surprise(root, sizes)
        surprise_share = 1 - settings.uniform_share - settings.even_share
        rates = (
            settings.uniform_share / sizes.sum()
            + settings.even_share / sizes.size / np.maximum(sizes, 1)
            + surprise_share * surprise / max(1, (surprise * sizes).sum())
        )
        # Cells that are drawn whole leave part of their share to the others.
        scale: float = n_rows
        for _ in range(20):
            scale *= n_rows / (sizes * np.minimum(1, scale * rates)).sum()
        return scale * rates

    def draw(self, root: Rule, n_rows: int) -> int:
        """Draw at most `n_rows` new rows, mostly where `root` is unsure, and say how many."""
        rates = np.minimum(1, wanted := self.rates(root, n_rows))
        draw = self._domain.draw(root, rates, stream=len(self._rounds) + 1)
        fresh = np.flatnonzero(~np.isin(draw.positions, self._positions))
        if len(fresh) > n_rows:
            # Scaling the rates down drops the rows whose hashes were only just low enough.
            ratios = (draw.hashes / draw.experiences.look_up(root, wanted))[fresh]
            limit = np.partition(ratios, n_rows)[n_rows]
            fresh, rates = fresh[ratios < limit], np.minimum(1, wanted * limit)

        seen = draw.experiences if len(fresh) == len(draw.hashes) else draw.experiences[fresh]
        missed = np.ones(len(seen))
        for earlier, its_rates in self._rounds:
            missed *= 1 - seen.look_up(earlier, its_rates)
        seen = replace(seen, probabilities=1 - missed)
        if self._rounds:
            seen = self.seen + seen
        before, now = seen.probabilities, seen.look_up(root, rates)
        self.seen = replace(seen, probabilities=before + now * (1 - before))
        self._rounds.append((root, rates))
        self._positions = np.append(self._positions, draw.positions[fresh])
        return len(fresh)


def row_budgets(domain: TableDomain, task: Task) -> list[int]:
    """The rows that are drawn by the end of each round."""
    settings, max_rows = task.settings, task.row_budget(domain.schema)
    if domain.fits(max_rows):
        return [domain.n_usable]
    shares = settings.few_rounds if domain.n_cells > settings.max_cells else settings.rounds
    return [int(share * max_rows) for share in (shares if task.limits.conditions else shares[:1])]


def first_sample(domain: TableDomain, task: Task) -> Experiences:
    """The rows of the first round."""
    sampler = Sampler(domain, task)
    sampler.draw(task.given, row_budgets(domain, task)[0])
    return domain.merged(sampler.seen)
