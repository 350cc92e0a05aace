"""How the exported Python reads a row: the twin of `frame_cases`, one value at a time."""

import numbers
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from dido_connectors.spelling import Kind, Spelling, is_too_large, read_cell
from dido_mine.rules.schema import category


def read(row: Any, name: str, kind: Kind, spelling: Spelling, known: Any = None) -> Any:
    """A column's value, or None if it is missing. `known` is what a column of categories adds."""
    cell = getattr(row[name], "start_time", row[name])
    if not isinstance(cell, str) and str(cell) in ("None", "nan", "NaN", "NaT", "<NA>"):
        return None
    held = kind_of(cell)
    try:
        if held == "text":
            cell = read_cell(str(cell), kind, spelling)
        elif held != kind and (kind != "text" or held not in ("number", "boolean")):
            raise ValueError(cell)
        elif kind == "number":
            if is_too_large(cell, spelling):
                raise ValueError(cell)
            # As floats, long codes would run together.
            return int(cell) if known and isinstance(cell, numbers.Integral) else float(cell)
        elif kind != "text":
            return read_cell(str(cell), kind, spelling)
        return category(cell, *known) if kind == "text" and cell is not None else cell
    except ValueError:
        raise ValueError(f"Cannot read {row[name]!r} as the {kind} in {name!r}.") from None


def kind_of(cell: Any) -> Kind | None:
    if type(cell).__name__.startswith("bool"):
        return "boolean"
    if isinstance(cell, date) or type(cell).__name__ == "datetime64":
        return "time"
    if isinstance(cell, bytes | list | dict | timedelta):
        return None
    return "number" if isinstance(cell, numbers.Real | Decimal) else "text"
