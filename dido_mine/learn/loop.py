"""The DIDO loop of figure 1 in the 1993 paper, and its steps on a table."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import Protocol

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.evidence import as_evidence, shrinkage
from dido_mine.learn.kernels.layout import ANY_VALUE
from dido_mine.learn.sampling import Sampler, row_budgets
from dido_mine.learn.search import Revision, refine_thresholds, revise
from dido_mine.learn.settings import Task
from dido_mine.learn.tidying import tidied
from dido_mine.rules.history import History, Stop
from dido_mine.rules.network import Categories, Network, Rule

type Progress = Callable[[str], None]
type Learned = tuple[Rule, Experiences, History]
"""Rules, the rows that they were learned from, and how."""


class Learner[Problem, Experience](Protocol):
    def choose(self) -> Problem | None:
        """Problem choice: what is most uncertain, or None if nothing is worth asking."""

    def experience(self, problem: Problem, /) -> Experience:
        """Experience generation and filtering: ask the domain, and keep what is informative."""

    def revise(self, experience: Experience, /) -> None:
        """Theory modification: conjecture and retract."""


def run_loop[Problem, Experience](learner: Learner[Problem, Experience]) -> None:
    while (problem := learner.choose()) is not None:
        learner.revise(learner.experience(problem))


class TableLearner:
    """Draws in rounds, and revises the theory until nothing is gained or the budget is spent."""

    def __init__(self, domain: TableDomain, task: Task, progress: Progress) -> None:
        self._domain, self._task, self._progress = domain, task, progress
        self.sampler, self.theory = Sampler(domain, task), task.given
        self._is_whole = domain.fits(task.row_budget(domain.schema))
        self._budgets = row_budgets(domain, task)
        self.draws: list[int] = []
        self.revisions: list[Revision] = []
        self.stop: Stop = "every row drawn" if self._is_whole else "row budget spent"

    @property
    def task(self) -> Task:
        if self._is_whole or self.theory == self._task.given:
            return self._task
        return replace(self._task, effort=self._task.effort * self._task.settings.later_effort)

    def choose(self) -> int | None:
        """How many rows to draw next. The sampler chooses which."""
        return self._budgets.pop(0) - sum(self.draws) if self._budgets else None

    def experience(self, n_rows: int) -> Experiences:
        self._progress("Drawing rows")
        n_drawn = self.sampler.draw(self.theory, n_rows)
        # A table in memory gives its copies as one row.
        self.draws.append(round(self._domain.sizes.sum()) if self._is_whole else n_drawn)
        self.seen = self._domain.merged(self.sampler.seen)
        return self.seen

    def revise(self, seen: Experiences) -> None:
        self._progress(f"Conjecturing and retracting on {len(seen):,} rows")
        afresh = not self.revisions and not self._task.objective.ARE_CLASSES
        if afresh:
            self.theory = _rough_rules(self.theory, seen, self._task)
        elif self._is_whole and needs_residuals(seen):
            self.theory = revise(self.theory, seen, self.task, final=False).theory
        task = self._task if afresh else self.task
        self.revisions.append(
            revise(self.theory, seen, task, final=not self._budgets, afresh=afresh)
        )
        self.theory = self.revisions[-1].theory
        # If the newer half of the rows has taught the theory nothing, more are unlikely to.
        rounds = zip(self.revisions, accumulate(self.draws), strict=True)
        gain = sum(revision.gain for revision, drawn in rounds if drawn > sum(self.draws) / 2)
        if len(self.draws) >= self._task.settings.min_rounds and self._budgets and gain < 1:
            self._budgets, self.stop = [], "no more gain"
            self.revisions.pop()
            self.revise(seen)


def _rough_rules(theory: Rule, seen: Experiences, task: Task) -> Rule:
    """A number's noise is measured around some rules, and each better measure allows finer ones."""
    quick = replace(task, effort=task.effort * task.settings.noise_effort)
    for _ in range(task.settings.noise_rounds):
        theory = revise(theory, seen, quick, final=False).theory
    return theory


def revised_fully(seen: Experiences, task: Task) -> Rule:
    """Finished rules for rows that are all at hand, and each a case."""
    afresh = not task.objective.ARE_CLASSES
    root = _rough_rules(Rule(), seen, task) if afresh else Rule()
    root = revise(root, seen, task, final=True, afresh=afresh).theory
    evidence = as_evidence(seen, root, task)
    [totals] = evidence.counts(Rule())
    return tidied(refine_thresholds(root, evidence, task), evidence, task, totals)


def needs_residuals(seen: Experiences) -> bool:
    """Whether first rules would help to judge the groups, or to choose the categories to code."""
    sizes = (len(values.labels) for values in seen.cases.values() if isinstance(values, Categories))
    return seen.groups is not None or max(sizes, default=0) > ANY_VALUE


def learn_table(domain: TableDomain, task: Task, progress: Progress) -> Learned:
    run_loop(learner := TableLearner(domain, task, progress))
    last, seen = learner.revisions[-1], learner.seen
    history = History(
        domain.n_rows,
        domain.n_skipped,
        tuple(learner.draws),
        learner.stop,
        rounds=tuple(revision.scores[0] for revision in learner.revisions if revision.scores),
        ladder=tuple(sorted({score.n_conditions: score for score in last.scores[::-1]}.values())),
        is_capped=last.is_capped,
    )
    evidence = as_evidence(seen, learner.theory, task)
    root = refine_thresholds(learner.theory, evidence, learner.task)
    return tidied(root, evidence, task, domain.weights), seen, history


def count_rules(root: Rule, seen: Experiences, domain: TableDomain, task: Task) -> Network:
    """Sum the whole table by rule. Drawn rows only estimate sizes, so a rule may be too small."""
    while True:
        network = domain.count(root, task.objective)
        rules = list(root.walk())
        is_fixed = [
            (r.is_given or r is root) and all(e.is_given for e in r.exceptions) for r in rules
        ]
        sizes = np.where(is_fixed, np.inf, task.objective.weights(network.learned))
        if sizes.min() >= max(task.limits.min_rows, 1e-300):
            break
        smallest = rules[sizes.argmin()]
        # A rule gains rows when the exception just before it goes.
        root = _without(root, smallest.exceptions[-1] if smallest.exceptions else smallest)
    if task.options.method == "classic":
        return network
    return replace(network, shrinkage=shrinkage(root, as_evidence(seen, root, task), task))


def _without(rule: Rule, retracted: Rule) -> Rule:
    kept = (_without(each, retracted) for each in rule.exceptions if each is not retracted)
    return replace(rule, exceptions=tuple(kept))
