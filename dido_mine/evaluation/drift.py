"""Tests of whether other rows, or their outcomes, are like those of the fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from dido_mine.metrics.differences import Difference
from dido_mine.metrics.intervals import Estimate, Proportion
from dido_mine.metrics.summary import RuleSummary, Summary
from dido_mine.rules.network import Label, Profile

FALSE_ALARMS, FALSE_SHARE_ALARMS, FALSE_GAP_ALARMS = 0.04, 0.02, 0.005
"""The levels of the tests of rates, shares and gaps. Exact tests use less than their levels, and
shares and gaps must also move by enough to matter, so about one unchanged table in 20 fails."""
MIN_ODDS_RATIO = 1.5
"""The least change in a rule's share of the rows that matters."""
MIN_GAP_CHANGE = 0.05
MIN_TESTED_ROWS = 20
MIN_EVENT_CASES = 10

type Slice = Label | datetime | None
"""A value of the column that the rules are broken down by."""
type Status = Literal["held", "shifted", "cannot tell", "too few rows"]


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
    """Both sides are samples, so each test allows for both, and the rules share the level."""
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


class ShareTest(NamedTuple):
    """Of the rows that a rule decides, or that lack a value."""

    before: Proportion | None
    """None if the model does not know."""
    now: Proportion
    is_shift: bool = False


def share_tests(
    reference: Profile | None, profile: Profile
) -> tuple[list[ShareTest], dict[str, ShareTest]]:
    """For each rule, and for each tested column's gaps. Later rows come together as the fit's."""
    effect = reference.design_effect if reference else 1.0

    def proportions(each: Profile) -> tuple[list[Proportion], dict[str, Proportion]]:
        total = sum(each.rows)
        shares = [Proportion(rows, total, effect) for rows in each.rows]
        return shares, {name: Proportion(rows, total, effect) for name, rows in each.gaps}

    shares, gaps = proportions(profile)
    if reference is None:
        return [ShareTest(None, s) for s in shares], {
            n: ShareTest(None, g) for n, g in gaps.items()
        }
    old_shares, old_gaps = proportions(reference)
    by_rule, by_column = [], {}
    for before, now in zip(old_shares, shares, strict=True):
        odds = before.total * (now.rows - now.total), now.total * (before.rows - before.total)
        matters = max(odds) > MIN_ODDS_RATIO * min(odds)
        is_shift = matters and before.p_value(now) < FALSE_SHARE_ALARMS / len(shares)
        by_rule.append(ShareTest(before, now, is_shift))
    for name, now in gaps.items():
        was = old_gaps.get(name)
        is_shift = (
            was is not None
            and abs(now.total / now.rows - was.total / was.rows) >= MIN_GAP_CHANGE
            and was.p_value(now) < FALSE_GAP_ALARMS / len(gaps)
        )
        by_column[name] = ShareTest(was, now, is_shift)
    return by_rule, by_column


def implied_profile(summary: Summary, weights: Sequence[float]) -> Profile | None:
    """For a model file of version 1, from its counts, unless those are weights or experiments."""
    if summary.schema.weight or summary.history.n_skipped or not summary.history.draws:
        return None
    columns = summary.schema.tested(summary.root.columns)
    gaps = tuple((column.name, 0) for column in columns if not column.has_gaps)
    return Profile(tuple(map(round, weights)), gaps)
