"""The SQL that holds rows out, weighs them, draws them and sums them by rule."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sqlglot
from sqlglot import exp

from dido_connectors.errors import DidoError, option
from dido_connectors.sources import refuse_chance
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.metrics.intervals import N_BATCHES
from dido_mine.objectives.base import Objective
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import Group, Rule
from dido_mine.rules.schema import Column
from dido_mine.rules.sql import by_rule, literal, optimized, rule_number

HOLDOUT_STREAM = 0

MAX_WEIGHT = 1e15
"""Beyond this a single row is lost in the rounding of a sum."""

LOW_RATE = 0.15
MAX_PATHS = 12


def seeded_hash(table: Table, seed: int, stream: int, group: str | None = None) -> exp.Expr:
    """A number in [0, 1) for each row or group, independent from one stream to the next."""
    salt = int(np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0]) >> 1
    if group is None:
        return table.row_hash(salt)
    # Rows without a group are not known to have anything in common.
    is_alone = table.value(group).is_(exp.null())
    return exp.case().when(is_alone, table.row_hash(salt)).else_(table.row_hash(salt, group))


def satisfies(table: Table, test_where: str) -> exp.Expr:
    """The user's condition, which is false wherever SQL would leave it unknown."""
    try:
        condition = sqlglot.parse_one(test_where, dialect="duckdb", into=exp.Condition)
    except sqlglot.errors.SqlglotError as error:
        given, advice = option("test_where", test_where), "Write it as in SQL, such as: year > 2020"
        raise DidoError(f"{given} is not a condition. {advice}") from error
    refuse_chance(test_where, "test_where")
    test = exp.case().when(exp.paren(condition), exp.true()).else_(exp.false())
    try:
        table.draw({}, test, limit=0)
    except DidoError as error:
        reason = str(error).partition(": ")[2]
        raise DidoError(f"Cannot use {option('test_where')}: {reason}") from error
    return test


def number_column(table: Table, name: str) -> exp.Expr:
    return expressions(table, [Column(name, "number", nominal=False)])[name]


def sum_groups(
    table: Table,
    keys: Mapping[str, exp.Expr | None],
    weight: exp.Expr | None,
    objective: Objective | None = None,
    limit: int | None = None,
) -> list[Group]:
    """One pass that groups by the fields of `Group` that `keys` gives an expression for."""
    given = {name: key for name, key in keys.items() if key is not None}
    values = objective.values(partial(number_column, table)) if objective else []
    summed = [weight * exp.paren(value) if weight else value for value in values]
    n_keys, found = len(given), table.count(list(given.values()), weight, limit, summed)
    return [
        Group(
            row[n_keys], row[n_keys + 1], row[n_keys + 2 :], **dict(zip(given, row, strict=False))
        )
        for row in found
    ]


class WeightScale(NamedTuple):
    """Weights are frequencies, so shares that sum to 1 would amount to a single case.

    Where `n_rows` rows weigh less in `total` than 1 each, weights are raised to that mean.
    """

    n_rows: int
    total: float

    def as_cases(self, weight: Any) -> Any:
        scale = float(self.n_rows) / float(self.total)
        return weight * max(1.0, scale) if scale < math.inf else weight * self.n_rows / self.total

    def group(self, group: Group) -> Group:
        weight, *values = map(self.as_cases, (group.weight, *group.values))
        return group._replace(weight=weight, values=values)


def sign_of(weight: exp.Expr | None) -> exp.Expr | None:
    return exp.func("sign", weight.copy()) if weight else None


def refuse_bad_weights(name: str | None, groups: Iterable[Group]) -> None:
    # A compensated sum that overflows is NaN, which is not below the limit either.
    if name and not all(group.sign in (0, 1) and group.weight <= MAX_WEIGHT for group in groups):
        raise DidoError(f"Every weight in {name!r} must be zero or more, and their sum below 1e15.")


def is_drawn(
    root: Rule,
    columns: Mapping[str, exp.Expr],
    stratum: exp.Expr,
    row_hash: exp.Expr,
    rates: Numbers,
) -> exp.Expr:
    """Whether a row's hash is below the rate of its cell. `stratum` is its column in `rates`."""
    cell = (rule_number(root, columns) - 1) * rates.shape[1] + stratum
    table = exp.Array(expressions=[literal(float(rate)) for rate in rates.flat])
    drawn = row_hash < exp.Bracket(this=table, expressions=[cell])

    # Few cells have high rates. A row with a high hash need not be routed unless it may be in one.
    high = rates > LOW_RATE
    rare = high.mean(axis=0) > 0.75
    wanted = map(any, high[:, ~rare])
    paths = [path for path, is_wanted in zip(root.paths(), wanted, strict=True) if is_wanted]
    if not root.exceptions or len(paths) > MAX_PATHS or () in paths or rare.all():
        return drawn
    candidates: list[exp.Expr] = [
        row_hash < literal(LOW_RATE),
        *(stratum.eq(int(place)) for place in rare.nonzero()[0]),
    ]
    if paths:
        on_a_path = Rule((), tuple(map(Rule, paths)))
        candidates.append(optimized(by_rule(on_a_path, columns, [*[True] * len(paths), False])))
    return exp.case().when(exp.or_(*candidates), drawn).else_(exp.false())


def batch_of(row_hash: exp.Expr) -> exp.Expr:
    """By the hash's later digits, since its first ones decide what is held out."""
    return exp.cast(row_hash * literal(2.0**28), exp.DataType.Type.INT) % literal(N_BATCHES)
