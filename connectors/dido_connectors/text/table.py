"""A text file as a table."""

from pathlib import Path

from dido_connectors.duck import DuckTable
from dido_connectors.engine import Engine
from dido_connectors.scan import path_literal, staged


def open_text(
    engine: Engine, paths: tuple[Path, ...], header: bool, workbook: bool, sheet: str | None
) -> DuckTable:
    types = "['BIGINT', 'DOUBLE', 'DATE', 'TIMESTAMP', 'VARCHAR']"
    options = f"header = {header}, sample_size = -1, auto_type_candidates = {types}"
    query = f"FROM read_csv({path_literal(paths[0])}, {options})"
    return DuckTable(engine, staged(engine, query, f"read {paths[0]}"), paths)
