"""The rules as one Python function, which needs only the standard library.

Users' text enters the source only through `repr`, never in a name or a comment.
"""

from collections.abc import Iterator
from datetime import datetime
from math import isinf
from textwrap import indent

from dido_mine.export.programs.python_readers import helpers, reading
from dido_mine.export.programs.sql import PREDICTION, RULE, rate_names
from dido_mine.network.cases import Label
from dido_mine.network.conditions import Condition, IsMissing, OneOf, Threshold
from dido_mine.network.rules import Network, Rule
from dido_mine.network.schema import Schema
from dido_mine.network.sql import MOST_NESTED, branches

_STEP = "    "
_DOCSTRING = '''\
"""The prediction, rule and rates for one row: a mapping from column names to values.

None and NaN are missing values. Written by dido-mine.
"""
'''


def render(schema: Schema, network: Network) -> str:
    columns = [column for column in schema.features if column.name in network.root.columns]
    names = [PREDICTION, RULE, *rate_names(network.outcomes)]
    values = "".join(f"{_STEP}{column.name!r}: {reading(column)},\n" for column in columns)
    decisions = (
        f"return decided({', '.join(map(_constant, [network.outcomes[place], number, *rates]))})"
        for number, (place, rates) in enumerate(
            zip(network.predictions, network.rates.tolist(), strict=True), start=1
        )
    )
    parts = [
        _DOCSTRING,
        *helpers(columns),
        f"def decided(*values):\n{_STEP}return dict(zip({names!r}, values))\n",
        f"x = {{\n{values}}}",
        *_statements(network.root, decisions, depth=1),
    ]
    return "def predict(row):\n" + indent("\n".join(parts), _STEP)


def _statements(rule: Rule, decisions: Iterator[str], depth: int) -> Iterator[str]:
    """Python's parser bounds both indentation and chains of `elif`, so each branch returns."""
    for exception in rule.exceptions:
        for tests, target in branches(exception, flat=depth >= MOST_NESTED):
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
