"""What each SQL engine needs in order to read a column as `predict` does.

`Casts` holds the logic of reading text, in DuckDB's words. A dialect here changes the words. Where
an engine would guess, or make a zero of what it cannot read, its SQL fails instead.
"""

import re
from collections.abc import Mapping

import sqlglot
from sqlglot.dialects import DIALECT_MODULE_NAMES

from dido_connectors.casting import Casts
from dido_connectors.errors import DidoError
from dido_connectors.spelling import OFFSETS, WRITTEN, ZONED, Spelling
from dido_mine.rules.dialects.base import Branches, Dialect, PostgresDialect, SparkDialect
from dido_mine.rules.dialects.lenient import MySqlDialect, SqliteDialect
from dido_mine.rules.schema import Column

DIALECTS: dict[str, type[Dialect]] = {
    **{
        dialect.name: dialect
        for dialect in (Dialect, PostgresDialect, SparkDialect, MySqlDialect, SqliteDialect)
    },
    **{"mariadb": MySqlDialect, "databricks": SparkDialect},
}


class UntestedDialect(Dialect):
    """A dialect that no test runs. It takes sqlglot's plain casts, and refuses all else."""

    WITHOUT_NAN = "doris exasol fabric oracle singlestore starrocks teradata tsql"
    UNEQUAL_NAN = "athena bigquery clickhouse dune presto trino"
    """NaN differs from itself in these, so NULLIF lets it through."""
    IGNORING_CASE = "fabric singlestore teradata tsql"
    IN_UTC: Mapping[str, str] = {
        "bigquery": "DATETIME(CAST({0} AS TIMESTAMP), 'UTC')",
        "snowflake": "CAST(CONVERT_TIMEZONE('UTC', CAST({0} AS TIMESTAMP_TZ)) AS TIMESTAMP_NTZ)",
    }
    EXACT = "{0}"

    def __init__(self, name: str) -> None:
        self.name = name
        for template in ("TEXT", "NUMBER", "TIME", "CHARACTER", "WITHOUT_ZEROS"):
            setattr(self, template, self._transpiled(getattr(Dialect, template)))
        if name == "snowflake":
            self.EXACT, self.TIME = "COLLATE({0}, '')", "CAST({0} AS TIMESTAMP_NTZ)"
        self.MOMENT = self.TIME.format("'{0}'")
        self.INFINITY = self.NUMBER.format("'{0}Infinity'")
        self.FINITE = f"NULLIF({self.NUMBER}, {self.NUMBER.format(repr('NaN'))})"
        if name in self.UNEQUAL_NAN.split():
            self.FINITE = f"CASE WHEN {self.NUMBER} = {self.NUMBER} THEN {self.NUMBER} END"
        if name in self.WITHOUT_NAN.split():
            self.FINITE, self.INFINITY = self.NUMBER, MySqlDialect.INFINITY

    def _transpiled(self, template: str) -> str:
        [written] = sqlglot.transpile(template.format("dido_x"), read="duckdb", write=self.name)
        return written.replace("dido_x", "{0}")

    def column(self, stored: str, column: Column) -> str:
        if self.name in self.IGNORING_CASE.split() and column.seen and column.seen.twins:
            raise self.refusal("categories that differ only in letter case", "merged ones")
        if column.kind == "time" and column.spelling.form in ("", ZONED):
            return self._time(stored, column.spelling)
        return super().column(stored, column)

    def tidy_number(self, stored: str, column: Column) -> str:
        return stored if column.is_whole_code else self.FINITE.format(stored)

    def tidy_boolean(self, stored: str, column: Column) -> str:
        return stored

    def number(self, column: str, spelling: Spelling) -> Branches:
        if spelling.form != WRITTEN:
            raise self.refusal(f"numbers written as in {spelling.form}", "plain numbers")
        return super().number(column, spelling)

    def time(self, column: str, spelling: Spelling) -> Branches:
        cell = self.trimmed(column)
        return [(self.is_present(cell), self._time(cell, spelling))]

    def _time(self, value: str, spelling: Spelling) -> str:
        if "%" in spelling.form:
            raise self.refusal(f"dates written as {spelling.form!r}", "ISO dates")
        if spelling.form not in (ZONED, OFFSETS):
            return self.TIME.format(value)
        if self.name not in self.IN_UTC:
            raise self.refusal("times with a zone", "times without one")
        return self.IN_UTC[self.name].format(value)

    def trimmed(self, column: str) -> str:
        return self._transpiled(Casts().trimmed("{0}")).format(column)

    def joined(self, pieces: list[str]) -> str:
        return (
            self._transpiled("{0} || dido_y")
            .replace("dido_y", "{1}")
            .format(pieces[0], self.joined(pieces[1:]) if pieces[2:] else pieces[1])
        )

    def allowed_name(self, name: str) -> str:
        is_strict = self.name == "bigquery"
        return super().allowed_name(re.sub(r"(?a)\W", "_", name) if is_strict else name)


def dialect_named(name: str) -> Dialect:
    if name.lower() in DIALECTS:
        return DIALECTS[name.lower()]()
    if name.lower() not in DIALECT_MODULE_NAMES:
        known = ", ".join(sorted({*DIALECTS, *DIALECT_MODULE_NAMES}))
        raise DidoError(f"There is no SQL dialect {name!r}. Choose one of {known}.")
    return UntestedDialect(name.lower())
