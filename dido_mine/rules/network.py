"""Conditions, the network of rules that they form, and its sums."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

type Label = str | bool | int | float
"""A category or an outcome, in its column's own type."""

type Rows = NDArray[np.intp]
type Mask = NDArray[np.bool_]

type Numbers = NDArray[np.float64]
"""An ordered column. NaN is a missing value; a time is its microseconds since `EPOCH`."""

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)

MAX_LISTED = 8
"""A list of categories counts as one condition for each so many."""

MAX_RULES, MAX_CONDITIONS = 20_000, 50_000
"""Far above any learned model, and within a small memory."""
MAX_LEVELS = 128
"""Rules are walked by recursion, which Python bounds."""

type Comparison = Literal["<", "<=", ">", ">="]

type Count = Annotated[int, Meta(ge=0, le=10**18)]
type Share = Annotated[float, Meta(ge=0, le=1)]


@dataclass(frozen=True)
class Categories:
    """A nominal column: each code is a place in `labels`, or -1 for a missing value."""

    codes: NDArray[np.int32]
    labels: tuple[Label, ...]
    _places: dict[Label, int] = field(default_factory=dict, compare=False, repr=False)
    """Filled when first needed, and shared by every selection of these rows."""

    def __getitem__(self, rows: Rows | Mask) -> Categories:
        return Categories(self.codes[rows], self.labels, self._places)

    def codes_of(self, labels: Iterable[Label]) -> list[int]:
        """Of those that the column has."""
        if not self._places:
            self._places.update({label: code for code, label in enumerate(self.labels)})
        return [self._places[label] for label in labels if label in self._places]

    def __len__(self) -> int:
        return len(self.codes)


type Values = Numbers | Categories
type Cases = Mapping[str, Values]


def is_missing(values: Values) -> Mask:
    return values.codes < 0 if isinstance(values, Categories) else np.isnan(values)


def ranks_of(values: Values) -> Rows:
    """Each value's place among the different ones. The missing values share one."""
    keys = values.codes if isinstance(values, Categories) else values
    return np.unique(keys, return_inverse=True)[1]


class _Condition(Struct, frozen=True, tag=True):
    """A `Struct`, so that the model file can tell the three kinds apart by their `type`."""

    column: str

    @property
    def size(self) -> int:
        """How many conditions it counts as."""
        return 1

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class Threshold(_Condition, frozen=True):
    """The learner gives numbers `<=` and `>`, and times `<` and `>=`, which keep a day whole."""

    comparison: Comparison
    value: float | Annotated[datetime, Meta(tz=False)]
    or_missing: bool = False

    @property
    def above(self) -> bool:
        return self.comparison in (">", ">=")

    @property
    def cut(self) -> float:
        """The highest number on the low side."""
        value = self.value
        limit = (value - EPOCH) / MICROSECOND if isinstance(value, datetime) else value
        return limit if self.comparison in ("<=", ">") else math.nextafter(limit, -math.inf)

    def matches(self, values: Values) -> Mask:
        assert not isinstance(values, Categories)
        found = values > self.cut if self.above else values <= self.cut
        return found | is_missing(values) if self.or_missing else found


class OneOf(_Condition, frozen=True):
    """A list of values, or all but those. An unseen category is simply not in the list.

    Only a person's rule lists the values of an ordered column.
    """

    labels: tuple[Label, ...]
    negated: bool = False
    or_missing: bool = False

    def matches(self, values: Values) -> Mask:
        if not isinstance(values, Categories):
            is_listed = np.isin(values, np.array(self.labels, np.float64))
            return np.where(np.isnan(values), self.or_missing, is_listed != self.negated)
        found = np.full(len(values.labels) + 1, self.negated)
        # The code of a missing value, -1, picks the last answer.
        found[values.codes_of(self.labels)], found[-1] = not self.negated, self.or_missing
        return found.take(values.codes)

    @property
    def size(self) -> int:
        return max(1, math.ceil(len(self.labels) / MAX_LISTED))


class IsMissing(_Condition, frozen=True):
    negated: bool = False

    def matches(self, values: Values) -> Mask:
        return is_missing(values) != self.negated


type Condition = Threshold | OneOf | IsMissing


@dataclass(frozen=True)
class Rule:
    """A conjunction and its exceptions. A row moves to the first exception that it matches.

    The rule decides its residual: the rows that it matches and none of its exceptions takes.
    """

    conditions: tuple[Condition, ...] = ()
    exceptions: tuple[Rule, ...] = ()
    then: Label | None = None
    """What it predicts, whatever its rows say."""
    is_given: bool = False
    """The user wrote it, so it stays as it is. Learned exceptions come after the given ones."""
    is_list: bool = False
    """For the root of `find`, whose exceptions are flagged and can each be quoted alone."""

    @cached_property
    def given(self) -> Rule:
        """The rule without its learned exceptions."""
        return replace(self, exceptions=tuple(e.given for e in self.exceptions if e.is_given))

    def extensions(self) -> Iterator[Rule]:
        """For each rule of `given.walk()`, a root that has its learned exceptions."""
        for exception in self.exceptions:
            if exception.is_given:
                yield from exception.extensions()
        yield Rule((), tuple(each for each in self.exceptions if not each.is_given))

    def extended(self, extensions: Iterator[Rule]) -> Rule:
        """The given rules with other `extensions`."""
        given = [each.extended(extensions) for each in self.exceptions if each.is_given]
        return replace(self, exceptions=(*given, *next(extensions).exceptions))

    def walk(self) -> Iterator[Rule]:
        """This rule and all beneath it, exceptions first: the order in which they decide."""
        for exception in self.exceptions:
            yield from exception.walk()
        yield self

    def paths(self, premises: tuple[Condition, ...] = ()) -> Iterator[tuple[Condition, ...]]:
        """For each rule of `walk`, its own conditions after those of the rules around it."""
        for exception in self.exceptions:
            yield from exception.paths(premises + self.conditions)
        yield premises + self.conditions

    @cached_property
    def n_rules(self) -> int:
        return 1 + sum(exception.n_rules for exception in self.exceptions)

    @cached_property
    def n_conditions(self) -> int:
        own = sum(condition.size for condition in self.conditions)
        return own + sum(exception.n_conditions for exception in self.exceptions)

    @property
    def depth(self) -> int:
        """The most conditions of one rule, with those that it is nested in."""
        return max(sum(condition.size for condition in path) for path in self.paths())

    def divisions(self, start: int = 0) -> Iterator[Division]:
        """Each exception, from the top down. `start` is the place in `walk` of the first rule."""
        stop = start + self.n_rules
        for exception in self.exceptions:
            middle = start + exception.n_rules
            yield Division(exception, slice(start, middle), slice(middle, stop), slice(start, stop))
            yield from exception.divisions(start)
            start = middle

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(self.labels)

    @property
    def thresholds(self) -> list[Threshold]:
        return [c for rule in self.walk() for c in rule.conditions if isinstance(c, Threshold)]

    @cached_property
    def labels(self) -> Mapping[str, list[Label]]:
        """For each tested column, the categories that its conditions name."""
        named: dict[str, list[Label]] = {}
        for test in (test for rule in self.walk() for test in rule.conditions):
            named.setdefault(test.column, []).extend(test.labels if isinstance(test, OneOf) else ())
        return named

    def matching(self, cases: Cases, among: Mask) -> Mask:
        """Which of some rows satisfy this rule's own conditions."""
        for condition in self.conditions:
            among = among & condition.matches(cases[condition.column])
        return among

    def matched(self, cases: Cases, n_rows: int) -> Rows:
        """For each row, a bit for each exception that it satisfies, from the lowest."""
        bits, every = np.zeros(n_rows, np.intp), np.ones(n_rows, np.bool_)
        for place, exception in enumerate(self.exceptions):
            bits[exception.matching(cases, every)] += 1 << place
        return bits

    def route(self, cases: Cases, n_rows: int) -> Rows:
        """For each row, the place in `walk` of the rule that decides it."""
        # Testing a whole column is several times as fast as picking out the rows that are left.
        places, is_left, first = np.full(n_rows, self.n_rules - 1), np.ones(n_rows, np.bool_), 0
        for exception in self.exceptions:
            if len(rows := np.flatnonzero(exception.matching(cases, is_left))):
                places[rows], is_left[rows] = first, False
                if exception.exceptions:
                    theirs = {name: cases[name][rows] for name in exception.columns}
                    places[rows] += exception.route(theirs, len(rows))
                if not is_left.any():
                    break
            first += exception.n_rules
        return places


class Division(NamedTuple):
    """An exception divides the rows that reach it. The slices are of the rules that decide them."""

    exception: Rule
    taken: slice
    left: slice
    whole: slice


@dataclass(frozen=True)
class Lead:
    """A rule that failed the test of evidence. It decides no row."""

    words: str
    learned: tuple[float, ...]
    held_out: tuple[float, ...]
    """The sums of all the rows that satisfy it."""


@dataclass(frozen=True)
class Shortlist:
    """What `find` was asked, and what it knows beyond the sums of the rows that each rule adds."""

    alone: tuple[tuple[float, ...], ...]
    """For each flagged rule, the sums of all the judged rows that satisfy it."""
    min_rate: float | None = None
    max_share: Share | None = None
    monotone: tuple[tuple[str, Literal["up", "down"]], ...] = ()
    luck: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    """The standard errors by which new rows may fall short of the flagged learning rows."""
    leads: tuple[Lead, ...] = ()


@dataclass(frozen=True)
class Profile:
    """What a table's rows look like to some rules, whatever their outcomes and weights."""

    rows: tuple[Count, ...]
    """That each rule decides."""
    gaps: tuple[tuple[str, Count], ...]
    """The rows that lack a value, in each tested column."""
    design_effect: Annotated[float, Meta(ge=1, lt=1e100)] = 1.0
    """How many rows come together, as copies or as a group."""


@dataclass(frozen=True, eq=False)
class Network:
    """Rules with their evidence. Rule number `n` is row `n - 1` of every array."""

    root: Rule
    learned: Numbers
    """(rules, sums): what the objective sums, over the learning rows that each rule decides."""
    held_out: Numbers
    """(rules, sums): the same for the rows set aside. All zero if none were."""
    design_effects: tuple[float, ...] | None = None
    """For each rule, how many judged rows tell as much as one independent row. None means 1."""
    shrinkage: tuple[float, ...] | None = None
    """For each of `root.divisions()`, the share of its difference that predictions leave out."""
    credits: tuple[tuple[float, ...], ...] | None = None
    """For each of them, each condition's share of what it explains. None means equal shares."""
    shortlist: Shortlist | None = None
    profile: Profile | None = None

    @cached_property
    def has_holdout(self) -> bool:
        return bool(self.held_out.any())

    def design_effect(self, rules: Sequence[int], weights: Numbers) -> float:
        """Of the rules at some places together, given the weight of every rule's rows."""
        if not (self.design_effects and rules):
            return 1.0
        effects = np.array(self.design_effects)[list(rules)]
        return float(np.average(effects, weights=weights[list(rules)] + 1e-300))

    @property
    def judged(self) -> Numbers:
        """The sums that printed figures are for."""
        return self.held_out if self.has_holdout else self.learned


class Group(NamedTuple):
    """One row of a GROUP BY over a table. A key that was not grouped by keeps its default."""

    rows: int
    weight: float
    values: Sequence[float] = ()
    """The weighted sum of each of `Objective.values`."""
    gaps: Sequence[float] = ()
    """The rows that lack a value in each of some columns."""
    stratum: Any = None
    rule: int = 1
    held_out: bool = False
    sign: int | None = 1
    """Of the rows' weights."""
    batch: int = 0
    slice: Any = None
    other_rule: int = 1
    """In another model."""
