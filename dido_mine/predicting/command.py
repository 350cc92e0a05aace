"""From a model and a source to the columns to add, and what the user should hear."""

import shlex
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from dido_connectors.duck import DuckTable
from dido_connectors.errors import DidoError
from dido_connectors.remote.addresses import engine_of
from dido_connectors.sources import PARQUET_SUFFIXES
from dido_mine.data.apply_schema import reopen
from dido_mine.data.categories import checked_expressions
from dido_mine.export.sql import added_columns
from dido_mine.model import Model
from dido_mine.predicting.copying import write_copy


def write_predictions(
    model: Model, source: Any, output: Path, explain: bool = False, **reading: Any
) -> tuple[int, list[str]]:
    """Gives the number of rows, and what the user should hear."""
    is_text = not output.name.lower().endswith(PARQUET_SUFFIXES)
    reading |= {"only_expected": True, "copying": True}
    with reopen(source, model.schema, model.history, model.needed, **reading) as table:
        assert isinstance(table, DuckTable)
        columns, unseen = checked_expressions(table, model.needed)
        for new in unseen:
            new.refuse_codes()
        root, explained = model.network.root, model.schema if explain else None
        added = added_columns(root, model.predictions, columns, explained, as_text=is_text)
        n_rows, n_escaped = write_copy(table, output, added, root.n_rules)
    notes = [*table.notes, *map(str, unseen)]
    if n_escaped:
        notes.append(f"Put ' before {n_escaped:,} cell(s) that a spreadsheet would run.")
    if model.history.query and not reading.get("query"):
        notes.append(f"The fit read --query {shlex.quote(model.history.query)}, and this did not.")
    return n_rows, notes


def check_outside(output: Path, source: str) -> None:
    """Refuse an output that the next reading of a folder or a pattern would take for input."""
    if engine_of(source):
        return
    path, file = Path(source).expanduser().resolve(), output.expanduser().resolve()
    if path.is_dir():
        joins = file.is_relative_to(path) and file.suffix.lower() in PARQUET_SUFFIXES
    else:
        in_reach = "**" in source or len(file.parts) == len(path.parts)
        joins = not path.exists() and in_reach and fnmatch(str(file), str(path).replace("**/", "*"))
    if joins:
        raise DidoError(f"Cannot write {output}: it would be part of {source}. Write it elsewhere.")
