"""A column that says how many cases each row stands for."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.table import Table
from dido_mine.domains.reading.replay import expressions
from dido_mine.network.schema import Column

MOST_WEIGHT = 1e15
"""Beyond this a single row is lost in the rounding of a sum."""


def weight_of(table: Table, name: str | None) -> exp.Expr | None:
    if name is None:
        return None
    return expressions(table, [Column(name, "number", nominal=False)])[name]


def refuse_bad_weights(name: str | None, cells: Iterable[Mapping[str, Any]]) -> None:
    """`cells` are counts of rows, grouped by the sign of their weights among other things."""
    if name and any(cell["sign"] not in (0, 1) or cell["weight"] > MOST_WEIGHT for cell in cells):
        raise DidoError(f"Every weight in {name!r} must be zero or more, and their sum below 1e15.")
