"""What each SQL engine needs in order to read a column as `predict` does.

`Casts` holds the logic of reading text, in DuckDB's words. A dialect here changes the words. Where
an engine would guess, or make a zero of what it cannot read, its SQL fails instead.
"""

from sqlglot.dialects import DIALECT_MODULE_NAMES

from dido_connectors.errors import DidoError
from dido_mine.rules.dialects.base import Dialect
from dido_mine.rules.dialects.lenient import MySqlDialect, SqliteDialect
from dido_mine.rules.dialects.strict import PostgresDialect, SparkDialect
from dido_mine.rules.dialects.untested import UntestedDialect

DIALECTS: dict[str, type[Dialect]] = {
    **{
        dialect.name: dialect
        for dialect in (Dialect, PostgresDialect, SparkDialect, MySqlDialect, SqliteDialect)
    },
    **{"mariadb": MySqlDialect, "databricks": SparkDialect},
}


def dialect_named(name: str) -> Dialect:
    if name.lower() in DIALECTS:
        return DIALECTS[name.lower()]()
    if name.lower() not in DIALECT_MODULE_NAMES:
        known = ", ".join(sorted({*DIALECTS, *DIALECT_MODULE_NAMES}))
        raise DidoError(f"There is no SQL dialect {name!r}. Choose one of {known}.")
    return UntestedDialect(name.lower())
