"""The formats that some library reads. Each gives rows in Arrow, for `scan_memory`."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
lazy import pandas as pd
lazy import pyreadstat
lazy from pyarrow.feather import read_table

from dido_connectors.duck import AS_WRITTEN, DuckTable
from dido_connectors.engine import (
    Engine,
    Scan,
    check_names,
    identifier,
    path_literal,
    sql_string,
    staged,
)
from dido_connectors.errors import DidoError, chosen_table, import_extra
from dido_connectors.memory import arrow_column, scan_memory
from dido_connectors.spelling import MISSING_MARKS

MARKS = f"({', '.join(map(sql_string, MISSING_MARKS))})"
"""In SQL: the words that stand for a gap among numbers."""
NO_DATE = "'no date %Y'"
"""A format that no date has."""
NOTES = b"dido_notes"
"""The key of a schema's metadata under which a reader leaves lines for the user."""
QUOTED_NUMBER = "-?(0|[1-9][0-9]{0,14})([.][0-9]+)?"
"""Others, such as 02134, are codes."""
BATCH_CELLS = 500_000


def open_library(
    engine: Engine,
    form: str,
    paths: Sequence[Path],
    table: str | None,
    query: str | None,
    copying: bool,
) -> DuckTable:
    """`table` and `query` are for SQLite alone. `copying` also keeps mixed values as text."""
    if form == "JSON Lines":
        filled = [path for path in paths if path.stat().st_size]
        return DuckTable(engine, _scan_json(engine, filled, copying), tuple(paths))
    with ExitStack() as stack, _explained(form, paths[0]):
        if form == "SQLite":
            rows = _sqlite(stack, paths[0], table, query, copying)
            return DuckTable(engine, scan_memory(engine, rows), tuple(paths))
        readers = [READERS[form](path) for path in paths]
        if any(reader.schema.names != readers[0].schema.names for reader in readers):
            raise DidoError(f"The {form} files have different columns. Narrow the pattern.")
        # One gap is enough to turn a file's integers into doubles.
        schema = pa.unify_schemas([r.schema for r in readers], promote_options="permissive")
        batches = (batch.cast(schema) for reader in readers for batch in reader)
        scan = scan_memory(engine, pa.RecordBatchReader.from_batches(schema, batches))
        notes = (schema.metadata or {}).get(NOTES, b"").decode().splitlines()
        return DuckTable(engine, scan, tuple(paths), tuple(notes))


@contextmanager
def _explained(form: str, path: Path) -> Iterator[None]:
    try:
        yield
    except DidoError, MemoryError:
        raise
    except Exception as error:  # Each library has errors of its own.
        reason = " ".join(str(error).split())[:300].rstrip(".")
        raise DidoError(f"Cannot read {path} in the {form} format: {reason}.") from error


def _scan_json(engine: Engine, paths: Sequence[Path], copying: bool) -> Scan:
    """Types come from every line. Dates stay text here, since DuckDB would guess their order."""
    doing = f"read {paths[0]} as JSON Lines"
    relation = (
        f"read_json([{', '.join(map(path_literal, paths))}], format = 'newline_delimited',"
        " records = true, sample_size = -1, map_inference_threshold = -1, union_by_name = true,"
        f" field_appearance_threshold = 0, dateformat = {NO_DATE}, timestampformat = {NO_DATE},"
        " hive_partitioning = false)"
    )
    types = engine.describe(f"FROM {relation}", doing)
    values = {name: identifier(name) for name in types}
    # These have values of several types, such as numbers and "n/a".
    for name in [name for name in types if types[name] == "JSON"]:
        cell, text = values[name], f"({values[name]} ->> '$')"
        is_word = f"json_type({cell}) = 'VARCHAR' AND lower(trim({text})) NOT IN {MARKS}"
        is_word += f" AND NOT regexp_full_match({text}, '{QUOTED_NUMBER}')"
        is_other = f"{is_word} OR json_type({cell}) IN ('BOOLEAN', 'ARRAY', 'OBJECT')"
        has_words = engine.rows(f"SELECT 1 FROM {relation} WHERE {is_other} LIMIT 1", doing)
        types[name] = "VARCHAR" if has_words else "DOUBLE"
        values[name] = f"TRY_CAST({text} AS {types[name]})"
        if copying:
            types[AS_WRITTEN + name], values[AS_WRITTEN + name] = "VARCHAR", text
    selected = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
    return staged(engine, f"SELECT {selected} FROM {relation}", doing, types=types)


def _arrow(path: Path) -> pa.RecordBatchReader:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"FEA1":
        return read_table(path).to_reader()
    if start != b"ARRO":
        return pa.ipc.open_stream(pa.OSFile(str(path)))
    stored = pa.ipc.open_file(pa.OSFile(str(path)))
    batches = map(stored.get_batch, range(stored.num_record_batches))
    return pa.RecordBatchReader.from_batches(stored.schema, batches)


def _delta(folder: Path) -> pa.RecordBatchReader:
    table = import_extra("deltalake", "delta").DeltaTable(folder)
    files = table.to_pyarrow_dataset()
    # In the order of writing, since the files' names are random.
    added = pa.table(table.get_add_actions()).select(["path", "modification_time"]).to_pylist()
    written = {unquote(file["path"]): file["modification_time"] for file in added}
    parts = sorted(files.get_fragments(), key=lambda part: (written.get(part.path, 0), part.path))
    batches = (batch for part in parts for batch in part.to_batches(schema=files.schema))
    return pa.RecordBatchReader.from_batches(files.schema, batches)


def _statistical(reader: str, path: Path) -> pa.RecordBatchReader:
    """Stata, SPSS or SAS, whose value labels may lie in a catalog beside the file."""
    frame, about = getattr(pyreadstat, reader)(str(path))
    labels = dict(about.variable_value_labels)
    catalogs = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    if reader == "read_sas7bdat" and (catalog := next(filter(Path.is_file, catalogs), None)):
        formats = pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
        labels = {
            n: formats[form] for n, form in about.variable_to_label.items() if form in formats
        }
    columns = {
        name: _labelled(values, labels.get(name, {}), about.variable_measure.get(name) == "ordinal")
        for name, values in frame.items()
    }
    notes = [
        f"{name}: {code:g} has the label {label!r}, but is read as a number like the others."
        for name, cells in columns.items()
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
        for code, label in labels.get(name, {}).items()
        if (frame[name] == code).any()
    ]
    return pa.table(columns, metadata={NOTES: "\n".join(notes)}).to_reader()


def _labelled(values: Any, labels: Mapping[Any, str], is_ordered: bool) -> pa.Array:
    values = values.where(values != "")  # These formats have no other way to leave text out.
    codes = (
        sorted(values.dropna().unique(), key=lambda code: (isinstance(code, str), code))
        if labels
        else []
    )
    # A count of which 0 alone is labelled "none" is still a number.
    if not labels or 2 * len(labels.keys() & set(codes)) < len(codes):
        return arrow_column(values)
    names = {code: labels.get(code) or str(code).removesuffix(".0") for code in codes}
    is_ordered |= not labels.keys() >= set(codes)  # A scale with only some points named.
    kind = pd.CategoricalDtype(list(dict.fromkeys(names.values())), is_ordered)
    return arrow_column(values.map(names).astype(kind))


def _sqlite(
    stack: ExitStack, path: Path, table: str | None, query: str | None, copying: bool
) -> pa.RecordBatchReader:
    address = f"{path.resolve().as_uri()}?mode=ro"
    database = stack.enter_context(
        closing(sqlite3.connect(address, uri=True, check_same_thread=False))
    )
    if query is None:
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
        tables = [name for (name,) in database.execute(listing) if not name.startswith("sqlite_")]
        query = f"SELECT * FROM {identifier(chosen_table(table, tables, path))}"
    query = query.strip().rstrip(";")
    names = [
        column[0] for column in database.execute(f"SELECT * FROM ({query}\n) LIMIT 0").description
    ]
    check_names(names)
    cells = list(map(identifier, names))
    # A word for a gap does not make text of a column of numbers.
    bare = [
        f"CASE WHEN typeof({c}) <> 'text' OR lower(trim({c})) NOT IN {MARKS} THEN {c} END"
        for c in cells
    ]
    kinds = _widest_types(database, bare, query)
    with_words = _widest_types(database, cells, query) if copying else kinds
    database.create_function("all_digits", 1, repr)  # A cast would keep only 15.
    types = {"integer": pa.int64(), "real": pa.float64(), "blob": pa.binary()}
    columns: dict[str, tuple[str, pa.DataType]] = {}
    for name, cell, without, kind, widest in zip(
        names, cells, bare, kinds, with_words, strict=True
    ):
        text = (
            f"CASE typeof({cell}) WHEN 'real' THEN all_digits({cell}) ELSE CAST({cell} AS text) END"
        )
        columns[name] = text, pa.string()
        if kind in types:
            columns[name] = f"CAST({cell if kind == 'blob' else without} AS {kind})", types[kind]
        if kind and kind != widest:
            columns[AS_WRITTEN + name] = text, pa.string()
    schema = pa.schema((name, type_) for name, (_, type_) in columns.items())
    rows = database.execute(f"SELECT {', '.join(v for v, _ in columns.values())} FROM ({query}\n)")
    parts = iter(lambda: rows.fetchmany(BATCH_CELLS // len(names)), [])
    batches = (pa.record_batch(list(zip(*part, strict=True)), schema=schema) for part in parts)
    return pa.RecordBatchReader.from_batches(schema, batches)


def _widest_types(database: sqlite3.Connection, cells: Sequence[str], query: str) -> Any:
    """A column may mix types, whose names sort as integer, real, text. A blob is put last."""
    widest = "replace(max(replace(nullif(typeof({}), 'null'), 'blob', '~')), '~', 'blob')"
    return database.execute(
        f"SELECT {', '.join(map(widest.format, cells))} FROM ({query}\n)"
    ).fetchone()


READERS: dict[str, Callable[[Path], pa.RecordBatchReader]] = {
    "Arrow": _arrow,
    "Delta": _delta,
    "Stata": partial(_statistical, "read_dta"),
    "SPSS": partial(_statistical, "read_sav"),
    "SAS": partial(_statistical, "read_sas7bdat"),
    "SAS transport": partial(_statistical, "read_xport"),
}
