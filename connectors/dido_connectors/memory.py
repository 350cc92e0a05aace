"""Data that is already in Python: a pandas DataFrame, or anything that speaks Arrow."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dido_connectors.engine import SLOW_OPTIMIZER, Engine, Scan, scan_of, staged
from dido_connectors.errors import DidoError
from dido_connectors.table import Levels

BATCH_ROWS = 122_880
"""DuckDB gives each thread one batch at a time."""


def scan_memory(engine: Engine, data: Any) -> Scan:
    # DuckDB would hand filters to Arrow, which compares NaN in another way.
    engine.connection.execute(f"SET disabled_optimizers = 'filter_pushdown,{SLOW_OPTIMIZER}'")
    if is_pandas(data):
        columns = [arrow_column(series) for _, series in data.items()]
        data = pa.Table.from_arrays(columns, [str(name) for name in data.columns])
    if not hasattr(data, "__arrow_c_stream__"):
        kinds = "a path, a pandas DataFrame or an Arrow table"
        raise DidoError(f"Cannot read a {type(data).__name__}. The source must be {kinds}.")
    stream = pa.RecordBatchReader.from_stream(data)
    if not stream.schema:
        raise DidoError("The table has no columns.")
    scan = _scan_stream(engine, stream, data.num_rows if isinstance(data, pa.Table) else None)
    coded = {field.name for field in stream.schema if pa.types.is_dictionary(field.type)}
    fields = {name: replace(field, coded=name in coded) for name, field in scan.fields.items()}
    if isinstance(data, pa.Table):
        scan = replace(scan, levels=lambda: ordered_levels(data.to_batches()))
    return replace(scan, fields=fields)


def _scan_stream(engine: Engine, stream: pa.RecordBatchReader, n_rows: int | None) -> Scan:
    names, doing = stream.schema.names, "read the data"
    stored = [f"c{place}" for place in range(len(names))]
    schema = pa.schema(
        pa.field(name, _scannable(field.type))
        for name, field in zip(stored, stream.schema, strict=True)
    )
    columns = (list(map(period_starts, batch.columns)) for batch in stream)
    batches = (pa.record_batch(arrays, stored).cast(schema) for arrays in columns)
    if n_rows is None:
        # A stream can be read only once, and may be larger than memory.
        engine.connection.register("data", pa.RecordBatchReader.from_batches(schema, batches))
        return staged(engine, "FROM data", doing, names)
    places = pa.Array.from_buffers(
        pa.int64(), n_rows, [None, pa.py_buffer(np.arange(n_rows, dtype=np.int64))]
    )
    table = pa.Table.from_batches(batches, schema).append_column("place", places)
    table = pa.Table.from_batches(table.to_batches(BATCH_ROWS), table.schema)
    engine.connection.register("data", table)
    types = engine.describe("SELECT * EXCLUDE place FROM data", doing)
    return scan_of("data", types, "place", names)


def _scannable(type_: pa.DataType) -> pa.DataType:
    """DuckDB has no periods, half floats or 256-bit decimals. Text keeps all their digits."""
    if _is_period(type_):
        return pa.timestamp("us")
    if pa.types.is_decimal256(type_):
        return pa.string()
    return pa.float64() if pa.types.is_float16(type_) else type_


def _is_period(type_: pa.DataType) -> bool:
    return getattr(type_, "extension_name", "") == "pandas.period"


def period_starts(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The periods of pandas as the times at which they start, and any other array as it is."""
    if not _is_period(array.type):
        return array
    return pa.array(array.to_pandas().dt.start_time).cast(pa.timestamp("us"), safe=False)


def ordered_levels(batches: Iterable[pa.RecordBatch]) -> Levels:
    """Of the ordered categories, which DuckDB reads as plain text.

    A column whose parts list different levels has no one order.
    """
    found = defaultdict(set)
    for batch in batches:
        for field in (field for field in batch.schema if getattr(field.type, "ordered", False)):
            found[field.name].add(tuple(batch[field.name].dictionary.drop_null().to_pylist()))
    return {name: orders.pop() for name, orders in found.items() if len(orders) == 1}


def is_pandas(data: object) -> bool:
    """Told without importing pandas, which takes half a second."""
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def arrow_column(series: Any) -> pa.Array | pa.ChunkedArray:
    """A pandas column in Arrow, with NaN as null. Values of mixed types become text."""
    import pandas as pd

    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.dtype == "interval":
        series = series.cat.rename_categories(str)  # The bands of `pd.cut` keep their order.
    if series.dtype.kind == "c":
        raise DidoError(f"Complex data not supported, as in column {series.name!r}.")
    try:
        column = pa.array(series.array if series.dtype != object else series, from_pandas=True)
        column = period_starts(column)
        values = getattr(column.type, "value_type", column.type)
        # Intervals are an Arrow extension, which would pass for its storage.
        if not isinstance(values, pa.ExtensionType):
            return column
    except UnicodeError as error:
        raise DidoError(f"Column {series.name!r} holds text that is not valid Unicode.") from error
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    cells = series.to_numpy(object, na_value=None)
    if all(cell is None or isinstance(cell, int | float | np.number) for cell in cells):
        return pa.array(cells.astype(np.float64), from_pandas=True)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
