"""The result of `evaluate`, as text and as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dido_mine.export.measures.figures import accuracy, baseline, reported_outcome
from dido_mine.export.measures.verdicts import Verdict, verdicts
from dido_mine.export.printed import text
from dido_mine.export.printed.listing import aligned, hits_heading, listing, rate_cells
from dido_mine.export.printed.page import lines
from dido_mine.export.records import share_record
from dido_mine.formatting import (
    amount,
    percent,
    plural,
    printable,
    quoted,
    rules_named,
    value_words,
)
from dido_mine.rules.network import Network
from dido_mine.rules.schema import Schema

if TYPE_CHECKING:
    from dido_mine.data.census import Census, Slice

MAX_SHOWN = 6
LONGEST_VALUE = 30


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Frozen rules, examined on other rows."""

    schema: Schema
    network: Network
    census: "Census"

    @cached_property
    def rules(self) -> list[Verdict]:
        return verdicts(self.network, self.census)

    @property
    def shifted(self) -> list[int]:
        """The numbers of the rules whose rates moved by more than chance explains."""
        return [rule.number for rule in self.rules if rule.status == "shifted"]

    @property
    def shifted_columns(self) -> list[str]:
        """The tested columns that have too many values that the fit never saw."""
        return [unseen.column.name for unseen in self.census.new_values if unseen.is_shift]

    @property
    def accuracy(self) -> float:
        counts = self.census.counts
        return float(counts[range(len(counts)), self.network.predictions].sum() / counts.sum())

    @property
    def baseline_accuracy(self) -> float:
        """Of always predicting the outcome that was commonest at the fit."""
        counts = self.census.counts
        return float(counts[:, baseline(self.network)[0]].sum() / counts.sum())

    def to_dict(self) -> dict[str, Any]:
        census = self.census
        return {
            "target": self.schema.target.name,
            "n_rows": census.n_rows,
            "n_skipped": census.n_skipped,
            "reference": "held_out" if self.network.held_out.any() else "learned",
            "accuracy": self.accuracy,
            "baseline_accuracy": self.baseline_accuracy,
            "reference_accuracy": accuracy(self.network),
            "unseen_outcomes": [{"outcome": o, "rows": n} for o, n in census.unseen.items()],
            "unseen_values": [
                {
                    "column": unseen.column.name,
                    "rows": unseen.counts.total(),
                    "values": [value for value, _ in unseen.counts.most_common(MAX_SHOWN)],
                }
                for unseen in census.new_values
            ],
            "shifted": self.shifted,
            "shifted_columns": self.shifted_columns,
            "by": census.by,
            "rules": [self._record(rule) for rule in self.rules],
        }

    def __str__(self) -> str:
        clauses = text.clauses(self.network.root)
        rules = listing(self.network, clauses, self.schema.levels, table=self._table())
        parts = [lines(self._opening()), rules, lines(self._closing())]
        if self.census.by is not None:
            parts += [self._breakdown(self.census.by), lines(self._events(self.census.by))]
        return "\n\n".join(map("\n".join, parts))

    __repr__ = __str__

    def _record(self, rule: Verdict) -> dict[str, Any]:
        return {
            "rule": rule.number,
            "outcome": self.network.outcomes[rule.outcome],
            "status": rule.status,
            "p_value": rule.p_value,
            **share_record(rule.now),
            "reference": share_record(rule.before),
            "slices": [
                {"value": _plain(value), **share_record(share), "is_event": value in rule.events}
                for value, share in rule.slices.items()
            ],
        }

    def _opening(self) -> Iterator[str]:
        census, network = self.census, self.network
        target, rows = quoted(self.schema.target.name), census.n_rows - census.n_skipped
        if (reported := reported_outcome(network)) is None:
            yield f"{target} in {plural(rows, 'row')}. A rate is how often a rule is right."
        else:
            label = value_words(network.outcomes[reported])
            rate = census.counts[:, reported].sum() / census.counts.sum()
            yield f"{target} = {label} in {percent(rate, 3)}% of {plural(rows, 'row')}."
        if census.n_skipped:
            yield f"Skipped {plural(census.n_skipped, 'row')} without an outcome."
        yield from map(printable, [*census.notes, *map(str, census.new_values)])
        if self.schema.weight:
            yield "Rows are counted by their weights."
        if unseen := [f"{value_words(o)} ({amount(n)})" for o, n in census.unseen.items()]:
            named = ", ".join(unseen[:MAX_SHOWN]) + ", ..." * (len(unseen) > MAX_SHOWN)
            yield f"Outcomes that the fit never saw, whose rows count as errors: {named}."
        if network.held_out.any():
            yield '"Was" is the rate on the rows held out at the fit.'
        else:
            yield '"Was" is the rate on the learning rows, which flatters: expect some shifts.'

    def _table(self) -> list[list[str]]:
        table = [["rule", "rows", "rate", "95% range", "was", "verdict"]]
        for rule in self.rules:
            was, status = rate_cells(rule.before)[0], rule.status.removesuffix(" rows")
            cells = [f"[{rule.number}]", amount(rule.now.rows), *rate_cells(rule.now), was]
            table.append([*cells, status.upper() if status == "shifted" else status])
        return table

    def _closing(self) -> Iterator[str]:
        yield f"{rules_named(self.shifted)} shifted." if self.shifted else "No rule shifted."
        if columns := ", ".join(map(quoted, self.shifted_columns)):
            yield f"The values of {columns} shifted: many are new to the rules."
        if few := [rule.number for rule in self.rules if rule.status == "too few rows"]:
            yield f"{rules_named(few)} had too few rows to judge, here or at the fit."
        commonest = value_words(self.network.outcomes[baseline(self.network)[0]])
        yield (
            f"Accuracy {percent(self.accuracy, 3)}% "
            f"(always {commonest}: {percent(self.baseline_accuracy, 3)}%). "
            f"It was {percent(accuracy(self.network), 3)}%."
        )

    def _breakdown(self, by: str) -> Iterator[str]:
        table = [
            ["rule", _cut(quoted(by)), "rows", hits_heading(self.network), "rate", "95% range"]
        ]
        for rule in self.rules:
            most = sorted(rule.slices, key=lambda value: -rule.slices[value].hits)[:MAX_SHOWN]
            for place, value in enumerate(filter(most.__contains__, rule.slices)):
                share, number = rule.slices[value], "" if place else f"[{rule.number}]"
                counts = amount(share.rows), amount(share.hits)
                table.append([number, _cut(_words(value)), *counts, *rate_cells(share)])
        yield from aligned(table)
        if any(len(rule.slices) > MAX_SHOWN for rule in self.rules):
            yield f"Each rule shows the {MAX_SHOWN} values with the most cases. --json has all."

    def _events(self, by: str) -> Iterator[str]:
        events = [(rule, value) for rule in self.rules for value in rule.events]
        for rule, value in events:
            rest, label = rule.outside(value), value_words(self.network.outcomes[rule.outcome])
            elsewhere = (
                f"Elsewhere its rate is {rate_cells(rest)[0]} of {amount(rest.rows)} rows."
                if rest.rows
                else "It has no rows elsewhere."
            )
            yield (
                f"Rule {rule.number} may be one event: {quoted(by)} = {_words(value)} has "
                f"{percent(rule.slices[value].hits / rule.now.hits)}% of its {label}. {elsewhere}"
            )
        if not events:
            yield f"No rule stands out as the event of one {quoted(by)}."


def _words(value: "Slice") -> str:
    return "missing" if value is None else value_words(value)


def _cut(words: str) -> str:
    return words if len(words) <= LONGEST_VALUE else f"{words[: LONGEST_VALUE - 3]}..."


def _plain(value: "Slice") -> Any:
    return value_words(value) if isinstance(value, datetime) else value
