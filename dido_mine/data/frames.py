"""Rows in Arrow or pandas as `Cases`, with the values that the SQL of each column gives.

Arrow's own conversions to and from NumPy import pandas, which would slow every command down.
So arrays are read from their buffers.
"""

import warnings
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from dido_connectors.errors import DidoError
from dido_connectors.memory import arrow_column, as_frame, is_pandas, period_starts
from dido_connectors.spelling import Kind, read_cell
from dido_mine.data.apply_schema import HOLDS, needed_names, refuse_points, retyped
from dido_mine.data.categories import Unseen, as_label, label_of, unseen_among
from dido_mine.rules.network import EPOCH, MICROSECOND, Cases, Categories, Numbers, Values
from dido_mine.rules.schema import Column

MICROSECONDS = {"s": 1_000_000, "ms": 1_000, "us": 1}


def drawn_cases(drawn: pa.Table, columns: Iterable[Column]) -> Cases:
    """The rows that `Table.draw` gave for the columns' expressions."""
    return {
        column.name: _values(
            drawn[column.name], Column(column.name, column.recoded_kind, column.nominal)
        )
        for column in columns
    }


def drawn_numbers(drawn: pa.Table) -> dict[str, Any]:
    numbers = (Column(name, "number", nominal=False) for name in drawn.column_names)
    return dict(drawn_cases(drawn, numbers))


class UnseenValuesWarning(UserWarning):
    """Rows have categories that the fit never saw."""


def as_table(rows: Any) -> Any:
    """A pandas DataFrame or an Arrow table."""
    frame = as_frame(rows)
    return frame if is_pandas(frame) or isinstance(frame, pa.Table) else pa.table(frame)


def frame_cases(frame: Any, columns: Iterable[Column]) -> Cases:
    """These columns of a pandas DataFrame or an Arrow table, wherever they stand in it."""
    if is_pandas(frame):
        names, convert = frame.columns.tolist(), _series_values
    else:
        names, convert = frame.column_names, _values
    keys = {str(name): name for name in names}
    cases = {}
    for name, column in needed_names(columns, keys).items():
        key = keys[name]
        if len(keys) < len(names) and names.count(key) > 1:
            raise DidoError(f"Two columns are named {key!r}. Rename one of them.")
        cases[column.name] = convert(frame[key], column)
    return cases


def _series_values(series: Any, column: Column, /) -> Values:
    stored = series.dtype.kind if isinstance(series.dtype, np.dtype) else None
    if stored in ("f", "i", "u") and column.kind == "number" and not column.nominal:
        return _checked(series.to_numpy(np.float64), column)
    array = arrow_column(series)
    if column.kind == "text" and stored == "O" and _kind(array.type) != "text":
        # A column of mixed types was learned as text, and these rows may hold only its numbers.
        array = arrow_column(series.map(str, na_action="ignore"))
    return _values(array, column)


def _values(array: pa.Array | pa.ChunkedArray, column: Column, /) -> Values:
    array = period_starts(array)
    kind = _kind(array.type)
    if array.null_count == len(array):
        nothing = Categories(np.full(len(array), -1, np.int32), ())
        return nothing if column.nominal else np.full(len(array), np.nan)
    is_typed_text = column.kind == "text" and kind in ("number", "boolean") and column.known[2]
    if kind not in (column.kind, "text") and not is_typed_text:
        raise retyped(column, HOLDS.get(kind or "", f"values of type {array.type}"))
    if not column.nominal and "text" not in (kind, column.kind):
        return _checked(_numbers(_whole(array)), column)

    # Each different value is converted once, however many rows hold it.
    encoded = _whole(_hashable(array).dictionary_encode())
    codes = _filled(encoded.indices.cast(pa.int32()), np.int32, -1)
    cells = encoded.dictionary.to_pylist()
    if kind == "text":
        cells = _read(cells, column)
    if column.kind == "text" and (column.merged or column.seen):
        cells = [None if cell is None or cell != cell else label_of(cell, column) for cell in cells]
    if column.nominal:
        cells = [as_label(cell) for cell in cells]
    if (column.seen or column.levels) and any(map(column.is_new, cells)):
        warn_of(_unseen(cells, codes, column))
    if column.levels:
        cells = list(map({level: n for n, level in enumerate(column.levels)}.get, cells))
    if not column.nominal:
        return np.array([*map(_as_number, cells), np.nan])[codes]
    # Sorted, so that the codes do not depend on the order of the rows.
    ordered = sorted({label for label in cells if label is not None})
    places = {label: place for place, label in enumerate(ordered)}
    recoded = np.array([*(places.get(label, -1) for label in cells), -1], np.int32)
    return Categories(recoded.take(codes), tuple(ordered))


def _checked(numbers: Numbers, column: Column) -> Numbers:
    if column.spelling.largest_bare:
        refuse_points(column, np.nanmax(np.abs(numbers), initial=0))
    return numbers


def _kind(type_: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_dictionary(type_):
        return _kind(type_.value_type)
    if types.is_integer(type_) or types.is_floating(type_) or types.is_decimal(type_):
        return "number"
    if types.is_string(type_) or types.is_large_string(type_) or types.is_string_view(type_):
        return "text"
    if types.is_timestamp(type_) or types.is_date(type_):
        return "time"
    if types.is_time(type_) or isinstance(type_, pa.UuidType):
        return "text"
    return "boolean" if types.is_boolean(type_) else None


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _hashable(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if isinstance(array.type, pa.UuidType):
        return pa.array([cell and str(cell) for cell in array.to_pylist()], pa.string())
    return array.cast(pa.float64()) if pa.types.is_float16(array.type) else array


def _numbers(array: pa.Array) -> Numbers:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if pa.types.is_decimal(array.type):
        # By way of text, since Arrow's direct cast can miss the nearest double.
        array = array.cast(pa.string())
    if not pa.types.is_timestamp(array.type):
        return _filled(array.cast(pa.float64(), safe=False), np.float64, np.nan)
    if array.type.unit == "ns":
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
    return _numbers(array.view(pa.int64())) * MICROSECONDS[array.type.unit]


def _filled(array: pa.Array, dtype: DTypeLike, missing: float) -> NDArray[Any]:
    validity, data = array.buffers()
    end = array.offset + len(array)
    values = np.frombuffer(data, dtype, end)[array.offset :]
    if not array.null_count:
        return values.copy()
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")
    return np.where(valid[array.offset :].view(np.bool_), values, missing)


def _read(cells: list[Any], column: Column) -> list[Any]:
    values = []
    for cell in cells:
        try:
            values.append(
                None if cell is None else read_cell(str(cell), column.kind, column.spelling)
            )
        except ValueError, OverflowError:
            raise retyped(column, repr(cell)) from None
    return values


def _unseen(labels: list[Any], codes: NDArray[np.int32], column: Column) -> list[Unseen]:
    counts: Counter[Any] = Counter()
    for label, rows in zip(labels, np.bincount(codes + 1)[1:].tolist(), strict=False):
        counts[label] += rows
    return unseen_among(column, counts, len(codes))


def warn_of(unseen: Iterable[Unseen]) -> None:
    for values in unseen:
        warnings.warn(str(values), UnseenValuesWarning, stacklevel=2)


def _as_number(value: float | datetime | None) -> float:
    if isinstance(value, datetime):
        return float((value - EPOCH) // MICROSECOND)
    return np.nan if value is None else value
