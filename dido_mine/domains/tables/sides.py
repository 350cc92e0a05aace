"""Which rows are held out: by a seeded lot for each row or group, or by the user's condition."""

import numpy as np
import sqlglot
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.sources import refuse_chance
from dido_connectors.table import Table

HOLDOUT_LOTTERY = 0


def lot(table: Table, seed: int, lottery: int, group: str | None = None) -> exp.Expr:
    """A number in [0, 1) for each row or group, independent from one lottery to the next."""
    salt = int(np.random.SeedSequence([seed, lottery]).generate_state(1, np.uint64)[0]) >> 1
    if group is None:
        return table.lot(salt)
    # Rows without a group are not known to have anything in common.
    is_alone = table.value(group).is_(exp.null())
    return exp.case().when(is_alone, table.lot(salt)).else_(table.lot(salt, group))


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
