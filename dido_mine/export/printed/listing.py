"""Clauses laid out for 80 columns, each deciding rule with one line of figures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from dido_connectors.table import Levels
from dido_mine.export.measures.figures import reported_outcome, rule_figures, shares
from dido_mine.export.measures.shares import Share
from dido_mine.export.words.wording import condition_words
from dido_mine.formatting import amount, percent, value_words
from dido_mine.rules.conditions import Condition
from dido_mine.rules.network import Network

WIDTH = 80
WEAKER = "!"
_LEVEL = "│  "
_CONTINUED = "   "
_LONGEST_HEADING = 10


@dataclass(frozen=True)
class Clause:
    """One IF, ELSE IF or ELSE."""

    first: bool
    conditions: tuple[Condition, ...] = ()
    depth: int = 0
    decides: bool = True
    """False for a premise, whose rows the clauses beneath it share out."""


def listing(
    network: Network,
    clauses: Iterable[Clause],
    levels: Levels,
    explored: bool = False,
    table: list[list[str]] | None = None,
) -> Iterator[str]:
    """The lines for `clauses`, among which those that decide come in the order of the rules.

    `table` replaces the usual figures: a heading, then the cells of each rule.
    """
    heading, *figures = aligned(table or (_trials(network) if explored else _figures(network)))
    room = WIDTH - cell_len(heading) - 1
    verdicts = zip(network.predictions, figures, strict=True)
    yield " " * (room + 1) + heading
    for clause in clauses:
        phrases, margin = _phrases(clause, levels), _LEVEL * clause.depth
        if not clause.decides:
            yield from _wrapped(phrases, margin, room)
            continue
        prediction, figure = next(verdicts)
        if explored or reported_outcome(network) is None:
            label = value_words(network.outcomes[prediction])
            phrases.append([f"THEN {label}" if clause.conditions else label])
        *lines, last = _wrapped(phrases, margin, room)
        if cell_len(last) > room:
            lines, last = [*lines, last], margin
        yield from lines
        yield last + " " * max(1, room + 1 - cell_len(last)) + figure


def _phrases(clause: Clause, levels: Levels) -> list[list[str]]:
    if not clause.conditions:
        return [["ALWAYS" if clause.first else "ELSE"]]
    phrases = [condition_words(condition, levels) for condition in clause.conditions]
    for place, phrase in enumerate(phrases):
        keyword = "AND" if place else "IF" if clause.first else "ELSE IF"
        phrase[0] = f"{keyword} {phrase[0]}"
    return phrases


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


def _figures(network: Network) -> list[list[str]]:
    table = [["rule", "rows", hits_heading(network), "rate", "95% range", "lift"]]
    for rule in rule_figures(network):
        share, lift = rule.judged, "-" if rule.lift is None else _lift_words(rule.lift)
        number = f"{WEAKER * rule.is_weaker}[{rule.number}]"
        table.append([number, amount(share.rows), amount(share.hits), *rate_cells(share), lift])
    return table


def _lift_words(lift: float) -> str:
    return f"{lift:.1f}" if lift < 9.95 else f"{lift:,.0f}"


def hits_heading(network: Network) -> str:
    reported = reported_outcome(network)
    heading = "right" if reported is None else value_words(network.outcomes[reported])
    return heading if cell_len(heading) <= _LONGEST_HEADING else "cases"


def rate_cells(share: Share) -> list[str]:
    """A rate and its 95% range."""
    if share.rate is None:
        return ["-", "-"]
    return [f"{percent(share.rate)}%", "-".join(map(percent, share.interval))]


def _trials(network: Network) -> list[list[str]]:
    """Counts alone: experiments are chosen, so a rate among them would estimate nothing."""
    table = [["rule", "trials", "right"]]
    for number, share in enumerate(shares(network), start=1):
        table.append([f"[{number}]", amount(share.rows), amount(share.hits)])
    return table


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            " " * (width - cell_len(cell)) + cell for cell, width in zip(row, widths, strict=True)
        )
        for row in table
    ]
