"""Opens any source as a `Table`."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import duckdb
import sqlglot

from dido_connectors.duck import DuckTable, scan_database, scan_query
from dido_connectors.engine import Engine, explained, identifier, start_engine
from dido_connectors.errors import DidoError, import_extra, option
from dido_connectors.formats import PACKED, first_bytes, format_of, is_stream, saved, unpacked
from dido_connectors.parquet import DELTA_LOG, scan_parquet
from dido_connectors.remote.addresses import engine_of
from dido_connectors.spelling import natural_order
from dido_connectors.table import Reading, Table
lazy from dido_connectors.libraries import open_library
lazy from dido_connectors.memory import scan_memory
lazy from dido_connectors.remote.table import RemoteTable
lazy from dido_connectors.text.table import open_text, open_workbooks

PARQUET_SUFFIXES = (".parquet", ".pq")
DATABASES = ("DuckDB", "SQLite")
"""These have tables, and run a query themselves."""
MAX_PACKINGS = 3
RANDOMNESS = re.compile(
    r"(?i)\b(\w*rand(om\w*|n)?|\w*uuid(v\d)?|nextval)(?=\s*\()|using\s+sample|tablesample"
)


@contextmanager
def open_table(
    source: Any,
    *,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    key: Sequence[str] = (),
    **reading: Any,
) -> Iterator[Table]:
    """Open a path, a pattern of paths, pandas, Arrow or Spark data, or a server's address.

    `table` names a table or a view, a sheet, or a file in a zip archive. `query` selects from the
    tables of a database; any other source is its table `cases`. `where` is an SQL condition.
    `key` names the columns that tell a server's rows apart. The rest are the fields of `Reading`.
    """
    how = Reading(**reading)
    if table is not None and query is not None:
        raise DidoError(f"Give either {option('table')} or {option('query')}, not both.")
    refuse_randomness(where or "", "where")
    if remote := engine_of(source):
        is_named = table is not None or query is not None
        if isinstance(source, str) and not is_named:
            raise DidoError(f"Name the server's {option('table')} or {option('query')} to read.")
        if is_named and not isinstance(source, str):
            raise DidoError("A DataFrame is already a table. Leave out the table and the query.")
        with import_extra(f"dido_connectors.remote.{remote}", remote).connect(
            source, table, query, where
        ) as server:
            if not how.copying:
                yield RemoteTable(server, key)
                return
            # Every row must travel anyway, so the local engine does the rest.
            with start_engine() as local:
                yield DuckTable(local, scan_memory(local, server.stream()))
        return
    if key:
        raise DidoError(f"{option('key')} is for PostgreSQL and Spark. Leave it out.")
    with start_engine() as engine:
        if query is not None or where is not None:
            how = replace(how, only_expected=False)
        opened = _open(engine, source, table, query, how)
        if where is not None:
            opened.condition, opened.plain_csv = _condition(where), None
            engine.describe(f"FROM {opened.rows}", f"use {option('where')}")
        yield opened


def _open(
    engine: Engine, source: Any, table: str | None, query: str | None, how: Reading
) -> DuckTable:
    originals: tuple[Path, ...] = ()
    paths: tuple[Path, ...]
    try:
        if is_stream(source):
            paths, root = (saved(engine, source),), None
        elif isinstance(source, str | os.PathLike):
            paths, root = (originals := find_files(source)), _root(source)
        else:
            paths, root = (), None
        if root and (root / DELTA_LOG).is_dir() and Path(source).expanduser() == root:
            form, paths = "Delta", (root,)
        else:
            form = format_of(paths[0]) if paths else "data in memory"
        for _ in range(MAX_PACKINGS):
            if form in PACKED:
                copies = [unpacked(engine, path, form, table) for path in paths]
                paths, table, root = tuple(path for path, _ in copies), copies[0][1], None
                form = format_of(paths[0])
        opened = _read(engine, form, paths or source, root, table, query, how)
    except OSError as error:
        raise DidoError(f"Cannot read {source}: {error.strerror or error}.") from error
    except DidoError as error:
        # A temporary copy goes by its own name.
        error.args = (engine.without_scratch(str(error)),)
        raise
    opened.paths = originals or opened.paths
    return opened if form in DATABASES else _queried(engine, opened, query)


def _read(
    engine: Engine,
    form: str,
    source: Any,
    root: Path | None,
    table: str | None,
    query: str | None,
    how: Reading,
) -> DuckTable:
    """`source` is data in memory, or else paths. Each reader is imported only if it is needed."""
    if table is not None and form not in (*DATABASES, "Excel"):
        kinds = "the path of a database, a workbook or a zip file"
        raise DidoError(f"{option('table')} goes with {kinds}. Give one, or leave it out.")
    if form in DATABASES and source[1:]:
        raise DidoError(f"The pattern matches several {form} files. Name one of them.")
    if form in PACKED:
        raise DidoError(f"{source[0]} is packed many times over. Unpack it first.")
    if form == "DuckDB":
        return DuckTable(engine, scan_database(engine, source[0], table, query), source)
    if form == "Parquet":
        return DuckTable(engine, scan_parquet(engine, source, root), source)
    if form in ("text", "Excel"):
        is_text = form == "text"
        return (
            open_text(engine, source, how)
            if is_text
            else open_workbooks(engine, source, how, table)
        )
    if form == "data in memory":
        return DuckTable(engine, scan_memory(engine, source))
    return open_library(engine, form, source, table, query, how.copying)


def _queried(engine: Engine, opened: DuckTable, query: str | None) -> DuckTable:
    if query is None:
        return opened
    columns = ", ".join(identifier(opened.scan.aliases[name]) for name in opened.fields)
    cases = f"SELECT {columns} FROM {opened.rows}"
    engine.rows(f"CREATE VIEW cases AS {cases}", f"run {option('query')}")
    queried = tuple(opened.fields.values()) if opened.is_text else ()
    return DuckTable(engine, scan_query(engine, query), opened.paths, opened.notes, queried)


def find_files(source: str | os.PathLike[str]) -> tuple[Path, ...]:
    """The files that a path, a folder or a pattern stands for, found without reading any."""
    if engine_of(source) or is_stream(source):
        return ()
    if "://" in os.fspath(source):
        raise DidoError(
            "Only local files, postgresql:// and sc:// can be read. Download the data first."
        )
    path = Path(source).expanduser()
    if path.is_file():
        return (path,)
    if path.is_dir():
        found = [file for file in path.rglob("*") if file.suffix.lower() in (*PARQUET_SUFFIXES, "")]
        missing = f"There are no Parquet files in {path}. Name a file, or a pattern such as *.csv."
    elif path.exists():
        raise DidoError(f"Cannot read {path}: it is not an ordinary file. Save the data first.")
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        missing = f"There is no file {path}."
    # Spark and others leave markers and checksums, such as _SUCCESS, among their files.
    root, marker = _root(path), r"\..*|_[^=]*" if path.is_dir() else r"_[^=.]*"
    files = [
        file
        for file in filter(Path.is_file, found)
        if not any(re.fullmatch(marker, part) for part in file.relative_to(root or "").parts)
        and (file.suffix or not path.is_dir() or first_bytes(file).startswith(b"PAR1"))
    ]
    if not files:
        raise DidoError(missing)
    return tuple(sorted(files, key=lambda file: natural_order(str(file))))


def _root(source: str | os.PathLike[str]) -> Path | None:
    """The folder that a source names, or in which its pattern starts. One file has none."""
    path = Path(source).expanduser()
    if path.exists():
        return path if path.is_dir() else None
    return Path(*takewhile(lambda part: part == glob.escape(part), path.parts))


def refuse_randomness(condition: str, name: str) -> None:
    """Each pass evaluates a condition again, so it must choose the same rows each time."""
    if found := RANDOMNESS.search(re.sub("'[^']*'|\"[^\"]*\"", "", condition)):
        advice = "For a lasting sample, test a hash or the last digit of a column."
        problem = f"{option(name)} must choose the same rows each time"
        raise DidoError(f"{problem}, so it cannot use {found[0]}. {advice}")


def _condition(where: str) -> str:
    """The user's condition, once it is known to be one expression and nothing more."""
    try:
        sqlglot.parse_one(where, dialect="duckdb", into=sqlglot.exp.Condition)
    except sqlglot.errors.SqlglotError as error:
        advice = "Write it as in SQL, such as: age > 30 AND region = 'north'"
        raise DidoError(f"{option('where', where)} is not a condition. {advice}") from error
    with explained(f"use {option('where')}"):
        return f"({duckdb.SQLExpression(where)})"
