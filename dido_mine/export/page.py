"""The sentences around a listing of rules: the question, the evidence and the result."""

from collections.abc import Iterable, Iterator
from textwrap import wrap

from dido_mine.export.figures import (
    accuracy,
    amount,
    baseline,
    judged_counts,
    percent,
    rarer_outcome,
)
from dido_mine.export.listing import WIDTH, Clause, listing
from dido_mine.export.quoting import printable, quoted
from dido_mine.export.wording import value_words
from dido_mine.network.history import History
from dido_mine.network.rules import Network
from dido_mine.network.schema import Schema


def page(schema: Schema, network: Network, history: History, clauses: Iterable[Clause]) -> str:
    before = _lines(_opening(schema, network, history))
    after = _lines(_closing(network, history))
    return "\n".join([*before, "", *listing(network, clauses, schema.levels), "", *after])


def _opening(schema: Schema, network: Network, history: History) -> Iterator[str]:
    target, n_rows = quoted(schema.target.name), history.n_rows - history.n_skipped
    totals = (network.learned + network.held_out).sum(axis=0)
    if (rarer := rarer_outcome(network)) is None:
        yield f"{target} has {_count(len(totals), 'outcome')} in {_count(n_rows, 'row')}."
    else:
        label, rate = value_words(network.outcomes[rarer]), totals[rarer] / totals.sum()
        yield f"{target} = {label} in {percent(rate, 3)}% of {_count(n_rows, 'row')}."
    if history.n_skipped:
        yield f"Skipped {_count(history.n_skipped, 'row')} without an outcome."
    yield from map(printable, schema.notes)
    if abs(totals.sum() - n_rows) > 1e-6:
        yield "Rows are counted by their weights."
    judged = amount(judged_counts(network).sum())
    if network.held_out.any():
        yield f"Figures are for the {judged} rows held out."
    else:
        yield f"Figures are for the {judged} learning rows: expect worse on new ones."


def _closing(network: Network, history: History) -> Iterator[str]:
    root = network.root
    if not root.exceptions:
        yield "Found no rules that tell the outcomes apart."
    if (rarer := rarer_outcome(network)) is not None:
        yield _predictions(network, rarer)
    if root.exceptions:
        commonest, score = baseline(network)
        yield (
            f"{root.n_rules} rules, {_count(root.n_conditions, 'condition')}. "
            f"Accuracy {percent(accuracy(network), 3)}% "
            f"(always {value_words(network.outcomes[commonest])}: {percent(score, 3)}%)."
        )
    drawn, rounds = _count(sum(history.draws), "row"), _count(len(history.draws), "round")
    yield f"Drew {drawn} in {rounds}. Stopped: {history.stop}."


def _predictions(network: Network, rarer: int) -> str:
    """Rates alone do not show which of two outcomes a rule predicts, since costs can tip it."""
    rare, common = (value_words(network.outcomes[place]) for place in (rarer, 1 - rarer))
    numbers = [str(n) for n, place in enumerate(network.predictions, start=1) if place == rarer]
    if len(numbers) in (0, network.root.n_rules):
        return f"The prediction is always {rare if numbers else common}."
    *others, last = numbers
    rules = f"Rules {', '.join(others)} and {last} predict" if others else f"Rule {last} predicts"
    return f"{rules} {rare}; otherwise the prediction is {common}."


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _lines(sentences: Iterable[str]) -> Iterator[str]:
    for sentence in sentences:
        yield from wrap(sentence, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
