"""The rules as text: beside their figures, or as records, CSV or Markdown."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from textwrap import wrap
from typing import Any

import numpy as np
from rich.cells import cell_len

from dido_mine.formatting import WIDTH, inert, quoted, rules_named, value_words
from dido_mine.metrics.summary import Summary
from dido_mine.rules.printing import (
    conjunction_words,
    definition_words,
    flat_lines,
    nested_lines,
    rules_file,
)

WEAKER = "!"
MIN_ROOM = 24
"""With fewer columns beside the figures, a rule takes whole lines above them."""
_LEVEL = "│  "
_CONTINUED = "   "


def as_text(
    summary: Summary, *, flat: bool = False, width: int = WIDTH, verbose: bool = False
) -> str:
    closing = [*summary.closing, *summary.details] if verbose else list(summary.closing)
    if weaker := [rule.number for rule in summary.rules if rule.is_weaker]:
        fault = "did not hold up: weaker than on the learning rows"
        closing.insert(0, f"{WEAKER} {rules_named(weaker)} {fault}.")
    opening, rules = paragraph(summary.opening, width), listing(summary, flat=flat, width=width)
    return "\n".join([*opening, "", *rules, "", *paragraph(closing, width)])


def listing(
    summary: Summary,
    table: list[list[str]] | None = None,
    *,
    flat: bool = False,
    width: int = WIDTH,
) -> Iterator[str]:
    """The rules beside their figures, or beside `table`: a heading, then each rule's cells."""
    figures = aligned(table or _figures(summary))
    headings, figures = figures[: -len(summary.rules)], figures[-len(summary.rules) :]
    rules, lines, n_cells = summary.root.walk(), [], cell_len(headings[0])
    predictions = iter(summary.predictions.labels)
    for line in flat_lines(summary.root) if flat else nested_lines(summary.root):
        phrases = line.phrases(summary.schema.levels)
        if line.decides:
            label = value_words(next(predictions))
            if next(rules).then is not None and not summary.root.is_list:
                phrases.append([f"THEN {label}"])
            elif summary.names_predictions:
                phrases.append([f"THEN {label}" if line.conditions else label])
        lines.append((phrases, _LEVEL * line.depth, line.decides))
    longest = max(cell_len(margin + " ".join(chain(*phrases))) for phrases, margin, _ in lines)
    room = min(max(longest + 1, WIDTH - n_cells - 1), width - n_cells - 1)

    yield from ((" " * (room + 1) + heading).rstrip() for heading in headings)
    for phrases, margin, decides in lines:
        *above, last = _wrapped(phrases, margin, room if room >= MIN_ROOM else width, width)
        if decides and cell_len(last) > room:
            above, last = [*above, last], margin
        yield from above
        gap = " " * max(1, room + 1 - cell_len(last))
        yield (last + gap + figures.pop(0)).rstrip() if decides else last


def paragraph(sentences: Iterable[str], width: int = WIDTH) -> Iterator[str]:
    for sentence in sentences:
        yield from wrap(sentence, width, subsequent_indent="  ", break_on_hyphens=False)


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            " " * (width - cell_len(cell)) + cell for cell, width in zip(row, widths, strict=True)
        )
        for row in table
    ]


def _figures(summary: Summary) -> list[list[str]]:
    table = [["rule", *map(summary.headings.__getitem__, summary.columns)]]
    if summary.subheadings:
        table.append(["", *(summary.subheadings.get(key, "") for key in summary.columns)])
    for rule in summary.rules:
        cells = map(rule.cells().__getitem__, summary.columns)
        table.append([f"{WEAKER * rule.is_weaker}[{rule.number}]", *cells])
    return table


def _wrapped(phrases: list[list[str]], margin: str, room: int, width: int) -> list[str]:
    """Lines break between phrases to fit `room`, and within a list only to fit `width`."""
    lines: list[str] = []
    for phrase in phrases:
        if lines and cell_len(joined := " ".join([lines[-1], *phrase])) <= room:
            lines[-1] = joined
            continue
        lines.append(margin + (_CONTINUED if lines else "") + phrase[0])
        for piece in phrase[1:]:
            if cell_len(f"{lines[-1]} {piece}") <= width:
                lines[-1] += f" {piece}"
            else:
                lines.append(margin + 2 * _CONTINUED + piece)
    return lines


def rule_records(summary: Summary, conditions: Iterable[str] = ()) -> list[dict[str, Any]]:
    """A record for each rule. By default, its conditions are its definition."""
    conditions = conditions or definition_words(summary.schema, summary.root)
    return [
        {"rule": rule.number, "conditions": words, "prediction": rule.prediction, **rule.record}
        for rule, words in zip(summary.rules, conditions, strict=True)
    ]


def rule_details(summary: Summary) -> list[dict[str, Any]]:
    """A record for each rule of the flat list, with all that is known of it."""
    levels = summary.schema.levels
    words = [conjunction_words(line.conditions, levels) for line in flat_lines(summary.root)]
    return [
        record | {key: np.asarray(value).tolist() for key, value in rule.details.items()}
        for record, rule in zip(rule_records(summary, words), summary.rules, strict=True)
    ]


def as_dict(summary: Summary) -> dict[str, Any]:
    """All that the text says, for a program to read."""
    schema, history = summary.schema, summary.history
    return {
        "target": schema.target.name,
        "n_rows": history.n_rows,
        "n_skipped": history.n_skipped,
        "n_drawn": sum(history.draws),
        "stop": history.stop,
        "notes": schema.notes,
        "n_conditions": summary.root.n_conditions,
        "figures_for": summary.judged_key,
        **summary.measures,
        "ladder": [asdict(score) for score in history.ladder],
        "is_capped": history.is_capped,
        "columns": [share._asdict() for share in summary.ranked_columns],
        "stability": summary.stability,
        "group": schema.group,
        "weight": schema.weight,
        "rules": rule_details(summary),
    }


def as_rules(summary: Summary) -> str:
    return rules_file(summary.schema, summary.root)


def as_csv(summary: Summary) -> str:
    rules = rule_records(summary)
    return "\n".join(map(_csv_line, [list(rules[0]), *(list(rule.values()) for rule in rules)]))


def as_markdown(summary: Summary) -> str:
    target, headings = _code(quoted(summary.schema.target.name)), summary.headings
    keys, titles = summary.columns, [summary.heading(key).capitalize() for key in summary.columns]
    if not (summary.schema.is_averaged or summary.root.is_list or summary.history.teaching):
        keys = ("rows", "subject", "value", "range", "lift")
        titles = ["Rows", "Outcome", headings["value"].title(), "95% range", "Lift"]
        if "origin" in summary.columns:
            keys, titles = (*keys, "origin"), [*titles, "Origin"]
    lines = [
        f"Rules for {target}. Figures are for the {summary.judged_on} rows.",
        "",
        f"| Rule | Definition | Predicts | {' | '.join(titles)} |",
        "|--:|---|---|" + "".join("---|" if key == "subject" else "--:|" for key in keys),
    ]
    definitions = definition_words(summary.schema, summary.root)
    for rule, definition in zip(summary.rules, definitions, strict=True):
        figures = rule.cells() | {"subject": _code(value_words(rule.subject))}
        figures["lift"] = "-" if rule.lift is None else f"{rule.lift:.2f}"
        cells = [str(rule.number), _code(definition), _code(value_words(rule.prediction))]
        cells += map(figures.__getitem__, keys)
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


def _csv_line(cells: list[Any]) -> str:
    # The writer quotes only the line breaks of its own terminator, and the default has both.
    csv.writer(line := io.StringIO()).writerow(map(inert, cells))
    return line.getvalue().removesuffix("\r\n")


def _code(words: str) -> str:
    """A code span, in which nothing is markup or a link. `words` has no backtick at either end."""
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"{fence}{words}{fence}"
