"""DIDO's control structure, and the conjectures and retractions that change its theory.

The comments give the step numbers of figure 3 in the 1993 paper.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol

import numpy as np

from dido_mine.exploration.classic.classes import ClassNetwork, Conditional, Estimates, to_beliefs
from dido_mine.exploration.classic.terms import Intension, Objects, Vocabulary, pick
from dido_mine.exploration.domain import NO_EFFECT
from dido_mine.rules.conditions import Cases, Numbers
from dido_mine.rules.network import Rule

MAX_ROUND_LENGTH = 7
"""A round ends once it has more outcomes than this."""

MAX_CONDITIONALS = 200
"""For one operation. Without a limit, the intersections on a noisy table multiply for ever."""


class Oracle(Protocol):
    """What the learner needs of a `Experimenter`. A table can offer it too."""

    @property
    def operations(self) -> tuple[str, ...]: ...
    @property
    def n_objects(self) -> int: ...
    @property
    def cases(self) -> Cases: ...
    @property
    def times(self) -> Collection[str]: ...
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

    @property
    def uncertainty(self) -> float:
        """Figure 4b: the mean over the conditionals that have objects to speak of, in bits."""
        return fmean(each.estimates.uncertainty for each in self._conditionals() if each.residual)

    def _conditionals(self) -> list[Conditional]:
        return [each for held in self.network.conditionals.values() for each in held]

    def _any_conditional(self) -> Conditional:
        operation = self._experimenter.operations[
            self._random.integers(len(self._experimenter.operations))
        ]
        return self.network.deciding(
            operation, int(self._random.integers(self._experimenter.n_objects))
        )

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
