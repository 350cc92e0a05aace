"""The rules as a table in which each row stands alone: as records, CSV or Markdown."""

import csv
import io
import re
from typing import Any

from dido_mine.export.measures.figures import rule_figures
from dido_mine.export.records import rule_records
from dido_mine.export.words.standalone import definitions
from dido_mine.formatting import amount, inert, percent, quoted, value_words
from dido_mine.rules.network import Network
from dido_mine.rules.schema import Schema


def rule_rows(schema: Schema, network: Network) -> list[dict[str, Any]]:
    rules = rule_records(schema, network), definitions(schema, network), rule_figures(network)
    return [
        record
        | {
            "conditions": definition,
            "outcome": network.outcomes[figures.outcome],
            "rate": figures.judged.rate,
            "rate_low": figures.judged.interval[0],
            "rate_high": figures.judged.interval[1],
            "lift": figures.lift,
        }
        for record, definition, figures in zip(*rules, strict=True)
    ]


def as_csv(schema: Schema, network: Network) -> str:
    rules = rule_rows(schema, network)
    return "\n".join(map(_csv_line, [list(rules[0]), *(list(rule.values()) for rule in rules)]))


def as_markdown(schema: Schema, network: Network) -> str:
    rows = "held-out" if network.held_out.any() else "learning"
    lines = [
        f"Rules for {_code(quoted(schema.target.name))}. Figures are for the {rows} rows.",
        "",
        "| Rule | Definition | Predicts | Rows | Outcome | Rate | 95% range | Lift |",
        "|--:|---|---|--:|---|--:|--:|--:|",
    ]
    for rule in rule_rows(schema, network):
        is_judged = rule["rate"] is not None
        cells = [
            str(rule["rule"]),
            _code(rule["conditions"]),
            _code(value_words(rule["prediction"])),
            amount(rule["rows"]),
            _code(value_words(rule["outcome"])),
            f"{percent(rule['rate'])}%" if is_judged else "-",
            f"{percent(rule['rate_low'])}-{percent(rule['rate_high'])}" if is_judged else "-",
            "-" if rule["lift"] is None else f"{rule['lift']:.2f}",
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
