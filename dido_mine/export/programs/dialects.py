"""Conversions that sqlglot carries over word for word, though they mean another thing there.

A column's expression is written for DuckDB, where NaN equals NaN and a failed cast can be NULL.
"""

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from dido_connectors.errors import DidoError
from dido_connectors.spelling import MISSING, PADDING
from dido_mine.export.programs import sqlite

WITHOUT_NAN = {
    *("doris", "exasol", "fabric", "mysql", "oracle"),
    *("singlestore", "sqlite", "starrocks", "teradata", "tsql"),
}
"""Casting 'NaN' fails in these, or gives 0."""
UNEQUAL_NAN = {"athena", "bigquery", "clickhouse", "dune", "presto", "trino"}
"""NaN differs from itself in these, so NULLIF lets it through."""

_Type = exp.DataType.Type
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def dialect_name(name: str) -> str:
    if name.lower() not in DIALECT_MODULE_NAMES:
        known = ", ".join(sorted(DIALECT_MODULE_NAMES))
        raise DidoError(f"There is no SQL dialect {name!r}. Choose one of {known}.")
    return name.lower()


def written_in(dialect: str, query: exp.Expr) -> str:
    """`query`, which this alters, as text that means in `dialect` what it meant in DuckDB."""
    engine = Dialect.get_or_raise(dialect)
    attempt = exp.TryCast(this=exp.column("x"), to=exp.DataType(this=_Type.DOUBLE))
    tried = attempt.sql(engine, unsupported_level=ErrorLevel.IGNORE)
    can_try = tried != exp.cast(exp.column("x"), _Type.DOUBLE).sql(engine)
    if dialect != "duckdb":
        # Innermost first, so that each replacement is built from finished parts.
        for node in reversed(list(query.find_all(exp.Func, exp.AtTimeZone))):
            twin = sqlite.twin(node) if dialect == "sqlite" else node
            node.replace(_portable(twin, dialect, can_try))
    return query.sql(engine, pretty=True, copy=False)


def _portable(node: exp.Expr, dialect: str, can_try: bool) -> exp.Expr:
    match node:
        case exp.Nullif():
            return _nan_guard(node, dialect)
        case exp.TryCast() if not can_try:
            return _guarded_cast(node)
        case exp.StrToTime() if dialect in ("postgres", "snowflake"):
            # sqlglot leaves this code untranslated, and afternoons would be read as mornings.
            node.set("format", exp.convert(node.args["format"].name.replace("%p", "AM")))
        case exp.Coalesce(this=exp.StrToTime()):
            return _guarded_date(node.this, *node.expressions)
        case exp.RegexpReplace() if dialect == "sqlite":
            return _replaced(node.this, dict.fromkeys(node.expression.name[1:-1], ""))
        case exp.RegexpReplace():
            # Other dialects replace every match unasked, or sqlglot asks for them.
            node.set("modifiers", None)
        case exp.Translate() if dialect in ("mysql", "sqlite"):
            old, new = node.args["from_"].name, node.args["to"].name
            return _replaced(node.this, dict(zip(old, new, strict=True)))
        case exp.Trim() if dialect == "mysql":
            # MySQL trims a whole string, not any of its characters.
            ends = exp.Literal.string(f"^[{PADDING}]+|[{PADDING}]+$")
            return exp.RegexpReplace(this=node.this, expression=ends, replacement=exp.convert(""))
        case exp.AtTimeZone() if dialect == "mysql":
            return node.this
    return node


def _replaced(text: exp.Expr, replacements: dict[str, str]) -> exp.Expr:
    for old, new in replacements.items():
        text = exp.Replace(this=text, expression=exp.convert(old), replacement=exp.convert(new))
    return text


def _guarded_date(parsed: exp.StrToTime, iso: exp.Expr) -> exp.Expr:
    """Most engines fail on text that is not in the format, where DuckDB gives NULL."""
    text = parsed.this
    parsed.set("safe", None)
    return (
        exp.case()
        .when(text.like("____-__-__%"), iso)
        .when(_is_present(text), exp.cast(parsed, _Type.TIMESTAMP))
    )


def _is_present(text: exp.Expr) -> exp.Expr:
    return exp.not_(exp.Lower(this=text.copy()).isin(*sorted(MISSING)))


def _nan_guard(node: exp.Nullif, dialect: str) -> exp.Expr:
    if isinstance(node.expression, exp.Cast) and node.expression.name == "NaN":
        if dialect in WITHOUT_NAN:
            return node.this
        if dialect in UNEQUAL_NAN:
            return exp.case().when(node.this.eq(node.this), node.this)
    return node


def _guarded_cast(node: exp.TryCast) -> exp.Expr:
    """Without TRY_CAST, a mark of a missing value would fail the query or be read as 0."""
    text = exp.cast(node.this, _Type.TEXT)
    if node.is_type(_Type.BOOLEAN):
        ifs = [exp.If(this=exp.convert(word), true=exp.convert(v)) for word, v in _BOOLEANS.items()]
        return exp.Case(this=exp.Lower(this=text), ifs=ifs)
    return exp.case().when(_is_present(text), exp.Cast(**node.args))
