"""A schema by itself, to check how a table is read before learning from it."""

from collections.abc import Sequence
from typing import Any

from dido_connectors.errors import listed
from dido_mine.formatting import printable, quoted
from dido_mine.rules.conditions import Label
from dido_mine.rules.schema import Column, Schema


def summary(schema: Schema, outcomes: Sequence[Label], n_rows: int) -> dict[str, Any]:
    return {
        "target": schema.target.name,
        "outcomes": outcomes,
        "n_rows": n_rows,
        "columns": {column.name: _use(column) for column in schema.features},
        "notes": schema.notes,
    }


def render(schema: Schema, outcomes: Sequence[Label], n_rows: int) -> str:
    uses = [(_use(column), column.name) for column in schema.features]
    lines = [f"{use:<18}  {quoted(name)}" for use, name in [*uses, ("target", schema.target.name)]]
    opening = f"{n_rows:,} rows. The outcomes are {listed(map(str, outcomes))}."
    return "\n".join([*map(printable, (opening, *schema.notes)), "", *lines])


def _use(column: Column) -> str:
    if column.kind == "text":
        return "ordered categories" if column.levels else "categories"
    return "codes" if column.kind == "number" and column.nominal else f"{column.kind}s"
