"""SQL that lets a pass over a large table do little more than decode it."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from dido_mine.network.cases import Numbers
from dido_mine.network.conditions import Condition
from dido_mine.network.rules import Rule
from dido_mine.network.sql import by_rule, literal, rule_number

LOW_RATE = 0.15
MOST_PATHS = 12


def quick_rule_number(root: Rule, columns: Mapping[str, exp.Expr]) -> exp.Expr:
    return _quickened(rule_number(root, columns))


def wins_lot(
    root: Rule, columns: Mapping[str, exp.Expr], outcome: exp.Expr, lot: exp.Expr, rates: Numbers
) -> exp.Expr:
    """Whether a row's `lot` is below the rate of its cell. `outcome` is its place in `rates`."""
    cell = (quick_rule_number(root, columns) - 1) * rates.shape[1] + outcome
    table = exp.Array(expressions=[literal(float(rate)) for rate in rates.flat])
    wins = lot < exp.Bracket(this=table, expressions=[cell])

    # Few cells have high rates. A row with a high lot need not be routed unless it may be in one.
    high = rates > LOW_RATE
    rare = high.mean(axis=0) > 0.75
    wanted = map(any, high[:, ~rare])
    paths = [path for path, is_wanted in zip(_paths(root), wanted, strict=True) if is_wanted]
    if not root.exceptions or len(paths) > MOST_PATHS or () in paths or rare.all():
        return wins
    hopes: list[exp.Expr] = [
        lot < literal(LOW_RATE),
        *(outcome.eq(int(place)) for place in rare.nonzero()[0]),
    ]
    if paths:
        on_a_path = Rule((), tuple(map(Rule, paths)))
        hopes.append(_quickened(by_rule(on_a_path, columns, [*[True] * len(paths), False])))
    return exp.case().when(exp.or_(*hopes), wins).else_(exp.false())


def _paths(rule: Rule, premises: tuple[Condition, ...] = ()) -> Iterator[tuple[Condition, ...]]:
    """For each rule of `walk`, the conditions that all its rows satisfy."""
    for exception in rule.exceptions:
        yield from _paths(exception, premises + rule.conditions)
    yield premises + rule.conditions


def _quickened(routing: exp.Expr) -> exp.Expr:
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
