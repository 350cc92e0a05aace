"""Two models on the same rows: who is newly flagged, who is newly cleared, and their outcomes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from dido_connectors.errors import DidoError, option
from dido_mine.formatting import plural, value_words
from dido_mine.metrics.intervals import Estimate
from dido_mine.metrics.summary import Summary
from dido_mine.objectives.base import Objective
from dido_mine.rules.network import Group, Network
from dido_mine.rules.printing import definition_words

FLAGGED, CLEARED = "flagged", "cleared"
MAX_SHOWN = 12
_NAMES = {
    (CLEARED, FLAGGED): "newly flagged",
    (FLAGGED, CLEARED): "newly cleared",
    (FLAGGED, FLAGGED): "flagged by both",
    (CLEARED, CLEARED): "cleared by both",
}


class Rules(Protocol):
    """What is needed of a `Model`."""

    @property
    def objective(self) -> Objective: ...

    @property
    def network(self) -> Network: ...

    @property
    def summary(self) -> Summary: ...


class Part(NamedTuple):
    rows: int
    estimate: Estimate
    """Among those of them that have an outcome."""

    def record(self) -> dict[str, Any]:
        return {"n_rows": self.rows, **self.estimate.record()}


class Change(NamedTuple):
    """The rows of which the other model says one thing, and this one the same or another."""

    was: str
    now: str
    whole: Part
    by_rule: dict[int, Part]
    """The rule that flags them now or, if they are newly cleared, the other model's that did."""

    @property
    def name(self) -> str:
        kept = f"still {self.now}" if self.was == self.now else f"{self.was} to {self.now}"
        return _NAMES.get((self.was, self.now), kept)

    @property
    def is_cleared(self) -> bool:
        return (self.was, self.now) == (FLAGGED, CLEARED)


class Comparison(NamedTuple):
    changes: Sequence[Change]
    other: Summary

    def table(self, summary: Summary, has_outcomes: bool) -> list[list[str]]:
        keys = ("total", "value", "range") if has_outcomes else ()
        table = [["rule", "change", "rows", *map(summary.headings.__getitem__, keys)]]
        for change in self.changes[:MAX_SHOWN]:
            label = "was [{}]" if change.is_cleared else "[{}]"
            parts = [("", change.name, change.whole)]
            parts += [(label.format(n), "", part) for n, part in _largest(change)]
            for rule, name, (rows, estimate) in parts:
                table.append([rule, name, f"{rows:,}", *map(estimate.cells().__getitem__, keys)])
        return table

    def sentences(self) -> Iterator[str]:
        rows = {change.name: change.whole.rows for change in self.changes}
        if rows.keys() <= set(_NAMES.values()):
            flagged, cleared = (rows.get(f"newly {word}", 0) for word in (FLAGGED, CLEARED))
            moved = f"{plural(flagged, 'row')} newly flagged, and {cleared:,} newly cleared"
            yield f"Against the other model: {moved}."
        else:
            changed = sum(each.whole.rows for each in self.changes if each.was != each.now)
            yield f"Against the other model: {plural(changed, 'row')} with another prediction."
        for change in filter(lambda change: change.is_cleared, self.changes):
            words = definition_words(self.other.schema, self.other.root)
            yield from (f"Its rule {n} is {words[n - 1]}." for n, _ in _largest(change))

    def records(self) -> list[dict[str, Any]]:
        return [
            {"change": change.name, "was": change.was, "now": change.now, **change.whole.record()}
            | {"rules": [{"rule": n, **part.record()} for n, part in change.by_rule.items()]}
            for change in self.changes
        ]


def _largest(change: Change) -> list[tuple[int, Part]]:
    return sorted(sorted(change.by_rule.items(), key=lambda item: -item[1].rows)[:MAX_SHOWN])


def check_comparable(ours: Summary, theirs: Summary) -> None:
    kinds = [
        (
            s.target.name.casefold(),
            s.is_averaged,
            s.exposure,
            bool(s.versus),
            s.target.cuts,
            s.target.positive,
        )
        for s in (ours.schema, theirs.schema)
    ]
    flags = {str(each.measures.get("positive")) for each in (ours, theirs)}
    if kinds[0] != kinds[1] or (theirs.root.is_list and len(flags) > 1):
        name = ours.schema.target.name
        raise DidoError(
            f"{option('against')} needs a model that predicts {name!r} in the same way."
        )


def compare(groups: Sequence[Group], model: Rules, other: Rules) -> Comparison:
    """`groups` are by the rules of both."""
    objective, n_rules = model.objective, model.network.root.n_rules
    metrics, positive = objective.metrics(model.network), model.summary.measures.get("positive")

    def decisions(rules: Rules) -> list[str]:
        said = rules.objective.decisions(rules.network)
        if positive is not None:
            said = [str(each) == str(positive) for each in said]
        elif not rules.summary.schema.is_averaged:
            return list(map(value_words, said))
        return [FLAGGED if each else CLEARED for each in said]

    def part(some: Sequence[Group]) -> Part:
        judged = [group for group in some if group.stratum is not None and group.weight]
        sums = objective.accumulate(judged, n_rules).sum(axis=0)
        rules = sorted({group.rule - 1 for group in some})
        return Part(sum(group.rows for group in some), metrics.estimate(sums, rules))

    now, was, by_change = decisions(model), decisions(other), defaultdict(list)
    for group in groups:
        by_change[was[group.other_rule - 1], now[group.rule - 1]].append(group)
    changes = []
    for pair, some in by_change.items():
        by_rule = defaultdict(list)
        for group in some if {*pair} == {FLAGGED, CLEARED} else ():
            by_rule[group.rule if pair[1] == FLAGGED else group.other_rule].append(group)
        changes.append(Change(*pair, part(some), {n: part(by_rule[n]) for n in sorted(by_rule)}))
    changes.sort(key=lambda c: (c.was == c.now, c.now != FLAGGED, -c.whole.rows))
    return Comparison(changes, other.summary)
