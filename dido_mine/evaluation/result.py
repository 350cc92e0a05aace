"""What an evaluation says: as text, as data and as a page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter
from typing import Any

from dido_connectors.errors import IN_COMMAND, DidoError
from dido_mine.data.categories import Unseen
from dido_mine.evaluation.changes import Comparison
from dido_mine.evaluation.drift import DriftTest, ShareTest, Slice
from dido_mine.export.html import Section, as_page
from dido_mine.export.text import aligned, listing, paragraph
from dido_mine.formatting import (
    WIDTH,
    amount,
    percent,
    plural,
    quoted,
    rules_named,
    value_words,
)
from dido_mine.metrics.summary import Overall, Summary, reading_notes
from dido_mine.rules.network import Label
from dido_mine.rules.printing import definition_words

MAX_SHOWN = 6
MAX_SHOWN_LENGTH = 30


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Whether the rules meet the rows that they were made for. Print it, or read its members."""

    summary: Summary
    n_rows: int
    n_skipped: int
    shares: Sequence[ShareTest]
    """Of the rows, for each rule."""
    gaps: Mapping[str, ShareTest]
    unseen_values: Sequence[Unseen]
    """Both are of the tested columns."""
    notes: Sequence[str]
    comparison: Comparison | None = None

    # The rest needs outcomes.
    rules: Sequence[DriftTest] = ()
    overall: Overall | None = None
    by: str | None = None
    unseen_outcomes: Mapping[Label, float] = field(default_factory=dict)

    @property
    def shifted(self) -> list[int]:
        """The numbers of the rules whose rates moved by more than chance explains."""
        return [rule.number for rule in self.rules if rule.status == "shifted"]

    @property
    def shifted_shares(self) -> list[int]:
        """The numbers of the rules that take a much larger or smaller share of the rows."""
        return [number for number, test in enumerate(self.shares, start=1) if test.is_shift]

    @property
    def shifted_columns(self) -> list[str]:
        """The tested columns that have many unseen values, or many more or fewer gaps."""
        unseen = {each.column.name for each in self.unseen_values if each.is_shift}
        return [name for name, test in self.gaps.items() if test.is_shift or name in unseen]

    @property
    def has_shifted(self) -> bool:
        """Whether `--fail-on-shift` would fail."""
        return bool(self.shifted or self.shifted_shares or self.shifted_columns)

    @property
    def accuracy(self) -> float:
        """Of a model of classes."""
        if self.overall is None:
            raise DidoError("No row has an outcome, so there is no accuracy.")
        return self.overall.measures["accuracy"]

    def to_dict(self) -> dict[str, Any]:
        """All that the text says, as `evaluate --json` prints it."""
        outcomes = list(map(_record, self.rules)) or [{}] * len(self.shares)
        return {
            "target": self.summary.schema.target.name,
            "n_rows": self.n_rows,
            "n_skipped": self.n_skipped,
            "reference": self.summary.judged_key,
            **(self.overall.measures if self.overall else {}),
            "unseen_outcomes": [{"outcome": o, "rows": n} for o, n in self.unseen_outcomes.items()],
            "unseen_values": [
                {
                    "column": unseen.column.name,
                    "rows": unseen.counts.total(),
                    "values": [value for value, _ in unseen.counts.most_common(MAX_SHOWN)],
                }
                for unseen in self.unseen_values
            ],
            "gaps": [{"column": name, **_share_record(test)} for name, test in self.gaps.items()],
            "shifted": self.shifted,
            "shifted_shares": self.shifted_shares,
            "shifted_columns": self.shifted_columns,
            "by": self.by,
            "rules": [
                {"rule": place + 1, **outcomes[place], **_share_record(test)}
                for place, test in enumerate(self.shares)
            ],
            "changes": self.comparison and self.comparison.records(),
        }

    def as_text(self, width: int = WIDTH) -> str:
        rules = listing(self.summary, self._rates() if self.rules else self._shares(), width=width)
        closing = [*self._rate_verdicts(), *self._row_verdicts()]
        parts = [paragraph(self._opening(), width), rules, paragraph(closing, width)]
        if self.by is not None:
            by = quoted(self.by)
            parts += [self._breakdown(by), paragraph(self._events(by), width)]
        if self.comparison:
            table = aligned(self.comparison.table(self.summary, bool(self.rules)))
            parts += [paragraph(self.comparison.sentences(), width), iter(table)]
        return "\n\n".join(map("\n".join, parts))

    __str__ = __repr__ = as_text

    def as_html(self) -> str:
        """The page that `evaluate --report` writes."""
        summary, words = self.summary, definition_words(self.summary.schema, self.summary.root)

        def defined(table: list[list[str]]) -> list[list[str]]:
            pairs = zip(table, ["definition", *words], strict=True)
            return [[row[0], definition, *row[1:]] for row, definition in pairs]

        sections = [Section("The rows", list(self._opening()))]
        if self.rules:
            verdicts = list(self._rate_verdicts())
            sections.append(Section("Do the rules hold?", verdicts, defined(self._rates())))
        verdicts = list(self._row_verdicts())
        sections.append(Section("Are the rows as before?", verdicts, defined(self._shares())))
        sections += [Section("The tested columns", (), self._columns(), 0)] * bool(self.gaps)
        if self.by is not None:
            by = quoted(self.by)
            sections.append(Section(f"By {by}", list(self._events(by)), self._slices(by)))
        if comparison := self.comparison:
            table = comparison.table(summary, bool(self.rules))
            sections.append(Section("What would change", list(comparison.sentences()), table))
        kinds = {
            f"the {summary.headings['value']} of a rule": self.shifted,
            "the share of the rows that a rule takes": self.shifted_shares,
            "the values of a column": self.shifted_columns,
        }
        shifts = "; ".join(kind for kind, found in kinds.items() if found)
        title = f"The rules for {quoted(summary.schema.target.name)} on other rows"
        finding = f"Shifted: {shifts}." if shifts else "Nothing has shifted."
        return as_page(title, finding, self.has_shifted, sections)

    def _opening(self) -> Iterator[str]:
        notes = [*self.notes, *map(str, self.unseen_values)]
        if self.overall is None:
            target = quoted(self.summary.schema.target.name)
            rows = plural(self.n_rows, "row")
            yield f"No value of {target} is known in {rows}, so only the rows are checked."
            yield from reading_notes(0, notes)
            yield '"Was" is the share of the rows at the fit.'
            return
        yield self.overall.headline
        yield from reading_notes(self.n_skipped, notes)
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

    def _rates(self) -> list[list[str]]:
        shown = itemgetter("rows", "value", "range")
        table = [["rule", "rows", *shown(self.summary.headings)[1:], "was", "verdict"]]
        for rule in self.rules:
            status = {"shifted": "SHIFTED", "too few rows": "too few"}.get(rule.status, rule.status)
            was = rule.before.cells()["value"]
            table.append([f"[{rule.number}]", *shown(rule.now.cells()), was, status])
        return table

    def _shares(self) -> list[list[str]]:
        rules = enumerate(self.shares, start=1)
        lines = [[f"[{n}]", amount(t.now.total), *_share_cells(t, t.is_shift)] for n, t in rules]
        return [["rule", "rows", "share", "was", "verdict"], *lines]

    def _columns(self) -> list[list[str]]:
        table = [["column", "unseen values", "gaps", "was", "verdict"]]
        unseen = {each.column.name: each.counts.total() for each in self.unseen_values}
        for name, test in self.gaps.items():
            cells = _share_cells(test, name in self.shifted_columns)
            table.append([quoted(name), f"{percent(unseen.get(name, 0) / self.n_rows)}%", *cells])
        return table

    def _rate_verdicts(self) -> Iterator[str]:
        if self.overall is None:
            return
        if self.shifted or not self.has_shifted:
            yield f"{rules_named(self.shifted)} shifted." if self.shifted else "No rule shifted."
        if unsure := [rule.number for rule in self.rules if rule.status == "cannot tell"]:
            yield f"{rules_named(unsure)}: cannot tell. A change that matters is not ruled out."
        if few := [rule.number for rule in self.rules if rule.status == "too few rows"]:
            yield f"{rules_named(few)} had too few rows to judge, here or at the fit."
        yield self.overall.result

    def _row_verdicts(self) -> Iterator[str]:
        for number in self.shifted_shares:
            now, was, _ = _share_cells(self.shares[number - 1])
            yield f"The share of rule {number} shifted: it takes {now} of the rows, and took {was}."
        for name, test in self.gaps.items():
            if test.is_shift:
                now, was, _ = _share_cells(test)
                yield f"The gaps in {quoted(name)} shifted: {now} of the rows, and {was} before."
        if names := [quoted(each.column.name) for each in self.unseen_values if each.is_shift]:
            yield f"The values of {', '.join(names)} shifted: many are new to the rules."
        if self.shares[0].before is None:
            yield "The model does not know what share of the rows each rule took."
        elif not (self.shifted_shares or self.shifted_columns):
            yield "No rule's share of the rows shifted, and no column's gaps or values."

    def _slices(self, by: str) -> list[list[str]]:
        shown = itemgetter("rows", "total", "value", "range")
        table = [["rule", _shortened(by), "rows", *shown(self.summary.headings)[1:]]]
        for rule in self.rules:
            most = sorted(rule.slices, key=lambda value: -rule.slices[value].total)[:MAX_SHOWN]
            for place, value in enumerate(filter(most.__contains__, rule.slices)):
                number, cells = "" if place else f"[{rule.number}]", rule.slices[value].cells()
                table.append([number, _shortened(_slice_words(value)), *shown(cells)])
        return table

    def _breakdown(self, by: str) -> Iterator[str]:
        yield from aligned(self._slices(by))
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


def _share_record(test: ShareTest) -> dict[str, Any]:
    before = test.before and test.before.value
    return {"share": test.now.value, "reference_share": before, "share_shifted": test.is_shift}


def _share_cells(test: ShareTest, is_shift: bool = False) -> list[str]:
    was = test.before.cells()["value"] if test.before else "-"
    return [test.now.cells()["value"], was, "SHIFTED" if is_shift else "no shift"]


def _slice_words(value: Slice) -> str:
    return "missing" if value is None else value_words(value)


def _shortened(words: str) -> str:
    return words if len(words) <= MAX_SHOWN_LENGTH else f"{words[: MAX_SHOWN_LENGTH - 3]}..."
