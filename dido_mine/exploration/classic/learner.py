"""DIDO's control structure, its conjectures and retractions, and its use on a table.

The comments give the step numbers of figure 3 in the 1993 paper.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.exploration.classic.classes import (
    ClassNetwork,
    Conditional,
    Estimates,
    Intension,
    Objects,
    Vocabulary,
    pick,
    to_beliefs,
    to_rules,
)
from dido_mine.exploration.domain import NO_EFFECT, BudgetSpent
from dido_mine.learn.loop import Learned, Progress, run_loop
from dido_mine.learn.rewording import reword
from dido_mine.learn.settings import Limits, Task
from dido_mine.rules.history import History, Stop
from dido_mine.rules.network import Cases, Numbers, Rule

MAX_ROUND_LENGTH = 7
"""A round ends once it has more outcomes than this."""

MAX_CONDITIONALS = 200
"""For one operation. Without a limit, the intersections on a noisy table multiply for ever."""

ASK = "ask for the outcome"
LOOKUPS = 5_000
"""At the usual effort. Under noise the conditionals never all fixate, so something must stop."""


class Oracle(Protocol):
    """What the learner needs of a `Experimenter`. A table can offer it too."""

    operations: tuple[str, ...]
    n_objects: int
    cases: Cases
    times: frozenset[str]

    def recorded(self) -> list[tuple[str, int, int]]: ...
    def perform(self, operation: str, row: int) -> int: ...


@dataclass
class Round:
    """Experiments on one conditional. They are all that DIDO remembers, and only until it ends."""

    conditional: Conditional
    outcomes: dict[int, int] = field(default_factory=dict)
    """By row."""

    @property
    def untried(self) -> Objects:
        return self.conditional.residual & ~sum(1 << row for row in self.outcomes)

    @property
    def permits_specialization(self) -> bool:
        principal = self.conditional.estimates.principal
        n_principal = list(self.outcomes.values()).count(principal)
        return principal != NO_EFFECT and 2 <= n_principal < len(self.outcomes)

    @property
    def is_over(self) -> bool:
        return (
            len(self.outcomes) > MAX_ROUND_LENGTH
            or self.permits_specialization
            or not self.conditional.is_held
            or self.conditional.estimates.is_fixated
            or not self.untried
        )


class Classic:
    def __init__(
        self, experimenter: Oracle, random: np.random.Generator, curious: bool = True
    ) -> None:
        """Unless `curious`, each round is about a random operation and a random object's class."""
        self._experimenter, self._random, self._curious = experimenter, random, curious
        self._to_replay = experimenter.recorded()
        self.network = ClassNetwork(
            Vocabulary(experimenter.cases, experimenter.n_objects, experimenter.times),
            experimenter.operations,
        )

    def choose(self) -> Conditional | None:
        """1. The conditional of highest uncertainty, while any has some."""
        network = self.network
        doubtful = [each for each in self._conditionals() if not each.estimates.is_fixated]
        for conditional in sorted(doubtful, key=lambda each: -each.estimates.uncertainty):
            if conditional.residual:
                return conditional if self._curious else self._any_conditional()
            if conditional.above:
                network.remove(conditional)
        return None

    def experience(self, conditional: Conditional) -> Round:
        """2. A round of experiments."""
        round_ = Round(conditional)
        while True:
            row, outcome = self._experiment(conditional.operation, round_.untried)  # 2.1, 2.2
            round_.outcomes[row] = outcome
            conditional.update(outcome)  # 2.3
            retract(self.network, conditional)  # 2.4
            if round_.is_over:
                return round_

    def revise(self, round_: Round) -> None:
        """3. Conjecture. The round is then discarded, which is step 4."""
        network, conditional = self.network, round_.conditional
        if not conditional.is_held:
            return
        if conditional.estimates.is_fixated:
            generalize(network, conditional)
            intersect(network, conditional)
        elif round_.permits_specialization:
            child = specialize(network, conditional, round_.outcomes, self._random)
            if child:
                intersect(network, child)

    def beliefs(self, operation: str) -> tuple[Rule, Numbers]:
        """Ordinary rules that predict as the classes do, and their (rules, outcomes) counts."""
        return to_beliefs(self.network, operation)

    def _conditionals(self) -> list[Conditional]:
        return [each for held in self.network.conditionals.values() for each in held]

    def _any_conditional(self) -> Conditional:
        operations, n_objects = self._experimenter.operations, self._experimenter.n_objects
        operation = operations[self._random.integers(len(operations))]
        return self.network.deciding(operation, int(self._random.integers(n_objects)))

    def _experiment(self, operation: str, objects: Objects) -> tuple[int, int]:
        """A random one of the objects and its outcome, from an earlier run's record if possible."""
        # Picked in any case, so that a resumed run goes on as the unbroken one would have.
        row = pick(objects, self._random)
        for place, (name, earlier, outcome) in enumerate(self._to_replay):
            if name == operation and objects >> earlier & 1:
                del self._to_replay[place]
                return earlier, outcome
        return row, self._experimenter.perform(operation, row)


def specialize(
    network: ClassNetwork,
    parent: Conditional,
    outcomes: Mapping[int, int],
    random: np.random.Generator,
) -> Conditional | None:
    """Conjecture a subclass, by the term that best picks out the rows of the principal outcome."""
    vocabulary = network.vocabulary
    satisfied = vocabulary.satisfied(list(outcomes))
    hit = np.array([outcome == parent.estimates.principal for outcome in outcomes.values()])
    # The difference of the two frequencies, in whole numbers so that ties are exact.
    scores = np.where(hit, (~hit).sum(), -hit.sum()) @ satisfied
    if scores.max(initial=0) == 0:
        return None
    best = np.flatnonzero(scores == scores.max())
    term = vocabulary.terms[best[random.integers(len(best))]]
    intension = parent.owner.intension | vocabulary.implied(term)
    child = _conjecture(network, intension, parent.operation, parent.estimates)
    if child:
        child.estimates = max((c.estimates for c in child.shadowed), key=lambda e: e.strength)
    return child


def intersect(network: ClassNetwork, conditional: Conditional) -> None:
    """Where it and a rival claim the same objects, give those a class of their own."""
    ours, residual = conditional.estimates, conditional.residual
    for rival in list(network.conditionals[conditional.operation]):
        theirs = rival.estimates
        if ours.principal != theirs.principal and residual & rival.residual:
            both = conditional.owner.intension | rival.owner.intension
            _conjecture(network, both, conditional.operation, ours.blend(theirs))
            residual = conditional.residual


def generalize(network: ClassNetwork, fixated: Conditional) -> None:
    """Copy each unfixated conditional of the same outcome to the terms that both classes share."""
    principal = fixated.estimates.principal
    if principal == NO_EFFECT:
        return
    for other in list(network.conditionals[fixated.operation]):
        if other.estimates.principal == principal and not other.estimates.is_fixated:
            shared = fixated.owner.intension & other.owner.intension
            _conjecture(network, shared, fixated.operation, other.estimates)


def retract(network: ClassNetwork, updated: Conditional) -> None:
    """Remove the conditionals that an update has made useless: itself, or any beneath it."""
    # Never at creation, when every copy equals its original and would go at once.
    for conditional in (updated, *updated.below):
        if is_useless(conditional):
            network.remove(conditional)


def is_useless(conditional: Conditional) -> bool:
    """Whether inheritance would predict the same, and the same principal outcome no less surely."""
    if not conditional.above:
        return False
    ours = conditional.estimates
    return all(
        (theirs.expected, theirs.principal) == (ours.expected, ours.principal)
        and theirs.strength >= ours.strength
        for theirs in (other.estimates for other in conditional.shadowed)
    )


def _conjecture(
    network: ClassNetwork, intension: Intension, operation: str, estimates: Estimates
) -> Conditional | None:
    is_full = len(network.conditionals[operation]) >= MAX_CONDITIONALS
    if is_full or network.find(intension, operation):
        return None
    return network.add(intension, operation, estimates)


class TableOracle:
    """Drawn rows as objects, with one operation. The commonest outcome plays "nothing"."""

    operations: tuple[str, ...] = (ASK,)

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


def learn_classic(domain: TableDomain, task: Task, progress: Progress) -> Learned:
    """On a table, an experiment is to look up one row's outcome."""
    progress("Drawing rows")
    seen = _draw(domain, max_rows := task.row_budget(domain.schema))
    progress(f"Conjecturing and retracting on {len(seen):,} rows")
    oracle = TableOracle(_repeated(seen, max_rows), round(LOOKUPS * task.effort))
    learner = Classic(oracle, task.random, task.options.sampling == "curiosity")
    with suppress(BudgetSpent):
        run_loop(learner)
    # Rewording drops the rules that decide no row.
    root = reword(_within(task.limits, learner.network), seen)
    is_whole = domain.fits(max_rows)
    stop: Stop = "every row drawn" if is_whole else "row budget spent"
    n_drawn = round(domain.sizes.sum()) if is_whole else len(seen)
    return root, seen, History(domain.n_rows, domain.n_skipped, (n_drawn,), stop)


def _draw(domain: TableDomain, max_rows: int) -> Experiences:
    """A uniform sample, in the table's order."""
    rate = min(1.0, max_rows / domain.sizes.sum())
    draw = domain.draw(Rule(), np.full((1, len(domain.strata)), rate), stream=1)
    kept = np.argsort(draw.hashes)[: None if domain.fits(max_rows) else max_rows]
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
