"""Holding out whole units of evidence, and a table that is small enough to split in memory."""

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sqlglot import exp

from dido_mine.data.experiences import Experiences
from dido_mine.data.groups import find_group
from dido_mine.data.infer_schema import kept_columns
from dido_mine.data.repeats import RELISTED, Distinct, find_repeats, outcome_keys, scrambled
from dido_mine.data.sums import HOLDOUT_STREAM, salt_of
from dido_mine.data.table import Draw, TableDomain, whole_if_nearly
from dido_mine.metrics.intervals import N_BATCHES
from dido_mine.objectives.base import Objective
from dido_mine.rules.network import Group, Mask, Network, Numbers, Profile, Rule, is_missing

MAX_OVER_BUDGET = 1.25
"""The held-out rows of a table in memory may add this much to the row budget."""
MAX_BATCHED = 1_000_000


def with_units(
    domain: TableDomain,
    max_rows: int,
    sample: Callable[[TableDomain], Experiences],
    needed: Collection[str] = (),
) -> TableDomain:
    """The domain with its groups and copies known, and each of them wholly on one side.

    `sample` draws from a table of over `max_rows` learning rows. The `needed` columns stay.
    """
    options, n_rows = domain.options, domain.n_usable
    by_share = options.test_where is None
    n_learning = n_rows * (1 - options.holdout) if by_share else domain.sizes.sum()
    is_small = n_learning <= max_rows and n_rows <= MAX_OVER_BUDGET * max_rows
    read = TableDomain.read_all if is_small else sample

    distinct, schema = Distinct.of(read(domain), domain.schema), domain.schema
    kept = kept_columns(options, domain.table.fields)
    if schema.group is None and (group := find_group(distinct, kept)):
        barred = {group.name} if group.is_identifier else set()
        features = [c for c in schema.features if c.name in needed or c.name not in barred]
        schema = replace(schema, reserved=(*schema.reserved, *barred.intersection(needed)))
        notes = (*schema.notes, group.note)
        schema = replace(schema, features=tuple(features), notes=notes, group=group.name)
        domain = TableDomain(domain.table, schema, options)
        distinct = Distinct.of(read(domain), schema)

    repeats = find_repeats(distinct, len(domain.strata), bool(domain.held_out))
    if not repeats.are_cases:
        schema = replace(schema, notes=(*schema.notes, repeats.note(bool(schema.weight))))
    if is_small:
        return MemoryDomain(domain.knowing(schema, repeats), distinct)
    # A table of counts has a row for each outcome of a cell, and these must not be parted.
    is_tabulated = schema.weight and len(distinct.places) < RELISTED * len(distinct.rows)
    if schema.features and not schema.group and (repeats.copies or is_tabulated):
        domain = TableDomain(domain.table, schema, options, by_content=True)
    return domain.knowing(schema, repeats)


class MemoryDomain(TableDomain):
    """All the distinct rows of a table. Their content decides which of their cases are held out.

    So the split is the same in any order and from any engine, and for a weight as for copies.
    """

    def __init__(self, read: TableDomain, distinct: Distinct) -> None:
        vars(self).update(vars(read))  # What was counted in the table need not be counted again.
        self._rows = rows = self.repeats.counted(distinct)
        self._cells = distinct.cells
        self._places = distinct.places
        self._source_weights = distinct.frequencies
        self._n_cases = np.maximum(1, rows.n_cases.round()).astype(np.int64)
        self._n_learning = self._n_cases
        if self.options.test_where is None or self.held_out is None:
            self._hold_out(self.options.holdout, HOLDOUT_STREAM)
        else:
            [is_held] = self.read_numbers(
                [exp.case().when(self.held_out, exp.convert(1)).else_(exp.convert(0))]
            )
            self._learn_from(1 - self._summed(is_held) / rows.frequencies)

    def fits(self, max_rows: int) -> bool:
        return True

    def holding_out(self, share: float, stream: int) -> Self:
        (other := copy(self))._hold_out(share, stream)
        return other

    def by_score(self, score: exp.Expr) -> Self:
        other = super().by_score(score)
        strata = np.empty(len(self._rows), np.intp)
        [strata[self._places]] = other.read_numbers([other._stratum()])
        other._rows = replace(self._rows, strata=strata)
        other._learn_from(self._shares)
        return other

    def draw(self, root: Rule, rates: Numbers, stream: int) -> Draw:
        """All the learning rows, whatever the rates."""
        rows, shares = self._rows, self._shares
        units = None if rows.units is None else rows.units * shares
        seen = replace(rows, frequencies=self._learning_weights, units=units)[shares > 0]
        return Draw(seen, np.arange(len(seen)), np.zeros(len(seen)))

    def merged(self, seen: Experiences) -> Experiences:
        return seen

    def with_profile(self, network: Network) -> Network:
        if self.n_usable < self.n_rows or self.schema.group or self.repeats.copies:
            return super().with_profile(network)
        root, cases, n_rows = network.root, self._rows.cases, np.bincount(self._places)
        rows = np.bincount(root.route(cases, len(n_rows)), n_rows, root.n_rules)
        gaps = ((name, int(n_rows @ is_missing(cases[name]))) for name in sorted(root.columns))
        return replace(network, profile=Profile(tuple(map(round, rows)), tuple(gaps)))

    def _hold_out(self, share: float, stream: int) -> None:
        """A row of one case is kept or held out whole, and one of many cases loses some of them."""
        rows, salt = self._rows, salt_of(self.options.seed, stream)
        # Copies of one cell go together, and independent cases go their own ways.
        keys = self._cells + outcome_keys(rows) * np.uint64(not self.repeats.copies)
        kept = self._n_learning * (self._uniform(keys, salt) >= share)
        is_split = (self._n_learning > 1) & self._is_ungrouped
        kept[is_split] = np.random.default_rng(salt).binomial(self._n_learning[is_split], 1 - share)
        # A table of a few units may have none left, and is then learned from whole.
        self._learn_from((kept if kept.any() else self._n_learning) / self._n_cases)

    def _learn_from(self, shares: Numbers) -> None:
        rows = self._rows
        self._shares = shares = np.where(shares > 1e-12, whole_if_nearly(shares), 0.0)
        self._n_learning = np.ceil(shares * self._n_cases - 1e-6).astype(np.int64)
        weights = rows.frequencies * shares
        self._learning_weights = np.where(shares < 1, whole_if_nearly(weights), rows.frequencies)
        sizes = np.bincount(self._places) * shares
        self.sizes, self.weights = (
            np.bincount(rows.strata, each, len(self.strata)).astype(np.float64)
            for each in (sizes, self._learning_weights)
        )

    @property
    def _is_ungrouped(self) -> Mask:
        groups = self._rows.groups
        return np.ones(len(self._rows), np.bool_) if groups is None else np.isnan(groups)

    def _uniform(self, keys: Any, salt: int) -> Numbers:
        """A number in [0, 1) for each row's group, or else for its key."""
        if self._rows.groups is not None:
            keys = np.where(self._is_ungrouped, keys, self._rows.groups.view(np.uint64))
        return (scrambled(keys, salt) >> np.uint64(11)) * 2.0**-53

    def _summed(self, values: Numbers) -> Numbers:
        """The weighted sum, for each distinct row, of a number from each of the source's."""
        return np.bincount(self._places, self._source_weights * values).astype(np.float64)

    def _sum_by_rule(
        self, root: Rule, objective: Objective, *, batched: bool = False, alone: bool = False
    ) -> list[Group]:
        rows, n_strata = self._rows, len(self.strata)
        route = root.matched if alone else root.route
        cells = route(rows.cases, len(rows)) * n_strata + rows.strata
        values = self.read_numbers(self.values(objective))
        means = [np.ones(len(rows)), *(self._summed(each) / rows.frequencies for each in values)]
        sides = self._learning_weights, (rows.frequencies - self._learning_weights).clip(0)
        groups = []
        for held_out, weights in enumerate(sides):
            places, batches = self._batches(weights) if batched else (np.flatnonzero(weights), 0)
            pieces = weights[places] / np.bincount(places, minlength=len(rows))[places]
            keys, inverse = np.unique(cells[places] * N_BATCHES + batches, return_inverse=True)
            sums = (np.bincount(inverse, pieces * mean[places]).tolist() for mean in means)
            for key, weight, *totals in zip(keys.tolist(), *sums, strict=True):
                (rule, stratum), batch = divmod(key // N_BATCHES, n_strata), key % N_BATCHES
                label = self.strata[stratum]
                groups.append(
                    Group(0, weight, totals, (), label, rule + 1, bool(held_out), batch=batch)
                )
        return groups

    def _batches(self, weights: Numbers) -> tuple[Any, Any]:
        """The row of each case among these weights, and its batch."""
        n_cases = self._n_cases * weights / self._rows.frequencies
        n_cases *= min(1, MAX_BATCHED / max(1, n_cases.sum()))
        n_pieces = np.where(self._is_ungrouped, np.maximum(1, n_cases.round()), 1) * (weights > 0)
        places = np.repeat(np.arange(len(weights)), n_pieces.astype(np.intp))
        by_group = (self._uniform(self._cells, salt=0) * N_BATCHES).astype(np.intp)
        by_case = np.random.default_rng(0).integers(N_BATCHES, size=len(places))
        return places, np.where(self._is_ungrouped[places], by_case, by_group[places])
