"""The sentences around a listing of rules: the question, the evidence and the result."""

from collections.abc import Iterable, Iterator
from textwrap import wrap

from dido_mine.export.measures.figures import (
    accuracy,
    auc,
    baseline,
    concentration,
    is_too_small,
    recalls,
    reported_outcome,
    rule_figures,
)
from dido_mine.export.printed.listing import WEAKER, WIDTH, Clause, listing
from dido_mine.formatting import (
    amount,
    percent,
    plural,
    printable,
    quoted,
    rules_named,
    value_words,
)
from dido_mine.rules.network import History, Network
from dido_mine.rules.schema import Schema

MAX_RECALLS = MAX_NAMED = 8


def page(schema: Schema, network: Network, history: History, clauses: Iterable[Clause]) -> str:
    before: Iterable[str] = _opening(schema, network, history)
    after: Iterable[str] = _closing(network, history)
    if history.explored:
        experiments = plural(history.n_rows, "experiment")
        before = [f"What {quoted(schema.target.name)} does, from {experiments}."]
        after = [f"Stopped: {history.stop}."]
    rules = listing(network, clauses, schema.levels, history.explored)
    return "\n".join([*lines(before), "", *rules, "", *lines(after)])


def _opening(schema: Schema, network: Network, history: History) -> Iterator[str]:
    target, n_rows = quoted(schema.target.name), history.n_rows - history.n_skipped
    totals = (network.learned + network.held_out).sum(axis=0)
    if (reported := reported_outcome(network)) is None:
        yield f"{target} has {plural(len(totals), 'outcome')} in {plural(n_rows, 'row')}."
    else:
        label, rate = value_words(network.outcomes[reported]), totals[reported] / totals.sum()
        yield f"{target} = {label} in {percent(rate, 3)}% of {plural(n_rows, 'row')}."
    if history.n_skipped:
        yield f"Skipped {plural(history.n_skipped, 'row')} without an outcome."
    yield from map(printable, schema.notes)
    if network.held_out.any():
        yield f"Figures are for the {amount(network.held_out.sum())} rows held out."
    yield from cautions(schema, network, history)


def cautions(schema: Schema, network: Network, history: History) -> Iterator[str]:
    """What to know before trusting the figures."""
    total, n_rows = (network.learned + network.held_out).sum(), history.n_rows - history.n_skipped
    if schema.weight or abs(total - n_rows) > 1e-6:
        yield "Rows are counted by their weights."
    if not network.held_out.any():
        yield f"Figures are for the {amount(total)} learning rows: expect worse on new ones."
    if schema.group:
        yield f"Ranges allow for rows that share one {quoted(schema.group)}."
    elif schema.weight and not network.inflation:
        yield "Ranges take a weight for that many independent rows."
    if is_too_small(network):
        yield "These are too few rows, or too few of the rarer outcomes, to judge the rules."


def finding(network: Network) -> str:
    """The result in one sentence, if it has one."""
    if not network.root.exceptions:
        return "Found no rules that tell the outcomes apart."
    reported, top = reported_outcome(network), concentration(network)
    if reported is None or top is None:
        return ""
    if len(top.rules) > MAX_NAMED:
        subject = f"The {len(top.rules)} riskiest rules hold"
    else:
        subject = f"{rules_named(top.rules)} {'hold' if top.rules[1:] else 'holds'}"
    label = value_words(network.outcomes[reported])
    return f"{subject} {percent(top.rows)}% of the rows and {percent(top.cases)}% of {label}."


def _closing(network: Network, history: History) -> Iterator[str]:
    root = network.root
    if weaker := [rule.number for rule in rule_figures(network) if rule.is_weaker]:
        yield f"{WEAKER} {rules_named(weaker)} did not hold up: weaker than on the learning rows."
    if found := finding(network):
        yield found
    if (reported := reported_outcome(network)) is not None:
        yield _predictions(network, reported)
    if root.exceptions:
        commonest, score = baseline(network)
        yield (
            f"{root.n_rules} rules, {plural(root.n_conditions, 'condition')}. "
            f"Accuracy {percent(accuracy(network), 3)}% "
            f"(always {value_words(network.outcomes[commonest])}: {percent(score, 3)}%)."
        ) + ("" if (area := auc(network)) is None else f" AUC {area:.2f}.")
        yield _recalls(network)
    if len(history.ladder) > 1:
        first, *others = history.ladder
        rungs = "".join(f", {percent(r.accuracy, 3)}% with {r.n_conditions}" for r in others)
        yield (
            f"On learning rows: {percent(first.accuracy, 3)}% right with "
            f"{plural(first.n_conditions, 'condition')}{rungs}."
        )
    if history.is_capped:
        yield "The cap limits the fit: more rules or conditions would sharpen the rates."
    drawn, rounds = plural(sum(history.draws), "row"), plural(len(history.draws), "round")
    yield f"Drew {drawn} in {rounds}. Stopped: {history.stop}."


def _predictions(network: Network, reported: int) -> str:
    """Rates alone do not show which of two outcomes a rule predicts, since costs can tip it."""
    chosen, other = (value_words(network.outcomes[place]) for place in (reported, 1 - reported))
    numbers = [n for n, place in enumerate(network.predictions, start=1) if place == reported]
    if len(numbers) in (0, network.root.n_rules):
        return f"The prediction is always {chosen if numbers else other}."
    verb = "predicts" if len(numbers) == 1 else "predict"
    return f"{rules_named(numbers)} {verb} {chosen}; otherwise the prediction is {other}."


def _recalls(network: Network) -> str:
    pairs = zip(network.outcomes, recalls(network), strict=True)
    rates = [(value_words(label), share.rate) for label, share in pairs if share.rate is not None]
    heading = "Recall"
    if len(rates) > MAX_RECALLS:
        heading, rates = "Lowest recall", sorted(rates, key=lambda pair: pair[1])[:MAX_RECALLS]
    return f"{heading}: {', '.join(f'{label} {percent(rate)}%' for label, rate in rates)}."


def lines(sentences: Iterable[str]) -> Iterator[str]:
    for sentence in sentences:
        yield from wrap(sentence, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
