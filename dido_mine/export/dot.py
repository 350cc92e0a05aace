"""The network for Graphviz: a box for each rule, and an arrow to each of its exceptions."""

from dido_mine.formatting import quoted, value_words
from dido_mine.metrics.summary import Summary
from dido_mine.rules.printing import condition_words


def as_dot(summary: Summary) -> str:
    schema = summary.schema
    caption = [
        f"Rules for {quoted(schema.target.name)}. A row follows the first arrow whose box it fits.",
        f"Figures are for the {summary.judged_on} rows that go no further.",
    ]
    lines = [
        f'graph [rankdir=LR, ordering=out, fontname="Helvetica", label={_label(caption)}]',
        'node [shape=box, style=rounded, fontname="Helvetica"]',
        'edge [fontname="Helvetica"]',
    ]
    for rule, its in zip(summary.root.walk(), summary.rules, strict=True):
        tests = [condition_words(test, schema.levels) for test in rule.conditions]
        box = [f"{'AND' if n else 'IF'} {test}" for n, test in enumerate(tests)] or ["All rows"]
        box.append(f"[{its.number}] predicts {value_words(its.prediction)}")
        if its.judged.rows:
            box.append("{} in {value} of {rows}".format(value_words(its.subject), **its.cells()))
        lines.append(f"{its.number} [label={_label(box)}]")
        target = its.number - rule.n_rules
        for turn, exception in enumerate(rule.exceptions, start=1):
            target += exception.n_rules
            lines.append(f'{its.number} -> {target} [label="{turn}"]')
    return "\n  ".join(["digraph rules {", *lines]) + "\n}"


def _label(lines: list[str]) -> str:
    """Lines flush left. Graphviz reads entities and backslash codes even in plain labels."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    return '"' + "".join(f"{line.translate(escapes)}\\l" for line in lines) + '"'
