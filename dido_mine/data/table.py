"""A table as a domain: each row is an object, and its target is what the one operation did.

Every question is one pass of the table's own engine, so only drawn rows come into memory.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sqlglot
from sqlglot import exp

from dido_connectors.errors import DidoError, option
from dido_connectors.sources import open_table, refuse_randomness
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.data.categories import with_seen_categories
from dido_mine.data.column_types import with_century
from dido_mine.data.experiences import Experiences, leakage_notes
from dido_mine.data.frames import drawn_cases
from dido_mine.data.infer_schema import expecting_uses, infer_schema
from dido_mine.data.target import find_outcome, ordered_outcomes
from dido_mine.metrics.intervals import N_BATCHES
from dido_mine.objectives.base import Objective
from dido_mine.options import FitOptions
from dido_mine.rules.network import Categories, Group, Network, Numbers, Rows, Rule, is_missing
from dido_mine.rules.schema import MAX_OUTCOMES, Column, Schema
from dido_mine.rules.sql import literal, rule_number

MAX_GROUPS = 8 * (MAX_OUTCOMES + 2)
"""Each stratum has up to 8 groups in the first count, so this many show that there are too many."""

HOLDOUT_STREAM = 0

MAX_WEIGHT = 1e15
"""Beyond this a single row is lost in the rounding of a sum."""


class Draw(NamedTuple):
    experiences: Experiences
    positions: Rows
    hashes: Numbers
    """The random number in [0, 1) that fell below each row's sampling rate."""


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


class TableDomain:
    def __init__(self, table: Table, schema: Schema, options: FitOptions) -> None:
        self._table, self.schema, self._seed = table, schema, options.seed
        self._columns = expressions(table, (*schema.features, schema.target))
        self._target = self._columns.pop(schema.target.name)
        self._hash = seeded_hash(table, options.seed, HOLDOUT_STREAM, schema.group)
        self._held_out: exp.Expr | None = None
        if options.test_where is not None:
            self._held_out = satisfies(table, options.test_where)
        elif options.holdout:
            self._held_out = self._hash < literal(options.holdout)
        self._weight = number_column(table, schema.weight) if schema.weight else None
        self._count_strata(by_condition=options.test_where is not None)
        self.n_cells = self.n_rows * len(schema.features)

    def _count_strata(self, by_condition: bool) -> None:
        """Count the target's values, and refuse a table that has nothing to teach."""
        weight, no_holdout = self.schema.weight, option("holdout", 0)
        groups = self._groups(limit=MAX_GROUPS, sign=sign_of(self._weight))
        self.n_rows = sum(group.rows for group in groups)
        groups = [group for group in groups if group.stratum is not None]
        self.n_skipped = self.n_rows - sum(group.rows for group in groups)
        self.strata = ordered_outcomes({group.stratum for group in groups}, self.schema.target)
        self._places = {stratum: place for place, stratum in enumerate(self.strata)}

        refuse_bad_weights(weight, groups)
        if by_condition and len(found := {group.held_out for group in groups}) < 2:
            problem = f"{'Every' if True in found else 'No'} row satisfies {option('test_where')}."
            raise DidoError(f"{problem} It must hold out some, not all.")
        self.sizes, self.weights = np.zeros((2, len(self.strata)))
        """The number and the weight of each stratum's learning rows."""
        for group in groups:
            if group.weight and not group.held_out:
                self.sizes[self._places[group.stratum]] += group.rows
                self.weights[self._places[group.stratum]] += group.weight
        if not self.sizes.any():
            cause = "has weight zero or is held out" if weight else "is held out"
            raise DidoError(f"Every row {cause}, so none is left to learn from. Try {no_holdout}.")
        self._scale = WeightScale(int(self.sizes.sum()), float(self.weights.sum()))
        if self._scale.as_cases(max(group.weight for group in groups)) > MAX_WEIGHT:
            raise DidoError(f"Nearly all the weight in {weight!r} is held out. Try {no_holdout}.")

    def draw(self, root: Rule, rates: Numbers, stream: int) -> Draw:
        """Draw each learning row at the rate of its (rule, stratum) cell."""
        branches = [exp.If(this=literal(s), true=literal(n)) for s, n in self._places.items()]
        place = exp.Case(this=self._target.copy(), ifs=branches)
        row_hash = seeded_hash(self._table, self._seed, stream)
        wanted: list[exp.Expr] = [self._target.is_(exp.null()).not_()]
        if self._held_out:
            wanted.append(self._held_out.not_())
        if self._weight:
            wanted.append(self._weight > 0)
        if rates.min() < 1:
            cell = (rule_number(root, self._columns) - 1) * rates.shape[1] + place
            listed = exp.Array(expressions=[literal(float(rate)) for rate in rates.flat])
            wanted.append(row_hash < exp.Bracket(this=listed, expressions=[cell]))

        own = {"stratum": place, "position": self._table.position, "hash": row_hash}
        own["weight"] = self._weight or literal(1.0)
        # Numbered names keep the source's columns apart from ours, whatever they are called.
        numbered = {f"c{i}": column for i, column in enumerate(self._columns.values())}
        rows = self._table.draw(numbered | own, exp.and_(*wanted))
        rows = rows.rename_columns([*self._columns, *own])
        features = self.schema.features
        ours = rows.select(range(len(features), rows.num_columns))
        numbers: Any = drawn_cases(ours, [Column(name, "number", nominal=False) for name in own])
        seen = Experiences(
            drawn_cases(rows.select(range(len(features))), features),
            strata=numbers["stratum"].astype(np.intp),
            frequencies=self._scale.as_cases(numbers["weight"]),
            probabilities=np.ones(rows.num_rows),
            times=frozenset(column.name for column in features if column.kind == "time"),
        )
        return Draw(seen, numbers["position"].astype(np.intp), numbers["hash"])

    def count(self, root: Rule, objective: Objective) -> Network:
        """The rules, with their exact sums over all the rows."""
        groups = self._groups(objective, rule=rule_number(root, self._columns))
        if (n_rows := sum(group.rows for group in groups)) != self.n_rows:
            problem = f"The source had {self.n_rows:,} rows in one pass and {n_rows:,} in another."
            raise DidoError(f"{problem} Learn from a copy that is neither random nor changing.")
        splits = (self._split(groups, held_out) for held_out in (False, True))
        learned, held_out = (objective.accumulate(split, root.n_rules) for split in splits)
        return Network(root, learned, held_out)

    def with_design_effects(self, network: Network, objective: Objective) -> Network:
        # With nothing held out, weights stay plain frequencies, as scikit-learn expects.
        if not (self.schema.group or (self._weight and network.has_holdout)):
            return network
        rule = rule_number(network.root, self._columns)
        groups = self._groups(objective, rule=rule, batch=batch_of(self._hash))
        effects = objective.metrics(network).design_effects(
            self._split(groups, network.has_holdout)
        )
        return replace(network, design_effects=effects)

    def learned_schema(self, root: Rule, seen: Experiences) -> Schema:
        """The schema, with what prediction must know of the values that the rows had."""
        cases, features = seen.cases, []
        sizes = {name: len(v.labels) for name, v in cases.items() if isinstance(v, Categories)}
        schema = with_seen_categories(self._table, self.schema, root, self.strata, sizes)
        for column in schema.features:
            column = with_century(column, cases[column.name]) if column.kind == "time" else column
            features.append(replace(column, has_gaps=bool(is_missing(cases[column.name]).any())))
        return replace(schema, features=tuple(features), notes=schema.notes + leakage_notes(seen))

    def _groups(
        self, objective: Objective | None = None, limit: int | None = None, **keys: exp.Expr | None
    ) -> list[Group]:
        keys |= {"stratum": self._target, "held_out": self._held_out}
        return sum_groups(self._table, keys, self._weight, objective, limit)

    def _split(self, groups: Iterable[Group], held_out: bool) -> list[Group]:
        kept = (g for g in groups if g.stratum is not None and g.held_out == held_out)
        return list(map(self._scale.group, kept))


@contextmanager
def open_domain(options: FitOptions) -> Iterator[TableDomain]:
    """Open the source, infer its schema and count its outcomes."""
    with open_table(options.source, expect=expecting_uses(options), **options.reading()) as table:
        schema = infer_schema(table, options)
        domain = TableDomain(table, schema, options)
        if options.positive is not None:
            positive = find_outcome(options.positive, domain.strata)
            if len(domain.strata) > 2:
                schema = replace(schema, target=replace(schema.target, positive=positive))
                domain = TableDomain(table, schema, options)
        yield domain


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
    refuse_randomness(test_where, "test_where")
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
    n, found = len(given), table.count(list(given.values()), weight, limit, summed)
    return [Group(r[n], r[n + 1], r[n + 2 :], **dict(zip(given, r, strict=False))) for r in found]


def sign_of(weight: exp.Expr | None) -> exp.Expr | None:
    return exp.func("sign", weight.copy()) if weight else None


def refuse_bad_weights(name: str | None, groups: Iterable[Group]) -> None:
    # A compensated sum that overflows is NaN, which is not below the limit either.
    if name and not all(group.sign in (0, 1) and group.weight <= MAX_WEIGHT for group in groups):
        raise DidoError(f"Each row needs a weight in {name!r} of zero or more, in all below 1e15.")


def batch_of(row_hash: exp.Expr) -> exp.Expr:
    """By the hash's later digits, since its first ones decide what is held out."""
    return exp.cast(row_hash * literal(2.0**28), exp.DataType.Type.INT) % literal(N_BATCHES)
