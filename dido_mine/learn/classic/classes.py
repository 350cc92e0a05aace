"""The theory: one inheritance network of classes, which hold every operation's conditionals."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from dido_mine.learn.classic.estimates import IGNORANCE, Estimates
from dido_mine.learn.classic.objects import Objects
from dido_mine.learn.classic.terms import Intension, Term, Vocabulary, essential

THINGS: Intension = frozenset()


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
