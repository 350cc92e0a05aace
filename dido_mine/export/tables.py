"""The rules as a table: as records, JSON, CSV or Markdown."""

import csv
import io
import re
from dataclasses import asdict
from typing import Any

import numpy as np

from dido_mine.formatting import inert, quoted, value_words
from dido_mine.metrics.summary import Summary
from dido_mine.rules.printing import conjunction_words, definition_words, flat_lines


def rule_records(summary: Summary) -> list[dict[str, Any]]:
    """A record for each rule, whose conditions stand alone."""
    words = definition_words(summary.schema, summary.root)
    return [
        {
            "rule": rule.number,
            "conditions": conditions,
            "prediction": rule.prediction,
            **rule.record,
        }
        for rule, conditions in zip(summary.rules, words, strict=True)
    ]


def rule_details(summary: Summary) -> list[dict[str, Any]]:
    """A record for each rule of the flat list, with all that is known of it."""
    return [
        {
            "rule": rule.number,
            "conditions": conjunction_words(line.conditions, summary.schema.levels),
            "prediction": rule.prediction,
            **{key: np.asarray(value).tolist() for key, value in rule.details.items()},
        }
        for rule, line in zip(summary.rules, flat_lines(summary.root), strict=True)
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
        "group": schema.group,
        "weight": schema.weight,
        "rules": rule_details(summary),
    }


def as_csv(summary: Summary) -> str:
    rules = rule_records(summary)
    return "\n".join(map(_csv_line, [list(rules[0]), *(list(rule.values()) for rule in rules)]))


def as_markdown(summary: Summary) -> str:
    target = _code(quoted(summary.schema.target.name))
    lines = [
        f"Rules for {target}. Figures are for the {summary.judged_on} rows.",
        "",
        "| Rule | Definition | Predicts | Rows | Outcome | Rate | 95% range | Lift |",
        "|--:|---|---|--:|---|--:|--:|--:|",
    ]
    definitions = definition_words(summary.schema, summary.root)
    for rule, definition in zip(summary.rules, definitions, strict=True):
        figures = rule.cells()
        cells = [
            str(rule.number),
            _code(definition),
            _code(value_words(rule.prediction)),
            figures["rows"],
            _code(value_words(rule.subject)),
            figures["value"],
            figures["range"],
            "-" if rule.lift is None else f"{rule.lift:.2f}",
        ]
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
