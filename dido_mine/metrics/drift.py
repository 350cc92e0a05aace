"""Tests of whether each rule's figure on other rows is what it was at the fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from dido_mine.metrics.intervals import Estimate, Proportion
from dido_mine.metrics.summary import RuleSummary
from dido_mine.rules.conditions import Label

FALSE_ALARMS = 0.05
"""The most often that any rule of an unchanged table is called shifted."""
MIN_TESTED_ROWS = 20
MIN_EVENT_CASES = 10

Slice: TypeAlias = Label | datetime | None
"""A value of the column that the rules are broken down by."""
Status: TypeAlias = Literal["held", "shifted", "too few rows"]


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
        parts = {value: its[place] for value, its in slices.items() if its[place].rows}
        events = tuple(v for v in parts if _is_event(parts[v], now, sizes[v], level / len(slices)))
        yield DriftTest(rule.number, rule.subject, rule.judged, now, p_value, status, parts, events)


def _is_event(part: Estimate, whole: Estimate, size: Proportion, level: float) -> bool:
    """Whether a slice has most of a rule's cases: far more than its `size` in the table."""
    return (
        part.total >= MIN_EVENT_CASES
        and part.total / whole.total > max(0.5, 2 * size.total / size.rows)
        and Proportion(part.total, whole.total, whole.design_effect).p_value(size) < level
    )
