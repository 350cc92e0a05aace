"""Routing as SQL: the twin of `Rule.route`, for any engine that sqlglot writes for."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import reduce
from math import isinf
from operator import add
from typing import Any

from sqlglot import exp

from dido_mine.rules.network import Condition, IsMissing, Label, OneOf, Rule, Threshold

MAX_NESTED = 8
"""Nested CASE runs fastest, but some parsers fail at 30 levels. Deeper rules go on flat."""

_COMPARISONS = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}


def rule_number(root: Rule, columns: Mapping[str, exp.Expr]) -> exp.Expr:
    """The number of the rule that decides a row: its place in `root.walk()`, from 1.

    `columns` holds each column's typed expression, in which NaN is already NULL.
    """
    if not root.exceptions:
        # GROUP BY would take a bare 1 for a position.
        return exp.cast(literal(1), exp.DataType.Type.INT)
    return _optimized(by_rule(root, columns, range(1, root.n_rules + 1)))


def matched_rules(root: Rule, columns: Mapping[str, exp.Expr]) -> exp.Expr:
    """The twin of `Rule.matched`."""
    bits = (
        by_rule(Rule((), (Rule(exception.conditions),)), columns, (1 << place, 0))
        for place, exception in enumerate(root.exceptions)
    )
    return _optimized(reduce(add, bits))


def by_rule(
    root: Rule,
    columns: Mapping[str, exp.Expr],
    values: Iterable[Label],
    constant: Callable[[Any], exp.Expr] | None = None,
) -> exp.Expr:
    """The value of the rule that decides a row, given one for each rule of `root.walk()`.

    `constant` writes the conditions' values, if `literal` should not.
    """
    remaining = iter(values)

    def conjunction(tests: tuple[Condition, ...]) -> exp.Expr:
        predicates = [predicate(test, columns[test.column], constant or literal) for test in tests]
        return exp.and_(*predicates, copy=False) if predicates else exp.true()

    def decide(rule: Rule, depth: int) -> exp.Expr:
        ifs = [
            exp.If(this=conjunction(tests), true=decide(target, depth + 1))
            for exception in rule.exceptions
            for tests, target in branches(exception, flat=depth >= MAX_NESTED)
        ]
        remainder = literal(next(remaining))
        return exp.Case(ifs=ifs, default=remainder) if ifs else remainder

    return decide(root, 1)


def branches(rule: Rule, *, flat: bool) -> list[tuple[tuple[Condition, ...], Rule]]:
    """What to test, and the rule to go on with. Flat, each exception repeats its premises."""
    return [(path, Rule()) for path in rule.paths()] if flat else [(rule.conditions, rule)]


def predicate(
    condition: Condition, column: exp.Expr, literal: Callable[[Any], exp.Expr]
) -> exp.Expr:
    """True where the condition matches, and false or NULL elsewhere: never negate the result."""
    missing = exp.Is(this=_operand(column), expression=exp.null())
    test: exp.Expr
    match condition:
        case IsMissing(negated=negated):
            return exp.Not(this=missing) if negated else missing
        case Threshold(comparison=comparison, value=value):
            limit = literal(value if isinstance(value, datetime) else float(value))
            test = _COMPARISONS[comparison](this=_operand(column), expression=limit)
        case OneOf(labels=(), negated=negated):
            test = exp.Not(this=missing.copy()) if negated else exp.false()
        case OneOf(labels=(label,), negated=negated):
            compare = exp.NEQ if negated else exp.EQ
            test = compare(this=_operand(column), expression=literal(label))
        case OneOf(labels=labels, negated=negated):
            test = exp.In(this=_operand(column), expressions=[literal(each) for each in labels])
            test = exp.Not(this=test) if negated else test
    return exp.Paren(this=exp.Or(this=test, expression=missing)) if condition.or_missing else test


def literal(value: Label | datetime) -> exp.Expr:
    """A constant that means exactly `value` in every engine."""
    match value:
        case bool():
            return exp.Boolean(this=value)
        case str():
            return exp.Literal.string(value)
        case datetime():
            return exp.cast(exp.Literal.string(value.isoformat(" ")), exp.DataType.Type.TIMESTAMP)
        case float() if isinf(value):
            infinity = exp.Literal.string("Infinity" if value > 0 else "-Infinity")
            return exp.cast(infinity, exp.DataType.Type.DOUBLE)
        case float():
            # Without an exponent, engines read a decimal and may compare in single precision.
            digits = repr(float(value)).removesuffix(".0")
            return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Literal(this=str(value), is_string=False)


def _operand(column: exp.Expr) -> exp.Expr:
    """A copy of `column` that binds tighter than any comparison."""
    loose = isinstance(column, exp.Binary | exp.Predicate | exp.Not)
    return exp.Paren(this=column.copy()) if loose else column.copy()


def _optimized(routing: exp.Expr) -> exp.Expr:
    """The same routing, in the forms that the engines run fastest."""
    # NULLIF(x, NaN) copies the column. Engines sort NaN last, so only `>` needs to exclude it.
    for test in list(routing.find_all(exp.LTE, exp.GT)):
        guard = test.this
        if isinstance(guard, exp.Nullif) and guard.expression.name == "NaN":
            test.set("this", guard.this)
            if isinstance(test, exp.GT):
                test.replace(exp.and_(test.copy(), guard.this.neq(guard.expression)))
    # DuckDB compares with a few constants faster than it looks them up in a list.
    for among in list(routing.find_all(exp.In)):
        if isinstance(among.this, exp.Column) and len(among.expressions) <= 4:
            among.replace(exp.paren(exp.or_(*map(among.this.eq, among.expressions)), copy=False))
    return routing
