"""Tells from a column's cells whether they are numbers, times, booleans or words."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, datetime
from itertools import groupby, pairwise
from typing import Final, cast

from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING_MARKS,
    OFFSETS,
    PADDING,
    WHOLE,
    WRITTEN,
    Spelling,
    is_number,
    pattern,
    read_cell,
)
from dido_connectors.table import Field

_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for year in ("%Y", "%y") for mark in "/.-"]
_NAMED_MONTH = ["%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%b %d, %Y", "%b %d %Y", "%d%b%Y"]
_NAMED_MONTH += ["%d%b%y", "%d/%b/%Y", "%b %Y", "%b-%Y", "%b-%y"]
_NAMED_MONTH += [date.replace("%b", "%B") for date in _NAMED_MONTH]
_UNMISTAKABLE = ["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%m/%Y"]
DATES = [*_UNMISTAKABLE, *_DAY_FIRST, *_MONTH_FIRST, *_NAMED_MONTH]
CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S"]

CODE = re.compile(r'(=")?(0[0-9][0-9.]*|[0-9]+E[0-9]+|[+][0-9]{8,}|-?[0-9]{19,})"?')
_INTEGER = re.compile("-?(0|[1-9][0-9]{0,18})")

UNSURE = "unsure"
FEW_VALUES = 20
PERCENT: Final = "hundredths"


def sniff(
    name: str, cells: Mapping[str | None, int], mark: str = "", expected: Field | None = None
) -> Field:
    """What these cells are, given how many rows hold each.

    `mark` settles numbers such as 1,234: it is the form of the file's other numbers, or `UNSURE`.
    By default a point marks decimals, and a comma is in doubt. The spelling of `expected` comes
    before any other that fits.
    """
    expected = expected or Field(name, None)
    rows: Counter[str] = Counter()
    for cell in cells.keys() - {None}:
        rows[str(cell).strip(PADDING)] += cells[cell]
    values = sorted(cell for cell in rows if cell.lower() not in MISSING_MARKS)
    values = list(filter(is_number, values)) if expected.spelling.strays else values
    marks = tuple(sorted(rows.keys() - values))
    tidy = rows.keys() == cells.keys() - {None} and "" not in rows
    text = Field(name, "text", Spelling("" if tidy else WRITTEN))
    # Beside marks, long codes would be read as doubles, and run together.
    is_long_code = expected.coded and marks and any(v[15:] and v.isdigit() for v in values)
    if expected.kind == "text" or not (values or expected.kind) or is_long_code:
        return text

    if not values and expected.kind != "number":
        field = Field(name, expected.kind)
    elif values and all(value.lower() in ("true", "false") for value in values):
        field = Field(name, "boolean")
    else:
        field = _as_numbers(text, values, mark, expected) or _as_times(text, values, expected)
    if field.kind == "text":
        return replace(field, sample={value: rows[value] for value in values})
    if (marks or not tidy) and field.spelling.form in ("", WHOLE):
        field = replace(field, spelling=Spelling(WRITTEN))
    return replace(field, marks=marks)


def _as_numbers(text: Field, values: list[str], mark: str, expected: Field) -> Field | None:
    lowered, learned = [value.lower() for value in values], expected.spelling

    def fits(form: str) -> bool:
        return all(map(re.compile(pattern("number", form, PERCENT)).fullmatch, lowered))

    is_whole = all(_INTEGER.fullmatch(value) and abs(int(value)) < 2**63 for value in values)
    if is_whole and not learned.strays:
        return Field(text.name, "number", Spelling(WHOLE))
    # A plain number is one with a decimal point too.
    fitting = ["", DECIMAL_POINT] if fits("") else [DECIMAL_POINT] * fits(DECIMAL_POINT)
    fitting += [DECIMAL_COMMA] * fits(DECIMAL_COMMA)
    if not fitting or (expected.kind != "number" and any(map(CODE.fullmatch, values))):
        return None
    if expected.kind != "number" and fitting[0] == "" and (alike := _alike(values, expected)):
        return replace(text, remark=f"read as categories, since {alike} differ")
    marked = next((value for value in values if "," in value or "." in value), None)
    if marked and DECIMAL_POINT in fitting and DECIMAL_COMMA in fitting:
        # Each mark has three digits after it, so only the fit or the other numbers can tell.
        mark = learned.form if learned.form in (DECIMAL_POINT, DECIMAL_COMMA) else mark
        had_points = expected.kind and learned.form in ("", WRITTEN)
        if mark == DECIMAL_COMMA and had_points and "." in marked:
            mark = UNSURE
        if mark == DECIMAL_COMMA:
            fitting = [DECIMAL_COMMA]
        elif mark == UNSURE or (not mark and "," in marked):
            doubt = f"the mark in {marked!r} may set off decimals or thousands"
            advice = "Write thousands without a mark, or decimals with a fourth digit"
            return replace(text, doubt=f"{doubt}. {advice}")
    if fitting[0] == "" and not learned.strays:
        return Field(text.name, "number")
    percent = (learned.percent or PERCENT) if any("%" in value for value in values) else None
    spelling = Spelling(fitting[0] or DECIMAL_POINT, percent, strays=learned.strays)
    bare = [v for v in values if "%" not in v] if percent == PERCENT else []
    if large := next((v for v in bare if re.search(r"^\D*([2-9]|\d\d)", v)), None):
        return replace(
            text, doubt=f"it holds percentages, but also {large!r}. Write them all alike"
        )
    odd = max(values, key=lambda value: len(set(value) - set("0123456789")), default="0")
    remark = f"{odd!r} read as {read_cell(odd, 'number', spelling):.15g}" * bool(fitting[0])
    return Field(text.name, "number", spelling, remark=remark)


def _alike(values: list[str], expected: Field) -> str:
    """Two of a few values that only as numbers would be one, like the versions 1.1 and 1.10."""
    if expected.coded or len(values) <= FEW_VALUES:
        for number, group in groupby(sorted(values, key=float), float):
            if len(alike := list(group)) > 1 and not number.is_integer():
                return f"{alike[0]!r} and {alike[1]!r}"
    return ""


def _as_times(text: Field, values: list[str], expected: Field) -> Field:
    if expected.coded or not any(map(str.isdigit, values[0])):
        return text
    if _all_fit(values, Spelling()):
        is_tidy = not any(re.search(r"[^\d:. Tt]", value[10:]) for value in values)
        return Field(text.name, "time", Spelling("" if is_tidy else OFFSETS))
    clocks = CLOCKS[1:] if any(":" in value for value in values) else CLOCKS[:1]
    forms = [date + clock for date in DATES for clock in clocks]
    fitting = [Spelling(form) for form in forms if _all_fit(values, Spelling(form))]
    if "%" in expected.spelling.form and _all_fit(values, expected.spelling):
        fitting = [expected.spelling]
    if not fitting:
        return text
    times, others = (_times(values, spelling) for spelling in (fitting[0], fitting[-1]))
    if unclear := next((v for v, a, b in zip(values, times, others, strict=True) if a != b), None):
        doubt = f"no value tells whether {unclear!r} has the day or the month first"
        return replace(text, doubt=f"{doubt}. Write its dates as YYYY-MM-DD")
    spelling = fitting[0]
    if "%y" in spelling.form:
        years = {time.year for time in times}
        if not expected.kind and {2001, 2031} <= years <= set(range(2001, 2032)):
            return replace(text, doubt="its years may be days. Write its dates as YYYY-MM-DD")
        first_year = expected.spelling.first_year if expected.kind else _first_year(years)
        if first_year is None:
            return replace(text, doubt="its years may be in either century. Write all four digits")
        spelling = replace(spelling, first_year=first_year)
    ends = sorted(zip(_times(values, spelling), values, strict=True))
    said = (f"{v!r} read as {str(t).removesuffix(' 00:00:00')}" for t, v in (ends[0], ends[-1]))
    return Field(text.name, "time", spelling, remark=" and ".join(dict.fromkeys(said)))


def _times(values: list[str], spelling: Spelling) -> list[datetime]:
    return [cast(datetime, read_cell(value, "time", spelling)) for value in values]


def _first_year(years: set[int]) -> int | None:
    """The century around some years, which were read as from 1969 to 2068."""
    today, ordered = date.today().year, sorted(years)
    low, high = ordered[0], ordered[-1]
    if high > today + 10:
        # They are one run, which starts after the longest gap and does not end far ahead.
        gaps = pairwise([*ordered, low + 100])
        high, low = max(gaps, key=lambda gap: gap[1] - gap[0])
        low -= 100
        may_be_ahead = today - 10 <= low <= today + 3
        if high - low == 99 or (may_be_ahead and high > today + 20):
            return None
        if high > today + 10 and not may_be_ahead:
            low, high = low - 100, high - 100
    return (low + high) // 2 - 49


def _all_fit(values: Collection[str], spelling: Spelling) -> bool:
    try:
        return all(read_cell(value, "time", spelling) is not None for value in values)
    except ValueError, OverflowError:
        return False
