"""Source code that reads a cell as `predict` does: the twin of `dido_connectors.spelling`."""

from collections.abc import Iterator, Sequence

from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING,
    NUMBER_PATTERNS,
    PADDING,
    WRITTEN,
)
from dido_mine.network.schema import Column

_CELL = """\
def cell(name):
    value = row[name]
    absent = not isinstance(value, str) and str(value) in ("None", "nan", "NaN", "NaT", "<NA>")
    return None if absent else value
"""
_BARE = f"""\
def bare(value):
    if not isinstance(value, str):
        return value
    value = value.strip({PADDING!r})
    marks = {sorted(MISSING)!a}
    return None if value.lower() in marks else value
"""
_READERS = {
    "number": """\
def number(name, pattern=None, point="."):
    import re

    value = bare(cell(name))
    if isinstance(value, str) and pattern:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{name!r} must be a number, not {value!r}")
        value = re.sub(f"[^-+0-9eE{point}]", "", value.replace("\\u2212", "-")).replace(",", ".")
    return None if value is None else float(value)
""",
    "code": """\
def code(name, *spelling):
    from numbers import Integral

    # As floats, long codes would run together.
    return int(row[name]) if isinstance(row[name], Integral) else number(name, *spelling)
""",
    "time": """\
from datetime import datetime, timedelta, timezone

def time(name, written=None):
    value = bare(cell(name))
    if value is None:
        return None
    text = str(value).removesuffix(" UTC")
    if written and isinstance(value, str) and not (text[:4].isdigit() and text[4:8:3] == "--"):
        return datetime.strptime(text, written)
    moment = datetime.fromisoformat(text)
    moment += timedelta(microseconds=int(getattr(value, "nanosecond", 0) >= 500))
    return moment.astimezone(timezone.utc).replace(tzinfo=None) if moment.tzinfo else moment
""",
    "boolean": """\
def boolean(name):
    value = bare(cell(name))
    if value is not None and str(value).lower() not in ("false", "true"):
        raise ValueError(f"{name!r} must be true or false, not {value!r}")
    return None if value is None else str(value).lower() == "true"
""",
    "text": f"""\
def text(name, padded=False, merged=None):
    value = cell(name)
    if value is None:
        return None
    trimmed = str(value).strip({PADDING!r})
    value = (trimmed or None) if padded else str(value)
    return merged.get(trimmed.lower(), value) if merged else value
""",
}


def helpers(columns: Sequence[Column]) -> Iterator[str]:
    """The local functions that `reading` calls for these columns."""
    needed = {name for column in columns for name in (column.kind, _reader(column))}
    if needed:
        yield _CELL
    if needed - {"text"}:
        yield _BARE
    yield from (source for name, source in _READERS.items() if name in needed)


def reading(column: Column) -> str:
    """An expression for the value that conditions test, which is None if it is missing."""
    arguments = [repr(column.name)]
    if column.kind == "number" and column.spelling in (DECIMAL_POINT, DECIMAL_COMMA):
        point = "," if column.spelling == DECIMAL_COMMA else "."
        arguments += [repr(NUMBER_PATTERNS[column.spelling]), repr(point)]
    if column.kind == "time" and "%" in column.spelling:
        arguments.append(repr(column.spelling))
    if column.kind == "text" and column.spelling == WRITTEN:
        arguments.append("padded=True")
    if column.merged:
        arguments.append(f"merged={dict(column.merged)!r}")
    call = f"{_reader(column)}({', '.join(arguments)})"
    places = {level: place for place, level in enumerate(column.levels)}
    return f"{places!r}.get({call})" if places else call


def _reader(column: Column) -> str:
    return "code" if column.kind == "number" and column.nominal else column.kind
