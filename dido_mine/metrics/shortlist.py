"""What is said of a list that `find` made: each rule alone, what it adds, and all so far."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dido_mine.formatting import percent, printable, quoted, rules_named
from dido_mine.metrics.intervals import Z_95, Estimate
from dido_mine.metrics.summary import Fact, Metrics, RuleSummary, Summary, size_fact
from dido_mine.rules.network import Lead, Numbers, Shortlist

_SUBHEADINGS = {
    "alone_rows": "alone",
    "alone": "alone",
    "rows": "added",
    "value": "added",
    "range": "added",
    "flagged": "so far",
    "running": "so far",
    "caught": "so far",
}


def as_shortlist(summary: Summary, metrics: Metrics) -> Summary:
    assert metrics.network.shortlist is not None
    return _Description(summary, metrics, metrics.network.shortlist).summary()


class _Description:
    def __init__(self, summary: Summary, metrics: Metrics, shortlist: Shortlist) -> None:
        self._summary, self._metrics, self._list = summary, metrics, shortlist
        self._network, self._name = metrics.network, summary.headings["value"]
        self._n_flagged = len(summary.rules) - 1
        self._whole = self._first(self._network.judged, len(summary.rules))

    def _first(self, sums: Numbers, n_rules: int) -> Estimate:
        return self._metrics.estimate(sums[:n_rules].sum(axis=0), range(max(1, n_rules)))

    def _shares(self, part: Estimate) -> tuple[float, float | None]:
        """Of all the judged rows, and of their cases or their total, if that can be shared out."""
        whole = self._whole
        caught = min(1.0, part.total / whole.total) if self._summary.gains else None
        return part.record()["rows"] / whole.record()["rows"], caught

    def summary(self) -> Summary:
        summary, flagged = self._summary, self._first(self._network.judged, self._n_flagged)
        (share, caught), verdict = self._shares(flagged), self._verdict(flagged)
        over, within = self._capacity()
        cautions = [*[verdict] * (self._is_met(flagged) is False), *over]
        finding, size = self._finding(flagged), size_fact(summary.root)
        closing = [finding, *within, *[verdict] * bool(self._is_met(flagged)), *self._monotone()]
        closing += [f"{size.value} rules, {size.detail}."] * bool(self._n_flagged)
        headings = {"alone_rows": summary.headings["rows"], "alone": self._name, "flagged": "share"}
        columns = [key for key in _SUBHEADINGS if key != "caught" or caught is not None]
        measures = {
            "flagged": {"share": share, "caught": caught, **flagged.record()},
            "min_rate": self._list.min_rate,
            "max_share": self._list.max_share,
            "safe_rate": self._safe_rate(),
            "meets_min_rate": self._is_met(flagged),
            "leads": [
                {"conditions": lead.words, "learned": ours.record(), "held_out": held.record()}
                for lead in self._list.leads
                for ours, held in [self._lead_estimates(lead)]
            ],
        }
        detail = f"{self._name} {flagged.cells()['value']}"
        return replace(
            summary,
            rules=list(map(self._rule, summary.rules)),
            headings={**summary.headings, **headings, "running": self._name, "caught": "caught"},
            subheadings=_SUBHEADINGS,
            columns=columns,
            measures={**summary.measures, **measures},
            opening=[*summary.opening, *cautions],
            closing=[*closing, *self._leads()],
            facts=[*summary.facts, Fact("Flagged", f"{percent(share)}%", detail)],
            finding=" ".join([finding, *[verdict] * bool(self._is_met(flagged))]),
            cautions=[*summary.cautions, *cautions, *self._leads()],
            ranking="the riskiest",
            guide="Each rule but the last is flagged, and can be quoted alone. Figures are for the "
            f"{summary.judged_on} rows.",
        )

    def _rule(self, rule: RuleSummary) -> RuleSummary:
        place = rule.number - 1
        sums = self._list.alone[place] if place < self._n_flagged else self._network.judged[place]
        alone = self._metrics.estimate(np.array(sums), [place])
        running = self._first(self._network.judged, rule.number)
        share, caught = self._shares(running)
        cells = {
            "alone_rows": alone.cells()["rows"],
            "alone": alone.cells()["value"],
            "flagged": f"{percent(round(share, 10))}%",
            "running": running.cells()["value"],
            "caught": "-" if caught is None else f"{percent(round(caught, 10))}%",
        }
        record = {
            "alone_rows": alone.record()["rows"],
            f"alone_{self._name}": alone.value,
            "running_share": share,
            f"running_{self._name}": running.value,
            "caught": caught,
        }
        if place == self._n_flagged:
            cells = dict.fromkeys(cells, "")
        more_cells, record = {**rule.more_cells, **cells}, {**rule.record, **record}
        return replace(
            rule,
            more_cells=more_cells,
            record=record,
            rank=-rule.number,
            is_weaker=rule.is_weaker and place < self._n_flagged,
        )

    def _finding(self, flagged: Estimate) -> str:
        if not self._n_flagged:
            return "Found no rule that passes the test of evidence, so no row is flagged."
        (share, caught), cells = self._shares(flagged), flagged.cells()
        rules = f"Rules 1 to {self._n_flagged}"
        rules = rules if self._n_flagged > 2 else rules_named(range(1, self._n_flagged + 1))
        sentence = f"{rules} flag{'s' * (self._n_flagged == 1)} {percent(share)}% of the rows"
        if flagged.value is None:
            return f"{sentence}."
        sentence += f", with a {self._name} of {cells['value']} ({cells['range']})"
        sentence += f" against {self._whole.cells()['value']} overall."
        what = "total" if self._summary.schema.is_averaged else "cases"
        if caught is None:
            return sentence
        return f"{sentence} Those rows hold {percent(round(caught, 10))}% of the {what}."

    def _safe_rate(self) -> float | None:
        """What the flagged rows can be counted on for, if a rate was asked."""
        learned = self._first(self._network.learned, self._n_flagged)
        if self._list.min_rate is None or learned.value is None:
            return None
        error = (learned.value - learned.interval[0]) / Z_95
        return max(learned.value - self._list.luck * error, min(0.0, learned.interval[0]))

    def _is_met(self, flagged: Estimate) -> bool | None:
        """Held-out rows cannot raise the rate that is claimed, but they can refute it."""
        if (wanted := self._list.min_rate) is None:
            return None
        safe = self._safe_rate()
        is_refuted = flagged.value is not None and flagged.interval[1] < wanted
        return safe is not None and safe >= wanted and not is_refuted

    def _verdict(self, flagged: Estimate) -> str:
        if (rate := self._list.min_rate) is None:
            return ""
        wanted = f"a {self._name} of {rate * flagged.SCALE:.6g}{flagged.UNIT}"
        if (safe := self._safe_rate()) is None:
            return f"No list can be counted on for {wanted}."
        if rate <= (self._whole.value or 0.0) and self._is_met(flagged):
            return f"All the rows together already have {wanted}, so that is no limit."
        if self._is_met(flagged):
            sentence = (
                f"The list meets {wanted}, after allowing for the luck in choosing its rules."
            )
            if flagged.value is None or flagged.value >= rate:
                return sentence
            return (
                f"{sentence} The held-out rows fall short of it, by no more than chance explains."
            )
        if safe >= rate:
            return f"The list does not meet {wanted}: the held-out rows fall clearly short of it."
        safe = min(safe, safe if flagged.value is None else flagged.value)
        # Rounded to the rate that was asked, the best would seem to meet it.
        best = flagged.digits(safe) + flagged.UNIT
        best = f"a little under {best}" if flagged.digits(safe) == flagged.digits(rate) else best
        return (
            f"No list can be counted on for {wanted} on new rows. This is the best that was found, "
            f"and can be counted on for {best}."
        )

    def _capacity(self) -> tuple[list[str], list[str]]:
        """What to say of it: as a caution, or else as a remark."""
        if (limit := self._list.max_share) is None or not self._n_flagged:
            return [], []
        sums, capacity = self._network.learned + self._network.held_out, f"{100 * limit:.6g}%"
        flagged, rows = (
            self._first(sums, n).record()["rows"] for n in (self._n_flagged, len(sums))
        )
        if (profile := self._network.profile) and not self._summary.schema.weight:
            flagged, rows = sum(profile.rows[:-1]), sum(profile.rows)
        share, is_over = f"{percent(flagged / rows, 3)}%", flagged > limit * rows * (1 + 1e-9)
        if is_over and self._summary.root.exceptions[-1].is_given:
            return [
                f"The given rules alone flag {share} of the rows, over the limit of {capacity}."
            ], []
        remark = f"Of the whole table, {share} is flagged, and the limit is {capacity}."
        return [], [remark] * bool(self._network.has_holdout or self._summary.history.n_skipped)

    def _monotone(self) -> Iterator[str]:
        for name, way in self._list.monotone:
            verb = "lowers" if way == "up" else "raises"
            yield f"A higher {quoted(name)} never {verb} a row's predicted {self._name}."

    def _lead_estimates(self, lead: Lead) -> list[Estimate]:
        sides = lead.learned, lead.held_out
        return [self._metrics.estimate(np.array(sums), [self._n_flagged]) for sums in sides]

    def _leads(self) -> Iterator[str]:
        if not (leads := self._list.leads):
            return
        yield "The strongest leads could be chance, and are no part of the model."
        for lead in leads:
            learned, held_out = (each.cells() for each in self._lead_estimates(lead))
            words = f"{self._name} {learned['value']} in {learned['rows']} learning rows"
            if held_out["value"] != "-":
                words += f", and {held_out['value']} in {held_out['rows']} held out"
            yield f"Unproven: {printable(lead.words)} ({words})."
