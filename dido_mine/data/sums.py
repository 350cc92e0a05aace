"""Summing a table's rows by rule, weight and batch, as both a fit and an evaluation do."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.metrics.intervals import N_BATCHES
from dido_mine.objectives.base import Measures
from dido_mine.rules.network import Group, Profile, Rule
from dido_mine.rules.schema import Column
from dido_mine.rules.sql import literal

HOLDOUT_STREAM = 0
MAX_WEIGHT = 1e15
"""Beyond this a single row is lost in the rounding of a sum."""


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


def salt_of(seed: int, stream: int) -> int:
    return int(np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0]) >> 1


def seeded_hash(
    table: Table, seed: int, stream: int, group: str | None = None, content: Sequence[str] = ()
) -> exp.Expr:
    """A number in [0, 1) for each group, content or row, independent between streams."""
    own = table.row_hash(salt := salt_of(seed, stream), content)
    if group is None:
        return own
    # Rows without a group are not known to have anything in common.
    is_alone = table.value(group).is_(exp.null())
    return exp.case().when(is_alone, own).else_(table.row_hash(salt, [group]))


def number_column(table: Table, name: str) -> exp.Expr:
    return expressions(table, [Column(name, "number", nominal=False)])[name]


def sum_groups(
    table: Table,
    keys: Mapping[str, exp.Expr | None],
    weight: exp.Expr | None,
    values: Sequence[exp.Expr] = (),
    limit: int | None = None,
    tested: Sequence[exp.Expr] = (),
) -> list[Group]:
    """One pass that groups by the fields of `Group` that `keys` gives an expression for."""
    given = {name: key for name, key in keys.items() if key is not None}
    summed = [weight * exp.paren(value) if weight else value for value in values]
    found = table.count(list(given.values()), weight, limit, summed, tested)
    n, end = len(given), len(given) + 2 + len(summed)
    return [
        Group(r[n], r[n + 1], r[n + 2 : end], r[end:], **dict(zip(given, r, strict=False)))
        for r in found
    ]


def profile_of(groups: Sequence[Group], root: Rule, names: Sequence[str]) -> Profile:
    """From groups by rule, of all the rows, that counted the gaps in the columns so named."""
    rows = np.bincount([g.rule - 1 for g in groups], [g.rows for g in groups], root.n_rules)
    gaps = dict(zip(names, np.sum([group.gaps for group in groups], axis=0), strict=True))
    named = ((name, round(gaps.get(name, 0))) for name in sorted(root.columns))
    return Profile(tuple(map(round, rows)), tuple(named))


def is_measured(measures: Measures) -> exp.Expr:
    """In the place of a band, which final sums do not need: 0, or NULL for a skipped row."""
    return exp.case().when(measures.outcome.is_(exp.null()).not_(), literal(0))


def sign_of(weight: exp.Expr | None) -> exp.Expr | None:
    return exp.func("sign", weight.copy()) if weight else None


def refuse_bad_weights(name: str | None, groups: Iterable[Group]) -> None:
    # A compensated sum that overflows is NaN, which is not below the limit either.
    if name and not all(group.sign in (0, 1) and group.weight <= MAX_WEIGHT for group in groups):
        raise DidoError(f"Each row needs a weight in {name!r} of zero or more, in all below 1e15.")


def batch_of(row_hash: exp.Expr) -> exp.Expr:
    """By the hash's later digits, since its first ones decide what is held out."""
    return exp.cast(row_hash * literal(2.0**28), exp.DataType.Type.INT) % literal(N_BATCHES)
