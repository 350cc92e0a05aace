"""What is said of rules that predict classes: the sentences and facts for their figures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rich.cells import cell_len

from dido_connectors.errors import option
from dido_mine.formatting import amount, percent, plural, quoted, rules_named
from dido_mine.metrics.findings import with_findings
from dido_mine.metrics.rates import MIN_JUDGED_CASES, ClassFigures, has_weakened, proportions
from dido_mine.metrics.summary import (
    MAX_RANKED,
    Fact,
    Metrics,
    Overall,
    RuleSummary,
    Summary,
    evidence_cautions,
    holdout_notes,
    reading_notes,
    round_curves,
    size_curves,
    size_fact,
)
from dido_mine.rules.history import History, Score
from dido_mine.rules.network import Network, Numbers
from dido_mine.rules.printing import definition_words
from dido_mine.rules.schema import Schema

RARE = 0.1
"""Below this base rate, accuracy says little: predicting nothing would have most of it."""
MAX_GAINS_CURVES = 30
MAX_HEADING = 10
_HEADINGS = {"rows": "rows", "value": "rate", "range": "95% range", "lift": "lift"}


@dataclass(frozen=True, eq=False)
class ClassMetrics(ClassFigures, Metrics):
    def overall(self, target: str, sums: Numbers, n_rows: int) -> Overall:
        (right, usual), (before, _) = self.accuracies(sums), self.accuracies(self.network.judged)
        headline = self._base_rate_sentence(target, sums.sum(axis=0), n_rows) or (
            f"{target} in {plural(n_rows, 'row')}. A rate is how often a rule is right."
        )
        result = f"{self._accuracy_sentence(sums)} It was {percent(before, 3)}%."
        measures = {"accuracy": right, "baseline_accuracy": usual, "reference_accuracy": before}
        return Overall(headline, result, measures)

    def summary(self, schema: Schema, history: History) -> Summary:
        network, reported, rules = self.network, self.reported, list(self._rules())
        target, n_rows = quoted(schema.target.name), history.n_rows - history.n_skipped
        label = "" if reported is None else self._label(reported)
        subject = label and f"{target} = {label}"
        headline = self._base_rate_sentence(target, self._totals, n_rows, schema.weight) or (
            f"{target} has {plural(len(self.outcomes), 'outcome')} in {plural(n_rows, 'row')}."
        )
        opening = [headline, *reading_notes(history.n_skipped, schema.notes)]
        opening += holdout_notes(schema, network, network.judged.sum())
        cautions = list(evidence_cautions(schema, network, history, self._totals.sum()))
        if self.is_too_small:
            too_few = "These are too few rows, or too few of the rarer outcomes,"
            cautions.append(f"{too_few} to judge the rules.")
        elif reported is not None and network.root.exceptions and not self._stands_out:
            cautions.append("The judged rows do not confirm that any rule stands out.")
        is_word = reported is not None and isinstance(self.outcomes[reported], str)
        heading = (
            label if is_word and cell_len(label) <= MAX_HEADING else "cases" if label else "right"
        )
        no_rules = self._no_rules()
        judged_on = "held-out" if network.has_holdout else "learning"
        commonest = np.argsort(-network.judged.sum(axis=0))[:MAX_GAINS_CURVES].tolist()
        gains = {k: self.gains(k)[1] for k in (commonest if reported is None else [reported])}
        summary = Summary(
            schema=schema,
            root=network.root,
            history=history,
            predictions=self.predictions,
            rules=rules,
            headings=_HEADINGS | {"total": heading, "rows": "weight" if schema.weight else "rows"},
            names_predictions=reported is None,
            judged_on=judged_on,
            measures=self._measures(),
            opening=[*opening, *cautions],
            closing=list(filter(None, self._results(schema, subject))),
            details=list(self._details(history)),
            question=f"Which rows have {subject}?" if subject else f"What predicts {target}?",
            facts=list(self._facts(n_rows)),
            finding=self._finding(subject),
            cautions=cautions,
            ranking="the highest rate" if label else "the surest",
            guide=_guide(subject, rules[0].baseline, network, judged_on),
            recalls=self.recalls,
            gains={
                f"the rows with {target} = {self._label(k)}": points
                for k, points in gains.items()
                if points
            },
            curves=[
                *size_curves(history, no_rules, network.root),
                *round_curves(history, no_rules),
            ],
        )
        return with_findings(summary, self)

    def _rules(self) -> Iterator[RuleSummary]:
        network = self.network
        rates = self.predictions.numbers
        effects = self.network.design_effects
        judged, learned = (self.estimates(n, effects) for n in (network.judged, network.learned))
        bases, learned_bases = (n.sum(axis=0) / n.sum() for n in (network.judged, network.learned))
        confidences = proportions(network.judged, self._predicted, effects)
        total = float(network.judged.sum())
        for place, (rate, outcome) in enumerate(zip(judged, self._counted, strict=True)):
            base, expected = float(bases[outcome]), float(rates[place, outcome])
            is_weaker = has_weakened(learned[place], float(learned_bases[outcome]), rate, base)
            is_risky = expected > learned_bases[outcome] + 1e-9
            lift = rate.value / base if rate.rows and base else None
            support = {"rows": rate.rows, "support": rate.rows / total}
            support |= confidences[place].named("confidence")
            details = {
                "cases": rate.total,
                "learned_rate": learned[place].value,
                "is_weaker": is_weaker,
                "inflation": rate.design_effect,
                "probabilities": rates[place],
                "learned": network.learned[place],
                "held_out": network.held_out[place],
            }
            subject = self.outcomes[outcome]
            yield RuleSummary(
                number=place + 1,
                prediction=self.predictions.labels[place],
                subject=subject,
                judged=rate,
                learned=learned[place],
                baseline=base,
                lift=lift,
                is_weaker=is_weaker,
                rank=expected,
                colour=int(outcome if self.reported is None else is_risky),
                record={**support, "outcome": subject, **rate.named("rate"), "lift": lift},
                details=details,
            )

    def _no_rules(self) -> Score:
        rates = self.network.learned.sum(axis=0) / self.network.learned.sum()
        rates = rates[rates > 0]
        return Score(0, 1, float(rates.max()), float(-rates @ np.log2(rates)))

    def _measures(self) -> dict[str, Any]:
        accuracy, baseline = self.accuracies(self.network.judged)
        return {
            "outcomes": self.outcomes,
            "accuracy": accuracy,
            "baseline_accuracy": baseline,
            "auc": self.auc,
            "recall": [recall.value for recall in self.recalls.values()],
            "positive": None if self.reported is None else self.outcomes[self.reported],
            "concentration": self.concentration and self.concentration._asdict(),
            "is_too_small": self.is_too_small,
        }

    def _facts(self, n_rows: int) -> Iterator[Fact]:
        network, usual = self.network, self._label(self._commonest)
        held_out = amount(network.held_out.sum()) if network.has_holdout else "none"
        yield Fact("Rows", f"{n_rows:,}", f"{held_out} held out")
        shares = self._totals / self._totals.sum()
        if (reported := self.reported) is None:
            commonest = f"{percent(shares[self._commonest])}% are {usual}"
            yield Fact("Outcomes", f"{len(shares):,}", commonest)
        else:
            cases = f"{amount(self._totals[reported])} {self._label(reported)}"
            yield Fact("Base rate", f"{percent(shares[reported], 3)}%", cases)
        yield size_fact(network.root)
        if self._accuracy_tells:
            accuracy, baseline = (percent(share, 3) for share in self.accuracies(network.judged))
            yield Fact("Accuracy", f"{accuracy}%", f"always {usual}: {baseline}%")
        if self.auc is not None:
            yield Fact("AUC", f"{self.auc:.2f}", "chance: 0.50")

    def _base_rate_sentence(
        self, target: str, totals: Numbers, n_rows: int, weight: str | None = None
    ) -> str:
        if self.reported is None:
            return ""
        rate = percent(totals[self.reported] / totals.sum(), 3)
        rows = plural(n_rows, "row") + f" that weigh {amount(totals.sum())}" * bool(weight)
        return f"{target} = {self._label(self.reported)} in {rate}% of {rows}."

    def _accuracy_sentence(self, counts: Numbers) -> str:
        accuracy, baseline = (percent(share, 3) for share in self.accuracies(counts))
        return f"Accuracy {accuracy}% (always {self._label(self._commonest)}: {baseline}%)."

    @property
    def _accuracy_tells(self) -> bool:
        if self.reported is None:
            return True
        return bool(np.ptp(self._predicted) and self._totals.min() >= RARE * self._totals.sum())

    def _finding(self, subject: str) -> str:
        if not self.network.root.exceptions:
            return "Found no rules that tell the outcomes apart."
        if (top := self.concentration) is None or not self._stands_out:
            return ""
        if len(top.rules) > MAX_RANKED:
            rules = f"The first {len(top.rules)} rules by rate hold"
        else:
            rules = f"{rules_named(top.rules)} {'hold' if top.rules[1:] else 'holds'}"
        rows, cases = percent(top.rows), percent(top.cases)
        return f"{rules} {rows}% of all rows, and {cases}% of the rows with {subject}."

    def _results(self, schema: Schema, subject: str) -> Iterator[str]:
        root = self.network.root
        yield self._finding(subject)
        if not root.exceptions:
            return
        if self.reported is not None:
            top = int(self.predictions.numbers[:, self.reported].argmax())
            if self._stands_out and list(root.walk())[top].exceptions:  # It is printed as ELSE.
                words = definition_words(schema, root)[top]
                yield f"The highest rate is in rule {top + 1}, where {words}."
            yield self._prediction_sentence(self.reported, subject)
        size = f"{root.n_rules} rules, {plural(root.n_conditions, 'condition')}."
        accuracy = f" {self._accuracy_sentence(self.network.judged)}" * self._accuracy_tells
        yield size + accuracy + ("" if self.auc is None else f" AUC {self.auc:.2f}.")
        if self.reported is None:
            yield self._recall_sentence()

    def _details(self, history: History) -> Iterator[str]:
        if not self._accuracy_tells:
            yield self._accuracy_sentence(self.network.judged)
        if self.reported is not None:
            yield self._recall_sentence()
        if len(history.ladder) > 1:
            first, *others = history.ladder
            rest = "".join(f", {percent(s.accuracy, 3)}% with {s.n_conditions}" for s in others)
            size = plural(first.n_conditions, "condition")
            yield f"On learning rows: {percent(first.accuracy, 3)}% right with {size}{rest}."

    def _recall_sentence(self) -> str:
        recalls = [(name, r.total / r.rows) for name, r in self.recalls.items() if r.rows]
        heading = "Recall"
        if len(recalls) > MAX_RANKED:
            heading, recalls = "Lowest recall", sorted(recalls, key=lambda r: r[1])[:MAX_RANKED]
        return f"{heading}: {', '.join(f'{name} {percent(rate)}%' for name, rate in recalls)}."

    def _prediction_sentence(self, reported: int, subject: str) -> str:
        """Rates alone do not show which of two outcomes a rule predicts, since costs can tip it."""
        is_flagged, counts = self._predicted == reported, self.network.judged
        if is_flagged.all():
            return f"Every rule predicts {subject}."
        if not is_flagged.any():
            rates = self.predictions.numbers[:, reported]
            top = np.array(self.concentration.rules) - 1 if self.concentration else rates.argmax()
            odds = 1 / max(float(rates[top].min()), 1e-6) - 1
            cost = option("class_weight", {self.outcomes[reported]: _rounded_up(odds)})
            advice = f"To flag the highest rates, give the cost of a miss: {cost}."
            return f"No rule predicts {subject}. {advice}"
        numbers, flagged = (np.flatnonzero(is_flagged) + 1).tolist(), counts[is_flagged].sum(axis=0)
        sentence = f"{rules_named(numbers)} {'predict' if numbers[1:] else 'predicts'} {subject}"
        if self.is_too_small or flagged.sum() < MIN_JUDGED_CASES:
            return f"{sentence}."
        right, caught = (
            percent(flagged[reported] / n.sum()) for n in (flagged, counts[:, reported])
        )
        return f"{sentence}: right for {right}% of those rows, and catching {caught}% of the cases."


@dataclass(frozen=True, eq=False)
class TrialMetrics(ClassMetrics):
    """Counts alone: experiments are chosen, so a rate among them would estimate nothing."""

    tabled: ClassMetrics
    """For the table of rules, which counts the reported outcome of two as any model's does."""

    def summary(self, schema: Schema, history: History) -> Summary:
        target, root = quoted(schema.target.name), self.network.root
        experiments = Fact("Experiments", f"{history.n_rows:,}", history.stop)
        summary = super().summary(schema, history)
        rules = zip(summary.rules, self.tabled._rules(), strict=True)
        return replace(
            summary,
            rules=[replace(shown, record=its.record, details={}) for shown, its in rules],
            headings=_HEADINGS | {"rows": "trials", "total": "right"},
            columns=("rows", "total"),
            opening=[f"What {target} does, from {plural(history.n_rows, 'experiment')}."],
            closing=[f"Stopped: {history.stop}.", *missed_notes(history)],
            details=(),
            question=f"What does {target} do?",
            facts=[experiments, Fact("Outcomes", f"{len(self.outcomes):,}", ""), size_fact(root)],
            cautions=[
                "The experiments were chosen, not sampled, so there are counts and no rates."
            ],
            guide="The arrow gives its prediction.",
            recalls={},
            gains={},
        )


def missed_notes(history: History) -> Iterator[str]:
    if history.missed == 0:
        yield "Every object was tried."
    elif history.missed is not None:
        share = percent(min(1.0, 1.05 * history.missed))  # Or rounding could promise too much.
        advice = " A larger budget narrows that." * (history.missed > 0.2)
        yield f"With 95% confidence, any exception covers under {share}% of objects.{advice}"


def _guide(subject: str, base_rate: float, network: Network, judged_on: str) -> str:
    rows = f"Figures are for the {amount(network.judged.sum())} {judged_on} rows"
    rows += ", and the order comes from the learning rows" * network.has_holdout
    arrow, dot = "The arrow gives its prediction", "how often the prediction is right"
    line = "that outcome\u2019s base rate in these rows"
    if subject:
        arrow, dot = f"An arrow marks any rule that predicts {subject}", f"the rate of {subject}"
        line = f"the base rate in these rows, {percent(base_rate, 3)}%"
    return (
        f"{arrow}. {rows}. The dot is {dot}, the bar its 95% range, and the dashed line {line}. "
        "Lift is the rate over the base rate."
    )


def _rounded_up(cost: float) -> int:
    """To one digit, with a little to spare, since a fit with that cost gives other rates."""
    step = 10 ** (len(str(int(cost))) - 1)
    return (int(1.1 * cost / step) + 1) * step
