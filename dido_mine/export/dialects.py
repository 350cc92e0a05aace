"""Conversions that sqlglot carries over word for word, though they mean another thing there.

A column's expression is written for DuckDB, where NaN equals NaN and a failed cast can be NULL.
"""

from sqlglot import Dialect, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from dido_connectors.errors import DidoError
from dido_connectors.spelling import MISSING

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
    can_try = attempt.sql(engine) != exp.cast(exp.column("x"), _Type.DOUBLE).sql(engine)
    # Innermost first, so that each replacement is built from finished parts.
    for node in reversed(list(query.find_all(exp.Nullif, exp.Cast, exp.AtTimeZone))):
        if isinstance(node, exp.Nullif):
            node.replace(_nan_guard(node, dialect))
        elif dialect == "sqlite" and (twin := _sqlite_twin(node)):
            node.replace(twin)
        elif isinstance(node, exp.TryCast) and not can_try:
            node.replace(_guarded_cast(node))
    return query.sql(engine, pretty=True)


def _nan_guard(node: exp.Nullif, dialect: str) -> exp.Expr:
    if isinstance(node.expression, exp.Cast) and node.expression.name == "NaN":
        if dialect in WITHOUT_NAN:
            return node.this
        if dialect in UNEQUAL_NAN:
            return exp.case().when(node.this.eq(node.this), node.this)
    return node


def _sqlite_twin(node: exp.Expr) -> exp.Expr | None:
    """SQLite casts text to its leading digits: a date to its year, and 'Infinity' to 0."""
    if not isinstance(node, exp.Cast):
        # JULIANDAY has already taken the time in UTC.
        return node.this
    if node.is_type(_Type.TIMESTAMP, _Type.TIMESTAMPTZ):
        return exp.Anonymous(this="JULIANDAY", expressions=[node.this])
    if node.this.is_string and node.name.endswith("Infinity"):
        return exp.Literal(this=node.name.replace("Infinity", "9e999"), is_string=False)
    return None


def _guarded_cast(node: exp.TryCast) -> exp.Expr:
    """Without TRY_CAST, a mark of a missing value would fail the query or be read as 0."""
    text = exp.Lower(this=exp.cast(node.this, _Type.TEXT))
    if node.is_type(_Type.BOOLEAN):
        ifs = [exp.If(this=exp.convert(word), true=exp.convert(v)) for word, v in _BOOLEANS.items()]
        return exp.Case(this=text, ifs=ifs)
    return exp.case().when(exp.not_(text.isin(*sorted(MISSING))), exp.Cast(**node.args))
