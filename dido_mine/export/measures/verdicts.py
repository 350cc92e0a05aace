"""Whether each rule's rate on other rows is what it was at the fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from dido_mine.export.measures.figures import RuleFigures, rule_figures
from dido_mine.export.measures.shares import Share, p_value
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import Network

if TYPE_CHECKING:
    from dido_mine.data.census import Census, Slice

FALSE_ALARMS = 0.05
"""The most often that any rule of an unchanged table is called shifted."""
MIN_ROWS = 20
MIN_EVENT_CASES = 10

Status = Literal["held", "shifted", "too few rows"]


@dataclass(frozen=True)
class Verdict:
    number: int
    outcome: int
    """The place of the outcome counted."""
    before: Share
    now: Share
    p_value: float
    status: Status
    slices: "dict[Slice, Share]"
    events: "tuple[Slice, ...]"
    """The slice to which the rule owes most of its cases, if there is one."""

    def outside(self, value: "Slice") -> Share:
        inside, now = self.slices[value], self.now
        hits, rows = max(0.0, now.hits - inside.hits), max(0.0, now.rows - inside.rows)
        return Share(hits, rows, now.inflation)


def verdicts(network: Network, census: "Census") -> list[Verdict]:
    """Both sides are samples, so each test allows for both, and the rules share the 5%."""
    rules = rule_figures(network)
    n_tests = sum(bool(rule.judged.rows and census.counts[rule.number - 1].any()) for rule in rules)
    sizes = {value: Share(c.sum(), census.counts.sum()) for value, c in census.slices.items()}
    return [_verdict(rule, census, sizes, FALSE_ALARMS / max(1, n_tests)) for rule in rules]


def _verdict(
    rule: RuleFigures, census: "Census", sizes: "dict[Slice, Share]", level: float
) -> Verdict:
    place = rule.number - 1
    inflation = census.inflation[place] if census.inflation else 1.0

    def share(counts: Numbers) -> Share:
        return Share(float(counts[place, rule.outcome]), float(counts[place].sum()), inflation)

    before, now = rule.judged, share(census.counts)
    chance = p_value(before, now)
    is_few = min(before.worth, now.worth) < MIN_ROWS
    status: Status = "shifted" if chance < level else "too few rows" if is_few else "held"
    slices = {value: share(counts) for value, counts in census.slices.items()}
    events = tuple(
        value
        for value, part in slices.items()
        if _is_event(Share(part.hits, now.hits, inflation), sizes[value], level / len(slices))
    )
    slices = {value: part for value, part in slices.items() if part.rows}
    return Verdict(rule.number, rule.outcome, before, now, chance, status, slices, events)


def _is_event(cases: Share, size: Share, level: float) -> bool:
    """Whether a slice has most of a rule's `cases`: far more than its `size` in the table."""
    return (
        cases.hits >= MIN_EVENT_CASES
        and cases.hits / cases.rows > max(0.5, 2 * size.hits / size.rows)
        and p_value(cases, size) < level
    )
