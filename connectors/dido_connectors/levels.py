"""The levels of ordered categories, which Arrow knows and DuckDB reads as plain text."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from dido_connectors.engine import Engine
from dido_connectors.errors import DidoError
from dido_connectors.scan import path_literal
from dido_connectors.table import Levels

if TYPE_CHECKING:
    import pyarrow as pa


def arrow_levels(table: "pa.Table") -> Levels:
    return _agreed(table.select(_ordered(table.schema)).to_batches())


def parquet_levels(engine: Engine, paths: Sequence[Path]) -> Levels:
    import pyarrow as pa

    metadata = f"parquet_kv_metadata({path_literal(paths[0])})"
    stored = engine.rows(f"SELECT value FROM {metadata} WHERE key = 'ARROW:schema'", "read types")
    try:
        schemas = (pa.ipc.read_schema(pa.py_buffer(b64decode(value))) for (value,) in stored)
        names = [name for schema in schemas for name in _ordered(schema)]
        return _agreed(_first_rows(paths, names)) if names else {}
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DidoError(f"Cannot read the types of {paths[0]}: {error}") from error


def _ordered(schema: "pa.Schema") -> list[str]:
    return [field.name for field in schema if getattr(field.type, "ordered", False)]


def _first_rows(paths: Sequence[Path], names: list[str]) -> Iterator["pa.RecordBatch"]:
    """Each row group has its own dictionary, and any one row brings all of it."""
    from pyarrow.parquet import ParquetFile

    for path in paths:
        with ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            for group in range(file.num_row_groups):
                yield from islice(file.iter_batches(1, [group], names), 1)


def _agreed(batches: Iterable["pa.RecordBatch"]) -> Levels:
    """A column whose parts list different levels has no one order."""
    found = defaultdict(set)
    for batch in batches:
        for name in _ordered(batch.schema):
            found[name].add(tuple(batch[name].dictionary.drop_null().to_pylist()))
    return {name: orders.pop() for name, orders in found.items() if len(orders) == 1}
