"""A column that says how many cases each row stands for."""

import math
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


def as_cases(weight: Any, n_rows: float, total: float) -> Any:
    """Weights are frequencies, so shares that sum to 1 would amount to a single case.

    Where `n_rows` rows weigh less in `total` than 1 each, weights are raised to that mean.
    """
    scale = float(n_rows) / float(total)
    return weight * max(1.0, scale) if scale < math.inf else weight * n_rows / total


def refuse_bad_weights(name: str | None, cells: Iterable[Mapping[str, Any]]) -> None:
    """`cells` are counts of rows, grouped by the sign of their weights among other things."""
    # A compensated sum that overflows is NaN, which is not above the limit either.
    if name and not all(cell["sign"] in (0, 1) and cell["weight"] <= MOST_WEIGHT for cell in cells):
        raise DidoError(f"Every weight in {name!r} must be zero or more, and their sum below 1e15.")
