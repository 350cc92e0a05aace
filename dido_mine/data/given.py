"""The user's own rules, with their names and values as a table means them."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from difflib import get_close_matches
from functools import partial
from typing import Any

from sqlglot import exp

from dido_connectors.errors import DidoError, find_name, listed, option
from dido_connectors.spelling import PLAIN_NUMBER, Spelling, read_cell
from dido_connectors.table import Table
from dido_mine.data.apply_schema import HOLDS, expressions
from dido_mine.data.categories import MAX_COUNTED, as_label, count_values
from dido_mine.data.target import find_outcome
from dido_mine.rules.network import MAX_LISTED, Condition, IsMissing, Label, OneOf, Rule, Threshold
from dido_mine.rules.parsing import MAX_SHOWN, RulesFile, WrittenRule, WrittenTest
from dido_mine.rules.schema import Column, Schema, key_of

FEW = 20
MIN_LIKENESS = 0.65
"""A category that the table lacks is taken for a slip if it is so like one that it has."""


def with_table_names(file: RulesFile, names: Collection[str]) -> RulesFile:
    """The file with each column spelt as the table spells it."""
    found: dict[str, str] = {}
    for test in (*file.orders, *file.tests):
        with file.at(test.line):
            found[test.column] = found.get(test.column) or find_name(test.column, names)

    def renamed(tests: Sequence[WrittenTest]) -> list[WrittenTest]:
        return [test._replace(column=found[test.column]) for test in tests]

    def edited(rule: WrittenRule) -> WrittenRule:
        return replace(rule, tests=renamed(rule.tests), exceptions=[*map(edited, rule.exceptions)])

    root, tests, orders = edited(file.root), renamed(file.tests), renamed(file.orders)
    return replace(file, root=root, tests=tests, orders=orders)


def ordered_categories(file: RulesFile, table: Table) -> dict[str, tuple[str, ...]]:
    """The levels of each ORDER as the table spells them. None of its categories may be left out."""
    orders = {order.column: order for order in file.orders}
    values = {name: table.value(name) for name in orders if table.fields[name].kind == "text"}
    found = {name: order.values for name, order in orders.items()}
    for name, counts in count_values(table, values, dict.fromkeys(values, FEW)).items():
        labels = counts.keys() - {None}
        with file.at(orders[name].line):
            categories = _Categories(name, labels, found[name], is_checked=not file.is_printed)
            found[name] = levels = tuple(map(categories.label, found[name]))
            known = set(map(key_of, levels))
            if lacking := sorted(label for label in labels if key_of(label) not in known):
                raise DidoError(f"The order of {name!r} lacks {listed(lacking, 4)}. Add each.")
    return found


def given_rules(
    file: RulesFile,
    table: Table,
    schema: Schema,
    outcomes: Sequence[Label],
    kept: Collection[str],
    monotone: Collection[str],
) -> tuple[Rule, list[str]]:
    """The rules, and notes on them. In the `kept` columns, any category is taken as written."""
    file = with_table_names(file, table.fields)
    columns = {column.name: column for column in schema.tested({t.column for t in file.tests})}
    values = expressions(table, columns.values())
    words = {name: values[name] for name, c in columns.items() if c.kind == "text" and c.nominal}
    categories = {}
    for name, found in count_values(table, words, dict.fromkeys(words, FEW)).items():
        named = {value for test in file.tests if test.column == name for value in test.values}
        is_checked = not (file.is_printed or name in kept or len(found) >= MAX_COUNTED)
        categories[name] = _Categories(name, found.keys() - {None}, named, is_checked)
    wanted = {name.casefold() for name in monotone}
    ends = {
        name: table.summarize([exp.Min(this=values[name]), exp.Max(this=values[name].copy())])
        for name, column in columns.items()
        if name.casefold() in wanted and not column.nominal
    }

    def typed(rule: WrittenRule) -> Rule:
        conditions: list[Condition] = []
        for test in rule.tests:
            with file.at(test.line):
                found = _conditions(test, columns[test.column], categories.get(test.column))
            conditions += (_open_ended(each, ends.get(test.column, ())) for each in found)
        with file.at(rule.then_line):
            then = None if rule.then is None else _prediction(rule.then, schema, outcomes)
        return Rule(tuple(conditions), tuple(map(typed, rule.exceptions)), then, is_given=True)

    return typed(file.root), [note for each in categories.values() for note in each.notes()]


def _open_ended(test: Condition, ends: Sequence[Any]) -> Condition:
    """In a monotone column, `flag = 1` must also take any higher value that may come."""
    if not isinstance(test, OneOf) or test.negated or len(test.labels) != 1:
        return test
    [value] = test.labels
    if value not in ends:
        return test
    return Threshold(test.column, ">=" if value == ends[1] else "<=", float(value), test.or_missing)


def as_written(schema: Schema, given: Rule) -> Schema:
    """The schema without what would make the given rules read otherwise, or seem impossible."""
    features = {column.name: column for column in schema.features}
    for test in (test for rule in given.walk() for test in rule.conditions):
        column = features[test.column]
        if isinstance(test, IsMissing) or test.or_missing:
            column = replace(column, has_gaps=True)
        is_foreign = isinstance(test, OneOf) and not set(test.labels) <= set(column.values)
        if is_foreign or isinstance(test, Threshold):
            column = replace(column, values=())
        features[test.column] = column
    return replace(schema, features=tuple(features.values()))


class _Categories:
    """Those that the table has in one column of text."""

    def __init__(
        self, column: str, labels: Collection[str], named: Collection[str], is_checked: bool
    ) -> None:
        self._column, self._labels, self._absent = column, sorted(labels), dict[str, None]()
        self._by_key: dict[str, list[str]] = {}
        for label in self._labels:
            self._by_key.setdefault(key_of(label), []).append(label)
        # A slip can only have meant a category that no rule names.
        self._unnamed = sorted(self._by_key.keys() - set(map(key_of, named))) * is_checked

    def label(self, text: str) -> str:
        """One that is absent stays as it is, since other rows may have it."""
        if alike := self._by_key.get(key := key_of(text)):
            return find_name(text, alike, "category") if alike[1:] else alike[0]
        self._absent[text] = None
        if len(self._absent) <= FEW and (meant := self._meant(key)):
            raise DidoError(
                f"Column {self._column!r} has no category {text!r}. Did you mean {meant!r}? "
                f"If not, give {option('keep', [self._column])}."
            )
        return text

    def _meant(self, key: str) -> str | None:
        # Codes that differ in their digits are different codes.
        digits = re.findall(r"\d+", key)
        others = [other for other in self._unnamed if re.findall(r"\d+", other) == digits]
        nearest = get_close_matches(key[:200], others, 1, MIN_LIKENESS)
        nearest += (other for other in others if other.startswith(f"{key} "))
        return self._by_key[nearest[0]][0] if nearest else None

    def notes(self) -> Iterator[str]:
        if self._absent:
            known = f" Its values are {listed(self._labels)}." * (len(self._labels) <= MAX_LISTED)
            yield f"No row has {listed(self._absent, 4)} in {self._column}.{known}"


def _conditions(
    test: WrittenTest, column: Column, categories: _Categories | None
) -> list[Condition]:
    name, negated, or_missing = column.name, test.negated, test.or_missing
    if test.operator == "missing":
        if negated and or_missing:
            raise DidoError("Every row is missing or not missing. Leave the condition out.")
        return [IsMissing(name, negated)]
    if test.operator != "in" and column.nominal:
        advice = "Test it with = or in" + {
            "text": f", give its order in a line such as ORDER size = small < large, or read it "
            f"as numbers with {option('numeric')}",
            "number": f", or read it as numbers with {option('numeric')}",
        }.get(column.kind, "")
        raise DidoError(f"Column {name!r} holds {column.use}, which have no order. {advice}.")
    read: Any = categories.label if categories else partial(_value, column=column)
    values = list(map(read, test.values))
    if test.operator != "in":
        [value] = values
        comparison: Any = test.operator
        limit = value if isinstance(value, datetime) else float(value)
        return [Threshold(name, comparison, limit, or_missing)]
    if column.kind != "time":
        return [OneOf(name, tuple(sorted(set(values))), negated, or_missing)]
    if negated or len(values) != 1 or values[0].date() == datetime.max.date():
        raise DidoError(f"Column {name!r} holds times. Test it with <, <=, > or >=.")
    [start] = values
    end = start + (timedelta(days=1) if start.time() == time() else timedelta(microseconds=1))
    return [Threshold(name, ">=", start, or_missing), Threshold(name, "<", end, or_missing)]


def _value(text: str, column: Column) -> Any:
    """Numbers and times are written as the rules print them, however the table writes its own."""
    if column.levels:
        return column.levels.index(find_name(text, column.levels, "level"))
    try:
        if column.kind == "number":
            return _number(text, column.spelling.percent == "hundredths")
        if (value := read_cell(text, column.kind, Spelling())) is not None:
            return value
    except ValueError, OverflowError:
        pass
    example = {"number": "1200.5", "time": "2024-12-31 or 2024-12-31 18:30"}.get(column.kind)
    problem = (
        f"Column {column.name!r} holds {HOLDS[column.kind]}, and {text[:MAX_SHOWN]!r} is not one."
    )
    raise DidoError(f"{problem} Write it as {example or 'true or false'}.")


def _number(text: str, has_percent: bool) -> Label:
    if has_percent and text.endswith("%"):
        text = f"{text[:-1]}e-2"
    if re.fullmatch("-?[0-9]{1,38}", text):
        return int(text)  # As floats, long codes would run together.
    if not re.fullmatch(PLAIN_NUMBER, text.lower()):
        raise ValueError(text)
    number = float(text)
    return as_label(number) if abs(number) < 2**53 else number


def _prediction(text: str, schema: Schema, outcomes: Sequence[Label]) -> Label:
    if not schema.is_averaged:
        return find_outcome(text, outcomes)
    if not re.fullmatch(PLAIN_NUMBER, text.lower()) or not math.fabs(float(text)) < 1e100:
        problem = f"The rules average {schema.target.name!r}, so THEN takes a number"
        raise DidoError(f"{problem}, and not {text[:MAX_SHOWN]!r}.")
    return float(text)
