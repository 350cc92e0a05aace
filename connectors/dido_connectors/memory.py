"""Data that is already in Python: a pandas DataFrame, or anything that speaks Arrow."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from dido_connectors.engine import SLOW_OPTIMIZER, Engine, Scan, scan_of, staged
from dido_connectors.errors import DidoError
from dido_connectors.table import Levels

BATCH_ROWS = 122_880
"""DuckDB gives each thread one batch at a time."""


def scan_memory(engine: Engine, data: Any) -> Scan:
    # DuckDB would hand filters to Arrow, which compares NaN in another way.
    engine.connection.execute(f"SET disabled_optimizers = 'filter_pushdown,{SLOW_OPTIMIZER}'")
    if is_pandas(data := as_frame(data)):
        columns = [arrow_column(series) for _, series in data.items()]
        data = pa.Table.from_arrays(columns, [str(name) for name in data.columns])
    stream = pa.RecordBatchReader.from_stream(data)
    if not stream.schema:
        raise DidoError("The table has no columns.")
    orders: dict[str, set[tuple[Any, ...]]] = defaultdict(set)
    noted = pa.RecordBatchReader.from_batches(stream.schema, _noting_orders(stream, orders))
    scan = _scan_stream(engine, noted, data.num_rows if isinstance(data, pa.Table) else None)
    coded = {field.name for field in stream.schema if pa.types.is_dictionary(field.type)}
    fields = {name: replace(field, coded=name in coded) for name, field in scan.fields.items()}
    return replace(scan, fields=fields, levels=lambda: _agreed(orders))


def as_frame(data: Any) -> Any:
    """A pandas DataFrame or something that speaks Arrow, from whatever holds rows in Python."""
    if is_pandas(data):
        return data
    if type(data).__name__ == "LazyFrame":
        return data.collect()
    is_series = "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].Series)
    if hasattr(data, "__arrow_c_stream__") and not is_series:
        return data
    if type(data).__name__ == "Bunch" and "data" in data:
        raise DidoError("Load scikit-learn's data with as_frame=True, and give its `frame`.")
    data = data.to_dict() if is_series else data
    try:
        if isinstance(data, Mapping):
            has_columns = data and all(map(pd.api.types.is_list_like, data.values()))
            return pd.DataFrame(data if has_columns else [data])
        if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            return pd.DataFrame(list(data))
    except ValueError as error:
        raise DidoError(f"Cannot make a table of that mapping: {error}.") from error
    kinds = "a path, a DataFrame, an Arrow table, a dict or a list of dicts"
    if hasattr(data, "cursor"):
        kinds = "the path or the address of the database, with a table or a query"
    raise DidoError(f"Cannot read a {type(data).__name__}. Give {kinds}.")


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
    orders: dict[str, set[tuple[Any, ...]]] = defaultdict(set)
    deque(_noting_orders(batches, orders), maxlen=0)
    return _agreed(orders)


def _noting_orders(
    batches: Iterable[pa.RecordBatch], orders: Mapping[str, set[tuple[Any, ...]]]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for field in (field for field in batch.schema if getattr(field.type, "ordered", False)):
            orders[field.name].add(tuple(batch[field.name].dictionary.drop_null().to_pylist()))
        yield batch


def _agreed(orders: Mapping[str, set[tuple[Any, ...]]]) -> Levels:
    return {name: next(iter(found)) for name, found in orders.items() if len(found) == 1}


def is_pandas(data: object) -> bool:
    """Told without importing pandas, which takes half a second."""
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def arrow_column(series: Any) -> pa.Array | pa.ChunkedArray:
    """A pandas column in Arrow, with NaN as null. Values of mixed types become text."""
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
    except pa.ArrowException, OverflowError, TypeError:
        pass
    cells = series.to_numpy(object, na_value=None)
    if all(cell is None or isinstance(cell, int | float | np.number) for cell in cells):
        return pa.array(cells.astype(np.float64), from_pandas=True)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
