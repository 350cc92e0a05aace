"""The rules as plain text for 80 columns, each with one line of figures."""

from collections.abc import Iterable, Iterator
from textwrap import wrap

from rich.cells import cell_len

from dido_mine.formatting import rules_named, value_words
from dido_mine.metrics.summary import Summary
from dido_mine.rules.printing import flat_lines, nested_lines

WIDTH = 80
WEAKER = "!"
_LEVEL = "│  "
_CONTINUED = "   "


def as_text(summary: Summary, *, flat: bool = False) -> str:
    closing = list(summary.closing)
    if weaker := [rule.number for rule in summary.rules if rule.is_weaker]:
        fault = "did not hold up: weaker than on the learning rows"
        closing.insert(0, f"{WEAKER} {rules_named(weaker)} {fault}.")
    rules = listing(summary, flat=flat)
    return "\n".join([*paragraph(summary.opening), "", *rules, "", *paragraph(closing)])


def listing(
    summary: Summary, table: list[list[str]] | None = None, *, flat: bool = False
) -> Iterator[str]:
    """The rules beside their figures, or beside `table`: a heading, then each rule's cells."""
    heading, *figures = aligned(table or _figures(summary))
    room = WIDTH - cell_len(heading) - 1
    rules, levels = zip(summary.rules, figures, strict=True), summary.schema.levels
    yield " " * (room + 1) + heading
    for line in flat_lines(summary.root) if flat else nested_lines(summary.root):
        phrases, margin = line.phrases(levels), _LEVEL * line.depth
        if not line.decides:
            yield from _wrapped(phrases, margin, room)
            continue
        rule, figure = next(rules)
        if summary.names_predictions:
            label = value_words(rule.prediction)
            phrases.append([f"THEN {label}" if line.conditions else label])
        *above, last = _wrapped(phrases, margin, room)
        if cell_len(last) > room:
            above, last = [*above, last], margin
        yield from above
        yield last + " " * max(1, room + 1 - cell_len(last)) + figure


def paragraph(sentences: Iterable[str]) -> Iterator[str]:
    for sentence in sentences:
        yield from wrap(sentence, WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            " " * (width - cell_len(cell)) + cell for cell, width in zip(row, widths, strict=True)
        )
        for row in table
    ]


def _figures(summary: Summary) -> list[list[str]]:
    table = [["rule", *summary.columns.values()]]
    for rule in summary.rules:
        cells = map(rule.cells().__getitem__, summary.columns)
        table.append([f"{WEAKER * rule.is_weaker}[{rule.number}]", *cells])
    return table


def _wrapped(phrases: list[list[str]], margin: str, room: int) -> list[str]:
    """Lines break between phrases, and within one only if it is longer than a line."""
    lines: list[str] = []
    for phrase in phrases:
        if lines and cell_len(joined := " ".join([lines[-1], *phrase])) <= room:
            lines[-1] = joined
            continue
        lines.append(margin + (_CONTINUED if lines else "") + phrase[0])
        for piece in phrase[1:]:
            if cell_len(f"{lines[-1]} {piece}") <= room:
                lines[-1] += f" {piece}"
            else:
                lines.append(margin + 2 * _CONTINUED + piece)
    return lines
