"""Names, values and numbers as text for people. A user's own text always stays mere text."""

import re
from collections.abc import Sequence
from datetime import datetime, time
from math import floor, log10

WIDTH = 80
"""Of text, unless a terminal is wider."""
TERMINAL_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
"""The control characters, except the tab and the line feed."""
KEYWORDS = frozenset({"always", "and", "else", "if", "in", "is", "missing", "not", "or", "then"})
"""Of printed rules."""
_PLAIN_WORDS = re.compile(r"\w[\w.+/%-]*( \w[\w.+/%-]*)*")
_NUMBER = re.compile(r"[\d.]+(e[+-]?\d+)?|inf|nan", re.IGNORECASE)

_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"[+-][\d.]*")
"""A signed number or a bare sign, both common as outcomes."""
LIVE_FORMULA = r"^\s*(=.|[-+@](.*([A-Za-z][\w.]*\(|\|.*!)|[\d.]+[+*^&=]|[A-Z]{1,3}\d+$))"
"""The narrower test for a user's own cells, which change only if they would do something.
`@name`, `-5` and `+49 30 1234` call nothing."""


def printable(text: str) -> str:
    """`text` on one line, with control and invisible characters spelled as escapes."""
    return "".join(
        char if char.isprintable() else char.encode("unicode_escape").decode() for char in text
    )


def quoted(text: str) -> str:
    """Plain words as they are, and anything else in double quotes."""
    plain = _PLAIN_WORDS.fullmatch(text) and not _NUMBER.fullmatch(text)
    if plain and (KEYWORDS | {"true", "false"}).isdisjoint(text.lower().split()):
        return text
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def inert[Cell](cell: Cell) -> Cell | str:
    """`cell`, behind an apostrophe if it starts as a formula does."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell


def value_words(value: str | float | datetime) -> str:
    match value:
        case bool():
            return str(value).lower()
        case str():
            return quoted(value)
        case datetime():
            return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    return str(value).removesuffix(".0")


def percent(rate: float, digits: int = 2) -> str:
    """`rate` in percent, to `digits` digits, or more if it would otherwise pass for 100."""
    value = 100 * rate
    return f"{value:.{max(_decimals(value, digits), _decimals(100 - value, 1))}f}"


def _decimals(value: float, digits: int) -> int:
    """The decimal places that show `digits` significant digits of `value`."""
    rounded = float(f"{value:.{digits}g}")
    return min(max(0, digits - 1 - floor(log10(rounded))), 6) if rounded > 0 else 0


def plural(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def amount(rows: float) -> str:
    """A number of rows, which weights can make fractional."""
    return f"{rows:,.0f}" if rows >= 100 else f"{rows:.3g}"


def rules_named(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"Rules {', '.join(others)} and {last}" if others else f"Rule {last}"


def figure(value: float, reach: float = 0.0) -> str:
    """A mean or a total to three digits, or to more if it is known to within a fine `reach`."""
    size = min(abs(value), 100 * reach) if 0 < reach < abs(value) / 100 else max(abs(value), reach)
    decimals = max(0, 2 - floor(log10(size))) if size else 0
    if decimals > 9 or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:z,.{decimals}f}"
