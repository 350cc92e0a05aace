"""A table as a domain: each row is an object, and its target is what the one operation did.

Every question is one pass of the table's own engine, so only drawn rows come into memory.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError, find_name
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.data.categories import with_seen_categories
from dido_mine.data.experiences import Experiences, leakage_notes
from dido_mine.data.frames import drawn_cases
from dido_mine.data.infer_schema import infer_schema
from dido_mine.data.queries import (
    HOLDOUT_STREAM,
    MAX_WEIGHT,
    as_cases,
    batch,
    design_effects,
    is_drawn,
    refuse_bad_weights,
    satisfies,
    seeded_hash,
    weight_of,
)
from dido_mine.data.spellings import with_century
from dido_mine.data.target import find_outcome, ordered_outcomes
from dido_mine.rules.conditions import Categories, Label, Numbers, Rows, is_missing
from dido_mine.rules.network import Network, Rule
from dido_mine.rules.schema import MAX_OUTCOMES, Column, Schema
from dido_mine.rules.sql import literal, quick_rule_number

MAX_GROUPS = 8 * (MAX_OUTCOMES + 2)
"""Each outcome has up to 8 groups in the census, so this many show that there are too many."""


@dataclass(frozen=True)
class Draw:
    experiences: Experiences
    positions: Rows
    hashes: Numbers
    """The random number in [0, 1) that fell below each row's rate."""


class TableDomain:
    def __init__(
        self,
        table: Table,
        schema: Schema,
        *,
        holdout: float,
        seed: int,
        test_where: str | None = None,
    ) -> None:
        self._table, self._schema, self._seed = table, schema, seed
        self._columns = expressions(table, (*schema.features, schema.target))
        self._target = self._columns.pop(schema.target.name)
        self._hash = seeded_hash(table, seed, HOLDOUT_STREAM, schema.group)
        self._held_out: exp.Expr | None = None
        if test_where is not None:
            self._held_out = satisfies(table, test_where)
        elif holdout:
            self._held_out = self._hash < literal(holdout)
        self._weight = weight_of(table, schema.weight)
        self._take_census(schema.weight, test_where)
        self.n_cells = self.n_rows * len(schema.features)
        self.notes: tuple[str, ...] | None = None
        """What the first draw shows that the user should hear of."""
        self.with_gaps: set[str] = set()
        """The features that some drawn row lacks."""
        self._n_categories: Counter[str] = Counter()
        self._times: dict[str, Column] = {}

    def _take_census(self, weight: str | None, test_where: str | None) -> None:
        """Count the outcomes, and refuse a table that has nothing to teach."""
        sign = exp.func("sign", self._weight.copy()) if self._weight else None
        groups = self._count(MAX_GROUPS, outcome=self._target, held_out=self._held_out, sign=sign)
        self.n_rows = sum(group["rows"] for group in groups)
        groups = [group for group in groups if group["outcome"] is not None]
        self.n_skipped = self.n_rows - sum(group["rows"] for group in groups)
        self.outcomes = ordered_outcomes(
            {group["outcome"] for group in groups}, self._schema.target
        )
        self._places = {outcome: place for place, outcome in enumerate(self.outcomes)}

        refuse_bad_weights(weight, groups)
        if test_where is not None and len(found := {g["held_out"] for g in groups}) < 2:
            which = "Every" if True in found else "No"
            raise DidoError(f"{which} row satisfies --test-where. It must hold out some, not all.")
        self.sizes, self.totals = np.zeros((2, len(self.outcomes)))
        """The number and the weight of each outcome's learning rows."""
        for group in groups:
            if group["weight"] and not group.get("held_out"):
                self.sizes[self._places[group["outcome"]]] += group["rows"]
                self.totals[self._places[group["outcome"]]] += group["weight"]
        if not self.sizes.any():
            cause = "has weight zero or is held out" if weight else "is held out"
            raise DidoError(f"Every row {cause}, so none is left to learn from. Try holdout 0.")
        self._scale = partial(
            as_cases, n_rows=int(self.sizes.sum()), total=float(self.totals.sum())
        )
        if self._scale(max(group["weight"] for group in groups)) > MAX_WEIGHT:
            raise DidoError(f"Nearly all the weight in {weight!r} is held out. Try holdout 0.")

    def draw(self, root: Rule, rates: Numbers, stream: int) -> Draw:
        """Draw each learning row at the rate of its (rule, outcome) cell."""
        place = self._outcome_place()
        row_hash = seeded_hash(self._table, self._seed, stream)
        wanted: list[exp.Expr] = [self._target.is_(exp.null()).not_()]
        if self._held_out:
            wanted.append(self._held_out.not_())
        if self._weight:
            wanted.append(self._weight > 0)
        if rates.min() < 1:
            wanted.append(is_drawn(root, self._columns, place, row_hash, rates))

        own = {"outcome": place, "position": self._table.position, "lot": row_hash}
        own["weight"] = self._weight or literal(1.0)
        # Numbered names keep the source's columns apart from ours, whatever they are called.
        numbered = {f"c{i}": column for i, column in enumerate(self._columns.values())}
        rows = self._table.draw(numbered | own, exp.and_(*wanted))
        rows = rows.rename_columns([*self._columns, *own])
        features = self._schema.features
        cases = drawn_cases(rows.select(range(len(features))), features)
        self.with_gaps.update(name for name, values in cases.items() if is_missing(values).any())
        drawn = ((name, v) for name, v in cases.items() if isinstance(v, Categories))
        self._n_categories |= Counter({name: len(values.labels) for name, values in drawn})
        for column in features:
            if column.kind == "time" and column.name not in self._times:
                self._times[column.name] = with_century(column, cases[column.name])
        ours = rows.select(range(len(features), rows.num_columns))
        numbers: Any = drawn_cases(ours, [Column(name, "number", nominal=False) for name in own])
        experiences = Experiences(
            cases,
            outcomes=numbers["outcome"].astype(np.intp),
            frequencies=self._scale(numbers["weight"]),
            probabilities=np.ones(rows.num_rows),
            times=frozenset(column.name for column in features if column.kind == "time"),
        )
        if self.notes is None:
            probabilities = rates.flat[experiences.cells(root, len(self.outcomes))]
            self.notes = leakage_notes(replace(experiences, probabilities=probabilities))
        return Draw(experiences, numbers["position"].astype(np.intp), numbers["lot"])

    def tally(self, root: Rule) -> tuple[Numbers, Numbers]:
        """The exact (rules, outcomes) counts of the learning rows and of the held-out rows."""
        counts = np.zeros((2, root.n_rules, len(self.outcomes)))
        rule = quick_rule_number(root, self._columns)
        groups = self._count(outcome=self._target, held_out=self._held_out, rule=rule)
        if (n_rows := sum(group["rows"] for group in groups)) != self.n_rows:
            problem = f"The source had {self.n_rows:,} rows in one pass and {n_rows:,} in another."
            raise DidoError(f"{problem} Learn from a copy that is neither random nor changing.")
        for group in groups:
            if group["outcome"] is not None:
                side, place = int(group.get("held_out", 0)), self._places[group["outcome"]]
                counts[side, group["rule"] - 1, place] = self._scale(group["weight"])
        return counts[0], counts[1]

    def learned_schema(self, root: Rule) -> Schema:
        """The schema, with what prediction must know of the values that the rows had."""
        schema = with_seen_categories(
            self._table, self._schema, root, self.outcomes, self._n_categories
        )
        features = (self._times.get(column.name, column) for column in schema.features)
        gappy = tuple(replace(c, has_gaps=c.name in self.with_gaps) for c in features)
        return replace(schema, features=gappy, notes=schema.notes + (self.notes or ()))

    def inflation(self, network: Network) -> tuple[float, ...] | None:
        """For each rule, how many of the judged rows are worth one independent row."""
        is_judged = bool(network.held_out.any())
        # With nothing held out, weights stay plain frequencies, as scikit-learn expects.
        if not (self._schema.group or (self._weight and is_judged)):
            return None
        rule = quick_rule_number(network.root, self._columns)
        keys = {"outcome": self._target, "held_out": self._held_out, "batch": batch(self._hash)}
        cells = [
            (g["batch"], g["rule"] - 1, self._places[g["outcome"]], self._scale(g["weight"]))
            for g in self._count(None, rule=rule, **keys)
            if g["outcome"] is not None and g.get("held_out", False) == is_judged
        ]
        return design_effects(cells, network.predictions)

    def _count(self, limit: int | None = None, **keys: exp.Expr | None) -> list[dict[str, Any]]:
        given = {name: key for name, key in keys.items() if key is not None}
        groups = self._table.count(list(given.values()), self._weight, limit)
        return [dict(zip([*given, "rows", "weight"], group, strict=True)) for group in groups]

    def _outcome_place(self) -> exp.Expr:
        branches = [exp.If(this=literal(o), true=literal(p)) for o, p in self._places.items()]
        return exp.Case(this=self._target.copy(), ifs=branches)


def prepare(
    table: Table,
    target: str,
    *,
    ignore: Sequence[str] = (),
    positive: Label | None = None,
    weight: str | None = None,
    group: str | None = None,
    test_where: str | None = None,
    holdout: float = 0,
    seed: int = 0,
    **uses: Any,
) -> tuple[Schema, TableDomain]:
    """`uses` are the other options of `infer_schema`."""
    weight, group = (None if n is None else find_name(n, table.fields) for n in (weight, group))
    roles = [name for name in (weight, group) if name is not None]
    if find_name(target, table.fields) in roles:
        raise DidoError(f"The target {target!r} cannot also be the weight or the group.")
    left_out = [*ignore, *roles]
    schema = replace(
        infer_schema(table, target, ignore=left_out, **uses), weight=weight, group=group
    )
    if group is not None and test_where is not None:
        note = f"--test-where alone decides the sides, so one {group} may be on both."
        schema = replace(schema, notes=(*schema.notes, note))

    domain = TableDomain(table, schema, holdout=holdout, seed=seed, test_where=test_where)
    chosen = None if positive is None else find_outcome(positive, domain.outcomes)
    if chosen is not None and len(domain.outcomes) > 2:
        schema = replace(schema, target=replace(schema.target, positive=chosen))
        domain = TableDomain(table, schema, holdout=holdout, seed=seed, test_where=test_where)
    return schema, domain
