"""A table, view or query of a DuckDB file, which is only ever opened read-only."""

from pathlib import Path

import duckdb

from dido_connectors.engine import Engine, EngineError, explained, literal, quoted
from dido_connectors.errors import DidoError, find_name, listed, option
from dido_connectors.scan import Scan, scan_of, staged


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
        attach = f"ATTACH {literal(path.absolute())} AS dido_source (TYPE duckdb, READ_ONLY)"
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
        name if schema == "main" else f"{schema}.{name}": (f"{quoted(schema)}.{quoted(name)}", view)
        for schema, name, view in engine.rows(catalogue, f"read {path}")
    }
    if table is not None:
        return relations[find_name(table.removeprefix("main."), relations, "table")]
    if len(relations) != 1:
        raise DidoError(f"Give a {option('table')} of {path}. It has {listed(relations)}.")
    return next(iter(relations.values()))
