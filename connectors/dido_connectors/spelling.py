"""How a source writes its values, and how to read one cell of text.

The patterns here are the one definition of what a cell may look like: `casting` puts them in
SQL, and the Python export copies `read_cell`. So this module needs only the standard library,
and its patterns keep to the syntax that every engine knows.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Literal

type Kind = Literal["number", "time", "text", "boolean"]
type Value = float | datetime | bool | str

WHOLE = "whole"
"""Integers, which hold no NaN and so need no conversion."""
ZONED = "zoned"
"""A type of times with a time zone."""
OFFSETS = "with offsets"
"""ISO times in text, of which some end in an offset from UTC."""
OTHER_TYPE = "other type"
"""Text in a type of its own, such as an enumeration or a time of day."""
WRITTEN = "written"
"""Text that an SQL cast reads, but for padding and marks of a missing value."""
DECIMAL_POINT = "1,234.5"
DECIMAL_COMMA = "1.234,5"
"""Numbers as people write them, perhaps with thousands apart, a currency or brackets."""


PADDING = " \t\xa0"
MISSING_MARKS = (
    *("", "?", "-", "--", ".", "\u2013", "\u2014", "na", "n/a", "n.a.", "nan", "nat", "null"),
    *("\\n", "-nan", "<na>", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!"),
    "#name?",
)
"""What stands for a missing value among numbers or dates, in lower case. Never among words."""
NA = "NA"
"""Among words, it may be a category or the way that R writes a gap."""
CURRENCIES = "$€£¥₹₩₽₺₪₫₴₦₱฿"
SPACES = " \xa0\u202f'\u2019"
NEGATIVES = "\u2212("
PLAIN_NUMBER = "[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?|inf|infinity)"
ISO_TIME = "[0-9]{4}-[0-9]{2}-[0-9]{2}([ t][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?)?"
OFFSET = " ?(z|utc|[-+][0-9]{2}(:?[0-9]{2})?)"
TIME_CODES = {"Y": "[0-9]{4}", "y": "[0-9]{2}", "f": "[0-9]{1,6}", "p": "[ap]m"}
TIME_CODES |= {"b": "[a-z]{3}", "B": "[a-z]{3,9}"} | dict.fromkeys("mdHIMS", "[0-9]{1,2}")


@dataclass(frozen=True)
class Spelling:
    form: str = ""
    """One of the names above, a `strptime` format, or nothing if a plain cast reads the column."""
    percent: Literal["hundredths", "points"] | None = None
    """Whether 40% is 0.4, 40, or not a value of this column."""
    largest_bare: float | None = None
    """Among percentages, beyond this a number without the sign is more likely 40 for 40%."""
    first_year: int = 1969
    """Of the hundred years that two digits can name."""
    strays: bool = False
    """Whether any word among these numbers is a missing value."""

    @property
    def has_percent_signs(self) -> bool:
        """Plain numbers may also be percentages, as a workbook's are, but have no sign."""
        return bool(self.percent) and self.form in (DECIMAL_POINT, DECIMAL_COMMA)


@cache
def pattern(kind: Kind, form: str, percent: str | None = None) -> str:
    """What a value looks like, in lower case and without its padding."""
    if kind == "boolean":
        return "true|false"
    if kind == "time":
        if "%" not in form:
            return f"{ISO_TIME}|{ISO_TIME.removesuffix('?')}{OFFSET}"
        return re.sub("%(.)", lambda code: TIME_CODES[code[1]], form.replace(".", "[.]"))
    if form not in (DECIMAL_POINT, DECIMAL_COMMA):
        return PLAIN_NUMBER
    thousands, point = form[1], form[5]
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{2}})*([{thousands}{SPACES}][0-9]{{3}})+"
    digits = f"(({whole})([{point}][0-9]*)?|[{point}][0-9]+|inf|infinity)"
    unit = f"[ \xa0]?[{CURRENCIES}{'%' * (percent == 'points')}][ \xa0]?"
    end = f"e[-+]?[0-9]+|{unit}" + "|[ \xa0]?%" * (percent == "hundredths")
    return f'(=")?({unit})?[-+{NEGATIVES}]?({unit})?{digits}({end})?[)"]?'


@cache
def replacements(form: str, percent: str | None) -> dict[str, str]:
    """What to put for each character that keeps a written number from being a plain one."""
    changes = dict.fromkeys(f'{form[1]}{SPACES}{CURRENCIES}=")%', "")
    changes |= dict.fromkeys(NEGATIVES, "-") | {form[5]: "."}
    # Dividing by 100 would not give the same double as the fraction in a workbook.
    return changes | ({"%": "e-2"} if percent == "hundredths" else {})


def read_cell(cell: str, kind: Kind, spelling: Spelling) -> Value | None:
    """The value of a cell, or None if it is missing. A misfit raises `ValueError`."""
    bare = cell.strip(PADDING)
    if kind == "text":
        return (bare or None) if spelling.form == WRITTEN else cell
    if (bare := bare.lower()) in MISSING_MARKS:
        return None
    if kind == "boolean":
        return bool(["false", "true"].index(bare))
    return _read_number(bare, spelling) if kind == "number" else _read_time(bare, spelling)


def is_number(cell: str) -> bool:
    forms = (DECIMAL_POINT, DECIMAL_COMMA)
    return any(re.fullmatch(pattern("number", f, "hundredths"), cell.lower()) for f in forms)


def is_too_large(bare: float, spelling: Spelling) -> bool:
    return spelling.largest_bare is not None and abs(bare) > spelling.largest_bare


def _read_number(cell: str, spelling: Spelling) -> float | None:
    form = spelling.form
    if form == WHOLE and re.fullmatch("-?[0-9]+", cell):
        return int(cell)  # As floats, long codes would run together.
    if form != DECIMAL_COMMA and "," not in cell:
        form = DECIMAL_POINT  # Without a comma, a currency or a percent sign is in no doubt.
    if re.fullmatch(pattern("number", form, spelling.percent), cell):
        number = float(cell.translate(str.maketrans(replacements(form, spelling.percent))))
        if "%" in cell or not is_too_large(number, spelling):
            return number
    if spelling.strays and not is_number(cell):
        return None
    raise ValueError(cell)


def _read_time(cell: str, spelling: Spelling) -> datetime:
    if re.fullmatch(pattern("time", ""), cell):
        time = datetime.fromisoformat(re.sub(" (?=[-+z])", "", cell.replace("utc", "z")).upper())
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    if not re.fullmatch(pattern("time", spelling.form), cell):
        raise ValueError(cell)
    time, first = datetime.strptime(cell, spelling.form), spelling.first_year
    return time.replace(first + (time.year - first) % 100) if "%y" in spelling.form else time


def natural_order(text: str) -> tuple[list[str | Decimal], str]:
    """A sort key that puts part-2 before part-10."""
    pieces = re.split("([0-9]+)", text)
    return [Decimal(piece) if place % 2 else piece for place, piece in enumerate(pieces)], text
