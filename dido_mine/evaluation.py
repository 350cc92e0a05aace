"""Evaluation: a model's rules counted on other rows in one pass, and tested for drift."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import itemgetter
from typing import Any, Literal, TypeAlias

from sqlglot import exp

from dido_connectors.errors import IN_COMMAND, DidoError, find_name, option
from dido_connectors.table import Table
from dido_mine.data.categories import Unseen, checked_expressions, label_of
from dido_mine.data.measures import measures_of
from dido_mine.data.table import (
    HOLDOUT_STREAM,
    WeightScale,
    batch_of,
    is_measured,
    number_column,
    refuse_bad_weights,
    seeded_hash,
    sign_of,
    sum_groups,
)
from dido_mine.export.text import aligned, listing, paragraph
from dido_mine.formatting import WIDTH, amount, percent, quoted, rules_named, value_words
from dido_mine.metrics.differences import Difference
from dido_mine.metrics.intervals import Estimate, Proportion
from dido_mine.metrics.summary import Overall, RuleSummary, Summary, reading_notes
from dido_mine.objectives.base import Objective
from dido_mine.rules.network import Group, Label, Network
from dido_mine.rules.schema import MAX_OUTCOMES
from dido_mine.rules.sql import rule_number

FALSE_ALARMS = 0.05
"""The most often that any rule of an unchanged table is called shifted."""
MIN_TESTED_ROWS = 20
MIN_EVENT_CASES = 10

Slice: TypeAlias = Label | datetime | None
"""A value of the column that the rules are broken down by."""
Status: TypeAlias = Literal["held", "shifted", "cannot tell", "too few rows"]

MAX_SLICES, MAX_EVALUATED_GROUPS = 5_000, 1_000_000
MAX_SHOWN = 6
MAX_SHOWN_LENGTH = 30


@dataclass(frozen=True)
class DriftTest:
    number: int
    subject: Label
    before: Estimate
    now: Estimate
    p_value: float
    status: Status
    slices: Mapping[Slice, Estimate]
    events: tuple[Slice, ...]
    """The slice to which the rule owes most of its cases, if there is one."""


def drift_tests(
    rules: Sequence[RuleSummary],
    estimates: Sequence[Estimate],
    slices: Mapping[Slice, Sequence[Estimate]],
) -> Iterator[DriftTest]:
    """Both sides are samples, so each test allows for both, and the rules share the 5%."""
    pairs = list(zip(rules, estimates, strict=True))
    level = FALSE_ALARMS / max(1, sum(bool(rule.judged.rows and now.rows) for rule, now in pairs))
    n_rows = sum(now.rows for now in estimates)
    sizes = {value: Proportion(sum(e.rows for e in its), n_rows) for value, its in slices.items()}
    for place, (rule, now) in enumerate(pairs):
        p_value = rule.judged.p_value(now)
        is_few = min(rule.judged.effective_rows, now.effective_rows) < MIN_TESTED_ROWS
        status: Status = "shifted" if p_value < level else "too few rows" if is_few else "held"
        if status == "held" and not rule.judged.is_within(rule.judged.margin(rule.baseline), now):
            status = "cannot tell"
        parts = {value: its[place] for value, its in slices.items() if its[place].rows}
        candidates = () if isinstance(now, Difference) else parts
        events = tuple(
            v for v in candidates if _is_event(parts[v], now, sizes[v], level / len(slices))
        )
        yield DriftTest(rule.number, rule.subject, rule.judged, now, p_value, status, parts, events)


def _is_event(part: Estimate, whole: Estimate, size: Proportion, level: float) -> bool:
    """Whether a slice has most of a rule's cases: far more than its `size` in the table."""
    return (
        whole.total >= part.total >= MIN_EVENT_CASES
        and part.total / whole.total > max(0.5, 2 * size.total / size.rows)
        and Proportion(part.total, whole.total, whole.design_effect).p_value(size) < level
    )


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Whether each rule holds on other rows. Print it, or read its members."""

    summary: Summary
    rules: Sequence[DriftTest]
    overall: Overall
    n_rows: int
    n_skipped: int
    by: str | None
    unseen_outcomes: Mapping[Label, float]
    unseen_values: Sequence[Unseen]
    """Of the tested columns."""
    notes: Sequence[str]

    @property
    def shifted(self) -> list[int]:
        """The numbers of the rules whose rates moved by more than chance explains."""
        return [rule.number for rule in self.rules if rule.status == "shifted"]

    @property
    def shifted_columns(self) -> list[str]:
        """The tested columns that have too many values that the fit never saw."""
        return [unseen.column.name for unseen in self.unseen_values if unseen.is_shift]

    @property
    def accuracy(self) -> float:
        """Of a model of classes."""
        return self.overall.measures["accuracy"]

    def to_dict(self) -> dict[str, Any]:
        """All that the text says, as `evaluate --json` prints it."""
        return {
            "target": self.summary.schema.target.name,
            "n_rows": self.n_rows,
            "n_skipped": self.n_skipped,
            "reference": self.summary.judged_key,
            **self.overall.measures,
            "unseen_outcomes": [{"outcome": o, "rows": n} for o, n in self.unseen_outcomes.items()],
            "unseen_values": [
                {
                    "column": unseen.column.name,
                    "rows": unseen.counts.total(),
                    "values": [value for value, _ in unseen.counts.most_common(MAX_SHOWN)],
                }
                for unseen in self.unseen_values
            ],
            "shifted": self.shifted,
            "shifted_columns": self.shifted_columns,
            "by": self.by,
            "rules": list(map(_record, self.rules)),
        }

    def as_text(self, width: int = WIDTH) -> str:
        rules = listing(self.summary, self._table(), width=width)
        parts = [paragraph(self._opening(), width), rules, paragraph(self._closing(), width)]
        if self.by is not None:
            by = quoted(self.by)
            parts += [self._breakdown(by), paragraph(self._events(by), width)]
        return "\n\n".join(map("\n".join, parts))

    __str__ = __repr__ = as_text

    def _opening(self) -> Iterator[str]:
        yield self.overall.headline
        yield from reading_notes(self.n_skipped, [*self.notes, *map(str, self.unseen_values)])
        if self.summary.schema.weight:
            yield "Rows are counted by their weights."
        if unseen := [f"{value_words(o)} ({amount(n)})" for o, n in self.unseen_outcomes.items()]:
            named = ", ".join(unseen[:MAX_SHOWN]) + ", ..." * (len(unseen) > MAX_SHOWN)
            yield f"Outcomes that the fit never saw, whose rows count as errors: {named}."
        was = f'"Was" is the {self.summary.headings["value"]} on the'
        if self.summary.judged_on == "held-out":
            yield f"{was} rows held out at the fit."
        else:
            yield f"{was} learning rows, which flatters: expect some shifts."

    def _table(self) -> list[list[str]]:
        shown = itemgetter("rows", "value", "range")
        table = [["rule", "rows", *shown(self.summary.headings)[1:], "was", "verdict"]]
        for rule in self.rules:
            status = {"shifted": "SHIFTED", "too few rows": "too few"}.get(rule.status, rule.status)
            was = rule.before.cells()["value"]
            table.append([f"[{rule.number}]", *shown(rule.now.cells()), was, status])
        return table

    def _closing(self) -> Iterator[str]:
        yield f"{rules_named(self.shifted)} shifted." if self.shifted else "No rule shifted."
        if columns := ", ".join(map(quoted, self.shifted_columns)):
            yield f"The values of {columns} shifted: many are new to the rules."
        if unsure := [rule.number for rule in self.rules if rule.status == "cannot tell"]:
            yield f"{rules_named(unsure)}: cannot tell. A change that matters is not ruled out."
        if few := [rule.number for rule in self.rules if rule.status == "too few rows"]:
            yield f"{rules_named(few)} had too few rows to judge, here or at the fit."
        yield self.overall.result

    def _breakdown(self, by: str) -> Iterator[str]:
        shown = itemgetter("rows", "total", "value", "range")
        table = [["rule", _shortened(by), "rows", *shown(self.summary.headings)[1:]]]
        for rule in self.rules:
            most = sorted(rule.slices, key=lambda value: -rule.slices[value].total)[:MAX_SHOWN]
            for place, value in enumerate(filter(most.__contains__, rule.slices)):
                number, cells = "" if place else f"[{rule.number}]", rule.slices[value].cells()
                table.append([number, _shortened(_slice_words(value)), *shown(cells)])
        yield from aligned(table)
        if any(len(rule.slices) > MAX_SHOWN for rule in self.rules):
            rest = "--json" if IN_COMMAND.get() else "to_dict()"
            yield f"Each rule shows the {MAX_SHOWN} values with the most cases. {rest} has all."

    def _events(self, by: str) -> Iterator[str]:
        events = [(rule, value) for rule in self.rules for value in rule.events]
        for rule, value in events:
            part, elsewhere = rule.slices[value], "It has no rows elsewhere."
            if (rest := rule.now.without(part)).rows:
                name, cells = self.summary.headings["value"], rest.cells()
                elsewhere = f"Elsewhere its {name} is {cells['value']} of {cells['rows']} rows."
            share = f"{percent(part.total / rule.now.total)}% of its cases"
            event = f"{by} = {_slice_words(value)}"
            yield f"Rule {rule.number} may be one event: {event} has {share}. {elsewhere}"
        if not events:
            yield f"No rule stands out as the event of one {by}."


def evaluate_table(
    table: Table, objective: Objective, network: Network, summary: Summary, by: str | None
) -> Evaluation:
    schema, metrics = summary.schema, objective.metrics(network)
    by = None if by is None else find_name(by, table.fields)
    groups, unseen_values = _count(table, objective, summary, by)
    n_rows = sum(group.rows for group in groups)
    groups = [group for group in groups if group.stratum is not None]
    n_judged = sum(group.rows for group in groups)
    refuse_bad_weights(schema.weight, groups)
    if not (groups := [group for group in groups if group.weight]):
        raise DidoError(f"No row has an outcome. Check the source, and {option('where')} if given.")
    scale = WeightScale(sum(g.rows for g in groups), sum(g.weight for g in groups))
    groups = list(map(scale.group, groups))

    known, by_slice = set(objective.strata), defaultdict(list)
    unseen: dict[Label, float] = defaultdict(float)
    for group in groups:
        by_slice[group.slice].append(group)
        if group.stratum not in known:
            unseen[group.stratum] += group.weight
    if len(unseen) > MAX_OUTCOMES:
        raise DidoError(f"The target {schema.target.name!r} has over {MAX_OUTCOMES:,} new values.")

    # Without their column, the groups are taken to be like those of the fit.
    is_batched = (schema.weight and network.design_effects) or schema.group in table.fields
    effects = metrics.design_effects(groups) if is_batched else network.design_effects
    sums, n_rules = objective.accumulate(groups, network.root.n_rules), network.root.n_rules
    slices = {
        value: metrics.estimates(objective.accumulate(by_slice[value], n_rules), effects)
        for value in sorted(by_slice if by is not None else (), key=lambda v: (v is None, v))
    }
    tests = list(drift_tests(summary.rules, metrics.estimates(sums, effects), slices))
    overall = metrics.overall(quoted(schema.target.name), sums, n_judged)
    return Evaluation(
        summary, tests, overall, n_rows, n_rows - n_judged, by, unseen, unseen_values, table.notes
    )


def _count(
    table: Table, objective: Objective, summary: Summary, by: str | None
) -> tuple[list[Group], list[Unseen]]:
    schema, target = summary.schema, summary.schema.target
    # Outcomes are counted anyway, so their spellings are read afterwards.
    is_labelled_later, counted = target.kind == "text" and target.positive is None, target
    if is_labelled_later:
        seen = target.seen and replace(target.seen, digests=None, twins=())
        counted = replace(target, merged=(), seen=seen)
    columns, unseen = checked_expressions(table, [*schema.tested(summary.root.columns), counted])
    measures = measures_of(table, schema) if schema.is_averaged else None
    weight = number_column(table, schema.weight) if schema.weight else None
    group = schema.group if schema.group in table.fields else None
    keys = {
        "rule": rule_number(summary.root, columns),
        "stratum": is_measured(measures) if measures else columns[target.name],
        "slice": None if by is None else _slice(table, by),
        "sign": sign_of(weight),
        "batch": batch_of(seeded_hash(table, 0, HOLDOUT_STREAM, group))
        if weight or group
        else None,
    }
    values = objective.values(measures) if measures else []
    groups = sum_groups(table, keys, weight, values, MAX_EVALUATED_GROUPS)
    if len(groups) == MAX_EVALUATED_GROUPS or len({g.slice for g in groups}) > MAX_SLICES:
        name = target.name if by is None else by
        raise DidoError(f"Column {name!r} has too many values to count by. Make bands of them.")
    if is_labelled_later:
        cells = dict.fromkeys(group.stratum for group in groups if group.stratum is not None)
        labels = {cell: label_of(cell, target) for cell in cells}
        groups = [group._replace(stratum=labels.get(group.stratum)) for group in groups]
    return groups, [values for values in unseen if values.column.name != target.name]


def _slice(table: Table, name: str) -> exp.Expr:
    """The column's value, or for a time its day."""
    if (kind := table.fields[name].kind) is None:
        raise DidoError(f"Column {name!r} does not hold numbers, text, booleans or times.")
    value = table.value(name)
    return exp.cast(exp.cast(value, "DATE"), "TIMESTAMP") if kind == "time" else value


def _record(rule: DriftTest) -> dict[str, Any]:
    slices = [
        {"value": value_words(value) if isinstance(value, datetime) else value}
        | part.record()
        | {"is_event": value in rule.events}
        for value, part in rule.slices.items()
    ]
    test = {"rule": rule.number, "outcome": rule.subject, "status": rule.status}
    figures = {"p_value": rule.p_value, **rule.now.record(), "reference": rule.before.record()}
    return {**test, **figures, "slices": slices}


def _slice_words(value: Slice) -> str:
    return "missing" if value is None else value_words(value)


def _shortened(words: str) -> str:
    return words if len(words) <= MAX_SHOWN_LENGTH else f"{words[: MAX_SHOWN_LENGTH - 3]}..."
