"""How well rules predict a number: means or rates, their ranges, and their shares of the total."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dido_mine.formatting import amount, figure, percent, plural, quoted, rules_named
from dido_mine.metrics.findings import with_findings
from dido_mine.metrics.intervals import N_BATCHES
from dido_mine.metrics.moments import (
    EXCESS,
    EXPOSURE,
    WEIGHT,
    Mean,
    Origin,
    mean_design_effect,
    squared_errors,
    squared_residuals,
)
from dido_mine.metrics.summary import (
    KEPT_EDGE,
    MAX_RANKED,
    MIN_JUDGED_ROWS,
    Fact,
    Metrics,
    Overall,
    Predictions,
    RuleSummary,
    Summary,
    evidence_cautions,
    holdout_notes,
    impurity_shares,
    reading_notes,
    size_fact,
    unexplained_curves,
)
from dido_mine.rules.history import History, Score
from dido_mine.rules.network import Group, Network, Numbers
from dido_mine.rules.printing import definition_words
from dido_mine.rules.schema import Schema


@dataclass(frozen=True, eq=False)
class MeanMetrics(Metrics):
    network: Network
    origin: Origin
    predictions: Predictions

    def estimates(self, sums: Numbers, design_effects: Sequence[float] | None) -> list[Any]:
        rules = zip(sums, design_effects or [1.0] * len(sums), self.network.learned, strict=True)
        return [self._estimate(*rule) for rule in rules]

    def _estimate(self, sums: Numbers, design_effect: float, learned: Numbers) -> Mean:
        return Mean.of(sums, self.origin, design_effect, learned)

    def estimate(self, sums: Numbers, rules: Sequence[int]) -> Mean:
        effect = self.network.design_effect(rules, self.network.judged[:, WEIGHT])
        return self._estimate(sums, effect, self.network.learned[list(rules)].sum(axis=0))

    def _pooled(self, sums: Numbers, rules: Any = slice(None)) -> Mean:
        """Of several rules together."""
        return self.estimate(sums[rules].sum(axis=0), np.arange(len(sums))[rules].tolist())

    def design_effects(self, groups: Iterable[Group]) -> tuple[float, ...]:
        return tuple(map(mean_design_effect, self._batches(groups)))

    def _batches(self, groups: Iterable[Group]) -> Numbers:
        sums = np.zeros((self.network.root.n_rules, N_BATCHES, self.network.learned.shape[1]))
        for group in groups:
            sums[group.rule - 1, group.batch, : 1 + len(group.values)] += [
                group.weight,
                *group.values,
            ]
        return sums

    def importances(self) -> dict[str, float]:
        def impurity(sums: Numbers) -> float:
            return -float(sums[EXCESS] ** 2 / (sums[EXPOSURE] or 1))

        return impurity_shares(self.network, impurity)

    def explained(self, sums: Numbers) -> float | None:
        """R squared: the share of the squared error of one overall figure that the rules remove."""
        excesses = np.array(self.predictions.labels) - self.origin.mean
        whole = squared_residuals(sums.sum(axis=0))
        return 1 - sum(map(squared_errors, sums, excesses, strict=True)) / whole if whole else None

    def overall(self, target: str, sums: Numbers, n_rows: int) -> Overall:
        now, before = self._pooled(sums), self._pooled(self.network.judged)
        measures = {
            "mean": now.value,
            "reference_mean": before.value,
            "r_squared": self.explained(sums),
        }
        headline = f"{target} averages {now.cells()['value']} in {plural(n_rows, 'row')}."
        return Overall(
            headline, f"At the fit, the overall figure was {before.cells()['value']}.", measures
        )

    @cached_property
    def _whole(self) -> Mean:
        return self._pooled(self.network.learned + self.network.held_out)

    @property
    def is_too_small(self) -> bool:
        return self._pooled(self.network.judged).effective_rows < MIN_JUDGED_ROWS

    def summary(self, schema: Schema, history: History) -> Summary:
        network, judged = self.network, self._pooled(self.network.judged)
        n_rows, rules = history.n_rows - history.n_skipped, list(self._rules(schema))
        lacking = ["a finite outcome"] + ["an exposure"] * bool(schema.exposure)
        lacking += ["a group"] * bool(schema.versus)
        opening = [
            *self._headline(schema, n_rows),
            *reading_notes(history.n_skipped, schema.notes, " or ".join(lacking)),
        ]
        opening += holdout_notes(schema, network, judged.n_rows)
        cautions = list(evidence_cautions(schema, network, history, self._whole.n_rows))
        cautions += ["These are too few rows to judge the rules."] * self.is_too_small
        finding, held_out = self._finding(schema), amount(judged.n_rows)
        read = Fact(
            "Rows", f"{n_rows:,}", f"{held_out if network.has_holdout else 'none'} held out"
        )
        judged_on = "held-out" if network.has_holdout else "learning"
        summary = Summary(
            schema=schema,
            root=network.root,
            history=history,
            predictions=self.predictions,
            rules=rules,
            headings={"rows": "weight" if schema.weight else "rows", "range": "95% range"},
            names_predictions=False,
            judged_on=judged_on,
            measures={"is_too_small": self.is_too_small},
            opening=[*opening, *cautions],
            closing=list(filter(None, [finding, self._name_of_top(schema) if finding else ""])),
            question="",
            facts=[read, size_fact(network.root)],
            finding=finding,
            cautions=cautions,
            ranking="the highest",
            guide=f"Figures are for the {judged_on} rows. The dot is a rule's figure, the bar its "
            "95% range, and the dashed line the overall figure.",
            curves=list(unexplained_curves(history, Score(0, 1, 0.0, 1.0), network.root)),
        )
        return with_findings(self._completed(summary), self)

    def _completed(self, summary: Summary) -> Summary:
        """With what is particular to means."""
        schema, root, whole = summary.schema, summary.root, self._whole
        name = "rate" if schema.exposure else "mean"
        explained, size = self.explained(self.network.judged), size_fact(root)
        facts = [*summary.facts, Fact(name.title(), whole.cells()["value"], _unit(schema).strip())]
        closing = list(summary.closing)
        if root.exceptions and explained is not None:
            closing.append(f"{size.value} rules, {size.detail}. R\u00b2 {explained:.2f}.")
            facts.append(Fact("R\u00b2", f"{explained:.2f}", "no rules: 0.00"))
        headings = {"value": name, "total": "total", "gap": "vs all", "share": "share"}
        shares = ["share"] * (self.origin.lowest >= 0)
        target, curve = quoted(schema.target.name), self._gains[1] * bool(shares)
        return replace(
            summary,
            headings={**summary.headings, **headings},
            columns=("rows", "value", "range", "gap", *shares),
            measures={name: whole.value, "r_squared": explained, **summary.measures},
            closing=closing,
            question=f"What drives {target}{_unit(schema)}?",
            facts=facts,
            gains={f"the total of {target}": curve} if curve else {},
        )

    def _headline(self, schema: Schema, n_rows: int) -> Iterator[str]:
        target, cells = quoted(schema.target.name), self._whole.cells()
        yield (
            f"{target} averages {cells['value']}{_unit(schema)} in {plural(n_rows, 'row')}, "
            f"and totals {cells['total']}."
        )

    def _rules(self, schema: Schema) -> Iterator[RuleSummary]:
        network, effects = self.network, self.network.design_effects
        judged, learned = (self.estimates(n, effects) for n in (network.judged, network.learned))
        whole, usual = self._pooled(network.judged), self._pooled(network.learned).value or 0.0
        base = whole.value or 0.0
        for place, (now, before) in enumerate(zip(judged, learned, strict=True)):
            prediction = self.predictions.labels[place]
            edge, kept = (before.value or 0.0) - usual, (now.value or 0.0) - base
            has_faded = kept * edge < KEPT_EDGE * edge**2 and abs(edge) > before.above
            moved = replace(before, total=before.total + (base - usual) * before.rows)
            is_weaker = has_faded and all(now.p_value(other) < 0.05 for other in (before, moved))
            record, cells = self._figures(now, whole, schema)
            yield RuleSummary(
                number=place + 1,
                prediction=prediction,
                subject=schema.target.name,
                judged=now,
                learned=before,
                baseline=base,
                lift=now.value / base
                if now.value is not None and base > 0 and not schema.versus
                else None,
                is_weaker=bool(is_weaker),
                rank=float(prediction),
                colour=int(float(prediction) > usual),
                record={"support": now.n_rows / whole.n_rows, **now.record(), **record},
                details={
                    "learned_mean": before.value,
                    "is_weaker": is_weaker,
                    "inflation": now.design_effect,
                },
                more_cells=cells,
            )

    def _figures(
        self, rule: Any, whole: Any, schema: Schema
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """What a rule's record and its printed cells add to its estimate's."""
        gap = None if rule.value is None else rule.value - whole.value
        share = rule.total / whole.total if whole.total else None
        cells = {
            "gap": "-"
            if gap is None
            else "+" * (gap > 0) + figure(gap, max(abs(whole.value) / 10, abs(gap) / 10)),
            "share": "-" if share is None or share < 0 else f"{percent(round(share, 10))}%",
        }
        exposure = {"exposure": rule.rows} if schema.exposure else {}
        return {**exposure, "gap": gap, "share": share}, cells

    @cached_property
    def _gains(self) -> tuple[Any, list[Any]]:
        """The rules from the highest, and their running shares of the exposure and the total."""
        order = np.argsort(-np.array(self.predictions.labels), kind="stable")
        sums = self.network.judged
        exposures = sums[order, EXPOSURE].cumsum()
        totals = self.origin.mean * exposures + sums[order, EXCESS].cumsum()
        shares = np.column_stack([exposures / exposures[-1], totals / (totals[-1] or 1)])
        return order, list(map(tuple, shares.clip(0, 1).tolist())) if totals[-1] > 0 else []

    def _contrast(self, top: Any) -> tuple[Mean, Mean] | None:
        """Some rules and all the others, if the judged rows confirm that the first are higher."""
        is_top = np.isin(np.arange(self.network.root.n_rules), top)
        first, second = (self._pooled(self.network.judged, side) for side in (is_top, ~is_top))
        is_higher = first.p_value(second) < 0.05 and (first.value or 0) > (second.value or 0)
        return (first, second) if is_higher and not self.is_too_small else None

    def _finding(self, schema: Schema) -> str:
        target = quoted(schema.target.name)
        if not self.network.root.exceptions:
            return f"Found no rules that explain {target}."
        order, points = self._gains
        n_high = sum(float(each) > self.origin.mean for each in self.predictions.labels)
        n_top = min(max(1, n_high), len(order) - 1, 1 + sum(total < 0.5 for _, total in points))
        if not (sides := self._contrast(order[:n_top])):
            return ""
        numbers = sorted((order[:n_top] + 1).tolist())
        rules = rules_named(numbers) if n_top <= MAX_RANKED else f"The {n_top} highest rules"
        top, rest = (side.cells()["value"] for side in sides)
        sentence = (
            f"{rules} {'average' if numbers[1:] else 'averages'} {top}, against {rest} elsewhere"
        )
        if self.origin.lowest < 0 or not points:
            return f"{sentence}."
        (size, total), units = points[n_top - 1], "exposure" if schema.exposure else "rows"
        return f"{sentence}: {percent(size)}% of the {units}, and {percent(total)}% of the total."

    def _name_of_top(self, schema: Schema) -> str:
        """A rule that is printed as ELSE has no name otherwise."""
        root, top = self.network.root, int(np.argmax(self.predictions.labels))
        if not list(root.walk())[top].exceptions:
            return ""
        return f"The highest is rule {top + 1}, where {definition_words(schema, root)[top]}."


def _unit(schema: Schema) -> str:
    return f" per unit of {quoted(schema.exposure)}" if schema.exposure else ""
