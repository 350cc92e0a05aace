"""The theory: one inheritance network of classes, which hold every operation's conditionals."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dido_mine.exploration.classic.terms import Intension, Objects, Term, Vocabulary, essential
from dido_mine.exploration.domain import NO_EFFECT
from dido_mine.objectives.classes import smoothed_rates
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import Rule

TAU, DELTA = 10, 0.05
"""The lag's time constant, and the estimate below which an outcome is forgotten."""
DUMMY = -1
"""The outcome "something happened", which never occurs. It makes an untried operation uncertain."""

THINGS: Intension = frozenset()


class Estimates:
    """Never changed in place, so a copied conditional can share them."""

    def __init__(self, probabilities: Mapping[int, float]) -> None:
        self.probabilities = probabilities
        self.uncertainty = sum(-p * math.log2(p) for p in probabilities.values())
        self.is_fixated = len(probabilities) == 1
        events = [outcome for outcome in probabilities if outcome != NO_EFFECT]
        self.principal = max(events, key=probabilities.__getitem__, default=NO_EFFECT)
        """The likeliest outcome other than nothing, if there is one."""
        real = [outcome for outcome in probabilities if outcome != DUMMY]
        self.expected = max(real, key=probabilities.__getitem__)
        """The prediction."""

    @property
    def strength(self) -> float:
        return self.probabilities[self.principal] if self.principal != NO_EFFECT else 0.0

    @property
    def confidence(self) -> float:
        return self.probabilities[self.expected]

    def after(self, outcome: int) -> "Estimates":
        """Equation 2 of the 1993 paper."""
        probabilities = {known: p * (1 - 1 / TAU) for known, p in self.probabilities.items()}
        inherited = probabilities.pop(DUMMY, 0.0) if outcome != NO_EFFECT else 0.0
        probabilities[outcome] = probabilities.get(outcome, 0.0) + inherited + 1 / TAU
        kept = {known: p for known, p in probabilities.items() if p >= DELTA}
        total = sum(kept.values())
        return Estimates({known: p / total for known, p in kept.items()})

    def blend(self, other: "Estimates") -> "Estimates":
        ours, theirs = self.probabilities, other.probabilities
        return Estimates({o: (ours.get(o, 0) + theirs.get(o, 0)) / 2 for o in {**ours, **theirs}})


IGNORANCE = Estimates({DUMMY: 0.5, NO_EFFECT: 0.5})


@dataclass(eq=False)
class Class:
    intension: Intension
    terms: list[Term]
    """The intension at its shortest."""
    members: Objects
    conditionals: dict[str, "Conditional"] = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class Conditional:
    """A practical conditional: what an operation is believed to do to the members of a class."""

    owner: Class
    operation: str
    estimates: Estimates
    n_trials: int = 0
    above: list["Conditional"] = field(default_factory=list, repr=False)
    below: list["Conditional"] = field(default_factory=list, repr=False)
    """The same operation's conditionals in all superclasses, and in all subclasses."""

    @property
    def is_held(self) -> bool:
        return self.owner.conditionals.get(self.operation) is self

    @property
    def residual(self) -> Objects:
        """The members that no subclass has a conditional for."""
        shadowed = 0
        for other in self.below:
            shadowed |= other.owner.members
        return self.owner.members ^ shadowed

    @property
    def shadowed(self) -> list["Conditional"]:
        """The nearest conditionals above: those that the class would inherit without this one."""
        further = {remote for other in self.above for remote in other.above}
        return [other for other in self.above if other not in further]

    def update(self, outcome: int) -> None:
        self.estimates = self.estimates.after(outcome)
        self.n_trials += 1


class ClassNetwork:
    """A class lies beneath every class whose terms it includes, so it may have several parents."""

    def __init__(self, vocabulary: Vocabulary, operations: Iterable[str]) -> None:
        self.vocabulary = vocabulary
        self.classes: dict[Intension, Class] = {}
        self.conditionals: dict[str, list[Conditional]] = {name: [] for name in operations}
        """Each operation's, oldest first. The first is that of THINGS, and always stays."""
        for operation in self.conditionals:
            self.add(THINGS, operation, IGNORANCE)

    def find(self, intension: Intension, operation: str) -> Conditional | None:
        owner = self.classes.get(intension)
        return owner.conditionals.get(operation) if owner else None

    def add(self, intension: Intension, operation: str, estimates: Estimates) -> Conditional:
        """Put a conditional in a class, which another operation may have formed already."""
        if intension not in self.classes:
            terms, members = essential(intension), self.vocabulary.everything
            for term in terms:
                members &= self.vocabulary.members(term)
            self.classes[intension] = Class(intension, terms, members)
        owner = self.classes[intension]
        new = owner.conditionals[operation] = Conditional(owner, operation, estimates)
        for other in self.conditionals[operation]:
            if other.owner.intension < intension:
                new.above.append(other)
                other.below.append(new)
            elif other.owner.intension > intension:
                new.below.append(other)
                other.above.append(new)
        self.conditionals[operation].append(new)
        return new

    def remove(self, conditional: Conditional) -> None:
        """Classes left with neither conditionals nor subclasses go too."""
        del conditional.owner.conditionals[conditional.operation]
        self.conditionals[conditional.operation].remove(conditional)
        for other in conditional.above:
            other.below.remove(conditional)
        for other in conditional.below:
            other.above.remove(conditional)
        used = [intension for intension, each in self.classes.items() if each.conditionals]
        for intension, each in list(self.classes.items()):
            if not each.conditionals and not any(intension < other for other in used):
                del self.classes[intension]

    def precedence(self, operation: str) -> list[Conditional]:
        """Subclasses come before their superclasses, and otherwise the more confident first."""
        waiting = sorted(self.conditionals[operation], key=lambda c: -c.estimates.confidence)
        n_below = {conditional: len(conditional.below) for conditional in waiting}
        order = []
        while waiting:
            order.append(first := next(each for each in waiting if not n_below[each]))
            waiting.remove(first)
            for other in first.above:
                n_below[other] -= 1
        return order

    def deciding(self, operation: str, row: int) -> Conditional:
        """The conditional that predicts what the operation does to an object."""
        return next(each for each in self.precedence(operation) if each.owner.members >> row & 1)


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
    n_outcomes = 1 + max(max(each.estimates.probabilities) for each in conditionals)
    counts = np.zeros((len(conditionals), n_outcomes))
    if not conditionals[-1].n_trials:
        return root, counts
    for row, conditional in zip(counts, conditionals, strict=True):
        for outcome, chance in conditional.estimates.probabilities.items():
            if outcome != DUMMY:
                row[outcome] = chance * max(1, conditional.n_trials)
    # A model smooths its counts by one case, which could overturn a narrow lead.
    expected = np.array([each.estimates.expected for each in conditionals])
    while (overturned := smoothed_rates(root, counts).argmax(axis=1) != expected).any():
        counts[overturned, expected[overturned]] += 1
    return root, counts


def _are_disjoint(first: Class, second: Class) -> bool:
    return any(ours.excludes(theirs) for ours in first.terms for theirs in second.terms)
