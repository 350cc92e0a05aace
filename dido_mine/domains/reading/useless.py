"""Columns that no rule should test: constants, identifiers and free text."""

import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from dido_connectors.table import Field, Table
from dido_mine.domains.reading.measurements import CLOCK, IDENTIFIER_NAME

if TYPE_CHECKING:
    import pyarrow as pa

FEWEST_VALUES = 50
"""Among fewer values, all may differ by chance."""
NEARLY_ALL = 0.95
TOO_LONG = "too many digits to tell apart as numbers"


def useless_columns(
    table: Table,
    fields: Sequence[Field],
    head: "pa.Table",
    complete: bool,
    categorical: Collection[str],
) -> dict[str, str]:
    """The reason to leave out each such column. `head` has the first rows, or all if `complete`."""
    reasons = {}
    for field in fields:
        values = head[field.name]
        distinct = values.unique()
        if len(distinct) == 1:
            reasons[field.name] = "empty" if values.null_count else _constant(distinct[0].as_py())
        elif field.name not in categorical and (reason := _unrepeated(field, values, distinct)):
            reasons[field.name] = reason
    if not complete:
        # The file may be sorted, so only all the rows can show that a column is constant.
        suspects = [
            name for name, reason in reasons.items() if reason in ("empty", "constant", TOO_LONG)
        ]
        verdicts = table.summarize([_varies(table.value(name)) for name in suspects])
        for name, varies in zip(suspects, verdicts, strict=True):
            if varies:
                del reasons[name]
    return reasons


def _constant(value: object) -> str:
    return TOO_LONG if isinstance(value, float) and 2**53 <= abs(value) < math.inf else "constant"


def _unrepeated(field: Field, values: "pa.ChunkedArray", distinct: "pa.Array") -> str | None:
    n_values, distinct = len(values) - values.null_count, distinct.drop_null()
    if len(distinct) < FEWEST_VALUES or field.doubt:
        return None
    nearly_unique = len(distinct) >= NEARLY_ALL * n_values
    if field.kind == "text":
        some = distinct[:FEWEST_VALUES].to_pylist()
        is_prose = sum(len(text.split()) for text in some) >= 4 * len(some)
        if is_prose and 2 * len(distinct) > n_values:
            return "free text"
        is_clock = 2 * sum(bool(CLOCK.fullmatch(text)) for text in some) > len(some)
        if is_clock and (nearly_unique or not field.type.lower().startswith("time")):
            return "times of day or durations"
        return "identifier" if nearly_unique else None
    # An amount may differ in every row too, so a number must also be named like an identifier.
    if field.kind == "number" and nearly_unique and IDENTIFIER_NAME.fullmatch(field.name):
        is_whole = all(isinstance(n, str) or float(n).is_integer() for n in distinct.to_pylist())
        return "identifier" if is_whole else None
    return None


def _varies(value: exp.Expr) -> exp.Expr:
    present, rows = exp.Count(this=value), exp.Count(this=exp.Star())
    differ = exp.Min(this=value.copy()).neq(exp.Max(this=value.copy()))
    return exp.or_(differ, exp.and_(present > 0, present < rows))
