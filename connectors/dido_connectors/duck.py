"""A table whose rows DuckDB scans, and the scan of a DuckDB file, which is opened read-only."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp
lazy import pyarrow as pa

from dido_connectors.casting import typed
from dido_connectors.engine import (
    Engine,
    EngineError,
    Scan,
    explained,
    identifier,
    scan_of,
    sql,
    sql_string,
    staged,
)
from dido_connectors.errors import DidoError, chosen_table, option
from dido_connectors.table import Field, Levels, Table

AS_WRITTEN = "dido as written: "
"""Before a column's name, it names the same column as text, for copying what a type would lose."""


@dataclass
class DuckTable(Table):
    engine: Engine
    scan: Scan
    paths: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    queried: tuple[Field, ...] = ()
    condition: str = "true"
    """The user's choice of rows. It leaves their positions as they are in the whole source."""
    plain_csv: Path | None = None
    """The one file that holds just a header and the rows, in UTF-8 and with commas."""
    is_workbook = False
    dialect, SUM = "duckdb", "fsum"

    def __post_init__(self) -> None:
        fields = self.scan.fields.items()
        self.fields = {name: field for name, field in fields if not name.startswith(AS_WRITTEN)}

    def row_hash(self, salt: int, columns: Sequence[str] = ()) -> exp.Expr:
        def value(name: str) -> exp.Expr:
            is_number = self.fields[name].kind == "number"
            # One format's integers are another's doubles.
            return exp.cast(self.value(name), "DOUBLE") if is_number else self.value(name)

        content = exp.Anonymous(this="hash", expressions=list(map(value, columns)))
        # Samples by hash(position, salt) would not be independent, as these are.
        identity = content if columns else self.position
        salted = exp.BitwiseXor(this=identity, expression=exp.Literal.number(salt))
        hashed = exp.cast(exp.Anonymous(this="hash", expressions=[salted]), "DOUBLE")
        return hashed * exp.Literal.number(2.0**-64)

    def value(self, name: str) -> exp.Expr:
        return typed(self.scan.column(name), self.fields[name])

    def levels(self) -> Levels:
        return self.scan.levels()

    def sql(self, value: exp.Expr) -> str:
        return sql(value)

    def aggregate(self, values: Sequence[exp.Expr], n_keys: int, limit: int | None) -> list[Any]:
        query = f"SELECT {', '.join(map(sql, values))} FROM {self.rows}"
        if places := ", ".join(map(str, range(1, n_keys + 1))):
            query += f" GROUP BY {places} ORDER BY {places}"
        return self.engine.rows(f"{query} LIMIT {'ALL' if limit is None else limit}", self._reading)

    def draw(
        self,
        columns: Mapping[str, exp.Expr],
        where: exp.Expr | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        # DuckDB keeps the order of a plain scan, so nothing needs sorting.
        query = f"SELECT {', '.join(map(sql, columns.values())) or 'NULL'} FROM {self.rows}"
        if where is not None:
            query += f" WHERE {sql(where)}"
        if limit is not None:
            query += f" LIMIT {limit:d}"
        drawn = self.engine.arrow(query, self._reading)
        return drawn.rename_columns(list(columns)) if columns else drawn.select([])

    def as_given(self) -> tuple[str, dict[str, str]]:
        """The rows to copy from, and the expression of each column's unchanged value."""
        aliases = self.scan.aliases
        given = {name: aliases.get(AS_WRITTEN + name, aliases[name]) for name in self.fields}
        return self.rows, {name: identifier(alias) for name, alias in given.items()}

    @property
    def rows(self) -> str:
        return f"(SELECT * FROM ({self.scan.query}) WHERE {self.condition})"

    @property
    def _reading(self) -> str:
        return f"read {self.paths[0] if len(self.paths) == 1 else 'the table'}"


def scan_database(engine: Engine, path: Path, table: str | None, query: str | None) -> Scan:
    _attach(engine, path)
    if query is not None:
        return scan_query(engine, query)
    doing = f"read {path}"
    relation, is_view = _find_relation(engine, path, table)
    types = engine.describe(f"FROM {relation}", doing)
    # A copy in Parquet has no collation, and so compares text exactly, as rules do.
    defined = "SELECT bool_or(contains(sql, ' COLLATE ')) FROM duckdb_tables()"
    [(has_collation,)] = engine.rows(defined, doing)
    if not (is_view or has_collation) and "rowid" not in map(str.lower, types):
        # Deleted rows leave gaps among the row ids.
        [(gapless,)] = engine.rows(f"SELECT max(rowid) + 1 = count(*) FROM {relation}", doing)
        if gapless:
            return scan_of(relation, types, "rowid", list(types))
    return staged(engine, f"FROM {relation}", doing)


def scan_query(engine: Engine, query: str) -> Scan:
    with explained(f"run {option('query')}"):
        statements = engine.connection.extract_statements(query)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise DidoError(f"{option('query')} must be one SELECT statement.")
    return staged(engine, statements[0].query.strip().rstrip(";"), f"run {option('query')}")


def _attach(engine: Engine, path: Path) -> None:
    try:
        attach = f"ATTACH {sql_string(path.absolute())} AS dido_source (TYPE duckdb, READ_ONLY)"
        engine.rows(f"{attach}; USE dido_source", f"open {path}")
    except EngineError as error:
        if "Conflicting lock" in str(error) or "file handle conflict" in str(error):
            advice = "Close that connection, or read a copy of the file."
            raise DidoError(f"{path} is locked: it is open for writing. {advice}") from error
        raise


def _find_relation(engine: Engine, path: Path, table: str | None) -> tuple[str, bool]:
    catalogue = """
        SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables
        WHERE table_catalog = 'dido_source' ORDER BY ALL
    """
    relations = {
        name if schema == "main" else f"{schema}.{name}": (
            f"{identifier(schema)}.{identifier(name)}",
            view,
        )
        for schema, name, view in engine.rows(catalogue, f"read {path}")
    }
    return relations[chosen_table(table and table.removeprefix("main."), relations, path)]
