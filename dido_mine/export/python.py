"""The rules as a Python module, which needs only the standard library.

Users' text enters the source only through `repr`, never in a name or a comment.
"""

import ast
import inspect
import numbers
from collections.abc import Iterator
from dataclasses import asdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from math import isinf
from types import FunctionType
from typing import Any

from dido_connectors.spelling import Kind, Spelling, is_too_large, read_cell
from dido_mine.export.sql import PREDICTION, RULE, number_names
from dido_mine.metrics.summary import Summary
from dido_mine.rules.network import Condition, IsMissing, Label, OneOf, Rule, Threshold
from dido_mine.rules.schema import Column, category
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


def as_python(summary: Summary) -> str:
    root, (labels, _, rates) = summary.root, summary.predictions
    columns = summary.schema.tested(root.columns)
    rules = (
        [_constant(label), str(place + 1), *map(repr, rates[place].tolist())]
        for place, label in enumerate(labels)
    )
    numbers = (f"return {number}" for number in range(1, root.n_rules + 1))
    places = {c.name: {level: n for n, level in enumerate(c.levels)} for c in columns if c.levels}
    return _MODULE.format(
        levels="".join(f"{_STEP}x[{n!r}] = {p!r}.get(x[{n!r}])\n" for n, p in places.items()),
        statements="".join(f"{_STEP}{s}\n" for s in _statements(root, numbers, depth=1)),
        names=[PREDICTION, RULE, *number_names(summary.predictions)],
        rules="".join(f"{_STEP}({', '.join(rule)}),\n" for rule in rules),
        columns="".join(f"{_STEP}{c.name!r}: ({_reading(c)}),\n" for c in columns),
        readers="\n\n\n".join(_sources("read", read, {}).values()),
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


# The exported module holds a copy of the rest, which is the twin of `frame_cases` for one value.


def read(row: Any, name: str, kind: Kind, spelling: Spelling, known: Any = None) -> Any:
    """A column's value, or None if it is missing. `known` is what a column of categories adds."""
    cell = getattr(row[name], "start_time", row[name])
    if not isinstance(cell, str) and str(cell) in ("None", "nan", "NaN", "NaT", "<NA>"):
        return None
    held = kind_of(cell)
    try:
        if held == "text":
            cell = read_cell(str(cell), kind, spelling)
        elif held != kind and (kind != "text" or held not in ("number", "boolean")):
            raise ValueError(cell)
        elif kind == "number":
            if is_too_large(cell, spelling):
                raise ValueError(cell)
            # As floats, long codes would run together.
            return int(cell) if known and isinstance(cell, numbers.Integral) else float(cell)
        elif kind != "text":
            return read_cell(str(cell), kind, spelling)
        return category(cell, *known) if kind == "text" and cell is not None else cell
    except ValueError:
        raise ValueError(f"Cannot read {row[name]!r} as the {kind} in {name!r}.") from None


def kind_of(cell: Any) -> Kind | None:
    if type(cell).__name__.startswith("bool"):
        return "boolean"
    if isinstance(cell, date) or type(cell).__name__ == "datetime64":
        return "time"
    if isinstance(cell, bytes | list | dict | timedelta):
        return None
    return "number" if isinstance(cell, numbers.Real | Decimal) else "text"
