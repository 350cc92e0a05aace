"""Shorter ways to say what rules say, which are true of exactly the same rows.

A rule decides the rows that satisfy its conditions and premises, and fail each earlier rule. That
is a conjunction of clauses, which unit propagation and subsumption shorten in polynomial time.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, nan

import numpy as np

from dido_mine.rules.network import (
    Categories,
    Comparison,
    Condition,
    IsMissing,
    Label,
    OneOf,
    Rule,
    Threshold,
    Values,
)
from dido_mine.rules.schema import Schema

type Clause = tuple[Condition, ...]
"""Conditions of which at least one holds."""
type Definition = tuple[Clause, ...] | None
"""Clauses that all hold. None is true of no row."""

_OPPOSITES: dict[Comparison, Comparison] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def simplified(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """An equivalent conjunction with at most one list, or two bounds, on each column."""
    by_column: dict[str, list[Condition]] = {}
    for condition in conditions:
        by_column.setdefault(condition.column, []).append(condition)
    return tuple(merged for tests in by_column.values() for merged in _merged(tests))


def _merged(tests: list[Condition]) -> list[Condition]:
    """Tests of one column. They stay as they are if they contradict each other."""
    only_missing = IsMissing(tests[0].column)
    or_missing = all(
        not test.negated if isinstance(test, IsMissing) else test.or_missing for test in tests
    )
    lists = _common_list([test for test in tests if isinstance(test, OneOf)])
    if only_missing in tests or any(not (each.labels or each.negated) for each in lists):
        return [only_missing] if or_missing else tests
    bounds = _tightest([test for test in tests if isinstance(test, Threshold)])
    kept: list[Threshold | OneOf] = [*bounds, *lists]
    return [test.replace(or_missing=or_missing) for test in kept] or tests[:1]


def _tightest(bounds: list[Threshold]) -> list[Threshold]:
    lower = [bound for bound in bounds if bound.comparison in (">", ">=")]
    upper = [bound for bound in bounds if bound.comparison in ("<", "<=")]
    # Between bounds at one value, the strict one is the tighter.
    lower.sort(key=lambda bound: (bound.value, bound.comparison == ">"))
    upper.sort(key=lambda bound: (bound.value, bound.comparison == "<="))
    return lower[-1:] + upper[:1]


def _common_list(lists: list[OneOf]) -> list[OneOf]:
    if not lists:
        return []
    column = lists[0].column
    barred = dict.fromkeys(label for each in lists if each.negated for label in each.labels)
    allowed = [each.labels for each in lists if not each.negated]
    if not allowed:
        return [OneOf(column, tuple(barred), negated=True)]
    common = set(allowed[0]).intersection(*allowed).difference(barred)
    return [OneOf(column, tuple(label for label in allowed[0] if label in common))]


def are_disjoint(first: Sequence[Condition], second: Sequence[Condition]) -> bool:
    """Whether no row can satisfy both conjunctions."""
    if {test.column for test in first}.isdisjoint(test.column for test in second):
        return False
    cells = _Cells(Rule(both := (*first, *second)))
    return not _Region(cells, cells.all).given(*([test] for test in both)).possible


def definitions(schema: Schema, root: Rule) -> list[Definition]:
    """For each rule in number order, a definition that stands alone.

    It leaves out the `surprises`, which would only clutter it. An open-ended schema has none.
    A flagged rule of a list is defined by its own conditions, whatever the rules above it take,
    and the remainder has no definition of its own.
    """
    if root.is_list:
        return [tuple((test,) for test in rule.conditions) for rule in root.walk()]
    columns = schema.tested(root.columns)
    cells = _Cells(root, {c.name: c.values for c in columns if c.values and root.labels[c.name]})
    never: list[Condition] = [IsMissing(column.name) for column in columns if not column.has_gaps]
    never += [OneOf(name, labels, negated=True) for name, labels in cells.categories.items()]
    everything = _Region(cells, cells.all - sum(map(cells.matching, never)))
    return [region.definition() for region in _residuals(root, everything)]


def surprises(schema: Schema, root: Rule) -> Rule:
    """An exception for each kind of row that the fit never saw, and that definitions leave out."""
    kinds: list[tuple[Condition, ...]] = []
    for column in schema.tested(root.columns):
        name, values = column.name, column.values
        kinds += [(IsMissing(name),)] * (not column.has_gaps)
        if values and column.nominal:
            kinds.append((OneOf(name, values, negated=True),))
        elif values:
            low, high = map(float, values)
            between = Threshold(name, ">", low), Threshold(name, "<", high)
            kinds += [(Threshold(name, "<", low),), between, (Threshold(name, ">", high),)]
    return Rule((), tuple(map(Rule, kinds)))


class _Cells:
    """Sets of values as bits, so that overlap and implication are operations on integers.

    The conditions cut each column into cells whose values they cannot tell apart. Each has a bit.
    """

    def __init__(self, root: Rule, categories: Mapping[str, tuple[Label, ...]] = {}) -> None:
        self.categories = categories
        by_column: dict[str, list[Condition]] = {n: [OneOf(n, v)] for n, v in categories.items()}
        for rule in root.walk():
            for test in rule.conditions:
                by_column.setdefault(test.column, []).append(test)
        self._samples = {column: _samples(tests) for column, tests in by_column.items()}
        self._starts: dict[str, int] = {}
        self._found: dict[Condition, int] = {}
        self.of_column: dict[str, int] = {}
        # A spare bit, so that no columns at all differs from a contradiction.
        self.all = 1
        for column, samples in self._samples.items():
            self._starts[column] = start = self.all.bit_length()
            self.of_column[column] = ((1 << len(samples)) - 1) << start
            self.all |= self.of_column[column]

    def matching(self, test: Condition) -> int:
        if (found := self._found.get(test)) is None:
            bits = np.packbits(test.matches(self._samples[test.column]), bitorder="little")
            found = int.from_bytes(bits.data, "little") << self._starts[test.column]
            self._found[test] = found
        return found

    def missing(self, column: str) -> int:
        return 1 << self._starts[column]


def _samples(tests: list[Condition]) -> Values:
    """A value from each cell of one column, the missing one first."""
    lists = [test.labels for test in tests if isinstance(test, OneOf)]
    labels = tuple(dict.fromkeys(label for each in lists for label in each))
    if (cuts := {test.cut for test in tests if isinstance(test, Threshold)}) or not lists:
        points = np.array(labels, np.float64)
        return np.array([nan, *np.unique([*cuts, *points, *np.nextafter(points, -inf), inf])])
    # NaN is in no list, so it stands for every unseen category. Booleans have none.
    labels = (False, True) if labels and isinstance(labels[0], bool) else (*labels, nan)
    return Categories(np.arange(-1, len(labels), dtype=np.int32), labels)


@dataclass(frozen=True)
class _OpenClause:
    """A clause that the facts have not settled."""

    options: Clause
    matching: int
    """The possible cells that satisfy an option."""
    tested: int
    """All the cells of the options' columns."""
    shortened: Clause


@dataclass
class _Region:
    """The rows that satisfy all of `facts` and `clauses`."""

    cells: _Cells
    possible: int
    """The cells that `facts` allow, or 0 if they contradict each other."""
    facts: tuple[Condition, ...] = ()
    clauses: tuple[_OpenClause, ...] = ()

    def given(self, *requirements: Sequence[Condition]) -> _Region:
        """The part of this region in which one option of each requirement holds."""
        region, pending = replace(self), deque(requirements)
        while pending and region.possible:
            pending += region._require(pending.popleft())
        return region

    def definition(self) -> Definition:
        if not self.possible:
            return None
        facts = dict.fromkeys(map(self._shortened, simplified(self.facts)))
        return (*((fact,) for fact in facts), *(clause.shortened for clause in self.clauses))

    def _require(self, options: Sequence[Condition]) -> list[Sequence[Condition]]:
        """Add a requirement, and take out the clauses that it may have shortened."""
        live = [(option, cells) for option in options if (cells := self._matching(option))]
        options, matching, tested = [option for option, _ in live], 0, 0
        for option, cells in live:
            matching |= cells
            tested |= self.cells.of_column[option.column]
        failing = self.possible & tested & ~matching
        if any(not failing & self.cells.of_column[option.column] for option in options):
            return []
        if not options:
            self.possible = 0
        elif sole := [option for option, cells in live if cells == matching]:
            self.facts += (sole[0],)
            self.possible &= ~failing
            touched: list[Sequence[Condition]] = [
                clause.options for clause in self.clauses if clause.tested & failing
            ]
            self.clauses = tuple(clause for clause in self.clauses if not clause.tested & failing)
            return touched
        elif all(clause.matching | matching != matching for clause in self.clauses):
            kept = [c for c in self.clauses if c.matching | matching != c.matching]
            shortened = tuple(map(self._trimmed, options))
            self.clauses = (*kept, _OpenClause(tuple(options), matching, tested, shortened))
        return []

    def _matching(self, test: Condition) -> int:
        return self.cells.matching(test) & self.possible

    def _trimmed(self, option: Condition) -> Condition:
        """`option` without the values that the facts rule out."""
        if isinstance(option, OneOf):
            labels = (v for v in option.labels if self._matching(OneOf(option.column, (v,))))
            option = option.replace(labels=tuple(labels))
            if option.negated and not option.labels:
                return IsMissing(option.column, negated=True)
        return self._shortened(option)

    def _shortened(self, test: Condition) -> Condition:
        missing = self.cells.missing(test.column)
        if self._matching(test) == missing:
            return IsMissing(test.column)
        if isinstance(test, OneOf) and test.negated and _is_one_boolean(test):
            test = test.replace(labels=(not test.labels[0],), negated=False)
        if isinstance(test, OneOf) and test.negated:
            known = (v for v in self.cells.categories.get(test.column, ()) if v not in test.labels)
            left = tuple(v for v in known if self._matching(OneOf(test.column, (v,))))
            if 0 < len(left) <= len(test.labels):
                test = test.replace(labels=left, negated=False)
        if isinstance(test, IsMissing) or self.possible & missing:
            return test
        return test.replace(or_missing=False)


def _residuals(rule: Rule, region: _Region) -> Iterator[_Region]:
    """What each rule of `rule.walk()` decides, given the rows that reach `rule`."""
    for exception in rule.exceptions:
        conditions = simplified(exception.conditions)
        yield from _residuals(exception, region.given(*([test] for test in conditions)))
        region = region.given([negated(test) for test in conditions])
    yield region


def negated(test: Condition) -> Condition:
    match test:
        case IsMissing():
            return test.replace(negated=not test.negated)
        case Threshold():
            opposite = _OPPOSITES[test.comparison]
            return test.replace(comparison=opposite, or_missing=not test.or_missing)
    return test.replace(negated=not test.negated, or_missing=not test.or_missing)


def _is_one_boolean(test: OneOf) -> bool:
    return len(test.labels) == 1 and isinstance(test.labels[0], bool)
