"""Frozen rules on another table: how many rows of each outcome each decides, in one pass."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeAlias

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError, find_name
from dido_connectors.table import Table
from dido_mine.data.categories import Unseen, checked_expressions, label_of
from dido_mine.data.queries import (
    HOLDOUT_STREAM,
    as_cases,
    batch,
    design_effects,
    refuse_bad_weights,
    seeded_hash,
    weight_of,
)
from dido_mine.rules.conditions import Label, Numbers
from dido_mine.rules.network import Network
from dido_mine.rules.schema import MAX_OUTCOMES, Schema
from dido_mine.rules.sql import quick_rule_number

MAX_SLICES, MAX_CELLS = 5_000, 1_000_000

Slice: TypeAlias = Label | datetime | None


@dataclass(frozen=True)
class Census:
    n_rows: int
    n_skipped: int
    counts: Numbers
    """(rules, outcomes + 1). The last column is for all the outcomes that the fit never saw."""
    unseen: dict[Label, float]
    inflation: tuple[float, ...] | None
    by: str | None
    slices: dict[Slice, Numbers]
    """`counts` for each value of `by`, in order."""
    new_values: tuple[Unseen, ...] = ()
    """Of the tested columns."""
    notes: tuple[str, ...] = ()


def take_census(table: Table, schema: Schema, network: Network, by: str | None = None) -> Census:
    tested = [column for column in schema.features if column.name in network.root.columns]
    target = schema.target
    # Outcomes are counted anyway, so their spellings are read afterwards.
    is_labelled_later = target.kind == "text" and target.positive is None
    counted = (
        replace(
            target, merged=(), seen=target.seen and replace(target.seen, digests=None, twins=())
        )
        if is_labelled_later
        else target
    )
    columns, new_values = checked_expressions(table, [*tested, counted])
    weight = weight_of(table, schema.weight)
    group = schema.group if schema.group in table.fields else None
    by = None if by is None else find_name(by, table.fields)
    keys = {
        "rule": quick_rule_number(network.root, columns),
        "outcome": columns[schema.target.name],
    }
    if by is not None:
        keys["slice"] = _slice(table, by)
    if weight:
        keys["sign"] = exp.func("sign", weight.copy())
    if weight or group:
        keys["batch"] = batch(seeded_hash(table, 0, HOLDOUT_STREAM, group))
    found = table.count(list(keys.values()), weight, MAX_CELLS)
    cells = [dict(zip([*keys, "rows", "weight"], cell, strict=True)) for cell in found]
    if len(cells) == MAX_CELLS or len({cell.get("slice") for cell in cells}) > MAX_SLICES:
        name = schema.target.name if by is None else by
        raise DidoError(f"Column {name!r} has too many values to count by. Make bands of them.")

    n_rows = sum(cell["rows"] for cell in cells)
    cells = [cell for cell in cells if cell["outcome"] is not None]
    n_skipped = n_rows - sum(cell["rows"] for cell in cells)
    refuse_bad_weights(schema.weight, cells)
    if not (cells := [cell for cell in cells if cell["weight"]]):
        raise DidoError("No row has an outcome. Check the source, and --where if you gave one.")
    whole = sum(cell["rows"] for cell in cells), sum(cell["weight"] for cell in cells)
    cells = [cell | {"weight": as_cases(cell["weight"], *whole)} for cell in cells]

    places = {outcome: place for place, outcome in enumerate(network.outcomes)}
    shape = (network.root.n_rules, len(places) + 1)
    slices = {value: np.zeros(shape) for value in dict.fromkeys(c.get("slice") for c in cells)}
    unseen: dict[Label, float] = defaultdict(float)
    batches = []
    for cell in cells:
        if is_labelled_later:
            cell["outcome"] = label_of(cell["outcome"], target)
        rule, place = cell["rule"] - 1, places.get(cell["outcome"], len(places))
        slices[cell.get("slice")][rule, place] += cell["weight"]
        batches.append((cell.get("batch", 0), rule, place, cell["weight"]))
        if place == len(places):
            unseen[cell["outcome"]] += cell["weight"]
    if len(unseen) > MAX_OUTCOMES:
        raise DidoError(f"The target {schema.target.name!r} has over {MAX_OUTCOMES:,} new values.")

    # Without their column, the groups are taken to be like those of the fit.
    inflation = (
        design_effects(batches, network.predictions) if "batch" in keys else network.inflation
    )
    order = [] if by is None else sorted(slices, key=lambda value: (value is None, value))
    counts = np.sum(list(slices.values()), axis=0)
    slices = {value: slices[value] for value in order}
    new = tuple(each for each in new_values if each.column.name != schema.target.name)
    return Census(n_rows, n_skipped, counts, dict(unseen), inflation, by, slices, new, table.notes)


def _slice(table: Table, name: str) -> exp.Expr:
    """The column's value, or for a time its day."""
    if (kind := table.fields[name].kind) is None:
        raise DidoError(f"Column {name!r} does not hold numbers, text, booleans or times.")
    value = table.value(name)
    return exp.cast(exp.cast(value, "DATE"), "TIMESTAMP") if kind == "time" else value
