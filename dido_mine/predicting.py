"""The `predict` command's job: a copy of a table with each row's prediction, and nothing lost."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from sqlglot import exp

from dido_connectors.duck import DuckTable
from dido_connectors.engine import distinct_names, identifier, parquet_options, sql, sql_string
from dido_connectors.errors import DidoError
from dido_connectors.remote.addresses import engine_of
from dido_connectors.sources import PARQUET_SUFFIXES
from dido_connectors.spelling import WHOLE
from dido_mine.data.apply_schema import reopen, retyped
from dido_mine.data.categories import Unseen, checked_expressions
from dido_mine.export.sql import added_columns
from dido_mine.formatting import LIVE_FORMULA
from dido_mine.model import Model
from dido_mine.outputs import replacing

TEXT_OUTPUTS = {
    ".csv": "FORMAT csv",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
}
BOOLEAN, INTEGER, LONG_INTEGER, OTHER = -1, -2, -3, -4
SHAPE = f"""CASE
    WHEN cell > 'A' AND lower(cell) IN ('true', 'false') THEN {BOOLEAN}
    WHEN NOT contains(cell, '.') AND TRY_CAST(cell AS BIGINT)::VARCHAR = cell
        THEN CASE WHEN strlen(cell) < 16 THEN {INTEGER} ELSE {LONG_INTEGER} END
    WHEN strlen(cell) < 16 AND regexp_full_match(cell, '-?(0|[1-9][0-9]*)[.][0-9]+')
        THEN 2 * (strlen(cell) - strpos(cell, '.'))
        + (suffix(cell, '0') AND NOT suffix(cell, '.0'))::INT
    WHEN TRY_CAST(cell AS DOUBLE)::VARCHAR = cell THEN 2 * (strlen(cell) - strpos(cell, '.'))
    ELSE {OTHER} END"""
"""One of those four or, for a double, twice its decimals, plus 1 if they are padded with a zero."""


def write_predictions(
    model: Model, source: Any, output: Path, explain: bool = False, **reading: Any
) -> tuple[int, list[str]]:
    """Gives the number of rows, and what the user should hear."""
    is_typed = output.name.lower().endswith(PARQUET_SUFFIXES)
    reading |= {"only_expected": True, "copying": True}
    with reopen(source, model.schema, model.history, model.needed, **reading) as table:
        assert isinstance(table, DuckTable)
        columns, unseen = checked_expressions(table, model.needed)
        for new in unseen:
            _refuse_codes(new)
        root, explained = model.network.root, model.schema if explain else None
        added = added_columns(
            root, model.predictions, columns, explained, for_spreadsheets=not is_typed
        )
        n_rows, n_escaped = write_copy(table, output, added)
    notes = [*table.notes, *map(str, unseen)]
    if n_escaped:
        notes.append(f"Put ' before {n_escaped:,} cell(s) that a spreadsheet would run.")
    if model.history.query and not reading.get("query"):
        notes.append(f"The fit read --query {shlex.quote(model.history.query)}, and this did not.")
    return n_rows, notes


def _refuse_codes(unseen: Unseen) -> None:
    """Numbers where the fit saw only words are codes without their labels, not new categories."""
    column, labels = unseen.column, unseen.counts
    had_words = column.kind == "text" and column.seen and not column.seen.has_numbers
    are_codes = all(re.fullmatch(r"-?\d+(\.0)?", str(label)) for label in labels)
    if had_words and are_codes and 2 * labels.total() > unseen.n_rows:
        raise retyped(column, f"codes such as {min(labels)} in place of the labels")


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


def write_copy(table: DuckTable, path: Path, added: Mapping[str, exp.Expr]) -> tuple[int, int]:
    """Stream a table, plus `added`, to a file. Count its rows, and its escaped formulas.

    An added expression may refer to the others by name.
    """
    taken = {name.lower() for name in table.fields}
    if clash := next((name for name in added if name.lower() in taken), None):
        raise DidoError(f"The input already has a column {clash!r}. Drop or rename it.")
    n_columns, (rows, cells), n_escaped = len(table.fields) + len(added), table.as_given(), 0
    options = _output_options(path, n_columns)
    names = {name: table.scan.aliases[name] for name in cells}
    if path.name.lower().endswith(PARQUET_SUFFIXES):
        cells |= _typed(table, rows, cells)
    elif not table.is_text or table.is_workbook:  # A formula in a text file was one already.
        n_escaped, escaped = _escaped(table, rows, cells)
        headings = {name: f"'{n}" for name, n in names.items() if re.match(LIVE_FORMULA, n)}
        cells, names, n_escaped = cells | escaped, names | headings, n_escaped + len(headings)
    inputs = [f"{cell} AS {identifier(names[name])}" for name, cell in cells.items()]

    # An expression that others use gets a subquery of its own, to be computed only once.
    used = {column.name for value in added.values() for column in value.find_all(exp.Column)}
    aliases = dict(zip(added, map(identifier, distinct_names(list(added))), strict=True))
    outputs = {name: f"{sql(value)} AS {aliases[name]}" for name, value in added.items()}
    for name in filter(used.__contains__, added):
        rows, outputs[name] = f"(SELECT *, {outputs[name]} FROM {rows})", aliases[name]
    query = f"SELECT {', '.join([*inputs, *outputs.values()])} FROM {rows}"
    with replacing(path, table.paths) as partial, table.engine.streaming(n_columns):
        return table.engine.copy(query, partial, options, f"write {path}"), n_escaped


def _typed(table: DuckTable, rows: str, cells: Mapping[str, str]) -> dict[str, str]:
    """The columns that Parquet should hold in another type than their source does."""
    fields = table.fields.values()
    if table.is_text:
        tidy = (field for field in fields if field.spelling.form in ("", WHOLE))
        plain = {f.name: cells[f.name] for f in tidy if f.kind in ("number", "boolean")}
        shapes = defaultdict(set)
        for name, shape, _ in _count_cells(table, rows, plain, SHAPE):
            shapes[name].add(shape)
        return {name: f"{cells[name]}::{_lossless_type(found)}" for name, found in shapes.items()}
    # It would round the widest integers to doubles, and its decimals hold 38 digits.
    wide = {f.name: f"{cells[f.name]}::VARCHAR" for f in fields if f.type.endswith("HUGEINT")}
    found = _count_cells(table, rows, wide, "strlen(cell) > 38")
    too_long = {name: wide[name] for name, is_too_long, _ in found if is_too_long}
    return {name: f"{cells[name]}::DECIMAL(38, 0)" for name in wide} | too_long


def _lossless_type(shapes: set[int]) -> str:
    if shapes == {BOOLEAN}:
        return "BOOLEAN"
    if shapes <= {INTEGER, LONG_INTEGER}:
        return "BIGINT"
    shapes = shapes - {INTEGER}
    # In prices that all have two decimals a last zero says nothing. In 1.10 beside 1.2, it does.
    loses_zeros = len({shape // 2 for shape in shapes}) > 1 and any(s % 2 for s in shapes)
    return "VARCHAR" if min(shapes) < 0 or loses_zeros else "DOUBLE"


def _escaped(table: DuckTable, rows: str, cells: Mapping[str, str]) -> tuple[int, dict[str, str]]:
    """The number of live formulas, and each column that has some with an apostrophe before them."""
    fields = table.fields.values()
    # A workbook's untested columns were judged by their first rows alone.
    names = [f.name for f in fields if f.kind == "text" or f.type == "BLOB" or table.is_text]
    texts = {name: f"{cells[name]}::VARCHAR" for name in names}
    found = _count_cells(table, rows, texts, _is_live("cell"))
    counts = {name: count for name, is_live, count in found if is_live}
    return sum(counts.values()), {
        name: f"CASE WHEN {_is_live(texts[name])} THEN '''' ELSE '' END || {texts[name]}"
        for name in counts
    }


def _count_cells(
    table: DuckTable, rows: str, texts: Mapping[str, str], key: str
) -> list[tuple[str, Any, int]]:
    """The cells of some columns, counted by column and by `key`, which calls each one `cell`."""
    if not (names := list(texts)):
        return []
    # As one long column, since an expression for each of thousands would take long to plan.
    places = f"unnest(range({len(names)})::SMALLINT[])"
    long = f"SELECT unnest([{', '.join(texts.values())}]) AS cell, {places} AS place FROM {rows}"
    counting = f"SELECT place, {key}, count(*) FROM ({long}) WHERE cell IS NOT NULL GROUP BY ALL"
    found = table.engine.rows(counting, "read the table")
    return [(names[place], value, count) for place, value, count in found]


def _is_live(text: str) -> str:
    # The comparison spares most cells the slower test.
    return f"{text} < 'A' AND regexp_matches({text}, {sql_string(LIVE_FORMULA)})"


def _output_options(path: Path, n_columns: int) -> str:
    name = path.name.lower()
    if name.endswith(PARQUET_SUFFIXES):
        return parquet_options(n_columns)
    for suffix, options in TEXT_OUTPUTS.items():
        if name.endswith(suffix):
            return options
    advice = "End it in .csv or .parquet, or leave out -o to print CSV."
    raise DidoError(f"Cannot tell what format {path} should have. {advice}")
