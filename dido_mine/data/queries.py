"""The SQL that holds rows out, weighs them, draws them and sums them by rule."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import sqlglot
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.sources import refuse_chance
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.rules.conditions import Condition, Numbers, Rows
from dido_mine.rules.network import Rule
from dido_mine.rules.schema import Column
from dido_mine.rules.sql import _quickened, by_rule, literal, quick_rule_number

HOLDOUT_STREAM = 0

MAX_WEIGHT = 1e15
"""Beyond this a single row is lost in the rounding of a sum."""

LOW_RATE = 0.15
MAX_PATHS = 12

N_BATCHES = 256


def seeded_hash(table: Table, seed: int, stream: int, group: str | None = None) -> exp.Expr:
    """A number in [0, 1) for each row or group, independent from one lottery to the next."""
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
        advice = "Write it as in SQL, such as: year > 2020"
        raise DidoError(f"--test-where {test_where!r} is not a condition. {advice}") from error
    refuse_chance(test_where, "--test-where")
    test = exp.case().when(exp.paren(condition), exp.true()).else_(exp.false())
    try:
        table.draw({}, test, limit=0)
    except DidoError as error:
        raise DidoError(f"Cannot use --test-where: {str(error).partition(': ')[2]}") from error
    return test


def weight_of(table: Table, name: str | None) -> exp.Expr | None:
    if name is None:
        return None
    return expressions(table, [Column(name, "number", nominal=False)])[name]


def as_cases(weight: Any, n_rows: float, total: float) -> Any:
    """Weights are frequencies, so shares that sum to 1 would amount to a single case.

    Where `n_rows` rows weigh less in `total` than 1 each, weights are raised to that mean.
    """
    scale = float(n_rows) / float(total)
    return weight * max(1.0, scale) if scale < math.inf else weight * n_rows / total


def refuse_bad_weights(name: str | None, cells: Iterable[Mapping[str, Any]]) -> None:
    """`cells` are counts of rows, grouped by the sign of their weights among other things."""
    # A compensated sum that overflows is NaN, which is not above the limit either.
    if name and not all(cell["sign"] in (0, 1) and cell["weight"] <= MAX_WEIGHT for cell in cells):
        raise DidoError(f"Every weight in {name!r} must be zero or more, and their sum below 1e15.")


def is_drawn(
    root: Rule,
    columns: Mapping[str, exp.Expr],
    outcome: exp.Expr,
    row_hash: exp.Expr,
    rates: Numbers,
) -> exp.Expr:
    """Whether a row's `row_hash` is below the rate of its cell. `outcome` is its place in `rates`."""
    cell = (quick_rule_number(root, columns) - 1) * rates.shape[1] + outcome
    table = exp.Array(expressions=[literal(float(rate)) for rate in rates.flat])
    wins = row_hash < exp.Bracket(this=table, expressions=[cell])

    # Few cells have high rates. A row with a high lot need not be routed unless it may be in one.
    high = rates > LOW_RATE
    rare = high.mean(axis=0) > 0.75
    wanted = map(any, high[:, ~rare])
    paths = [path for path, is_wanted in zip(_paths(root), wanted, strict=True) if is_wanted]
    if not root.exceptions or len(paths) > MAX_PATHS or () in paths or rare.all():
        return wins
    hopes: list[exp.Expr] = [
        row_hash < literal(LOW_RATE),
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


def batch(row_hash: exp.Expr) -> exp.Expr:
    """By the lot's later digits, since its first ones decide what is held out."""
    return exp.cast(row_hash * literal(2.0**28), exp.DataType.Type.INT) % literal(N_BATCHES)


def design_effects(
    cells: Iterable[tuple[int, int, int, float]], predictions: Rows
) -> tuple[float, ...]:
    """Each rule's design effect, from (batch, rule's place, outcome's place, weight) cells."""
    hits, rows = np.zeros((2, len(predictions), N_BATCHES))
    for place, rule, outcome, weight in cells:
        rows[rule, place] += weight
        hits[rule, place] += weight * (outcome == predictions[rule])
    return tuple(map(_design_effect, hits, rows))


def _design_effect(hits: Numbers, rows: Numbers) -> float:
    total, n_filled = rows.sum(), np.count_nonzero(rows)
    if n_filled < 2:
        return max(1.0, float(total))
    rate = hits.sum() / total
    if not 0 < rate < 1:
        # No scatter to measure, so assume the worst: a group's rows are all one case.
        size = (rows @ rows - total**2 / N_BATCHES) / (1 - 1 / N_BATCHES) / total
        return max(1.0, float(size))
    scatter = ((hits - rate * rows) ** 2).sum() * n_filled / (n_filled - 1)
    # Few batches measure it roughly. This is (t / z) squared, nearly: Korn and Graubard's remedy.
    doubt = (1 + 1.21 / (n_filled - 1) + 2.2 / (n_filled - 1) ** 2) ** 2
    return float(np.clip(doubt * scatter / (total * rate * (1 - rate)), 1.0, max(1.0, total)))
