"""A table as a domain: each row is an object, and its target is what the one operation did.

Every question is one pass of the table's own engine, so only drawn rows come into memory.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.table import Table
from dido_mine.domains.experience import Experiences
from dido_mine.domains.frames import drawn_cases
from dido_mine.domains.giveaways import giveaway_notes
from dido_mine.domains.passes import quick_rule_number, wins_lot
from dido_mine.domains.replay import expressions
from dido_mine.domains.target import outcomes
from dido_mine.network.cases import Numbers, Rows
from dido_mine.network.rules import Rule
from dido_mine.network.schema import MOST_OUTCOMES, Column, Schema
from dido_mine.network.sql import literal

MOST_GROUPS = 8 * (MOST_OUTCOMES + 2)
"""Each outcome has up to 8 groups in the census, so this many show that there are too many."""
MOST_WEIGHT = 1e15
"""Beyond this a single row is lost in the rounding of a sum."""
HOLDOUT_LOTTERY = 0


@dataclass(frozen=True)
class Draw:
    experiences: Experiences
    positions: Rows
    lots: Numbers
    """The random number in [0, 1) that fell below each row's rate."""


class TableDomain:
    def __init__(
        self, table: Table, schema: Schema, *, weight: str | None, holdout: float, seed: int
    ) -> None:
        self._table, self._schema, self._seed = table, schema, seed
        self._columns = expressions(table, (*schema.features, schema.target))
        self._target = self._columns.pop(schema.target.name)
        self._held_out = self._lot(HOLDOUT_LOTTERY) < literal(holdout) if holdout else None
        self._weight = None
        if weight is not None:
            self._weight = expressions(table, [Column(weight, "number", nominal=False)])[weight]
        self._take_census(weight)
        self.notes: tuple[str, ...] | None = None
        """What the first draw shows that the user should hear of."""

    def _take_census(self, weight: str | None) -> None:
        """Count the outcomes, and refuse a table that has nothing to teach."""
        sign = exp.func("sign", self._weight.copy()) if self._weight else None
        groups = self._count(MOST_GROUPS, outcome=self._target, held_out=self._held_out, sign=sign)
        self.n_rows = sum(group["rows"] for group in groups)
        groups = [group for group in groups if group["outcome"] is not None]
        self.n_skipped = self.n_rows - sum(group["rows"] for group in groups)
        self.outcomes = outcomes({group["outcome"] for group in groups}, self._schema.target)
        self._places = {outcome: place for place, outcome in enumerate(self.outcomes)}

        if weight and any(g["sign"] not in (0, 1) or g["weight"] > MOST_WEIGHT for g in groups):
            raise DidoError(
                f"Every weight in {weight!r} must be zero or more, and their sum below 1e15."
            )
        self.sizes, self.totals = np.zeros((2, len(self.outcomes)))
        """The number and the weight of each outcome's learning rows."""
        for group in groups:
            if group["weight"] and not group.get("held_out"):
                self.sizes[self._places[group["outcome"]]] += group["rows"]
                self.totals[self._places[group["outcome"]]] += group["weight"]
        if not self.sizes.any():
            cause = "has weight zero or is held out" if weight else "is held out"
            raise DidoError(f"Every row {cause}, so none is left to learn from. Try holdout 0.")
        # Weights are frequencies, so shares that sum to 1 would amount to a single case.
        self._scale = max(1.0, self.sizes.sum() / self.totals.sum())

    def draw(self, root: Rule, rates: Numbers, lottery: int) -> Draw:
        """Draw each learning row at the rate of its (rule, outcome) cell."""
        place, lot = self._outcome_place(), self._lot(lottery)
        wanted: list[exp.Expr] = [self._target.is_(exp.null()).not_()]
        if self._held_out:
            wanted.append(self._held_out.not_())
        if self._weight:
            wanted.append(self._weight > 0)
        if rates.min() < 1:
            wanted.append(wins_lot(root, self._columns, place, lot, rates))

        own = {"outcome": place, "position": self._table.position, "lot": lot}
        own["weight"] = self._weight or literal(1.0)
        # Numbered names keep the source's columns apart from ours, whatever they are called.
        numbered = {f"c{i}": column for i, column in enumerate(self._columns.values())}
        rows = self._table.draw(numbered | own, exp.and_(*wanted))
        rows = rows.rename_columns([*self._columns, *own])
        features = self._schema.features
        cases = drawn_cases(rows.select(range(len(features))), features)
        ours = rows.select(range(len(features), rows.num_columns))
        numbers: Any = drawn_cases(ours, [Column(name, "number", nominal=False) for name in own])
        experiences = Experiences(
            cases,
            outcomes=numbers["outcome"].astype(np.intp),
            frequencies=numbers["weight"] * self._scale,
            chances=np.ones(rows.num_rows),
            times=frozenset(column.name for column in features if column.kind == "time"),
        )
        if self.notes is None:
            chances = rates.flat[experiences.cells(root, len(self.outcomes))]
            self.notes = giveaway_notes(replace(experiences, chances=chances))
        return Draw(experiences, numbers["position"].astype(np.intp), numbers["lot"])

    def tally(self, root: Rule) -> tuple[Numbers, Numbers]:
        """The exact (rules, outcomes) counts of the learning rows and of the held-out rows."""
        counts = np.zeros((2, root.n_rules, len(self.outcomes)))
        rule = quick_rule_number(root, self._columns)
        for group in self._count(outcome=self._target, held_out=self._held_out, rule=rule):
            if group["outcome"] is not None:
                side, place = int(group.get("held_out", 0)), self._places[group["outcome"]]
                counts[side, group["rule"] - 1, place] = group["weight"] * self._scale
        return counts[0], counts[1]

    def _count(self, limit: int | None = None, **keys: exp.Expr | None) -> list[dict[str, Any]]:
        given = {name: key for name, key in keys.items() if key is not None}
        groups = self._table.count(list(given.values()), self._weight, limit)
        return [dict(zip([*given, "rows", "weight"], group, strict=True)) for group in groups]

    def _outcome_place(self) -> exp.Expr:
        branches = [exp.If(this=literal(o), true=literal(p)) for o, p in self._places.items()]
        return exp.Case(this=self._target.copy(), ifs=branches)

    def _lot(self, lottery: int) -> exp.Expr:
        """A number in [0, 1) for each row, independent from one lottery to the next."""
        salt = int(np.random.SeedSequence([self._seed, lottery]).generate_state(1, np.uint64)[0])
        salted = exp.BitwiseXor(this=self._table.position.copy(), expression=literal(salt >> 1))
        hashed = exp.Anonymous(this="hash", expressions=[salted])
        return exp.cast(hashed, exp.DataType.Type.DOUBLE) * literal(2.0**-64)
