"""The published algorithm on a table: an experiment is to look up one row's outcome."""

from contextlib import suppress

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.exploration.classic.classes import ClassNetwork, Conditional, to_rules
from dido_mine.exploration.classic.learner import Classic
from dido_mine.exploration.domain import NO_EFFECT, BudgetSpent
from dido_mine.learn.loop import Progress, run_loop
from dido_mine.learn.rewording import reword
from dido_mine.learn.settings import Limits, Task
from dido_mine.rules.network import History, Rule, Stop

ASK = "ask for the outcome"
LOOKUPS = 5_000
"""At the usual effort. Under noise the conditionals never all fixate, so something must stop."""


class TableOracle:
    """Drawn rows as objects, with one operation. The commonest outcome plays "nothing"."""

    operations = (ASK,)

    def __init__(self, seen: Experiences, n_lookups: int) -> None:
        self.cases, self.times, self.n_objects = seen.cases, seen.times, len(seen)
        commonest = np.bincount(seen.strata).argmax()
        self._codes = np.where(seen.strata == commonest, NO_EFFECT, seen.strata + 1)
        self._n_left = n_lookups

    def recorded(self) -> list[tuple[str, int, int]]:
        return []

    def perform(self, operation: str, row: int) -> int:
        if not self._n_left:
            raise BudgetSpent
        self._n_left -= 1
        return int(self._codes[row])


def learn_classic(domain: TableDomain, task: Task, progress: Progress) -> tuple[Rule, History]:
    progress("Drawing rows")
    seen = _draw(domain, task.max_rows)
    progress(f"Conjecturing and retracting on {len(seen):,} rows")
    oracle = TableOracle(_repeated(seen, task.max_rows), round(LOOKUPS * task.effort))
    learner = Classic(oracle, task.random, task.is_curious)
    with suppress(BudgetSpent):
        run_loop(learner)
    # Rewording drops the rules that decide no row.
    root = reword(_within(task.limits, learner.network), seen)
    stop: Stop = "every row drawn" if len(seen) == domain.sizes.sum() else "row budget spent"
    return root, History(domain.n_rows, domain.n_skipped, (len(seen),), stop)


def _draw(domain: TableDomain, max_rows: int) -> Experiences:
    """A uniform sample, in the table's order."""
    rate = min(1.0, max_rows / domain.sizes.sum())
    draw = domain.draw(Rule(), np.full((1, len(domain.strata)), rate), stream=1)
    kept = np.argsort(draw.hashes)[:max_rows]
    return draw.experiences[kept[np.argsort(draw.positions[kept])]]


def _repeated(seen: Experiences, max_rows: int) -> Experiences:
    """Each row about as often as its weight says, since DIDO picks objects evenly."""
    ends = seen.frequencies.cumsum()
    n_objects = int(np.clip(round(ends[-1]), len(seen), max_rows))
    return seen[np.searchsorted(ends, (np.arange(n_objects) + 0.5) * ends[-1] / n_objects)]


def _within(limits: Limits, network: ClassNetwork) -> Rule:
    """The rules of as many conditionals as the limits allow, from those that decide most rows."""
    order, left = network.precedence(ASK), network.vocabulary.everything
    decided: dict[Conditional, int] = {}
    for conditional in order[:-1]:
        decided[conditional] = (left & conditional.owner.members).bit_count()
        left &= ~conditional.owner.members

    root, kept = Rule(), {order[-1]}
    for conditional in sorted(filter(decided.get, decided), key=lambda each: -decided[each]):
        wanted = kept | {conditional}
        larger, _ = to_rules([each for each in order if each in wanted], network.vocabulary)
        if limits.allow(larger):
            root, kept = larger, wanted
    return root
