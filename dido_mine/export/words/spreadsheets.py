"""Text that a spreadsheet will not take for a formula."""

import re
from typing import TypeVar

_Cell = TypeVar("_Cell")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"[+-][\d.]*")
"""A signed number or a bare sign, both common as outcomes."""
LIVE_FORMULA = r"^\s*(=.|[-+@](.*([A-Za-z][\w.]*\(|\|.*!)|[\d.]+[+*^&=]|[A-Z]{1,3}\d+$))"
"""The narrower test for a user's own cells, which change only if they would do something.
`@name`, `-5` and `+49 30 1234` call nothing."""


def inert(cell: _Cell) -> _Cell | str:
    """`cell`, behind an apostrophe if it starts as a formula does."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell
