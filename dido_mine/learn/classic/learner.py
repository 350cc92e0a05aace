"""DIDO's control structure: figure 3 of the 1993 paper, whose step numbers the comments give."""

from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol

import numpy as np

from dido_mine.domains.interactive import NOTHING
from dido_mine.learn.classic.classes import ClassNetwork, Conditional
from dido_mine.learn.classic.conjectures import generalize, intersect, retract, specialize
from dido_mine.learn.classic.conversion import to_beliefs
from dido_mine.learn.classic.objects import Objects, pick
from dido_mine.learn.classic.terms import Vocabulary
from dido_mine.network.cases import Cases, Numbers
from dido_mine.network.rules import Rule

MOST_OUTCOMES = 7
"""A round ends once it has more outcomes than this."""


class Bench(Protocol):
    """What the learner needs of a `Laboratory`. A table can offer it too."""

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
        return principal != NOTHING and 2 <= n_principal < len(self.outcomes)

    @property
    def is_over(self) -> bool:
        return (
            len(self.outcomes) > MOST_OUTCOMES
            or self.permits_specialization
            or not self.conditional.is_held
            or self.conditional.estimates.is_fixated
            or not self.untried
        )


class Classic:
    def __init__(self, lab: Bench, random: np.random.Generator, curious: bool = True) -> None:
        """Unless `curious`, each round is about a random operation and a random object's class."""
        self._lab, self._random, self._curious = lab, random, curious
        self._to_replay = lab.recorded()
        self.network = ClassNetwork(Vocabulary(lab.cases, lab.n_objects, lab.times), lab.operations)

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
        operation = self._lab.operations[self._random.integers(len(self._lab.operations))]
        return self.network.deciding(operation, int(self._random.integers(self._lab.n_objects)))

    def _experiment(self, operation: str, objects: Objects) -> tuple[int, int]:
        """A random one of the objects and its outcome, from an earlier run's record if possible."""
        # Picked in any case, so that a resumed run goes on as the unbroken one would have.
        row = pick(objects, self._random)
        for place, (name, earlier, outcome) in enumerate(self._to_replay):
            if name == operation and objects >> earlier & 1:
                del self._to_replay[place]
                return earlier, outcome
        return row, self._lab.perform(operation, row)
