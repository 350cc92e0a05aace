"""Text that a spreadsheet will not take for a formula."""

import re
from typing import TypeVar

_Cell = TypeVar("_Cell")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"[+-][\d.]*")
"""A signed number or a bare sign, both common as outcomes."""


def inert(cell: _Cell) -> _Cell | str:
    """`cell`, behind an apostrophe if it starts as a formula does."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell
