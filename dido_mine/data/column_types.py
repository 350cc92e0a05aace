"""How a column's values are written, beyond what its source declares.

Text that is nearly all numbers or times is read as such, or refused. Otherwise one typing error
would turn a measurement into thousands of categories.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.compute import min_max
from sqlglot import exp

from dido_connectors.errors import DidoError, listed, option
from dido_connectors.sniffing import CODE, PERCENT, sniff
from dido_connectors.spelling import WHOLE, WRITTEN, Spelling, is_number, read_cell
from dido_connectors.table import Field, Table
from dido_mine.data.apply_schema import first_misfit, typed_value
from dido_mine.data.categories import Counts
from dido_mine.rules.schema import Column

FEW_STRAYS, MANY_VALUES, VERY_MANY_VALUES = 3, 10, 50
NEARLY_ALL = 0.8
MAX_VALUE_LENGTH = 60

_FULL_DATE = re.compile(r"((19|20)\d\d([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(19|20)\d\d)(\D.*)?")
"""Only a year of four digits sets a date apart from a part number."""
_ANY_TIME = re.compile(
    r"(?i)(?=.*(\d:\d\d|[a-z]{3}\W*\d\d\W*\d\d|\d\W*[a-z]{3}\W*\d\d|^\d\d?([-/])\d\d?\2\d\d\b))"
    r"([\W\d]|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|[ap]m|[tz]|st|nd|rd|th|[ a-z]{3,5}$)+"
    r"|(19|20)\d\d(\d{4}[t_ ]\d{4,6}z?|[年년].*|-?w\d\d(-\d)?)"
)
_ANY_AMOUNT = re.compile(
    r"(?=.*(\d[.,]\d|[^\w\s/:.+-]|\d ?[a-z]|-$))[^\w#]{0,3}([A-Za-z]{1,3}\W{1,2})?"
    r"\d+([, ._]\d{3})*([.,]\d+)?\W{0,2}([a-z]{1,7}|[A-Z]{1,3})?\W?"
)
"""Like `_ANY_TIME`, what looks like a measurement in a spelling that is not read."""
CLOCK = re.compile(r"(?i)\d{1,3}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?")
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key|uuid|nbr)|(id)[\W_].*|index|idx|row[\W_]?(names?|num(ber)?|no)?"
    r"|unnamed: \d+|__index_level_\d+__|(customer|account|case|order|serial|record)[\W_]?"
    r"(no\.?|num|number))|.*[a-z](Id|ID)|"
)
_LETTERED_CODE = re.compile(r"[A-Za-z][A-Z0-9./ -]*\d\w*|\d+[a-jA-J]")

MICROSECONDS_PER_YEAR = 365.2425 * 86_400e6


def with_doubt(field: Field) -> Field:
    """The field, with the reason not to take it for categories, if there is one."""
    if field.doubt or field.remark or _strays(field, CLOCK.fullmatch) is not None:
        return field
    if IDENTIFIER_NAME.fullmatch(field.name):
        return field
    fits: Callable[[str], object]
    for what, fits in (("dates", _FULL_DATE.fullmatch), ("numbers", is_number)):
        if (strays := _strays(field, fits)) is not None:
            return _with_strays(field, what, strays)
    for what, fits in (("dates", _ANY_TIME.fullmatch), ("numbers", _is_amount)):
        strays = _strays(field, fits)
        if strays is not None and len(field.sample) - len(strays) > 2 * MANY_VALUES:
            return _unread(field, what)
    return field


def _is_amount(value: str) -> bool:
    return is_number(value) or bool(_ANY_AMOUNT.fullmatch(value))


def _strays(field: Field, fits: Callable[[str], object]) -> list[str] | None:
    """The values that do not fit, if most values or nearly all rows do."""
    rows = field.sample
    strays = [value for value in rows if len(value) > MAX_VALUE_LENGTH or not fits(value)]
    is_rare = sum(rows[value] for value in strays) < (1 - NEARLY_ALL) * sum(rows.values())
    return strays if 2 * len(strays) < len(rows) or is_rare else None


def _with_strays(field: Field, what: str, strays: list[str]) -> Field:
    values = field.sample
    codes = list(filter(CODE.fullmatch, values))
    lettered = list(filter(_LETTERED_CODE.fullmatch, strays))
    if 2 * len(lettered) > len(strays) > FEW_STRAYS:
        codes += lettered
    # Among many decimals, one 007 is a slip.
    is_amount = 2 * sum("." in value for value in values) > len(values) >= VERY_MANY_VALUES
    if is_amount and not strays and len(values) > NEARLY_ALL * sum(values.values()):
        return _unread(field, what)  # Decimals that hardly repeat are amounts, zeros or no zeros.
    if codes and not (is_amount and len(codes) <= FEW_STRAYS):
        return replace(field, remark=f"read as categories, since {codes[0]!r} is a code")
    if not (strays := strays or codes):
        return _unread(field, what)
    if len(values) - len(strays) < MANY_VALUES:
        return replace(field, remark=f"read as categories, since {strays[0]!r} is among its {what}")
    doubt = f"it holds {what}, but also {listed(strays, 4)}. Correct or empty such cells"
    return replace(field, doubt=doubt, has_strays=what == "numbers")


def _unread(field: Field, what: str) -> Field:
    doubt = f"its {what}, from {min(field.sample)!r} to {max(field.sample)!r}, fit no one spelling"
    model = "1234.5" if what == "numbers" else "YYYY-MM-DD HH:MM"
    return replace(field, doubt=f"{doubt} that can be read. Write them all as {model}")


def numeric_field(name: str) -> Field:
    """What is expected of a column that the user names as numeric."""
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
    return (
        found
        if found.kind == "number"
        else replace(field, doubt=found.doubt, has_strays=found.has_strays)
    )


def as_numbers(table: Table, field: Field, head: pa.ChunkedArray) -> Field:
    """A column that the user says holds numbers."""
    if field.kind == "text" and not table.is_text:
        field = _sniffed(table, field, head, numeric_field(field.name))
    value = typed_value(
        table, field.name, Column(field.name, field.kind or "text", False, field.spelling)
    )
    if field.kind != "number" or table.summarize([exp.Count(this=value)]) == (0,):
        reason = field.doubt or "none of its cells is a number. Leave the option out"
        raise DidoError(f"Cannot read column {field.name!r} as {option('numeric')}: {reason}.")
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
