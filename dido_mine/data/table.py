"""A table as a domain: each row is an object, and its target is what the one operation did.

Every question is one pass of the table's own engine, so only drawn rows come into memory.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError, option
from dido_connectors.sources import open_table
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.data.categories import with_seen_categories
from dido_mine.data.experiences import Experiences, leakage_notes
from dido_mine.data.frames import drawn_cases
from dido_mine.data.infer_schema import expecting_uses, infer_schema
from dido_mine.data.queries import (
    HOLDOUT_STREAM,
    MAX_WEIGHT,
    WeightScale,
    batch_of,
    is_drawn,
    number_column,
    refuse_bad_weights,
    satisfies,
    seeded_hash,
    sign_of,
    sum_groups,
)
from dido_mine.data.spellings import with_century
from dido_mine.data.target import find_outcome, ordered_outcomes
from dido_mine.objectives.base import Objective
from dido_mine.options import FitOptions
from dido_mine.rules.conditions import Cases, Categories, Numbers, Rows, is_missing
from dido_mine.rules.network import Group, Network, Rule
from dido_mine.rules.schema import MAX_OUTCOMES, Column, Schema
from dido_mine.rules.sql import literal, rule_number

MAX_GROUPS = 8 * (MAX_OUTCOMES + 2)
"""Each stratum has up to 8 groups in the first count, so this many show that there are too many."""


@dataclass(frozen=True)
class Draw:
    experiences: Experiences
    positions: Rows
    hashes: Numbers
    """The random number in [0, 1) that fell below each row's sampling rate."""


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
        # What the drawn rows show of the columns, for `learned_schema`.
        self._leakage: tuple[str, ...] | None = None
        self._with_gaps: set[str] = set()
        self._n_categories: Counter[str] = Counter()
        self._times: dict[str, Column] = {}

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
            wanted.append(is_drawn(root, self._columns, place, row_hash, rates))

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
        self._observe(seen.cases)
        if self._leakage is None:
            self._leakage = leakage_notes(replace(seen, probabilities=seen.look_up(root, rates)))
        return Draw(seen, numbers["position"].astype(np.intp), numbers["hash"])

    def count(self, root: Rule, objective: Objective) -> Network:
        """The rules, with their exact sums over all the rows."""
        groups = self._groups(objective, rule=rule_number(root, self._columns))
        if (n_rows := sum(group.rows for group in groups)) != self.n_rows:
            problem = f"The source had {self.n_rows:,} rows in one pass and {n_rows:,} in another."
            raise DidoError(f"{problem} Learn from a copy that is neither random nor changing.")
        sides = (self._side(groups, held_out) for held_out in (False, True))
        learned, held_out = (objective.accumulate(side, root.n_rules) for side in sides)
        return Network(root, learned, held_out)

    def with_design_effects(self, network: Network, objective: Objective) -> Network:
        # With nothing held out, weights stay plain frequencies, as scikit-learn expects.
        if not (self.schema.group or (self._weight and network.has_holdout)):
            return network
        rule = rule_number(network.root, self._columns)
        groups = self._groups(objective, rule=rule, batch=batch_of(self._hash))
        effects = objective.metrics(network).design_effects(self._side(groups, network.has_holdout))
        return replace(network, design_effects=effects)

    def learned_schema(self, root: Rule) -> Schema:
        """The schema, with what prediction must know of the values that the rows had."""
        schema = with_seen_categories(
            self._table, self.schema, root, self.strata, self._n_categories
        )
        features = (self._times.get(column.name, column) for column in schema.features)
        gappy = tuple(replace(c, has_gaps=c.name in self._with_gaps) for c in features)
        return replace(schema, features=gappy, notes=schema.notes + (self._leakage or ()))

    def _observe(self, cases: Cases) -> None:
        for column in self.schema.features:
            name, values = column.name, cases[column.name]
            if is_missing(values).any():
                self._with_gaps.add(name)
            if isinstance(values, Categories):
                self._n_categories[name] = max(self._n_categories[name], len(values.labels))
            elif column.kind == "time" and name not in self._times:
                self._times[name] = with_century(column, values)

    def _groups(
        self, objective: Objective | None = None, limit: int | None = None, **keys: exp.Expr | None
    ) -> list[Group]:
        keys |= {"stratum": self._target, "held_out": self._held_out}
        return sum_groups(self._table, keys, self._weight, objective, limit)

    def _side(self, groups: Iterable[Group], held_out: bool) -> list[Group]:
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
