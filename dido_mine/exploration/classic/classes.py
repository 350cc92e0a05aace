"""The theory: an inheritance network of classes, their terms, and their conditionals."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dido_mine.exploration.domain import NO_EFFECT
from dido_mine.learn.rewording import roundest_time, shortest_decimal
from dido_mine.objectives.classes import smoothed_rates
from dido_mine.rules.network import (
    Cases,
    Categories,
    Condition,
    IsMissing,
    Mask,
    Numbers,
    OneOf,
    Rows,
    Rule,
    Threshold,
    is_missing,
)

type Objects = int
"""Bit `n` is set if the object in row `n` belongs."""

MAX_RANGES = 32
"""An ordered column with more values than this is cut at its quantiles."""
NO_CODE = -1


type _Meaning = tuple[int, int, Condition]

TAU, DELTA = 10, 0.05
"""The lag's time constant, and the estimate below which an outcome is forgotten."""
DUMMY = -1
"""The outcome "something happened", which never occurs. It makes an untried operation uncertain."""


def from_mask(mask: Mask) -> Objects:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def pick(objects: Objects, random: np.random.Generator) -> int:
    """The row of a random member, found by halving."""
    rank, row = int(random.integers(objects.bit_count())), 0
    while half := objects.bit_length() // 2:
        lower = objects & ((1 << half) - 1)
        if rank < (n_lower := lower.bit_count()):
            objects = lower
        else:
            objects, rank, row = objects >> half, rank - n_lower, row + half
    return row


class Term(NamedTuple):
    """A column's code lies from `low` to `high`: one category, or one side of a threshold."""

    column: int
    low: int
    high: int

    def implies(self, other: Term) -> bool:
        return self.column == other.column and other.low <= self.low and self.high <= other.high

    def excludes(self, other: Term) -> bool:
        return self.column == other.column and (self.high < other.low or other.high < self.low)


type Intension = frozenset[Term]
"""A conjunction, with every term that it implies. A subclass's is so always a superset."""


def essential(intension: Intension) -> list[Term]:
    """The terms that no other implies."""
    return sorted(t for t in intension if not any(o != t and o.implies(t) for o in intension))


class Vocabulary:
    """Every term, and the objects that satisfy it."""

    def __init__(self, cases: Cases, n_objects: int, times: Collection[str] = ()) -> None:
        self.everything: Objects = (1 << n_objects) - 1
        self.conditions: dict[Term, Condition] = {}
        self._codes = np.empty((len(cases), n_objects), np.int32)
        for column, (name, values) in enumerate(cases.items()):
            codes, meanings = (
                _categories(name, values)
                if isinstance(values, Categories)
                else _ranges(name, values, name in times)
            )
            self._codes[column] = np.where(is_missing(values), NO_CODE, codes)
            counts = np.bincount(self._codes[column] + 1)
            for low, high, condition in (*meanings, (NO_CODE, NO_CODE, IsMissing(name))):
                if 0 < counts[low + 1 : high + 2].sum() < n_objects:
                    self.conditions[Term(column, low, high)] = condition
        self.terms = list(self.conditions)
        self._columns, self._lows, self._highs = np.array(self.terms, np.intp).reshape(-1, 3).T
        self._members: dict[Term, Objects] = {}

    def satisfied(self, rows: Sequence[int]) -> Mask:
        """(rows, terms): what is perceived of these objects."""
        codes = self._codes[:, rows].T[:, self._columns]
        return (self._lows <= codes) & (codes <= self._highs)

    def implied(self, term: Term) -> Intension:
        wider = (self._lows <= term.low) & (term.high <= self._highs)
        return frozenset(
            self.terms[place] for place in np.flatnonzero(wider & (self._columns == term.column))
        )

    def members(self, term: Term) -> Objects:
        if term not in self._members:
            codes = self._codes[term.column]
            self._members[term] = from_mask((term.low <= codes) & (codes <= term.high))
        return self._members[term]


def _categories(name: str, values: Categories) -> tuple[Rows, list[_Meaning]]:
    # Sorted, since sources of the same rows may list the categories in different orders.
    labels = sorted(values.labels, key=repr)
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([*(places[label] for label in values.labels), NO_CODE])[values.codes]
    return codes, [(code, code, OneOf(name, (label,))) for label, code in places.items()]


def _ranges(name: str, values: Numbers, is_time: bool) -> tuple[Rows, list[_Meaning]]:
    meanings: list[_Meaning] = []
    cuts, gaps = [], list(_gaps(values))
    comparisons: Any = ("<", ">=") if is_time else ("<=", ">")
    for code, gap in enumerate(gaps):
        value = roundest_time(*gap) if is_time else shortest_decimal(*gap)
        below, above = (Threshold(name, comparison, value) for comparison in comparisons)
        meanings += [(0, code, below), (code + 1, len(gaps), above)]
        cuts.append(below.cut)
    return np.searchsorted(cuts, values), meanings


def _gaps(values: Numbers) -> Iterator[tuple[float, float]]:
    """The neighbouring values between which to cut."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    places = np.arange(len(distinct))
    if len(distinct) > MAX_RANGES:
        quantiles = np.arange(1, MAX_RANGES) * counts.sum() / MAX_RANGES
        places = np.unique(np.searchsorted(counts.cumsum(), quantiles).clip(max=len(distinct) - 2))
    for place in places[places < len(distinct) - 1]:
        yield float(distinct[place]), float(distinct[place + 1])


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

    def after(self, outcome: int) -> Estimates:
        """Equation 2 of the 1993 paper."""
        probabilities = {known: p * (1 - 1 / TAU) for known, p in self.probabilities.items()}
        inherited = probabilities.pop(DUMMY, 0.0) if outcome != NO_EFFECT else 0.0
        probabilities[outcome] = probabilities.get(outcome, 0.0) + inherited + 1 / TAU
        kept = {known: p for known, p in probabilities.items() if p >= DELTA}
        total = sum(kept.values())
        return Estimates({known: p / total for known, p in kept.items()})

    def blend(self, other: Estimates) -> Estimates:
        ours, theirs = self.probabilities, other.probabilities
        return Estimates({o: (ours.get(o, 0) + theirs.get(o, 0)) / 2 for o in {**ours, **theirs}})


IGNORANCE = Estimates({DUMMY: 0.5, NO_EFFECT: 0.5})


@dataclass(eq=False)
class Class:
    intension: Intension
    terms: list[Term]
    """The intension at its shortest."""
    members: Objects
    conditionals: dict[str, Conditional] = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class Conditional:
    """A practical conditional: what an operation is believed to do to the members of a class."""

    owner: Class
    operation: str
    estimates: Estimates
    n_trials: int = 0
    above: list[Conditional] = field(default_factory=list, repr=False)
    below: list[Conditional] = field(default_factory=list, repr=False)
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
    def shadowed(self) -> list[Conditional]:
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
    exceptions: list[_Nest] = field(default_factory=list)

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
