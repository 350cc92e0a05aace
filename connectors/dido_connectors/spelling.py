"""How a source writes its values, and the two ways to read them back: in SQL and in Python.

A spelling is a short string, so that a model can store it. The empty one is a column that
already has the type of its kind. A date that is not in ISO form has a `strptime` format.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from sqlglot import exp

Kind: TypeAlias = Literal["number", "time", "text", "boolean"]
Value: TypeAlias = float | datetime | bool | str

WHOLE = "whole"
"""Integers, which hold no NaN and so need no conversion."""
ZONED = "zoned"
"""Times with a time zone."""
OTHER_TYPE = "other type"
"""Text in a type of its own, such as an enumeration or a time of day."""
WRITTEN = "written"
"""Text that an SQL cast reads, but for padding and marks of a missing value."""
DECIMAL_POINT = "1,234.5"
DECIMAL_COMMA = "1.234,5"
"""Numbers as people write them, perhaps with thousands apart, a currency or a percent sign."""

PADDING = " \t\xa0"
MISSING = frozenset(
    {"", "?", "-", "--", ".", "\u2013", "\u2014", "na", "n/a", "n.a.", "nan", "nat", "null", "\\n"}
    | {"-nan", "<na>", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
)
"""What stands for a missing value among numbers or dates, in lower case. Never among words."""

MINUS = "\u2212"
_SIGNS = "$€£¥%"
_SPACES = " \xa0\u202f'\u2019"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(0|[1-9][0-9]*|[1-9][0-9]{{0,2}}([{thousands}{_SPACES}][0-9]{{3}})+)"
    digits = rf"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    sign, unit = f"[-+{MINUS}]?", f"[ \xa0]?[{_SIGNS}][ \xa0]?"
    return f"({sign}({unit})?|{unit}{sign}){digits}({unit})?"


NUMBER_PATTERNS = {
    WRITTEN: r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity))",
    DECIMAL_POINT: _number_pattern(".", ","),
    DECIMAL_COMMA: _number_pattern(",", "."),
}
_ORNAMENTS = {DECIMAL_POINT: f"[,{_SPACES}{_SIGNS}]", DECIMAL_COMMA: f"[.{_SPACES}{_SIGNS}]"}
OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")


def typed(column: exp.Expr, kind: Kind, spelling: str) -> exp.Expr:
    """The column's value in its kind, or NULL where it has none.

    Written values are cast to text first, since another reader may have typed them already.
    """
    if kind == "number":
        return _typed_number(column, spelling)
    if kind == "time":
        return _typed_time(column, spelling)
    if kind == "boolean":
        return _try_cast(trimmed(column), "BOOLEAN") if spelling else column
    if spelling == WRITTEN:
        return exp.Nullif(this=trimmed(column), expression=exp.Literal.string(""))
    return _cast(column, "TEXT") if spelling else column


def misfit(column: exp.Expr, kind: Kind, spelling: str) -> exp.Expr:
    """Whether a cell of text is neither a value in this spelling nor a mark of a missing one."""
    unread: exp.Expr = typed(column, kind, spelling).is_(exp.null())
    if kind == "number":
        pattern = exp.Literal.string(NUMBER_PATTERNS.get(spelling, NUMBER_PATTERNS[WRITTEN]))
        unread = exp.not_(exp.RegexpFullMatch(this=trimmed(column), expression=pattern))
    elif kind == "boolean":
        unread = exp.not_(exp.Lower(this=trimmed(column)).isin("true", "false"))
    elif kind == "time":
        # DuckDB takes 05/01/23 for a day of the year 5.
        year = exp.Year(this=typed(column, kind, spelling))
        unread = exp.or_(unread, year < exp.Literal.number(1000))
        if spelling != ZONED:
            offset = exp.Literal.string(OFFSET.pattern)
            unread = exp.or_(unread, exp.RegexpLike(this=trimmed(column), expression=offset))
    return exp.and_(unread, exp.not_(marks_missing(column)))


def marks_missing(column: exp.Expr) -> exp.Expr:
    return exp.Lower(this=trimmed(column)).isin(*sorted(MISSING))


def trimmed(column: exp.Expr) -> exp.Expr:
    return exp.Trim(this=_cast(column, "TEXT"), expression=exp.Literal.string(PADDING))


def _typed_number(column: exp.Expr, spelling: str) -> exp.Expr:
    if spelling == WHOLE:
        return column
    if spelling in _ORNAMENTS:
        bare = exp.RegexpReplace(
            this=trimmed(column),
            expression=exp.Literal.string(_ORNAMENTS[spelling]),
            replacement=exp.Literal.string(""),
            modifiers=exp.Literal.string("g"),
        )
        marks = exp.Literal.string(f",{MINUS}"), exp.Literal.string(".-")
        number = _try_cast(exp.func("TRANSLATE", bare, *marks), "DOUBLE")
    else:
        number = _try_cast(trimmed(column), "DOUBLE") if spelling else _cast(column, "DOUBLE")
    return exp.Nullif(this=number, expression=_cast(exp.Literal.string("NaN"), "DOUBLE"))


def _typed_time(column: exp.Expr, spelling: str) -> exp.Expr:
    if not spelling:
        return _cast(column, "TIMESTAMP")
    if spelling == ZONED:
        return exp.AtTimeZone(this=_try_cast(column, "TIMESTAMPTZ"), zone=exp.Literal.string("UTC"))
    iso = _try_cast(trimmed(column), "TIMESTAMP")
    if spelling == WRITTEN:
        return iso
    parsed = exp.StrToTime(this=trimmed(column), format=exp.Literal.string(spelling), safe=True)
    return exp.Coalesce(this=parsed, expressions=[iso])


def _cast(value: exp.Expr, to: str) -> exp.Expr:
    # `exp.cast` parses the type's name each time, which shows on a thousand columns.
    return exp.Cast(this=value.copy(), to=exp.DataType(this=exp.DataType.Type[to]))


def _try_cast(value: exp.Expr, to: str) -> exp.Expr:
    return exp.TryCast(**_cast(value, to).args)


def reader(kind: Kind, spelling: str) -> Callable[[str], Value | None]:
    """The twin of `typed` for one cell of text. It raises `ValueError` for a misfit."""
    read = _READERS.get(kind)

    def read_cell(cell: str) -> Value | None:
        bare = cell.strip(PADDING)
        if read is None:
            return (bare or None) if spelling == WRITTEN else cell
        return None if bare.lower() in MISSING else read(bare, spelling)

    return read_cell


def _read_number(cell: str, spelling: str) -> float:
    if not re.fullmatch(NUMBER_PATTERNS.get(spelling, NUMBER_PATTERNS[WRITTEN]), cell):
        raise ValueError(cell)
    if spelling in _ORNAMENTS:
        cell = re.sub(_ORNAMENTS[spelling], "", cell).replace(",", ".").replace(MINUS, "-")
    return float(cell)


def _read_time(cell: str, spelling: str) -> datetime:
    if _ISO_TIME.fullmatch(cell):
        time = datetime.fromisoformat(cell.removesuffix(" UTC"))
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    if "%" not in spelling:
        raise ValueError(cell)
    return datetime.strptime(cell, spelling)


def _read_boolean(cell: str, spelling: str) -> bool:
    return bool(["false", "true"].index(cell.lower()))


_READERS: dict[Kind, Callable[[str, str], Value]] = {
    "number": _read_number,
    "time": _read_time,
    "boolean": _read_boolean,
}
