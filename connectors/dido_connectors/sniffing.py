"""Tells from a column's cells whether they are numbers, times, booleans or words."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING,
    NUMBER_PATTERNS,
    PADDING,
    WHOLE,
    WRITTEN,
    ZONED,
    Kind,
    reader,
)
from dido_connectors.table import Field

_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"]
_NAMED_MONTH = ["%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%b %d, %Y", "%b %d %Y", "%d%b%Y"]
DATES = [
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"),
    *_DAY_FIRST,
    *_MONTH_FIRST,
    *_NAMED_MONTH,
    *(date.replace("%b", "%B") for date in _NAMED_MONTH),
]
CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]

_DATE_LIKE = re.compile(r"(\d+|[^\W\d]{3,9})[-/. ]?(\d+|[^\W\d]{3,9})[-/., ]+\d\d.*|\d+\w{3}\d{4}")
_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$")
_CODE = re.compile(r"0[0-9].*|[0-9]+E[0-9]+")
_SHORT_INTEGER = re.compile(r"-?[0-9]{1,15}")
_NUMBER = re.compile("|".join(f"(?:{pattern})" for pattern in NUMBER_PATTERNS.values()))

FEW_STRAYS = 3
"""This many different words among many numbers or dates are slips, and more are categories."""
MANY_VALUES = 10


def sniff(name: str, cells: Iterable[str | None], decimal_mark: str = "") -> Field:
    """What these cells are. `decimal_mark` is the spelling of the file's other numbers."""
    written = {cell for cell in cells if cell is not None}
    bare = {cell.strip(PADDING) for cell in written}
    values = sorted(cell for cell in bare if cell.lower() not in MISSING)
    marks = sorted(bare.difference(values) | ({""} if "" in bare else set()))
    tidy = written == bare and "" not in bare
    text = Field(name, "text", "" if tidy else WRITTEN)
    if not values:
        return text

    if all(value.lower() in ("true", "false") for value in values):
        field = Field(name, "boolean")
    else:
        field = _as_numbers(text, values, decimal_mark) or _as_times(text, values) or text
    if field.kind == "text":
        return field if field.doubt else _with_strays(text, values)
    if (marks or not tidy) and field.spelling in ("", WHOLE):
        field = replace(field, spelling=WRITTEN)
    said = ", ".join(repr(mark) if mark else "blanks" for mark in marks)
    remarks = [field.remark, f"{said} read as missing" if marks else ""]
    return replace(field, remark="; ".join(filter(None, remarks)))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _as_numbers(text: Field, values: list[str], decimal_mark: str) -> Field | None:
    fitting = [
        spelling
        for spelling, pattern in NUMBER_PATTERNS.items()
        if all(map(re.compile(pattern).fullmatch, values))
    ]
    if not fitting or any(map(_CODE.fullmatch, values)):
        return None
    if all(map(_SHORT_INTEGER.fullmatch, values)):
        return Field(text.name, "number", WHOLE)
    marked = next((value for value in values if "," in value or "." in value), None)
    if marked and DECIMAL_POINT in fitting and DECIMAL_COMMA in fitting:
        # Each mark has three digits after it, so only the file's other numbers can tell.
        if decimal_mark == DECIMAL_COMMA:
            fitting = [DECIMAL_COMMA]
        elif not decimal_mark and "," in marked:
            doubt = f"the comma in {marked!r} may mark decimals or thousands"
            return replace(text, doubt=f"{doubt}. Write its numbers without a comma")
    if fitting[0] == WRITTEN:
        return Field(text.name, "number")
    example = marked or values[0]
    remark = f"{example!r} read as {reader('number', fitting[0])(example):.15g}"
    return Field(text.name, "number", fitting[0], remark=remark)


def _as_times(text: Field, values: list[str]) -> Field | None:
    if not all(map(_DATE_LIKE.fullmatch, values)):
        return None
    if _all_fit(values, "time", ""):
        return Field(text.name, "time", ZONED if any(map(_OFFSET.search, values)) else "")
    clocks = CLOCKS[1:] if any(":" in value for value in values) else CLOCKS[:1]
    formats = [date + clock for date in DATES for clock in clocks]
    fitting = [spelling for spelling in formats if _all_fit(values, "time", spelling)]
    if not fitting:
        return None
    first, last = reader("time", fitting[0]), reader("time", fitting[-1])
    if unclear := next((value for value in values if first(value) != last(value)), None):
        doubt = f"no value tells whether {unclear!r} has the day or the month first"
        return replace(text, doubt=f"{doubt}. Write its dates as YYYY-MM-DD")
    remark = f"{values[-1]!r} read as {str(first(values[-1])).removesuffix(' 00:00:00')}"
    return Field(text.name, "time", fitting[0], remark=remark)


def _all_fit(values: Collection[str], kind: Kind, spelling: str) -> bool:
    read = reader(kind, spelling)
    try:
        for value in values:
            read(value)
    except (ValueError, OverflowError):
        return False
    return True


def _with_strays(text: Field, values: list[str]) -> Field:
    """One slip would turn a measurement into thousands of categories."""
    if len(values) < MANY_VALUES or any(
        re.fullmatch("0[0-9.]*[0-9]", v) and v[1] != "." for v in values
    ):
        return text
    for what, fits in (("numbers", _NUMBER.fullmatch), ("dates", _is_date)):
        strays = [value for value in values if not fits(value)]
        if 0 < len(strays) <= FEW_STRAYS:
            advice = "Correct that cell, or empty it if the value is missing"
            return replace(text, doubt=f"it holds {what}, but also {strays[0]!r}. {advice}")
        if not strays and not any(map(_CODE.fullmatch, values)):
            examples = f"{values[0]!r} to {values[-1]!r}"
            doubt = f"its {what}, from {examples}, fit no one known spelling"
            return replace(text, doubt=f"{doubt}. Write them all as 1234.5 or YYYY-MM-DD")
    return text


def _is_date(value: str) -> bool:
    """Only a year of four digits sets a date apart from a part number or a time of day."""
    return (
        re.match(r"(19|20)\d\d([-/.])\d\d?\2\d\d?\b|\d\d?([-/.])\d\d?\3(19|20)\d\d\b", value)
        is not None
    )
