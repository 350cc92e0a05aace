"""What a reader in a hurry should see: a few figures, the finding, and reasons for care."""

from collections.abc import Iterator
from typing import NamedTuple

from dido_mine.export.html.rules import hue
from dido_mine.export.measures import figures
from dido_mine.export.measures.shares import Share
from dido_mine.export.printed import page
from dido_mine.formatting import amount, percent, plural, value_words
from dido_mine.rules.network import History, Network
from dido_mine.rules.schema import Schema


class Fact(NamedTuple):
    name: str
    value: str
    detail: str


class OutcomeRow(NamedTuple):
    label: str
    recall: Share
    base_rate: float
    hue: int


def facts(network: Network, history: History) -> list[Fact]:
    root = network.root
    size = Fact("Rules", f"{root.n_rules:,}", plural(root.n_conditions, "condition"))
    outcomes = Fact("Outcomes", f"{len(network.outcomes):,}", "")
    if history.explored:
        return [Fact("Experiments", f"{history.n_rows:,}", history.stop), outcomes, size]
    totals = (network.learned + network.held_out).sum(axis=0)
    commonest, baseline = figures.baseline(network)
    usual = value_words(network.outcomes[commonest])
    if (reported := figures.reported_outcome(network)) is None:
        base = outcomes._replace(detail=f"{percent(totals[commonest] / totals.sum())}% are {usual}")
    else:
        cases = f"{amount(totals[reported])} {value_words(network.outcomes[reported])}"
        base = Fact("Base rate", f"{percent(totals[reported] / totals.sum(), 3)}%", cases)
    held_out = amount(network.held_out.sum()) if network.held_out.any() else "none"
    accuracy, auc = percent(figures.accuracy(network), 3), figures.auc(network)
    return [
        Fact("Rows", f"{history.n_rows - history.n_skipped:,}", f"{held_out} held out"),
        base,
        size,
        Fact("Accuracy", f"{accuracy}%", f"always {usual}: {percent(baseline, 3)}%"),
        *([] if auc is None else [Fact("AUC", f"{auc:.2f}", "chance: 0.50")]),
    ]


def finding(network: Network, history: History) -> str:
    return "" if history.explored and network.root.exceptions else page.finding(network)


def cautions(schema: Schema, network: Network, history: History) -> Iterator[str]:
    if history.explored:
        yield "The experiments were chosen, not sampled, so the page gives counts and no rates."
        return
    yield from page.cautions(schema, network, history)
    if n_weaker := sum(rule.is_weaker for rule in figures.rule_figures(network)):
        yield (
            f"{plural(n_weaker, 'rule')}, marked “weaker”, fell back toward the base rate "
            "on the held-out rows."
        )


def outcomes(network: Network) -> list[OutcomeRow]:
    total = float(figures.judged_counts(network).sum())
    return [
        OutcomeRow(value_words(network.outcomes[place]), recall, recall.rows / total, hue(place))
        for place, recall in enumerate(figures.recalls(network))
    ]
