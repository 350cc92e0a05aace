"""Parquet files, read where they lie."""

import os
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import accumulate, islice
from pathlib import Path
from urllib.parse import unquote

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy from pyarrow.dataset import dataset

from dido_connectors.engine import (
    Engine,
    Scan,
    identifier,
    path_literal,
    scan_of,
    sql_string,
    staged,
)
from dido_connectors.errors import DidoError
from dido_connectors.table import Levels
lazy from dido_connectors.memory import ordered_levels, scan_memory

DELTA_LOG = "_delta_log"
TABLE_FORMATS = {DELTA_LOG: "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
"""What marks a folder whose files also hold rows that were deleted or replaced."""
PARTITION_TYPES = {"BIGINT": "-?(0|[1-9][0-9]{0,17})", "DATE": r"\d{4}-\d\d-\d\d"}
PARTITION_TYPES |= {"TIMESTAMP": r"\d{4}-\d\d-\d\d[ T]\d\d:[\d:.]+", "VARCHAR": "(?s).*"}


def scan_parquet(engine: Engine, paths: Sequence[Path], root: Path | None = None) -> Scan:
    """The files as one table. Beneath `root`, a folder named `year=2024` gives a column."""
    if root:
        _refuse_table_formats(paths)
    schema, has_long_decimals = _stored_types(engine, paths[0])
    # DuckDB would read periods as integers, and long decimals as doubles.
    if has_long_decimals or b"pandas.period" in schema:
        return _scan_with_arrow(engine, paths, root or paths[0].parent)
    doing = f"read {os.path.commonpath(paths)}"
    files = f"[{', '.join(map(path_literal, paths))}]"
    # Without can_have_nan, DuckDB trusts statistics that leave NaN out, and miscounts.
    relation = (
        f"read_parquet({files}, can_have_nan = true,"
        f" hive_partitioning = false, union_by_name = {len(paths) > 1})"
    )
    types = engine.describe(f"FROM {relation}", doing)
    names, taken = _true_names(paths[0], list(types)), {name.lower() for name in types}
    found = _partitions(paths, root or paths[0].parent)
    partitions = {name: values for name, values in found.items() if name.lower() not in taken}
    added = "".join(
        f", {v}[file_index::BIGINT + 1] AS {identifier(n)}" for n, v in partitions.items()
    )
    names += partitions
    if {"file_row_number", "file_index"} & taken:
        scan = staged(engine, f"SELECT *{added} FROM {relation}", doing, names)
    else:
        position = "file_row_number"
        if len(paths) > 1:
            counting = f"SELECT file_name, num_rows FROM parquet_file_metadata({files})"
            sizes = dict(engine.rows(counting, doing))
            offsets = [0, *accumulate(sizes[str(path.absolute())] for path in paths)]
            position += f" + ({offsets}::BIGINT[])[file_index::BIGINT + 1]"
        if partitions:
            relation = f"(SELECT *{added}, {position} AS file_row_number FROM {relation})"
            types = engine.describe(f"SELECT * EXCLUDE file_row_number FROM {relation}", doing)
            position = "file_row_number"
        scan = scan_of(relation, types, position, names)
    return replace(scan, levels=partial(_levels, schema, paths))


def _refuse_table_formats(paths: Sequence[Path]) -> None:
    for folder in {parent for path in paths for parent in path.resolve().parents}:
        if form := next((f for mark, f in TABLE_FORMATS.items() if any(folder.glob(mark))), None):
            problem = f"{folder} is a table in the {form} format, whose files keep deleted rows."
            advice = "Save its present rows as plain Parquet, or read it in Spark."
            raise DidoError(
                f"{problem} {'Name that folder itself.' if form == 'Delta' else advice}"
            )


def _scan_with_arrow(engine: Engine, paths: Sequence[Path], root: Path) -> Scan:
    import_module("pandas.core.arrays.arrow.extension_types")  # It teaches Arrow periods.
    rows = dataset(paths, partitioning="hive", partition_base_dir=str(root))
    schemas = [rows.schema, *(file.physical_schema for file in rows.get_fragments())]
    return scan_memory(engine, rows.replace_schema(pa.unify_schemas(schemas)).scanner().to_reader())


def _partitions(paths: Sequence[Path], root: Path) -> dict[str, str]:
    """For each name that folders give a value, the list of each file's. DuckDB's own reading
    would take in the folders above the source too."""
    folders = ((path.parent.relative_to(root).as_posix()) for path in paths)
    given = [dict(re.findall("([^/=]+)=([^/]*)", folder)) for folder in folders]
    lists = {}
    for name in dict.fromkeys(name for each in given for name in each):
        values = [unquote(each.get(name, "NULL")) for each in given]
        known = set(values) - {"NULL", "__HIVE_DEFAULT_PARTITION__"}
        type_ = next(
            t for t, p in PARTITION_TYPES.items() if all(re.fullmatch(p, v) for v in known)
        )
        items = ", ".join(sql_string(value) if value in known else "NULL" for value in values)
        lists[unquote(name)] = f"([{items}]::{type_}[])"
    return lists


def _stored_types(engine: Engine, path: Path) -> tuple[bytes, bool]:
    """The Arrow schema that the writer may have left, and whether a decimal has over 38 digits."""
    file = path_literal(path)
    stored = f"SELECT first(value) FROM parquet_kv_metadata({file}) WHERE key = 'ARROW:schema'"
    is_long = f"SELECT max(precision) > 38 FROM parquet_schema({file})"
    [(schema, has_long)] = engine.rows(f"SELECT ({stored}), ({is_long})", f"read {path}")
    return b64decode((schema or b"") + b"=="), bool(has_long)


def _levels(schema: bytes, paths: Sequence[Path]) -> Levels:
    def first_rows(names: list[str]) -> Iterator[pa.RecordBatch]:
        """Each row group has its own dictionary, and any one row brings all of it."""
        for path in paths:
            with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
                for group in range(file.num_row_groups):
                    yield from islice(file.iter_batches(1, [group], names), 1)

    try:
        fields = pa.ipc.read_schema(pa.py_buffer(schema)) if schema else ()
        names = [field.name for field in fields if getattr(field.type, "ordered", False)]
        return ordered_levels(first_rows(names)) if names else {}
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DidoError(f"Cannot read the types of {paths[0]}: {error}") from error


def _true_names(path: Path, names: list[str]) -> list[str]:
    """Undo DuckDB's renaming of `a, A` to `a, A_1`."""
    folded = {name.lower() for name in names}
    if not any(name.endswith("_1") and name[:-2] in folded for name in folded):
        return names
    written = pq.read_schema(path).names
    return written + names[len(written) :]
