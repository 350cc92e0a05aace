"""Tells from a column's cells whether they are numbers, times, booleans or words."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from dido_connectors.errors import listed
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING,
    NUMBER_PATTERNS,
    OFFSET,
    OTHER_TYPE,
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
SPELLINGS = {"", WHOLE, ZONED, OTHER_TYPE, *NUMBER_PATTERNS} | {
    date + clock for date in DATES for clock in CLOCKS
}

_DATE_LIKE = re.compile(r"(\d+|[^\W\d]{3,9})[-/. ]?(\d+|[^\W\d]{3,9})[-/., ]+\d\d.*|\d+\w{3}\d{4}")
_FULL_DATE = re.compile(r"((19|20)\d\d([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(19|20)\d\d)\b.*")
"""Only a year of four digits sets a date apart from a part number or a time of day."""
_CODE = re.compile(r"0[0-9][0-9.]*|[0-9]+E[0-9]+")
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_NUMBER = re.compile("|".join(f"(?:{pattern})" for pattern in NUMBER_PATTERNS.values()))

UNSURE = "unsure"
FEW_STRAYS = 3
"""This many different words among many numbers or dates are slips, and more are categories."""
MANY_VALUES = 10


def sniff(name: str, cells: Iterable[str | None], decimal_mark: str = "") -> Field:
    """What these cells are.

    `decimal_mark` settles numbers such as 1,234: it is the spelling of the file's other numbers,
    or `UNSURE`. By default a point marks decimals, and a comma is in doubt.
    """
    written = {cell for cell in cells if cell is not None}
    bare = {cell.strip(PADDING) for cell in written}
    values = sorted(cell for cell in bare if cell.lower() not in MISSING)
    marks = sorted(bare.difference(values))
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
    return replace(field, marks=tuple(marks))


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
    if all(map(_INTEGER.fullmatch, values)) and max(abs(int(value)) for value in values) < 2**63:
        return Field(text.name, "number", WHOLE)
    marked = next((value for value in values if "," in value or "." in value), None)
    if marked and DECIMAL_POINT in fitting and DECIMAL_COMMA in fitting:
        # Each mark has three digits after it, so only the file's other numbers can tell.
        if decimal_mark == DECIMAL_COMMA:
            fitting = [DECIMAL_COMMA]
        elif decimal_mark == UNSURE or (not decimal_mark and "," in marked):
            doubt = f"the mark in {marked!r} may set off decimals or thousands"
            advice = "Write thousands without a mark, or decimals with a fourth digit"
            return replace(text, doubt=f"{doubt}. {advice}")
    if fitting[0] == WRITTEN:
        return Field(text.name, "number")
    remark = f"numbers read as in {fitting[0]}, without any currency or percent sign"
    if not any(re.search("[^-+0-9.,eE]", value) for value in values):
        remark = "the comma marks " + ("decimals" if fitting[0] == DECIMAL_COMMA else "thousands")
    return Field(text.name, "number", fitting[0], remark=remark)


def _as_times(text: Field, values: list[str]) -> Field | None:
    if not all(map(_DATE_LIKE.fullmatch, values)):
        return None
    if _all_fit(values, "time", ""):
        return Field(text.name, "time", ZONED if any(map(OFFSET.search, values)) else "")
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
    for what, pattern in (("dates", _FULL_DATE), ("numbers", _NUMBER)):
        strays = [value for value in values if not pattern.fullmatch(value)]
        if 2 * len(strays) >= len(values):
            continue
        if code := next(filter(_CODE.fullmatch, values), None):
            return replace(text, remark=f"read as categories, since {code!r} is a code")
        if not strays:
            doubt = f"its {what}, from {values[0]!r} to {values[-1]!r}, fit no one spelling"
            model = "1234.5" if what == "numbers" else "YYYY-MM-DD"
            return replace(text, doubt=f"{doubt}. Write them all as {model}")
        if len(strays) <= FEW_STRAYS and len(values) >= MANY_VALUES:
            advice = "Correct or empty such cells"
            return replace(text, doubt=f"it holds {what}, but also {listed(strays)}. {advice}")
        return replace(text, remark=f"read as categories, since {strays[0]!r} is among its {what}")
    return text
