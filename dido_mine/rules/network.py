"""The network of rules, the sums counted under each rule, and the record of how it was learned."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from dido_mine.rules.conditions import Cases, Condition, Label, Rows

Stop: TypeAlias = Literal["every row drawn", "no more gain", "row budget spent"]
ExplorationStop: TypeAlias = Literal[
    "every rule verified", "every rule fixated", "experiment budget spent", "still exploring"
]


@dataclass(frozen=True)
class Rule:
    """A conjunction and its exceptions. A row moves to the first exception that it matches.

    The rule decides its residual: the rows that it matches and none of its exceptions takes.
    """

    conditions: tuple[Condition, ...] = ()
    exceptions: tuple["Rule", ...] = ()

    def walk(self) -> Iterator["Rule"]:
        """This rule and all beneath it, exceptions first: the order in which they decide."""
        for exception in self.exceptions:
            yield from exception.walk()
        yield self

    @cached_property
    def n_rules(self) -> int:
        return 1 + sum(exception.n_rules for exception in self.exceptions)

    @cached_property
    def n_conditions(self) -> int:
        return len(self.conditions) + sum(exception.n_conditions for exception in self.exceptions)

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(test.column for rule in self.walk() for test in rule.conditions)

    def matching(self, cases: Cases, rows: Rows) -> NDArray[np.bool_]:
        """Which of `rows` satisfy this rule's own conditions."""
        matched = np.ones(len(rows), np.bool_)
        for condition in self.conditions:
            matched &= condition.matches(cases[condition.column][rows])
        return matched

    def route(self, cases: Cases, n_rows: int) -> Rows:
        """For each row, the place in `walk` of the rule that decides it."""
        places = np.empty(n_rows, np.intp)
        pending = [(self, np.arange(n_rows), 0)]
        while pending:
            rule, rows, place = pending.pop()
            for exception in rule.exceptions:
                if len(rows) and (taken := exception.matching(cases, rows)).any():
                    pending.append((exception, rows[taken], place))
                    rows = rows[~taken]
                place += exception.n_rules
            places[rows] = place
        return places


def estimate_rates(root: Rule, counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each residual's counts, plus one row that is spread as in the rule around it.

    That row keeps a small pure rule from claiming certainty, and settles ties.
    """
    rates = np.empty_like(counts)
    pending = [(root, 0, counts.sum(axis=0) / counts.sum())]
    while pending:
        rule, place, prior = pending.pop()
        if rule.exceptions:
            whole = counts[place : place + rule.n_rules].sum(axis=0)
            prior = (whole + prior) / (whole.sum() + 1)
        for exception in rule.exceptions:
            pending.append((exception, place, prior))
            place += exception.n_rules
        rates[place] = (counts[place] + prior) / (counts[place].sum() + 1)
    return rates


@dataclass(frozen=True, eq=False)
class Network:
    """Rules with their evidence. Rule number `n` is row `n - 1` of every array."""

    root: Rule
    outcomes: tuple[Label, ...]
    learned: NDArray[np.float64]
    """(rules, outcomes): the weight of the learning rows in each rule's residual."""
    held_out: NDArray[np.float64]
    """(rules, outcomes): the same for the rows set aside. All zero if none were."""
    costs: tuple[float, ...] | None = None
    """What missing each outcome costs. It moves predictions, never rates."""
    reported: int | None = None
    """The place of the outcome that the user asked about, of two."""
    inflation: tuple[float, ...] | None = None
    """For each rule, how many judged rows are worth one independent row. None means 1."""

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """(rules, outcomes): how often each outcome follows each rule, from the learning rows."""
        return estimate_rates(self.root, self.learned)

    @cached_property
    def predictions(self) -> Rows:
        """For each rule, the place in `outcomes` of the one that it predicts."""
        costs = np.array(self.costs or 1.0)
        # Tiny costs would round the rates away. Scaling by a power of two is exact.
        return np.argmax(self.rates * np.ldexp(costs, -np.frexp(costs.max())[1]), axis=1)


@dataclass(frozen=True, order=True)
class Standing:
    """How well a network does on the learning rows that were drawn, weighted back to the table."""

    n_conditions: int
    n_rules: int
    accuracy: float
    uncertainty: float
    """The mean entropy of a row's rule, in bits."""


@dataclass(frozen=True)
class History:
    n_rows: int
    """All the rows read, with or without an outcome, or all the experiments made."""
    n_skipped: int
    """Rows without an outcome."""
    draws: tuple[int, ...]
    """The rows drawn in each round."""
    stop: Literal[Stop, ExplorationStop]
    rounds: tuple[Standing, ...] = ()
    """The theory after each round."""
    ladder: tuple[Standing, ...] = ()
    """The final theory among some smaller and larger ones, by size."""
    is_capped: bool = False
    """More conditions or rules would have paid, but for a cap."""
    population: str = field(default="", compare=False)
    """Which rows were read, in words."""
    command: str = field(default="", compare=False)
    """The command line, or the Python call, that learns the same rules. It holds no secrets."""
    query: str = field(default="", compare=False)
    """The query that the rows came from, which may have made some of the columns."""

    @property
    def explored(self) -> bool:
        """Whether the evidence is chosen experiments, and so no fair sample of anything."""
        return self.stop in get_args(ExplorationStop)
