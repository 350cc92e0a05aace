"""What must hold between the parts of a model, beyond each having the right type."""

from collections.abc import Sequence
from datetime import datetime

from dido_connectors.sniffing import CLOCKS, DATES
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    OFFSETS,
    OTHER_TYPE,
    WHOLE,
    WRITTEN,
    ZONED,
)
from dido_mine.rules.conditions import Condition, Label, OneOf, Threshold
from dido_mine.rules.network import History, Rule
from dido_mine.rules.schema import MAX_OUTCOMES, Column, Schema
from dido_mine.storage.typed_json import Mismatch

_LARGEST = 1e100
"""Far above any real count or cost, and low enough that their sums and products stay finite."""

_FORMS = {
    "number": {"", WRITTEN, WHOLE, DECIMAL_POINT, DECIMAL_COMMA},
    "time": {"", WRITTEN, ZONED, OFFSETS, *(date + clock for date in DATES for clock in CLOCKS)},
    "text": {"", WRITTEN, OTHER_TYPE},
    "boolean": {"", WRITTEN},
}
_VALUE_TYPES: dict[str, tuple[type, ...]] = {
    "number": (int, float),
    "time": (datetime,),
    "text": (str,),
    "boolean": (bool,),
}


def check_rules(root: Rule, schema: Schema) -> None:
    columns = {column.name: column for column in schema.features}
    _require(len(columns) == len(schema.features), "two columns have one name")
    for column in (*schema.features, schema.target, *schema.queried):
        _require(_is_coherent(column), f"column {column.name!r} is described wrongly")
    _require(not any(column.cuts for column in schema.features), "only the target can be cut")
    _require(all(c.positive is None for c in schema.features), "only the target can be positive")
    _require(not root.conditions, "the root rule has conditions")
    for number, rule in enumerate(root.walk(), start=1):
        _require(rule is root or bool(rule.conditions), f"rule {number} has no conditions")
        for condition in rule.conditions:
            name = condition.column
            _require(name in columns, f"rule {number} tests the unknown column {name!r}")
            _require(_suits(condition, columns[name]), f"rule {number} does not suit {name!r}")


def check_counts(
    root: Rule,
    outcomes: Sequence[Label],
    costs: Sequence[float] | None,
    learned: Sequence[Sequence[float]],
    held_out: Sequence[Sequence[float]],
) -> None:
    _require(len(set(map(type, outcomes))) == 1, "it needs outcomes of one type")
    _require(len(outcomes) <= MAX_OUTCOMES, f"it has more than {MAX_OUTCOMES:,} outcomes")
    _require(len(set(outcomes)) == len(outcomes), "an outcome is listed twice")
    _require(len(learned) == len(held_out) == root.n_rules, "each rule needs its counts")
    for row in (*learned, *held_out, *([] if costs is None else [costs])):
        _require(len(row) == len(outcomes), "each outcome needs its counts and cost")
        _require(all(0 <= n < _LARGEST for n in row), "a count or cost is out of range")
    _require(all(map(any, learned)), "a rule has no learning rows")


def check_figures(
    root: Rule, outcomes: Sequence[Label], reported: int | None, inflation: Sequence[float] | None
) -> None:
    if reported is not None:
        _require(len(outcomes) == 2 and reported in (0, 1), "the reported outcome is not of two")
    if inflation is not None:
        _require(len(inflation) == root.n_rules, "each rule needs its inflation")
        _require(all(1 <= n < _LARGEST for n in inflation), "an inflation is out of range")


def check_history(history: History) -> None:
    counts = (history.n_skipped, history.n_rows - history.n_skipped, *history.draws)
    _require(all(0 <= n < _LARGEST for n in counts), "a number of rows is out of range")
    standings = (*history.rounds, *history.ladder)
    _require(all(0 <= each.accuracy <= 1 for each in standings), "an accuracy is out of range")
    sizes = (n for each in standings for n in (each.n_conditions, each.n_rules, each.uncertainty))
    _require(all(abs(n) < _LARGEST for n in sizes), "a size or an uncertainty is out of range")


def _is_coherent(column: Column) -> bool:
    is_text, cuts = column.kind == "text", list(column.cuts)
    return (
        column.spelling.form in _FORMS[column.kind]
        and 1800 <= column.spelling.first_year <= 9000
        and (column.seen is None or 0 <= column.seen.singletons <= 1)
        and len(set(column.levels)) == len(column.levels)
        and (not column.levels or (is_text and not column.nominal))
        and (not cuts or (column.kind == "number" and cuts == sorted(set(cuts))))
        and (is_text or not column.merged)
    )


def _suits(condition: Condition, column: Column) -> bool:
    types = _VALUE_TYPES[column.kind]
    match condition:
        case Threshold(value=value) if column.levels:
            return type(value) in (int, float) and 0 <= condition.cut < len(column.levels)
        case Threshold(value=value):
            return not column.nominal and type(value) in types
        case OneOf(labels=labels):
            return column.nominal and all(type(label) in types for label in labels)
    return True


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise Mismatch(problem)
