"""From classes with several parents to ordinary rules, each of which has one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dido_mine.learn.classic.classes import Class, ClassNetwork, Conditional
from dido_mine.learn.classic.estimates import DUMMY
from dido_mine.learn.classic.terms import Intension, Vocabulary
from dido_mine.network.cases import Numbers
from dido_mine.network.rules import Rule, estimate_rates


@dataclass
class _Nest:
    conditional: Conditional
    exceptions: list["_Nest"] = field(default_factory=list)

    def put_first(self, conditional: Conditional) -> None:
        """Let it decide before all that are here, from as deep as it can: that repeats least."""
        for exception in self.exceptions:
            if exception.conditional in conditional.above:
                return exception.put_first(conditional)
            if not _are_disjoint(exception.conditional.owner, conditional.owner):
                break
        return self.exceptions.insert(0, _Nest(conditional))

    def walk(self) -> Iterator[Conditional]:
        for exception in self.exceptions:
            yield from exception.walk()
        yield self.conditional

    def rule(self, vocabulary: Vocabulary, given: Intension) -> Rule:
        owner = self.conditional.owner
        return Rule(
            tuple(vocabulary.conditions[term] for term in owner.terms if term not in given),
            tuple(exception.rule(vocabulary, owner.intension) for exception in self.exceptions),
        )


def to_rules(
    order: Sequence[Conditional], vocabulary: Vocabulary
) -> tuple[Rule, list[Conditional]]:
    """Rules in which the first match in `order` decides, and the conditional behind each."""
    nest = _Nest(order[-1])
    for conditional in reversed(order[:-1]):
        nest.put_first(conditional)
    return nest.rule(vocabulary, frozenset()), list(nest.walk())


def to_beliefs(network: ClassNetwork, operation: str) -> tuple[Rule, Numbers]:
    """The counts are each conditional's estimates times its trials. An untried copy has one."""
    root, conditionals = to_rules(network.precedence(operation), network.vocabulary)
    n_outcomes = 1 + max(max(each.estimates.chances) for each in conditionals)
    counts = np.zeros((len(conditionals), n_outcomes))
    if not conditionals[-1].n_trials:
        return root, counts
    for row, conditional in zip(counts, conditionals, strict=True):
        for outcome, chance in conditional.estimates.chances.items():
            if outcome != DUMMY:
                row[outcome] = chance * max(1, conditional.n_trials)
    # A model smooths its counts by one case, which could overturn a narrow lead.
    expected = np.array([each.estimates.expected for each in conditionals])
    while (overturned := estimate_rates(root, counts).argmax(axis=1) != expected).any():
        counts[overturned, expected[overturned]] += 1
    return root, counts


def _are_disjoint(first: Class, second: Class) -> bool:
    return any(ours.excludes(theirs) for ours in first.terms for theirs in second.terms)
