"""Writes a table with the added columns as CSV or Parquet, with every cell as the source has it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from sqlglot import exp

from dido_connectors.duck import DuckTable
from dido_connectors.engine import identifier, parquet_options, sql, sql_string
from dido_connectors.errors import DidoError
from dido_connectors.sources import PARQUET_SUFFIXES
from dido_connectors.spelling import WHOLE
from dido_mine.export.sql import RULE, WHY
from dido_mine.formatting import LIVE_FORMULA
from dido_mine.outputs import replacing
lazy from dido_mine.data.frames import drawn_numbers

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
BLOCK_BYTES, ROUTED_ROWS = 1 << 18, 1_000_000


def write_copy(
    table: DuckTable, path: Path, added: Mapping[str, exp.Expr], n_rules: int
) -> tuple[int, int]:
    """Stream a table and its `added_columns` to a file. Count its rows and its escaped formulas."""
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
    inputs = ", ".join(f"{cell} AS {identifier(names[name])}" for name, cell in cells.items())
    outputs = ", ".join(
        RULE if name == RULE else f"{sql(value)} AS {identifier(name)}"
        for name, value in added.items()
    )
    query = f"SELECT {inputs}, {outputs} FROM (SELECT *, {sql(added[RULE])} AS {RULE} FROM {rows})"
    engine, doing = table.engine, f"write {path}"
    with replacing(path, table.paths) as draft, engine.streaming(n_columns):
        if table.plain_csv and options == TEXT_OUTPUTS[".csv"] and WHY not in added:
            engine.copy(f"{query} LIMIT 0", draft, options, doing)
            [n_rows] = table.summarize([exp.Count(this=exp.Star())])
            endings = _line_endings(table, added[RULE], outputs, n_rules, n_rows)
            if _append_lines(table.plain_csv, chain.from_iterable(endings), draft):
                return n_rows, 0
        return engine.copy(query, draft, options, doing), n_escaped


def _line_endings(
    table: DuckTable, rule: exp.Expr, outputs: str, n_rules: int, n_rows: int
) -> Iterator[list[bytes]]:
    """In batches, the text that each row's rule adds, unless an outcome has a line break."""
    each_rule = f"SELECT NULL, {outputs} FROM generate_series(1, {n_rules}) AS rules ({RULE})"
    file = table.engine.scratch_file(".csv")
    table.engine.copy(each_rule, file, "FORMAT csv, HEADER false", "write the predictions")
    endings = np.array([b"", *file.read_bytes().splitlines(keepends=True)], object)
    if len(endings) != 1 + n_rules:
        return
    for start in range(0, n_rows, ROUTED_ROWS):
        batch = exp.and_(table.position >= start, table.position < start + ROUTED_ROWS)
        yield endings[drawn_numbers(table.draw({RULE: rule}, batch))[RULE].astype(np.intp)].tolist()


def _append_lines(source: Path, endings: Iterator[bytes], output: Path) -> bool:
    """Copy the lines below the header, each with its ending, much faster than cell by cell.

    Gives False, and leaves the output unfinished, if the lines are not the rows: if one is empty,
    or a cell holds a line break. So it does at a space beside a quote, which readers differ on.
    """
    with source.open("rb") as file, output.open("ab") as copy:
        file.readline(BLOCK_BYTES)
        while block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
            lines = block.replace(b"\r\n", b"\n") if b"\r" in block else block
            lines = lines.rstrip(b"\n") + b"\n"
            theirs = tuple(islice(endings, n_lines := lines.count(b"\n")))
            if len(theirs) < n_lines or b"\r" in lines or _has_padded_quote(lines):
                return False
            copy.write(lines.replace(b"%", b"%%").replace(b"\n", b"%s") % theirs)
    return next(endings, None) is None


def _has_padded_quote(lines: bytes) -> bool:
    return b'"' in lines and (b' "' in lines or b'" ' in lines)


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
