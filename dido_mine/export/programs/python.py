"""The rules as a Python module, which needs only the standard library.

Users' text enters the source only through `repr`, never in a name or a comment.
"""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from math import isinf
from types import FunctionType
from typing import Any

from dido_mine.export.programs import row_values
from dido_mine.export.programs.added import PREDICTION, RULE, rate_names
from dido_mine.rules.conditions import Condition, IsMissing, Label, OneOf, Threshold
from dido_mine.rules.network import Network, Rule
from dido_mine.rules.schema import Column, Schema
from dido_mine.rules.sql import MAX_NESTED, branches

_STEP = "    "
_MODULE = '''\
"""Rules written by dido-mine. Call `predict`."""

import hashlib
import numbers
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from types import SimpleNamespace


def predict(row):
    """The prediction, rule and rates for one row: a mapping from column names to values.

    None and NaN are missing values.
    """
    x = {{name: read(row, name, *how) for name, how in COLUMNS.items()}}
{levels}    return dict(zip(NAMES, RULES[rule_number(x) - 1]))


def rule_number(x):
{statements}

NAMES = {names!r}
RULES = [
{rules}]
COLUMNS = {{
{columns}}}

# The rest reads a cell as dido-mine does.

{readers}'''
_IMPORTED = {"hashlib", "numbers", "re", "UTC", "date", "datetime", "timedelta", "Decimal", "cache"}


def render(schema: Schema, network: Network) -> str:
    columns = [column for column in schema.features if column.name in network.root.columns]
    rules = (
        [_constant(network.outcomes[place]), str(number), *map(repr, rates.tolist())]
        for number, (place, rates) in enumerate(
            zip(network.predictions, network.rates, strict=True), start=1
        )
    )
    numbers = (f"return {number}" for number in range(1, network.root.n_rules + 1))
    places = {c.name: {level: n for n, level in enumerate(c.levels)} for c in columns if c.levels}
    return _MODULE.format(
        levels="".join(f"{_STEP}x[{n!r}] = {p!r}.get(x[{n!r}])\n" for n, p in places.items()),
        statements="".join(f"{_STEP}{s}\n" for s in _statements(network.root, numbers, depth=1)),
        names=[PREDICTION, RULE, *rate_names(network.outcomes)],
        rules="".join(f"{_STEP}({', '.join(rule)}),\n" for rule in rules),
        columns="".join(f"{_STEP}{c.name!r}: ({_reading(c)}),\n" for c in columns),
        readers="\n\n\n".join(_sources("read", row_values.read, {}).values()),
    )


def _reading(column: Column) -> str:
    """The arguments of `read` after the name."""
    spelling = ", ".join(f"{key}={value!r}" for key, value in asdict(column.spelling).items())
    known = column.known if column.kind == "text" else column.nominal
    return f"{column.kind!r}, SimpleNamespace({spelling}), {known!r}"


def _sources(name: str, value: Any, found: dict[str, str]) -> dict[str, str]:
    """The source of one of our functions or constants, and of all that it uses."""
    function = inspect.unwrap(value)
    if not isinstance(function, FunctionType):
        return found | {name: f"{name} = {value!a}"}
    definition: Any = ast.parse(inspect.getsource(function)).body[0]
    definition.returns = None
    # One with arguments would need its constants defined first.
    definition.decorator_list = [d for d in definition.decorator_list if isinstance(d, ast.Name)]
    for argument in definition.args.args:
        argument.annotation = None
    found = found | {name: ast.unparse(definition)}
    for used in (node.id for node in ast.walk(definition) if isinstance(node, ast.Name)):
        if used in function.__globals__ and used not in found and used not in _IMPORTED:
            found = _sources(used, function.__globals__[used], found)
    return found


def _statements(rule: Rule, decisions: Iterator[str], depth: int) -> Iterator[str]:
    """Python's parser bounds both indentation and chains of `elif`, so each branch returns."""
    for exception in rule.exceptions:
        for tests, target in branches(exception, flat=depth >= MAX_NESTED):
            yield f"if {' and '.join(map(_test, tests)) or True}:"
            yield from (_STEP + line for line in _statements(target, decisions, depth + 1))
    yield next(decisions)


def _test(condition: Condition) -> str:
    value = f"x[{condition.column!r}]"
    match condition:
        case IsMissing(negated=negated):
            return f"{value} is {'not ' * negated}None"
        case Threshold(comparison=comparison, value=limit, or_missing=or_missing):
            limit = limit if isinstance(limit, datetime) else float(limit)
            test = f"{value} {comparison} {_constant(limit)}"
            return (
                f"({value} is None or {test})" if or_missing else f"{value} is not None and {test}"
            )
        case OneOf(labels=labels, negated=negated, or_missing=or_missing):
            listed = [*map(_constant, labels), *["None"] * (negated != or_missing)]
            return f"{value} {'not ' * negated}in [{', '.join(listed)}]"


def _constant(value: Label | datetime) -> str:
    if isinstance(value, float):
        return f"float('{value}')" if isinf(value) else repr(float(value))
    return repr(value).removeprefix("datetime.")
