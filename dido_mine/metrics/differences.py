"""How two groups differ in each rule, and how much of their overall difference is mix."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from dido_connectors.errors import DidoError
from dido_mine.formatting import figure, percent, plural, quoted, rules_named, value_words
from dido_mine.metrics.intervals import Proportion
from dido_mine.metrics.means import MeanMetrics
from dido_mine.metrics.moments import EXPOSURE, LIMITED, N_SUMS, Mean, Origin, mean_design_effect
from dido_mine.metrics.summary import MAX_RANKED, Fact, Overall, Summary, impurity_shares, size_fact
from dido_mine.rules.history import GroupComparison
from dido_mine.rules.network import Group, Numbers
from dido_mine.rules.schema import Schema

MIN_OVERLAP = 0.8


@dataclass(frozen=True, kw_only=True)
class Difference(Mean):
    """The others less the control group. `total` is that difference times both their exposures."""

    control: Mean
    others: Mean

    @classmethod
    def between(cls, control: Mean, others: Mean) -> Self:
        """Each end of the range joins the ends of the two groups' own, as Newcombe's does."""
        has_both = control.value is not None and others.value is not None
        exposure = (control.rows + others.rows) * has_both
        return cls(
            ((others.value or 0.0) - (control.value or 0.0)) * exposure,
            exposure,
            control.design_effect,
            n_rows=control.n_rows + others.n_rows,
            below=math.hypot(others.below, control.above),
            above=math.hypot(others.above, control.below),
            control=control,
            others=others,
        )

    @property
    def effective_rows(self) -> float:
        return min(self.control.effective_rows, self.others.effective_rows)

    def margin(self, baseline: float) -> float:
        """Half, or a tenth of the control group's level."""
        return max(abs(self.value or 0.0), abs(baseline), abs(self.control.value or 0.0) / 5) / 2

    def level(self, group: Mean) -> str:
        return group.cells()["value"]

    def digits(self, value: float) -> str:
        return "+" * (value > 0) + figure(self.SCALE * value, self.SCALE * self.above)

    def without(self, part: Self) -> Self:
        return self.between(self.control.without(part.control), self.others.without(part.others))

    def cells(self) -> dict[str, str]:
        cells = super().cells() | {
            "control": self.level(self.control),
            "others": self.level(self.others),
        }
        if self.value is not None:
            cells["range"] = " to ".join(self.digits(end).lstrip("+") for end in self.interval)
        return cells | {"total": cells["control"]}

    def record(self) -> dict[str, Any]:
        own = super().record()
        named = {key.replace("mean", "difference"): own[key] for key in own if key != "total"}
        for name, group in (("control", self.control), ("others", self.others)):
            named |= {f"{name}_rows": group.n_rows, f"{name}_mean": group.value}
        return named


class Points(Difference):
    """Between two percentages."""

    SCALE = 100

    def level(self, group: Mean) -> str:
        return "-" if group.value is None else f"{percent(min(1.0, round(group.value, 10)))}%"


def difference_of(
    sums: Numbers, origin: Origin, design_effect: float, learned: Numbers
) -> Difference:
    groups = []
    for side in (slice(N_SUMS), slice(N_SUMS, None)):
        mean = Mean.of(sums[side], origin, design_effect, learned[side])
        if origin.is_share and mean.value is not None:
            hits = min(mean.rows, mean.total) * (mean.total > 1e-9 * mean.rows)
            low, high = Proportion(hits, mean.rows, design_effect).interval
            mean = replace(
                mean, total=hits, below=hits / mean.rows - low, above=high - hits / mean.rows
            )
        groups.append(mean)
    return (Points if origin.is_share else Difference).between(*groups)


def mix_and_rates(levels: Iterable[Difference]) -> tuple[float, float, float, float]:
    """Kitagawa's split of the overall difference, given rules for the outcome's level.

    Gives the first four fields of a `GroupComparison`.
    """
    pairs = [(level.control, level.others) for level in levels]
    exposures = np.array([[group.rows for group in pair] for pair in pairs])
    totals = np.array([[group.total for group in pair] for pair in pairs])
    whole = np.diff(totals.sum(axis=0) / exposures.sum(axis=0))[0]
    # A rule that only one group has shows no change of rate.
    weights = (exposures / exposures.sum(axis=0)).mean(axis=1) * exposures.all(axis=1)
    changes = [Difference.between(*pair) for pair in pairs]
    rates = weights @ [change.value or 0.0 for change in changes]
    reach = math.hypot(*(weights * [(change.below + change.above) / 2 for change in changes]))
    return float(whole - rates), float(rates), reach, min(1.0, float(weights.sum()))


class DifferenceMetrics(MeanMetrics):
    def _estimate(self, sums: Numbers, design_effect: float, learned: Numbers) -> Difference:
        return difference_of(sums, self.origin, design_effect, learned)

    def design_effects(self, groups: Iterable[Group]) -> tuple[float, ...]:
        """The higher of the two groups'."""
        batches = self._batches(groups)
        others = batches[..., N_SUMS:]
        control = batches[..., :N_SUMS] - others
        return tuple(
            max(map(mean_design_effect, pair)) for pair in zip(control, others, strict=True)
        )

    def importances(self) -> dict[str, float]:
        def impurity(sums: Numbers) -> float:
            return -float(sums[LIMITED] ** 2 / (sums[EXPOSURE] + sums[N_SUMS + EXPOSURE] or 1))

        return impurity_shares(self.network, impurity)

    def overall(self, target: str, sums: Numbers, n_rows: int) -> Overall:
        now, before = self._pooled(sums), self._pooled(self.network.judged)
        if now.value is None:
            raise DidoError("These rows lack one of the two groups that the fit compared.")
        headline = (
            f"The groups differ in {target} by {self._words(now)} in {plural(n_rows, 'row')}."
        )
        measures = {"difference": now.value, "reference_difference": before.value}
        return Overall(
            headline, f"At the fit, the overall difference was {self._words(before)}.", measures
        )

    def _words(self, difference: Mean) -> str:
        return difference.cells()["value"] + " points" * self.origin.is_share

    def _headline(self, schema: Schema, n_rows: int) -> Iterator[str]:
        cells, (control, others) = self._whole.cells(), _group_names(schema)
        yield (
            f"{_subject(schema)} is {cells['others']} where {others}, and {cells['control']} where "
            f"{control}: a difference of {self._words(self._whole)} ({cells['range']}) "
            f"in {plural(n_rows, 'row')}."
        )

    def _figures(
        self, rule: Any, whole: Any, schema: Schema
    ) -> tuple[dict[str, Any], dict[str, str]]:
        return {}, {}

    def _finding(self, schema: Schema) -> str:
        if not self.network.root.exceptions:
            return "Found no reliable difference between segments."
        effects = np.array(self.predictions.labels)
        top = np.flatnonzero(
            effects > min(max(self.origin.difference, effects.min()), np.sort(effects)[-2])
        )
        if not len(top) or not (sides := self._contrast(top)):
            return ""
        rules = (
            rules_named((top + 1).tolist()).lower()
            if len(top) <= MAX_RANKED
            else "the higher rules"
        )
        inside, outside = map(self._words, sides)
        return f"The difference is {inside} in {rules}, and {outside} elsewhere."

    def _completed(self, summary: Summary) -> Summary:
        schema, root, whole = summary.schema, summary.root, self._whole
        comparison, size = summary.history.comparison, size_fact(root)
        closing, cautions = list(summary.closing), list(self._cautions(comparison))
        if not summary.finding:
            closing.append("The judged rows show no reliable difference between segments.")
        closing += [f"{size.value} rules, {size.detail}."] * bool(root.exceptions)
        split = self._split(comparison) if comparison else ""
        target, (control, others) = quoted(schema.target.name), _group_names(schema)
        headings = {"control": "control", "others": "others", "value": "diff", "total": "control"}
        return replace(
            summary,
            headings={**summary.headings, **headings},
            columns=("rows", "control", "others", "value", "range"),
            measures={
                **whole.record(),
                "comparison": comparison and asdict(comparison),
                **summary.measures,
            },
            closing=[*closing, *filter(None, [split]), *cautions],
            question=f"How does {target} differ between {others} and {control}?",
            facts=[*summary.facts, Fact("Difference", self._words(whole), whole.cells()["range"])],
            finding=" ".join(filter(None, [summary.finding, split])),
            cautions=[*summary.cautions, *cautions],
            guide=f"The control group has {control}. {summary.guide}",
        )

    def _split(self, comparison: GroupComparison) -> str:
        if comparison.overlap < MIN_OVERLAP:
            share = percent(round(comparison.overlap, 3))
            few = f"Only {share}% of the rows have like rows in the other group,"
            return f"{few} so mix cannot be told from change."
        whole, mix, rates = self._whole, comparison.mix, comparison.rates
        low, high = (whole.digits(rates + side * comparison.reach).lstrip("+") for side in (-1, 1))
        sentence = (
            f"Of the overall {self._words(whole)}, {whole.digits(mix)} comes from another mix of "
            f"rows, and {whole.digits(rates)} ({low} to {high}) from a change among like rows."
        )
        if not comparison.unbalanced or abs(mix) <= abs(rates):
            return sentence
        # Rows that share a rule are only roughly alike, and so some mix is left among them.
        return f"{sentence} So the mix may explain it all."

    def _cautions(self, comparison: GroupComparison | None) -> Iterator[str]:
        if comparison and comparison.unbalanced:
            names = ", ".join(map(quoted, comparison.unbalanced[:MAX_RANKED]))
            more = len(comparison.unbalanced) - MAX_RANKED
            yield (
                f"The groups also differ in {names}{f' and {more} more' * (more > 0)}, "
                "so these differences do not show cause and effect."
            )
        else:
            alike = "The groups were not found to differ in their columns."
            yield f"{alike} A difference is an effect only if they were randomised."


def _subject(schema: Schema) -> str:
    target, name = schema.target, quoted(schema.target.name)
    if target.positive is not None:
        return f"The rate of {name} = {value_words(target.positive)}"
    return f"The mean {name}" + f" per unit of {quoted(schema.exposure or '')}" * bool(
        schema.exposure
    )


def _group_names(schema: Schema) -> tuple[str, str]:
    assert schema.versus is not None
    name, values = quoted(schema.versus.column.name), schema.versus.others
    listed = ", ".join(map(value_words, values[:MAX_RANKED])) + ", ..." * (len(values) > MAX_RANKED)
    others = f"{name} in {{{listed}}}" if values[1:] else f"{name} = {listed}"
    return f"{name} = {value_words(schema.versus.control)}", others
