"""The sentences around a listing of rules: the question, the evidence and the result."""

from collections.abc import Iterable, Iterator
from textwrap import wrap

from dido_mine.export.figures import (
    accuracy,
    amount,
    baseline,
    counted,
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
    before: Iterable[str] = _opening(schema, network, history)
    after: Iterable[str] = _closing(network, history)
    if history.explored:
        experiments = counted(history.n_rows, "experiment")
        before = [f"What {quoted(schema.target.name)} does, from {experiments}."]
        after = [f"Stopped: {history.stop}."]
    rules = listing(network, clauses, schema.levels, history.explored)
    return "\n".join([*_lines(before), "", *rules, "", *_lines(after)])


def _opening(schema: Schema, network: Network, history: History) -> Iterator[str]:
    target, n_rows = quoted(schema.target.name), history.n_rows - history.n_skipped
    totals = (network.learned + network.held_out).sum(axis=0)
    if (rarer := rarer_outcome(network)) is None:
        yield f"{target} has {counted(len(totals), 'outcome')} in {counted(n_rows, 'row')}."
    else:
        label, rate = value_words(network.outcomes[rarer]), totals[rarer] / totals.sum()
        yield f"{target} = {label} in {percent(rate, 3)}% of {counted(n_rows, 'row')}."
    if history.n_skipped:
        yield f"Skipped {counted(history.n_skipped, 'row')} without an outcome."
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
            f"{root.n_rules} rules, {counted(root.n_conditions, 'condition')}. "
            f"Accuracy {percent(accuracy(network), 3)}% "
            f"(always {value_words(network.outcomes[commonest])}: {percent(score, 3)}%)."
        )
    drawn, rounds = counted(sum(history.draws), "row"), counted(len(history.draws), "round")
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


def _lines(sentences: Iterable[str]) -> Iterator[str]:
    for sentence in sentences:
        yield from wrap(sentence, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
