"""The kind and spelling that a model records for a column, beyond what its source declares."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.compute import min_max
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.sniffing import PERCENT, sniff
from dido_connectors.spelling import (
    WHOLE,
    WRITTEN,
    Spelling,
    read_cell,
)
from dido_connectors.table import Field, Table
from dido_mine.domains.reading.measurements import MANY_VALUES, VERY_MANY_VALUES, with_doubt
from dido_mine.domains.reading.replay import first_misfit, typed_value
from dido_mine.domains.reading.vocabulary import Counts
from dido_mine.network.schema import Column

MICROSECONDS_PER_YEAR = 365.2425 * 86_400e6


def numeric_field(name: str) -> Field:
    """What is expected of a column that the user names in --numeric."""
    return Field(name, "number", Spelling(WHOLE, strays=True))


def value_counts(values: pa.ChunkedArray) -> Counts:
    return Counter({pair["values"]: pair["counts"] for pair in values.value_counts().to_pylist()})


def distinct_values(field: Field, head: pa.ChunkedArray) -> list[Any]:
    """The different values among the first rows."""
    cells = head.unique().drop_null().to_pylist()
    if field.kind == "number" and cells and isinstance(cells[0], str):
        return list({read_cell(cell, "number", field.spelling) for cell in cells} - {None})
    return cells


def reread(table: Table, field: Field, head: pa.ChunkedArray) -> Field:
    """Finds measurements and dates that a typed source holds as text, as pandas often does."""
    if table.is_text or field.kind != "text" or field.spelling.form or field.coded:
        return field
    # A few cells rule out most columns, at a fraction of the cost.
    some = head.unique().drop_null()[:VERY_MANY_VALUES].to_pylist()
    if 4 * sum(any(map(str.isdigit, cell)) for cell in some) <= len(some):
        return field
    found = _sniffed(table, field, head)
    if found.kind == "time":
        return found
    # Digits that someone chose to store as text are codes, and so are a few values such as 1.5.
    if len(some) < MANY_VALUES or found.spelling.form == WHOLE:
        return field
    return found if found.kind == "number" else replace(field, doubt=found.doubt)


def as_numbers(table: Table, field: Field, head: pa.ChunkedArray) -> Field:
    """A column that the user says holds numbers."""
    if field.kind == "text" and not table.is_text:
        field = _sniffed(table, field, head, numeric_field(field.name))
    value = typed_value(
        table, field.name, Column(field.name, field.kind or "text", False, field.spelling)
    )
    if field.kind != "number" or table.summarize([exp.Count(this=value)]) == (0,):
        reason = field.doubt or "none of its cells is a number. Leave the option out"
        raise DidoError(f"Cannot read column {field.name!r} as --numeric: {reason}.")
    return replace(field, coded=False)


def _sniffed(
    table: Table, field: Field, head: pa.ChunkedArray, expected: Field | None = None
) -> Field:
    """What a typed source's text is: told from its first rows, and checked on them all."""
    cells = value_counts(head)
    while True:
        found = sniff(field.name, cells, expected=expected)
        found = replace(with_doubt(found), alias=field.alias)
        if found.kind not in ("number", "time") or found.spelling.form == WHOLE:
            return found
        found = replace(
            found, spelling=replace(found.spelling, form=found.spelling.form or WRITTEN)
        )
        if (misfit := first_misfit(table, found)) is None:
            return found
        if misfit in cells:
            return replace(field, doubt=f"{misfit!r} does not fit its other values. Correct it")
        cells[misfit] = 0


def with_spelling(column: Column, table: Table, head: pa.ChunkedArray) -> Column:
    """Add what the fit can tell of cells that it did not meet."""
    spelling = column.spelling
    if column.kind == "text" and table.is_text:
        return replace(column, spelling=replace(spelling, form=WRITTEN))
    if column.kind != "number" or column.nominal or spelling.form == WHOLE:
        return column
    if spelling.has_percent_signs:
        largest = max(map(abs, distinct_values(Field("", "number", spelling), head)), default=0)
        return replace(column, spelling=replace(spelling, largest_bare=max(1.0, 10.0 * largest)))
    if str(head.type) in ("double", "float"):
        least, most = min_max(head).as_py().values()
        if least is not None and least >= -1 and most <= 1:
            return replace(column, spelling=replace(spelling, percent=PERCENT))
    return column


def with_century(column: Column, times: Any) -> Column:
    """Later years of two digits are to be read in the century around these times."""
    if "%y" in column.spelling.form or not len(times := times[np.isfinite(times)]):
        return column
    # The very ends may be marks, such as the year 9999 for never.
    middle = np.quantile(times, [0.005, 0.995]).mean() / MICROSECONDS_PER_YEAR + 1970
    first_year = int(np.clip(middle - 49, 1800, 2100))
    return replace(column, spelling=replace(column.spelling, first_year=first_year))
