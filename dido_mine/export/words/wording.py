"""Conditions and values in words. Every value is written exactly."""

from collections.abc import Sequence
from typing import Any

from dido_connectors.ordering import natural_order
from dido_connectors.table import Levels
from dido_mine.formatting import quoted, value_words
from dido_mine.rules.conditions import Condition, IsMissing, Label, OneOf, Threshold


def condition_words(condition: Condition, levels: Levels) -> list[str]:
    """The condition in pieces, between which a line may break."""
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
            listed = [f"{value_words(label)}," for label in sorted(labels, key=_reading_order)] or [
                ""
            ]
            listed[-1] = listed[-1].removesuffix(",")
            pieces = [name, *_enclosed("not in {" if negated else "in {", listed, "}")]
    return _enclosed("(", [*pieces, "or missing"], ")") if condition.or_missing else pieces


def conjunction_words(conditions: Sequence[Condition], levels: Levels) -> str:
    return " AND ".join(" ".join(condition_words(condition, levels)) for condition in conditions)


def _reading_order(label: Label) -> Any:
    return natural_order(label) if isinstance(label, str) else label


def _enclosed(opening: str, pieces: list[str], closing: str) -> list[str]:
    enclosed = [opening + pieces[0], *pieces[1:]]
    enclosed[-1] += closing
    return enclosed
