"""Each rule as a definition that stands alone: true of exactly the rows that the rule decides.

A rule holds where its conditions and premises do, and each earlier rule fails. That is a
conjunction of clauses, which unit propagation and subsumption shorten in polynomial time.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dido_connectors.table import Levels
from dido_mine.export.words.cells import Cells
from dido_mine.export.words.definitions import simplified
from dido_mine.export.words.wording import condition_words, conjunction_words
from dido_mine.rules.conditions import Comparison, Condition, IsMissing, OneOf, Threshold
from dido_mine.rules.network import Network, Rule
from dido_mine.rules.schema import Schema

_OPPOSITES: dict[Comparison, Comparison] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def definitions(schema: Schema, network: Network, *, any_gaps: bool = False) -> list[str]:
    """One definition for each rule, in number order. It may be `always` or `never`.

    With `any_gaps` it is exact also for rows that lack a value which no learning row lacked.
    """
    cells = Cells(network.root)
    # "Or missing" would only clutter the columns that were never seen to be.
    tested = (column for column in schema.features if column.name in cells.of_column)
    whole = (column.name for column in tested if not (column.has_gaps or any_gaps))
    everything = _Region(cells, schema.levels, cells.all - sum(map(cells.missing, whole)))
    return [region.words() for region in _residuals(network.root, everything)]


@dataclass(frozen=True)
class _Clause:
    """Conditions of which at least one holds."""

    options: tuple[Condition, ...]
    matching: int
    """The possible cells that satisfy an option."""
    tested: int
    """All the cells of the options' columns."""
    words: str


@dataclass
class _Region:
    """The rows that satisfy all of `facts` and `clauses`."""

    cells: Cells
    levels: Levels
    possible: int
    """The cells that `facts` allow, or 0 if they contradict each other."""
    facts: tuple[Condition, ...] = ()
    clauses: tuple[_Clause, ...] = ()

    def given(self, *requirements: Sequence[Condition]) -> "_Region":
        """The part of this region in which one option of each requirement holds."""
        region, pending = replace(self), deque(requirements)
        while pending and region.possible:
            pending += region._require(pending.popleft())
        return region

    def words(self) -> str:
        if not self.possible:
            return "never"
        facts = dict.fromkeys(map(self._shortened, simplified(self.facts)))
        parts = [conjunction_words(list(facts), self.levels), *(c.words for c in self.clauses)]
        return " AND ".join(filter(None, parts)) or "always"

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
            self.clauses = (*kept, _Clause(tuple(options), matching, tested, self._either(options)))
        return []

    def _matching(self, test: Condition) -> int:
        return self.cells.matching(test) & self.possible

    def _either(self, options: Sequence[Condition]) -> str:
        pieces = (condition_words(self._trimmed(option), self.levels) for option in options)
        return f"({' OR '.join(map(' '.join, pieces))})"

    def _trimmed(self, option: Condition) -> Condition:
        """`option` without the values that the facts rule out."""
        if isinstance(option, OneOf):
            labels = (v for v in option.labels if self._matching(OneOf(option.column, (v,))))
            option = replace(option, labels=tuple(labels))
            if option.negated and not option.labels:
                return IsMissing(option.column, negated=True)
        return self._shortened(option)

    def _shortened(self, test: Condition) -> Condition:
        missing = self.cells.missing(test.column)
        if self._matching(test) == missing:
            return IsMissing(test.column)
        if isinstance(test, OneOf) and test.negated and _is_one_boolean(test):
            test = replace(test, labels=(not test.labels[0],), negated=False)
        if isinstance(test, IsMissing) or self.possible & missing:
            return test
        return replace(test, or_missing=False)


def _residuals(rule: Rule, region: _Region) -> Iterator[_Region]:
    """What each rule of `rule.walk()` decides, given the rows that reach `rule`."""
    for exception in rule.exceptions:
        conditions = simplified(exception.conditions)
        yield from _residuals(exception, region.given(*([test] for test in conditions)))
        region = region.given([_negated(test) for test in conditions])
    yield region


def _negated(test: Condition) -> Condition:
    match test:
        case IsMissing():
            return replace(test, negated=not test.negated)
        case Threshold():
            opposite = _OPPOSITES[test.comparison]
            return replace(test, comparison=opposite, or_missing=not test.or_missing)
    return replace(test, negated=not test.negated, or_missing=not test.or_missing)


def _is_one_boolean(test: OneOf) -> bool:
    return len(test.labels) == 1 and isinstance(test.labels[0], bool)
