"""Parquet files, read where they lie."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from dido_connectors.engine import Engine
from dido_connectors.levels import parquet_levels
from dido_connectors.scan import Scan, path_literal, scan_of, staged


def scan_parquet(engine: Engine, paths: Sequence[Path], folder: Path | None = None) -> Scan:
    """The files as one table. Beneath `folder`, a folder named `year=2024` gives a column."""
    return replace(_scan(engine, paths, folder), levels=partial(parquet_levels, engine, paths))


def _scan(engine: Engine, paths: Sequence[Path], folder: Path | None) -> Scan:
    doing = f"read {os.path.commonpath(paths)}"
    files = f"[{', '.join(map(path_literal, paths))}]"
    partitioned = folder is not None and "=" in str(paths[0].parent.relative_to(folder))
    # Without can_have_nan, DuckDB trusts statistics that leave NaN out, and miscounts.
    relation = (
        f"read_parquet({files}, can_have_nan = true,"
        f" hive_partitioning = {partitioned}, union_by_name = {len(paths) > 1})"
    )
    types = engine.describe(f"FROM {relation}", doing)
    names = _true_names(paths[0], list(types))
    if {"file_row_number", "file_index"} & {name.lower() for name in types}:
        return staged(engine, f"FROM {relation}", doing, names)

    position = "file_row_number"
    if len(paths) > 1:
        counting = f"SELECT file_name, num_rows FROM parquet_file_metadata({files})"
        sizes = dict(engine.rows(counting, doing))
        offsets = [0, *accumulate(sizes[str(path.absolute())] for path in paths)]
        position += f" + ({offsets}::BIGINT[])[file_index::BIGINT + 1]"
    return scan_of(relation, types, position, names)


def _true_names(path: Path, names: list[str]) -> list[str]:
    """Undo DuckDB's renaming of `a, A` to `a, A_1`."""
    folded = {name.lower() for name in names}
    if not any(name.endswith("_1") and name[:-2] in folded for name in folded):
        return names
    import pyarrow.parquet as pq

    written = pq.read_schema(path).names
    return written + names[len(written) :]
