"""A table as a domain: each row is an object, and its target is what the one operation did.

Every question is one pass of the table's own engine, so only drawn rows come into memory.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
import sqlglot
from sqlglot import exp

from dido_connectors.errors import DidoError, option
from dido_connectors.sources import open_table, refuse_randomness
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.data.associations import leakage_notes
from dido_mine.data.categories import with_seen_categories
from dido_mine.data.column_types import with_century
from dido_mine.data.experiences import Experiences
from dido_mine.data.frames import drawn_cases, drawn_numbers
from dido_mine.data.given import as_written
from dido_mine.data.infer_schema import expecting_uses, infer_schema
from dido_mine.data.measures import bands_of, measures_of
from dido_mine.data.repeats import Distinct, Repeats
from dido_mine.data.sums import (
    HOLDOUT_STREAM,
    MAX_WEIGHT,
    WeightScale,
    batch_of,
    is_measured,
    number_column,
    profile_of,
    refuse_bad_weights,
    seeded_hash,
    sign_of,
    sum_groups,
)
from dido_mine.data.target import find_outcome, ordered_outcomes
from dido_mine.metrics.intervals import N_BATCHES, unit_weight
from dido_mine.objectives.base import Bands, Measures, Objective
from dido_mine.options import FitOptions
from dido_mine.rules.network import Group, Label, Network, Numbers, Rows, Rule, is_missing
from dido_mine.rules.parsing import RulesFile
from dido_mine.rules.schema import MAX_OUTCOMES, Schema
from dido_mine.rules.sql import by_rule, literal, matched_rules, rule_number

MAX_GROUPS = 8 * (MAX_OUTCOMES + 2)
"""Each stratum has up to 8 groups in the first count, so this many show that there are too many."""


MAX_MATCHED = 16
"""The rules that are counted alone in one pass, which has a group for each set of them."""


class Draw(NamedTuple):
    experiences: Experiences
    positions: Rows
    hashes: Numbers
    """The random number in [0, 1) that fell below each row's sampling rate."""


class TableDomain:
    """A row is held out by a hash of its group, or else of its position or its content."""

    def __init__(
        self, table: Table, schema: Schema, options: FitOptions, by_content: bool = False
    ) -> None:
        self.table, self.schema, self.options, self.repeats = table, schema, options, Repeats()
        self._columns = expressions(table, (*schema.features, schema.target))
        self._target = self._columns.pop(schema.target.name)
        self._content = [n for n in self._columns if by_content and n not in schema.reserved]
        self.held_out: exp.Expr | None = None
        if options.test_where is not None:
            self.held_out = satisfies(table, options.test_where)
        elif options.holdout:
            self.held_out = self._unit_hash(HOLDOUT_STREAM) < literal(options.holdout)
        self._weight = number_column(table, schema.weight) if schema.weight else None
        self._drawn_with_gaps: set[str] = set()
        self._first_draw: dict[bytes, Draw] = {}
        self.measures: Measures | None = None
        self.bands: Bands | None = None
        if schema.is_averaged:
            self.measures = measures_of(table, schema)
            self.bands = bands_of(table, self.measures, self._weight, schema.target.name)
            self._target = self.bands.place
        self._count_strata(by_condition=options.test_where is not None)
        self.n_cells = self.n_rows * len(schema.features)

    def _count_strata(self, by_condition: bool) -> None:
        """Count the target's values, and refuse a table that has nothing to teach."""
        weight, no_holdout = self.schema.weight, option("holdout", 0)
        groups = self._groups(limit=MAX_GROUPS, sign=sign_of(self._weight))
        self.n_rows = sum(group.rows for group in groups)
        groups = [group for group in groups if group.stratum is not None]
        self.n_skipped = self.n_rows - sum(group.rows for group in groups)
        self.strata: tuple[Label, ...] = (
            tuple(range(len(self.bands.totals)))
            if self.bands
            else ordered_outcomes({group.stratum for group in groups}, self.schema.target)
        )
        self._places_of_strata = {stratum: place for place, stratum in enumerate(self.strata)}

        refuse_bad_weights(weight, groups)
        if by_condition and len(found := {group.held_out for group in groups}) < 2:
            problem = f"{'Every' if True in found else 'No'} row satisfies {option('test_where')}."
            raise DidoError(f"{problem} It must hold out some, not all.")
        groups = [group for group in groups if group.weight]
        self.n_usable = sum(group.rows for group in groups)
        """The rows that have an outcome and some weight."""
        self.sizes, self.weights = np.zeros((2, len(self.strata)))
        """The number and the weight of each stratum's learning rows."""
        for group in groups:
            if not group.held_out:
                self.sizes[self._places_of_strata[group.stratum]] += group.rows
                self.weights[self._places_of_strata[group.stratum]] += group.weight
        if not self.sizes.any():
            cause = "has weight zero or is held out" if weight else "is held out"
            raise DidoError(f"Every row {cause}, so none is left to learn from. Try {no_holdout}.")
        self._scale = WeightScale(self.n_usable, sum(group.weight for group in groups))
        if self.weights.sum() < self._scale.total / MAX_WEIGHT:
            raise DidoError(f"Nearly all the weight in {weight!r} is held out. Try {no_holdout}.")

    def knowing(self, schema: Schema, repeats: Repeats) -> Self:
        other = copy(self)
        other.schema, other.repeats = schema, repeats
        return other

    def by_score(self, score: exp.Expr) -> Self:
        """The same rows on the same sides, in the bands of another number."""
        other, measures = copy(self), Measures(score, None, None)
        other.bands = bands_of(self.table, measures, self._weight, self.schema.target.name)
        other._target, other._first_draw = other.bands.place, {}
        other._count_strata(by_condition=False)
        return other

    def expression_of(self, root: Rule, values: Sequence[float]) -> exp.Expr:
        """A number for each rule, in SQL."""
        # As text, since copying a large expression into a query takes longer than running it.
        return exp.Var(this=f"({self.table.sql(by_rule(root, self._columns, values))})")

    def column(self, name: str) -> exp.Expr:
        return exp.paren(self._columns[name])

    def read_arms(self, n_rows: int) -> tuple[Experiences, Numbers, Numbers]:
        """About so many usable rows, drawn evenly, with the group and the outcome of each."""
        assert self.measures is not None and self.measures.arm is not None
        is_drawn = self.table.row_hash(salt=2) < literal(n_rows / self.n_usable)
        seen, numbers = self._read(
            [is_drawn] * (n_rows < self.n_usable), arm=self.measures.arm, y=self.measures.outcome
        )
        return seen, numbers["arm"], numbers["y"]

    def fits(self, max_rows: int) -> bool:
        """Whether all the learning rows can be drawn at once."""
        return bool(self.sizes.sum() <= max_rows)

    def holding_out(self, share: float, stream: int) -> Self:
        """Another sample: this domain with a share of its learning units held out as well."""
        other, more = copy(self), self._unit_hash(stream) < literal(share)
        other.held_out = exp.or_(self.held_out, more) if self.held_out else more
        other.options, other._first_draw = replace(self.options, seed=stream), {}
        other.sizes, other.weights = self.sizes * (1 - share), self.weights * (1 - share)
        return other

    def draw(self, root: Rule, rates: Numbers, stream: int) -> Draw:
        """Draw each learning row at the rate of its (rule, stratum) cell."""
        # The first draw is asked for twice: to look for copies, and then to learn from.
        if (draw := self._first_draw.pop(rates.tobytes(), None)) is not None and stream == 1:
            return draw
        row_hash = seeded_hash(self.table, self.options.seed, stream)
        wanted: list[exp.Expr] = [self.held_out.not_()] if self.held_out else []
        if rates.min() < 1:
            cell = (rule_number(root, self._columns) - 1) * rates.shape[1] + self._stratum()
            listed = exp.Array(expressions=[literal(float(rate)) for rate in rates.flat])
            wanted.append(row_hash < exp.Bracket(this=listed, expressions=[cell]))
        seen, numbers = self._read(wanted, position=self.table.position, hash=row_hash)
        self._drawn_with_gaps |= {n for n, v in seen.cases.items() if is_missing(v).any()}
        draw = Draw(seen, numbers["position"].astype(np.intp), numbers["hash"])
        self._first_draw = {rates.tobytes(): draw} if stream == 1 else {}
        return draw

    def read_all(self) -> Experiences:
        """All the usable rows, held out or not."""
        seen = self._read([])[0]
        self._check_unchanged(len(seen) + self.n_rows - self.n_usable)
        return seen

    def read_numbers(self, values: Sequence[Any]) -> list[Numbers]:
        """Some expressions, for the rows of `read_all`."""
        named = {f"v{n}": exp.cast(value, "DOUBLE") for n, value in enumerate(values)}
        return [*drawn_numbers(self.table.draw(named, self._usable([]))).values()] if named else []

    def merged(self, seen: Experiences) -> Experiences:
        """Drawn rows, with copies merged and independent cases counted."""
        return seen if self.repeats.are_cases else self.repeats.counted(Distinct.of(seen))

    def count(self, root: Rule, objective: Objective) -> Network:
        """The rules, with their exact sums over all the rows."""
        groups = self._sum_by_rule(root, objective)
        learned, held_out = (objective.accumulate(side, root.n_rules) for side in _sides(groups))
        profile = profile_of(groups, root, self._gappy(root)) if groups[0].rows else None
        return Network(root, learned, held_out, profile=profile)

    def count_alone(self, rules: Sequence[Rule], objective: Objective) -> Numbers:
        """(2, rules, sums): of the learning and the held-out rows that satisfy each rule."""
        groups: list[Group] = []
        for start in range(0, len(rules), MAX_MATCHED):
            some = Rule((), tuple(rules[start : start + MAX_MATCHED]))
            for group in self._sum_by_rule(some, objective, alone=True):
                bits = group.rule - 1
                matched = (n for n in range(len(some.exceptions)) if bits >> n & 1)
                groups += (group._replace(rule=start + n + 1) for n in matched)
        return np.array([objective.accumulate(side, len(rules)) for side in _sides(groups)])

    def with_profile(self, network: Network) -> Network:
        """Counting a large table has made the profile, unless its rows come together."""
        group, content = self.schema.group, list(self._columns) * bool(self.repeats.copies)
        if network.profile and not (group or content):
            return network
        root, keys, names = network.root, {}, sorted(network.root.columns)
        if group or content:
            keys["batch"] = batch_of(seeded_hash(self.table, 0, HOLDOUT_STREAM, group, content))
        keys["rule"] = rule_number(root, self._columns)
        groups = sum_groups(self.table, keys, None, tested=[self._columns[name] for name in names])
        batches = np.bincount([g.batch for g in groups], [g.rows for g in groups], N_BATCHES)
        effect = max(1.0, unit_weight(batches.astype(np.float64))) if "batch" in keys else 1.0
        return replace(
            network, profile=replace(profile_of(groups, root, names), design_effect=effect)
        )

    def with_design_effects(self, network: Network, objective: Objective) -> Network:
        if self.repeats.are_cases and not (self.schema.group or self._content):
            return network
        groups = self._sum_by_rule(network.root, objective, batched=True)
        judged = _sides(groups)[network.has_holdout]
        return replace(network, design_effects=objective.metrics(network).design_effects(judged))

    def learned_schema(self, root: Rule, seen: Experiences) -> Schema:
        """The schema, with what prediction must know of the values that the rows had."""
        cases, features = seen.cases, []
        schema = with_seen_categories(self.table, self.schema, root, self.strata, seen)
        for column in schema.features:
            column = with_century(column, cases[column.name]) if column.kind == "time" else column
            features.append(column)
        leaks = () if schema.versus else leakage_notes(seen)
        schema = replace(schema, features=tuple(features), notes=schema.notes + leaks)
        return as_written(schema.with_gaps(cases), root.given)

    def _gappy(self, root: Rule) -> list[str]:
        """Counting gaps slows a pass, and a column where no draw met one has too few to matter."""
        return sorted(root.columns if self.n_skipped else root.columns & self._drawn_with_gaps)

    def _unit_hash(self, stream: int) -> exp.Expr:
        return seeded_hash(self.table, self.options.seed, stream, self.schema.group, self._content)

    def _stratum(self) -> exp.Expr:
        if self.bands:
            return self._target
        places = self._places_of_strata.items()
        branches = [exp.If(this=literal(stratum), true=literal(n)) for stratum, n in places]
        return exp.Case(this=self._target.copy(), ifs=branches)

    def _usable(self, wanted: Sequence[exp.Expr]) -> exp.Expr:
        has_weight = [self._weight > 0] if self._weight else []
        target = self.measures.outcome if self.measures else self._target
        return exp.and_(target.is_(exp.null()).not_(), *has_weight, *wanted)

    def _read(self, wanted: Sequence[exp.Expr], **own: exp.Expr) -> tuple[Experiences, Any]:
        """The usable rows that are wanted, and some more numbers of each."""
        own |= {"stratum": self._stratum(), "weight": self._weight or literal(1.0)}
        if self.measures:
            # An arbitrary blend, which is equal in two rows only if all the parts are.
            parts = zip(self.measures, (1.0, math.pi, math.e), strict=True)
            own["outcome"] = reduce(add, (part * literal(k) for part, k in parts if part))
        if group := self.schema.group:
            has_group = self.table.value(group).is_(exp.null()).not_()
            own["group"] = exp.case().when(has_group, self.table.row_hash(0, [group]))
        # Numbered names keep the source's columns apart from ours, whatever they are called.
        numbered = {f"c{i}": column for i, column in enumerate(self._columns.values())}
        rows = self.table.draw(numbered | own, self._usable(wanted))
        features, numbers = self.schema.features, drawn_numbers(rows.select(list(own)))
        seen = Experiences(
            drawn_cases(rows.select(list(numbered)).rename_columns(list(self._columns)), features),
            strata=numbers["stratum"].astype(np.intp),
            frequencies=whole_if_nearly(self._scale.as_cases(numbers["weight"])),
            probabilities=np.ones(rows.num_rows),
            times=frozenset(column.name for column in features if column.kind == "time"),
            groups=numbers.get("group"),
            outcomes=numbers.get("outcome"),
        )
        return seen, numbers

    def _sum_by_rule(
        self, root: Rule, objective: Objective, *, batched: bool = False, alone: bool = False
    ) -> list[Group]:
        """With `alone`, a group's `rule` is 1 more than the bits of `root.matched`."""
        batch = batch_of(self._unit_hash(HOLDOUT_STREAM)) if batched else None
        rule = matched_rules(root, self._columns) + 1 if alone else rule_number(root, self._columns)
        tested = [] if alone or batched else [self._columns[name] for name in self._gappy(root)]
        groups = self._groups(objective, tested=tested, rule=rule, batch=batch)
        self._check_unchanged(sum(group.rows for group in groups))
        return [g if g.stratum is None else self._scale.group(g) for g in groups]

    def _check_unchanged(self, n_rows: int) -> None:
        if n_rows != self.n_rows:
            problem = f"The source had {self.n_rows:,} rows in one pass and {n_rows:,} in another."
            raise DidoError(f"{problem} Learn from a copy that is neither random nor changing.")

    def _groups(
        self,
        objective: Objective | None = None,
        limit: int | None = None,
        tested: Sequence[exp.Expr] = (),
        **keys: exp.Expr | None,
    ) -> list[Group]:
        keys |= {"stratum": self._target, "held_out": self.held_out}
        if objective and self.measures:
            keys["stratum"] = is_measured(self.measures)
        return sum_groups(self.table, keys, self._weight, self.values(objective), limit, tested)

    def values(self, objective: Objective | None) -> list[exp.Expr]:
        return objective.values(self.measures) if objective and self.measures else []


def _sides(groups: Sequence[Group]) -> list[list[Group]]:
    """The learning and the held-out groups that have an outcome."""
    usable = [group for group in groups if group.stratum is not None]
    return [[group for group in usable if group.held_out == side] for side in (False, True)]


def whole_if_nearly(numbers: Numbers) -> Numbers:
    """So that counts stay whole numbers when they are scaled or shared out."""
    is_whole = np.isclose(numbers, numbers.round(), rtol=1e-12, atol=0)
    return np.where(is_whole, numbers.round(), numbers)


@contextmanager
def open_domain(options: FitOptions, rules: RulesFile | None = None) -> Iterator[TableDomain]:
    """Open the source, infer its schema and count its outcomes."""
    with open_table(options.source, expect=expecting_uses(options), **options.reading()) as table:
        schema = infer_schema(table, options, rules)
        domain = TableDomain(table, schema, options)
        if options.positive is not None and not schema.is_averaged:
            positive = find_outcome(options.positive, domain.strata)
            if len(domain.strata) > 2:
                schema = replace(schema, target=replace(schema.target, positive=positive))
                domain = TableDomain(table, schema, options)
        yield domain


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
