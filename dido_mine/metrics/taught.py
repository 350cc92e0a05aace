"""What is said of rules that were fitted to a committee. Only random rows give real figures."""

from collections.abc import Iterator
from dataclasses import replace

from dido_mine.formatting import percent, plural, quoted, value_words
from dido_mine.metrics.intervals import Estimate, Proportion
from dido_mine.metrics.summary import Fact, Metrics, RuleSummary, Summary, reading_notes, size_fact
from dido_mine.rules.history import Teaching

MIN_GAIN = 0.005
MIN_CHECKS, MIN_ANSWERS = 20, 60


def as_taught(summary: Summary, metrics: Metrics, teaching: Teaching) -> Summary:
    return _Description(summary, metrics, teaching).summary()


class _Description:
    def __init__(self, summary: Summary, metrics: Metrics, teaching: Teaching) -> None:
        network = metrics.network
        assert network.profile is not None
        self._summary, self._teaching, self._sizes = summary, teaching, network.profile.rows
        self._noun = "label" if summary.history.stop == "still labelling" else "experiment"
        self._checks = metrics.estimates(network.held_out, None)
        self._accuracy: Proportion | None = None
        if n_checks := round(network.held_out.sum()):
            places = list(map(summary.measures["outcomes"].index, summary.predictions.labels))
            right = network.held_out[range(len(places)), places].sum()
            self._accuracy = Proportion(float(right), n_checks + teaching.n_unforeseen)

    def summary(self) -> Summary:
        summary, noun, accuracy = self._summary, self._noun, self._accuracy
        history = summary.history
        schema = summary.schema
        n_checks = accuracy.rows if accuracy else 0
        answers = plural(history.n_rows - history.n_skipped, noun)
        headline = (
            f"{quoted(schema.target.name)} from {answers}, for a pool of {self._teaching.n_pool:,}."
        )
        guide, finding = list(self._guide()), " ".join(self._findings())
        facts = [Fact("Learned from", answers, f"{n_checks:,} at random"), size_fact(summary.root)]
        if accuracy:
            facts.append(Fact("Accuracy", accuracy.cells()["value"], accuracy.cells()["range"]))
        measures = {key: summary.measures.get(key) for key in ("outcomes", "positive")}
        measures |= {"n_random": n_checks, "gain": self._teaching.gain}
        headings = {"share": "share", "answered": f"{noun}s", "estimate": "estimate"}
        return replace(
            summary,
            rules=list(map(self._rule, summary.rules, self._checks, strict=True)),
            headings={**summary.headings, **headings, "rows": "random"},
            names_predictions=not schema.is_averaged,
            columns=[*headings, *["rows", "total", "range"] * bool(accuracy)],
            subheadings={"rows": "rows", "total": "of them", "range": "of them"}
            if accuracy
            else {},
            judged_on="held-out",
            measures=measures | (accuracy.named("accuracy") if accuracy else {}),
            opening=[headline, *reading_notes(history.n_skipped, schema.notes, "a label"), *guide],
            closing=[finding, *self._prospects()],
            facts=facts,
            finding=finding,
            cautions=[*guide, *self._prospects()],
            guide="",
            recalls={},
            gains={},
            curves=(),
        )

    def _rule(self, rule: RuleSummary, check: Estimate) -> RuleSummary:
        place = rule.number - 1
        share, n_answered = self._sizes[place] / sum(self._sizes), self._teaching.answered[place]
        cells = {
            "share": f"{percent(share)}%",
            "answered": f"{n_answered:,}",
            "estimate": rule.learned.digits(rule.rank) + rule.learned.UNIT,
        }
        record = dict(rule.record)
        if not self._accuracy:  # The committee's sums would pass for counted rows.
            rule = replace(rule, judged=check, lift=None)
            record = dict.fromkeys(record) | {"rows": 0}
        record |= {"pool_share": share, f"{self._noun}s": n_answered, "estimate": rule.rank}
        return replace(rule, more_cells=cells, record=record, is_weaker=False, details={})

    def _guide(self) -> Iterator[str]:
        summary, target = self._summary, quoted(self._summary.schema.target.name)
        figure = "how often a rule is right"
        if summary.schema.is_averaged:
            figure = f"the mean of {target}"
        elif not summary.names_predictions:
            figure = f"the rate of {target} = {value_words(summary.rules[0].subject)}"
        yield f"Shares are of the pool. Estimates, of {figure}, come from a committee of models."
        if self._accuracy:
            yield "The random rows were set aside to judge the rules."

    def _findings(self) -> Iterator[str]:
        summary, accuracy = self._summary, self._accuracy
        if not summary.root.exceptions:
            label = value_words(summary.predictions.labels[0])
            yield f"The {self._noun}s so far show no rules: the best guess is always {label}."
        if accuracy is None:
            yield f"No {self._noun} is known to be of a random row, so there is no accuracy."
            return
        cells, rows = accuracy.cells(), plural(round(accuracy.rows), "random row")
        yield f"Accuracy {cells['value']} (95% range {cells['range']}) on {rows}."
        if summary.root.exceptions:
            usual = percent(summary.measures["baseline_accuracy"])
            yield f"The commonest outcome alone gets {usual}%."
        if summary.history.n_skipped:
            yield "Rows that were left without a label may be harder."
        if accuracy.rows < MIN_CHECKS:
            yield "These are too few rows to judge by."

    def _prospects(self) -> Iterator[str]:
        if not self._summary.root.exceptions:
            yield f"More {self._noun}s may yet show some, above all if an outcome is rare."
            return
        if (gain := self._teaching.gain) is None or sum(self._teaching.answered) < MIN_ANSWERS:
            return
        verdict = "still help" if gain >= MIN_GAIN else "are unlikely to help much"
        yield (
            f"More {self._noun}s {verdict}: without a third of them, the committee expects to "
            f"lose {100 * gain:.1f} points of accuracy."
        )
