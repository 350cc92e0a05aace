"""The summary: all that is said of a model, as plain data. Renderers read nothing else."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from dido_mine.formatting import (
    amount,
    plural,
    printable,
    quoted,
)
from dido_mine.metrics.intervals import Estimate, Proportion
from dido_mine.rules.history import History, Score
from dido_mine.rules.network import Group, Label, Network, Numbers, Rule
from dido_mine.rules.schema import Schema

type Point = tuple[float, float]
MAX_RANKED = 8
"""The most columns, rules or recalls in one sentence."""
MIN_JUDGED_ROWS = 50
KEPT_EDGE = 0.9
"""A rule that keeps this much of its distance from the overall figure holds up, by any test."""
_UNEXPLAINED = "Left unexplained"


class Predictions(NamedTuple):
    """What a model answers for a row of each rule."""

    labels: Sequence[Label]
    names: Sequence[str]
    """Of the numbers that go with a prediction, such as `p_yes`."""
    numbers: Numbers
    """(rules, names)"""


@dataclass(frozen=True)
class RuleSummary:
    number: int
    prediction: Label
    subject: Label
    """What the estimates measure, such as the outcome that a rate counts."""
    judged: Estimate
    learned: Estimate
    baseline: float
    """The same figure among all the judged rows."""
    lift: float | None
    is_weaker: bool
    """On held-out rows it fell back toward the baseline, by more than chance explains."""
    rank: float
    """The highest is listed first. It comes from learning rows: others would flatter the top."""
    colour: int
    """Rules of one number look alike."""
    record: Mapping[str, Any]
    """Its row in the table of rules, after the number, the conditions and the prediction."""
    details: Mapping[str, Any]
    """What JSON adds to that."""
    more_cells: Mapping[str, str] = field(default_factory=dict)
    """Printed figures that its estimate alone does not give."""

    def cells(self) -> dict[str, str]:
        cells = {**self.judged.cells(), **self.more_cells}
        if (lift := self.lift) is None:
            return cells | {"lift": "-"}
        decimals = 2 if 0 < lift < 0.05 else 1 if lift < 9.95 else 0
        return cells | {"lift": f"{lift:,.{decimals}f}"}


class Fact(NamedTuple):
    """A figure for the head of the report."""

    name: str
    value: str
    detail: str


class ColumnShare(NamedTuple):
    name: str
    share: float
    """Of what the rules explain."""
    alike: Sequence[str]
    """The unused columns that say much the same."""


class Curve(NamedTuple):
    """A line chart of how the learning went."""

    title: str
    caption: str
    x: str
    y: str
    points: Sequence[Point]
    unit: str = ""
    chosen: int | None = None
    """The place of the point that is this model."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    schema: Schema
    root: Rule
    history: History
    predictions: Predictions
    rules: Sequence[RuleSummary]
    headings: Mapping[str, str]
    """Of `RuleSummary.cells`."""
    columns: Sequence[str] = ("rows", "total", "value", "range", "lift")
    """Those that stand beside the rules."""
    subheadings: Mapping[str, str] = field(default_factory=dict)
    """A second line for some of their headings."""
    names_predictions: bool
    """Whether a printed rule ends in THEN, since its figures do not show what it predicts."""
    judged_on: str
    """`held-out` or `learning`: the rows that figures are for."""
    measures: Mapping[str, Any]
    """The overall figures, under their keys in JSON."""
    opening: Sequence[str]
    closing: Sequence[str]
    """The sentences above and below the printed rules."""
    details: Sequence[str] = ()
    """More sentences, for a reader who asks how the rules were learned."""
    ranked_columns: Sequence[ColumnShare] = ()
    stability: Mapping[str, float] | None = None
    """The figures of `stability_notes`, under their keys in JSON."""
    stability_notes: Sequence[str] = ()

    # The rest is for the report, which leaves out whatever is empty.
    question: str
    facts: Sequence[Fact]
    finding: str
    cautions: Sequence[str]
    ranking: str
    """What the first rules are, such as `the surest`."""
    guide: str
    """How to read the ranking."""
    recalls: Mapping[str, Proportion] = field(default_factory=dict)
    gains: Mapping[str, Sequence[Point]] = field(default_factory=dict)
    """For each subject, the shares of all rows and of its total that the first rules hold."""
    curves: Sequence[Curve] = ()

    def heading(self, key: str) -> str:
        return f"{self.headings[key]} {self.subheadings.get(key, '')}".rstrip()

    @property
    def judged_key(self) -> str:
        """`judged_on`, as JSON writes it."""
        return "held_out" if self.judged_on == "held-out" else "learned"


class Overall(NamedTuple):
    """How all the rules together did on other rows."""

    headline: str
    result: str
    measures: Mapping[str, Any]


class Metrics(Protocol):
    """What an objective makes of one network's sums."""

    network: Network

    def summary(self, schema: Schema, history: History) -> Summary: ...

    def estimate(self, sums: Numbers, rules: Sequence[int]) -> Estimate:
        """The printed figure of any set of rows that are like those of the rules so placed."""

    def estimates(self, sums: Numbers, design_effects: Sequence[float] | None) -> list[Estimate]:
        """Each rule's printed figure, among any rows."""

    def overall(self, target: str, sums: Numbers, n_rows: int) -> Overall: ...

    def design_effects(self, groups: Iterable[Group]) -> tuple[float, ...]:
        """Each rule's, from sums by rule, stratum and batch."""

    def importances(self) -> dict[str, float]:
        """Each tested column's share of what the rules explain, from the largest."""


def evidence_cautions(
    schema: Schema, network: Network, history: History, weight: float
) -> Iterator[str]:
    """What to know before trusting the figures of any fit. `weight` is that of all its rows."""
    if schema.weight and not network.design_effects:
        yield "Rows are counted by their weights, as that many independent cases."
    elif schema.weight or abs(weight - (history.n_rows - history.n_skipped)) > 1e-6:
        yield "Rows are counted by their weights."
    if not network.has_holdout:
        yield f"Figures are for the {amount(weight)} learning rows: expect worse on new ones."
    if schema.group:
        yield f"Ranges allow for rows that share one {quoted(schema.group)}."


def holdout_notes(schema: Schema, network: Network, weight: float) -> Iterator[str]:
    """`weight` is that of the judged rows."""
    if network.has_holdout:
        size = amount(weight)
        rows = f"rows held out, which weigh {size}" if schema.weight else f"{size} rows held out"
        yield f"Figures are for the {rows}."


def reading_notes(n_skipped: int, notes: Iterable[str], what: str = "an outcome") -> Iterator[str]:
    if n_skipped:
        yield f"Skipped {plural(n_skipped, 'row')} without {what}."
    yield from map(printable, notes)


def impurity_shares(network: Network, impurity: Callable[[Numbers], float]) -> dict[str, float]:
    """Each tested column's share of the fall in `impurity`, which takes some rules' pooled sums.

    An exception splits the rows that reach it in two, and its conditions share the gain.
    """
    gains: dict[str, float] = defaultdict(float)
    for place, (exception, *sides) in enumerate(network.root.divisions()):
        tests = exception.conditions
        credits = network.credits[place] if network.credits else [1 / len(tests)] * len(tests)
        taken, left, whole = (impurity(network.learned[side].sum(axis=0)) for side in sides)
        for test, credit in zip(tests, credits, strict=True):
            gains[test.column] += max(0.0, whole - taken - left) * credit
    total = sum(gains.values())
    return {
        name: gains[name] / total for name in sorted(gains, key=lambda n: -gains[n]) if gains[name]
    }


def size_fact(root: Rule) -> Fact:
    return Fact("Rules", f"{root.n_rules:,}", plural(root.n_conditions, "condition"))


def size_curves(history: History, no_rules: Score, root: Rule) -> Iterator[Curve]:
    if len(history.ladder) < 2:
        return
    scores = [no_rules, *(score for score in history.ladder if score.n_conditions)]
    # Rewording can shorten the final rules, so their score is the nearest and not an equal one.
    chosen = int(np.argmin([abs(s.n_conditions - root.n_conditions) for s in scores]))
    errors = [(score.n_conditions, 100 * (1 - score.accuracy)) for score in scores]
    caption = "Where the line is flat, more conditions mend few predictions."
    yield Curve(
        "Error against size", caption, "Conditions", "Wrong predictions", errors, "%", chosen
    )
    left = [(score.n_conditions, _unexplained(score, no_rules)) for score in scores]
    caption = "This also falls when a rule changes a rate but not a prediction."
    yield Curve("What is left against size", caption, "Conditions", _UNEXPLAINED, left, "%", chosen)


def round_curves(history: History, no_rules: Score) -> Iterator[Curve]:
    rounds = list(zip(accumulate(history.draws), history.rounds, strict=False))
    if len(rounds) < 2:
        return
    left = [(drawn, _unexplained(score, no_rules)) for drawn, score in rounds]
    caption = "How mixed the outcomes within a rule were after each round."
    yield Curve("What is left against rows drawn", caption, "Rows drawn", _UNEXPLAINED, left, "%")
    right = [(drawn, 100 * score.accuracy) for drawn, score in rounds]
    caption = "On the rows drawn so far, weighted back to the table. Early rounds flatter."
    yield Curve(
        "Accuracy against rows drawn", caption, "Rows drawn", "Right predictions", right, "%"
    )


def unexplained_curves(history: History, no_rules: Score, root: Rule) -> Iterator[Curve]:
    """For a number, of which no prediction is plainly right or wrong."""
    for curve in (*size_curves(history, no_rules, root), *round_curves(history, no_rules)):
        if curve.y == _UNEXPLAINED:
            yield curve._replace(
                caption="The share of the outcome's variation that the rules leave."
            )


def _unexplained(score: Score, no_rules: Score) -> float:
    return 100 * score.uncertainty / no_rules.uncertainty if no_rules.uncertainty else 0.0
