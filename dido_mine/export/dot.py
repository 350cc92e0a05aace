"""The network for Graphviz: a box for each rule, and an arrow to each of its exceptions."""

from collections.abc import Iterator

from dido_mine.export.measures.figures import RuleFigures, rule_figures
from dido_mine.export.words.wording import conjunction_words
from dido_mine.formatting import amount, percent, quoted, value_words
from dido_mine.rules.network import Network, Rule
from dido_mine.rules.schema import Schema


def render(schema: Schema, network: Network) -> str:
    rows = "held-out" if network.held_out.any() else "learning"
    caption = [
        f"Rules for {quoted(schema.target.name)}. A row follows the first arrow whose box it fits.",
        f"Figures are for the {rows} rows that go no further.",
    ]
    lines = [
        f'graph [rankdir=LR, ordering=out, fontname="Helvetica", label={_label(caption)}]',
        'node [shape=box, style=rounded, fontname="Helvetica"]',
        'edge [fontname="Helvetica"]',
    ]
    for rule, figures in zip(network.root.walk(), rule_figures(network), strict=True):
        tests = [conjunction_words([test], schema.levels) for test in rule.conditions]
        heading = [f"{'AND' if n else 'IF'} {test}" for n, test in enumerate(tests)] or ["All rows"]
        lines.append(f"{figures.number} [label={_label([*heading, *_verdict(network, figures)])}]")
        lines += _arrows(rule, figures.number)
    return "\n  ".join(["digraph rules {", *lines]) + "\n}"


def _verdict(network: Network, figures: RuleFigures) -> Iterator[str]:
    prediction = network.outcomes[network.predictions[figures.number - 1]]
    yield f"[{figures.number}] predicts {value_words(prediction)}"
    if (rate := figures.judged.rate) is not None:
        outcome = value_words(network.outcomes[figures.outcome])
        yield f"{outcome} in {percent(rate)}% of {amount(figures.judged.rows)}"


def _arrows(rule: Rule, number: int) -> Iterator[str]:
    target = number - rule.n_rules
    for turn, exception in enumerate(rule.exceptions, start=1):
        target += exception.n_rules
        yield f'{number} -> {target} [label="{turn}"]'


def _label(lines: list[str]) -> str:
    """Lines flush left. Graphviz reads entities and backslash codes even in plain labels."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    return '"' + "".join(f"{line.translate(escapes)}\\l" for line in lines) + '"'
