"""Curiosity on a table: which rows to draw, and how much the drawn rows can be trusted."""

from dataclasses import replace

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.rewording import moved
from dido_mine.learn.settings import Settings, Task
from dido_mine.rules.conditions import Categories, Condition, Numbers, Rows, Threshold
from dido_mine.rules.network import Rule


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
        if not self._task.is_curious or n_rows >= sizes.sum():
            return np.full((root.n_rules, sizes.size), min(1, n_rows / sizes.sum()))
        hidden = 0 * sizes
        if root.exceptions:
            [sizes] = self.seen.tabulate(root, sizes.size, 1 / self.seen.probabilities)
            # Cells with no row drawn may still hide about as many as one drawn row stands for.
            hidden = (1 / self._rounds[0][1] - 1) / root.n_rules
        surprise = self._task.objective.surprise(root, sizes)
        sizes = sizes + hidden
        surprise_share = 1 - settings.uniform_share - settings.even_share
        rates = (
            settings.uniform_share / sizes.sum()
            + settings.even_share / sizes.size / np.maximum(sizes, 1)
            + surprise_share * surprise / max(1, (surprise * sizes).sum())
        )
        # Cells that are drawn whole leave part of their share to the others.
        scale = n_rows
        for _ in range(20):
            scale *= n_rows / (sizes * np.minimum(1, scale * rates)).sum()
        return scale * rates

    def draw(self, root: Rule, wanted: Numbers, n_rows: int) -> int:
        """Draw at the `wanted` rates, keep at most `n_rows` new rows, and say how many that was."""
        rates = np.minimum(1, wanted)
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


def as_evidence(seen: Experiences, theory: Rule, task: Task) -> tuple[Experiences, float]:
    """The rows to search on, and their dispersion: how far drawing inflates a residual's variance.

    Penalties rise with the dispersion. A rare stratum is drawn whole and has none, so its rows are
    made heavier to match. Otherwise the noise of the common strata would forbid its rules.
    """
    if seen.probabilities.min() == 1:
        return seen, 1.0
    objective, weights = task.objective, seen.weights
    tables = seen.tabulate(theory, len(objective.strata), weights, weights / seen.probabilities)
    whole, drawn = (objective.variances(theory, tables[0], table) + 1e-9 for table in tables)
    dispersion = float(drawn.sum() / whole.sum())
    if task.settings.reweights_rare:
        factors = np.maximum(1, dispersion * whole / drawn)
        seen = replace(seen, frequencies=seen.frequencies * factors[seen.strata])
    return seen, dispersion


def with_near_misses(root: Rule, seen: Experiences, settings: Settings) -> Rule:
    """The theory, with a wider copy after each small rule, whose rows show where its border is."""
    small = settings.small_rule * seen.weights.sum()

    def widened(rule: Rule, condition: Condition, rows: Rows) -> Condition:
        values = seen.cases[condition.column]
        if not isinstance(condition, Threshold) or isinstance(values, Categories):
            return condition
        others = Rule(tuple(other for other in rule.conditions if other is not condition))
        rows = rows[others.matching(seen.cases, rows) & np.isfinite(values[rows])]
        if not len(rows):
            return condition
        rows = rows[np.argsort(np.abs(values[rows] - condition.cut), kind="stable")]
        stand_for = 1 / seen.probabilities[rows]
        last = np.searchsorted(np.cumsum(stand_for), settings.near_misses * stand_for.max())
        cut = float(values[rows[min(last, len(rows) - 1)]])
        return moved(condition, float(np.nextafter(cut, -np.inf)) if condition.above else cut)

    def visit(rule: Rule, rows: Rows) -> Rule:
        exceptions = []
        for exception in rule.exceptions:
            taken = exception.matching(seen.cases, rows)
            inside, rows = rows[taken], rows[~taken]
            if seen.weights[inside].sum() > small:
                exceptions.append(visit(exception, inside))
                continue
            wider = tuple(widened(exception, test, rows) for test in exception.conditions)
            exceptions += [exception] if wider == exception.conditions else [exception, Rule(wider)]
        return replace(rule, exceptions=tuple(exceptions))

    return visit(root, np.arange(len(seen)))
