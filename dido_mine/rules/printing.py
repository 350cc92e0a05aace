"""Conditions and rules in words. Every value is written exactly."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from dido_connectors.spelling import natural_order
from dido_connectors.table import Levels
from dido_mine.formatting import quoted, value_words
from dido_mine.rules.network import Condition, IsMissing, Label, OneOf, Rule, Threshold
from dido_mine.rules.schema import Schema
from dido_mine.rules.simplify import Clause, definitions, simplified


class Line(NamedTuple):
    """One IF, ELSE IF or ELSE of the printed rules."""

    first: bool
    conditions: tuple[Condition, ...] = ()
    depth: int = 0
    decides: bool = True
    """False for a premise, whose rows go on to the lines beneath it."""

    def phrases(self, levels: Levels) -> list[list[str]]:
        """A phrase for each condition, in pieces between which the line may break."""
        if not self.conditions:
            return [["ALWAYS" if self.first else "ELSE"]]
        phrases = [condition_pieces(condition, levels) for condition in self.conditions]
        for place, phrase in enumerate(phrases):
            keyword = "AND" if place else "IF" if self.first else "ELSE IF"
            phrase[0] = f"{keyword} {phrase[0]}"
        return phrases


def nested_lines(rule: Rule, depth: int = 0) -> Iterator[Line]:
    """Each premise is written once, which is the shortest form to read."""
    for place, exception in enumerate(rule.exceptions):
        yield Line(place == 0, exception.conditions, depth, decides=not exception.exceptions)
        if exception.exceptions:
            yield from nested_lines(exception, depth + 1)
    yield Line(first=not rule.exceptions, depth=depth)


def flat_lines(root: Rule) -> list[Line]:
    """One whole conjunction for each rule. The first that a row satisfies decides it."""
    return [Line(place == 0, simplified(path)) for place, path in enumerate(root.paths())]


def condition_pieces(condition: Condition, levels: Levels) -> list[str]:
    name = quoted(condition.column)
    match condition:
        case IsMissing(negated=negated):
            return [name, "is not missing" if negated else "is missing"]
        case Threshold(column=column, above=above, cut=cut) if column in levels:
            pieces = [name, f"{'>' if above else '<='} {quoted(levels[column][int(cut)])}"]
        case Threshold(comparison=comparison, value=value):
            pieces = [name, f"{comparison} {value_words(value)}"]
        case OneOf(labels=(label,), negated=negated):
            pieces = [name, f"{'!=' if negated else '='} {value_words(label)}"]
        case OneOf(labels=labels, negated=negated):
            *others, last = [*map(value_words, sorted(labels, key=_reading_order))] or [""]
            items = [*(f"{words}," for words in others), last]
            pieces = [name, *_enclosed("not in {" if negated else "in {", items, "}")]
    return _enclosed("(", [*pieces, "or missing"], ")") if condition.or_missing else pieces


def condition_words(condition: Condition, levels: Levels) -> str:
    return " ".join(condition_pieces(condition, levels))


def conjunction_words(conditions: Sequence[Condition], levels: Levels) -> str:
    return " AND ".join(condition_words(condition, levels) for condition in conditions)


def definition_words(schema: Schema, root: Rule, *, any_gaps: bool = False) -> list[str]:
    """Each rule's definition in words, which may be `always` or `never`."""

    @cache  # Each later rule repeats most clauses of the one before.
    def words(clause: Clause) -> str:
        either = " OR ".join(condition_words(condition, schema.levels) for condition in clause)
        return f"({either})" if clause[1:] else either

    return [
        "never" if clauses is None else " AND ".join(map(words, clauses)) or "always"
        for clauses in definitions(schema, root, any_gaps=any_gaps)
    ]


def _reading_order(label: Label) -> Any:
    return natural_order(label) if isinstance(label, str) else label


def _enclosed(opening: str, pieces: list[str], closing: str) -> list[str]:
    enclosed = [opening + pieces[0], *pieces[1:]]
    enclosed[-1] += closing
    return enclosed
