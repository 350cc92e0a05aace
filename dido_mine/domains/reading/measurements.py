"""Text that is nearly all numbers or times.

One slip, or a spelling that is not read, would turn a measurement into thousands of categories.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from dido_connectors.errors import listed
from dido_connectors.sniffing import CODE
from dido_connectors.spelling import is_number
from dido_connectors.table import Field

FEW_STRAYS, MANY_VALUES, VERY_MANY_VALUES = 3, 10, 50
NEARLY_ALL = 0.8
LONGEST = 60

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
    strays = [value for value in rows if len(value) > LONGEST or not fits(value)]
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
    return replace(
        field, doubt=doubt + ", read them as missing with --numeric" * (what == "numbers")
    )


def _unread(field: Field, what: str) -> Field:
    doubt = f"its {what}, from {min(field.sample)!r} to {max(field.sample)!r}, fit no one spelling"
    model = "1234.5" if what == "numbers" else "YYYY-MM-DD HH:MM"
    return replace(field, doubt=f"{doubt} that can be read. Write them all as {model}")
