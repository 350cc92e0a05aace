"""The DIDO loop, as in figure 1 of the 1993 paper, and its steps on a table."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import Protocol, TypeAlias, TypeVar

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.sampling import Sampler, with_near_misses
from dido_mine.learn.search import Revision, refine_thresholds, revise
from dido_mine.learn.settings import Task
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import History, Network, Rule, Stop

Problem = TypeVar("Problem")
Experience = TypeVar("Experience")
Progress: TypeAlias = Callable[[str], None]


class Learner(Protocol[Problem, Experience]):
    def choose(self) -> Problem | None:
        """Problem choice: what is most uncertain, or None if nothing is worth asking."""

    def experience(self, problem: Problem, /) -> Experience:
        """Experience generation and filtering: ask the domain, and keep what is informative."""

    def revise(self, experience: Experience, /) -> None:
        """Theory modification: conjecture and retract."""


def run_loop(learner: Learner[Problem, Experience]) -> None:
    while (problem := learner.choose()) is not None:
        learner.revise(learner.experience(problem))


class TableLearner:
    """Draws in rounds, and revises the theory until nothing is gained or the budget is spent."""

    def __init__(self, domain: TableDomain, task: Task, progress: Progress) -> None:
        self._task, self._progress, settings = task, progress, task.settings
        self.sampler, self.theory = Sampler(domain, task), Rule()
        self._is_whole = bool(domain.sizes.sum() <= task.max_rows)
        shares = settings.few_rounds if domain.n_cells > settings.max_cells else settings.rounds
        if shares is settings.few_rounds and not self._is_whole:
            self._task = replace(task, caution=settings.caution)
        self._budgets = [int(s * task.max_rows) for s in ((1,) if self._is_whole else shares)]
        self.draws: list[int] = []
        self.revisions: list[Revision] = []
        self.stop: Stop = "every row drawn" if self._is_whole else "row budget spent"

    @property
    def task(self) -> Task:
        if self._is_whole or not self.theory.exceptions:
            return self._task
        return replace(self._task, effort=self._task.effort * self._task.settings.later_effort)

    def choose(self) -> tuple[Rule, Numbers, int] | None:
        if not self._budgets:
            return None
        cells, n_rows = self.theory, self._budgets.pop(0) - sum(self.draws)
        if self.draws:
            cells = with_near_misses(self.theory, self.sampler.seen, self._task.settings)
        return cells, self.sampler.rates(cells, n_rows), n_rows

    def experience(self, problem: tuple[Rule, Numbers, int]) -> Experiences:
        self._progress("Drawing rows")
        self.draws.append(self.sampler.draw(*problem))
        return self.sampler.seen

    def revise(self, seen: Experiences) -> None:
        self._progress(f"Conjecturing and retracting on {len(seen):,} rows")
        self.revisions.append(revise(self.theory, seen, self.task, final=not self._budgets))
        self.theory = self.revisions[-1].theory
        # If the newer half of the rows has taught the theory nothing, more are unlikely to.
        rounds = zip(self.revisions, accumulate(self.draws), strict=True)
        gain = sum(revision.gain for revision, drawn in rounds if drawn > sum(self.draws) / 2)
        if len(self.draws) >= self._task.settings.min_rounds and self._budgets and gain < 1:
            self._budgets, self.stop = [], "no more gain"
            self.revisions.pop()
            self.revise(seen)


def learn_table(domain: TableDomain, task: Task, progress: Progress) -> tuple[Rule, History]:
    run_loop(learner := TableLearner(domain, task, progress))
    last = learner.revisions[-1]
    history = History(
        domain.n_rows,
        domain.n_skipped,
        tuple(learner.draws),
        learner.stop,
        rounds=tuple(revision.scores[0] for revision in learner.revisions if revision.scores),
        ladder=tuple(sorted({score.n_conditions: score for score in last.scores[::-1]}.values())),
        is_capped=last.is_capped,
    )
    return refine_thresholds(learner.theory, learner.sampler.seen, learner.task), history


def count_rules(root: Rule, domain: TableDomain, task: Task) -> Network:
    """Sum the whole table by rule. Drawn rows only estimate sizes, so a rule may be too small."""
    while True:
        network = domain.count(root, task.objective)
        sizes = task.objective.weights(network.learned)
        if not root.exceptions or sizes.min() >= task.limits.min_rows:
            return domain.with_design_effects(network, task.objective)
        smallest = list(root.walk())[sizes.argmin()]
        # A rule gains rows when the exception just before it goes.
        root = _without(root, smallest.exceptions[-1] if smallest.exceptions else smallest)


def _without(rule: Rule, retracted: Rule) -> Rule:
    kept = (_without(each, retracted) for each in rule.exceptions if each is not retracted)
    return Rule(rule.conditions, tuple(kept))
