"""Text files as a table, whose columns have types though their cells are kept as written."""

import csv
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from dido_connectors.duck import DuckTable
from dido_connectors.engine import Engine, EngineError, literal, quoted
from dido_connectors.errors import DidoError
from dido_connectors.scan import Scan, check_names, path_literal
from dido_connectors.spelling import WHOLE, typed
from dido_connectors.text.layout import TOTAL, Layout
from dido_connectors.text.sheets import DELIMITERS, is_gzip, text_sheet, workbook_sheet
from dido_connectors.text.staging import Stager

LARGE_FILE = 1 << 21
"""From this many bytes on, DuckDB reads a plain file itself, which is several times as fast."""
MOST_NOTES = 8


class TextTable(DuckTable):
    is_text = True

    def __init__(self, engine: Engine, layouts: Sequence[Layout], cells: str) -> None:
        first = layouts[0]
        self._header = first.header or [""] * first.width
        names = [
            (name or f"Unnamed: {place}") if first.header else f"column{place + 1}"
            for place, name in enumerate(self._header)
        ]
        check_names(names)
        doing = f"read {first.sheet.path}"
        self._stager = Stager(engine, cells, names, first.sheet.delimiter, doing)
        notes = list(dict.fromkeys(note for layout in layouts for note in layout.notes))
        if len(notes) > MOST_NOTES:
            notes[MOST_NOTES:] = [f"And {len(notes) - MOST_NOTES:,} more such lines."]
        paths = tuple(layout.sheet.path for layout in layouts)
        super().__init__(engine, self._stage(), paths, tuple(notes))

    def value(self, name: str) -> exp.Expr:
        field, column = self.fields[name], self.scan.column(name)
        # Staging has read every spelling, but it lets -nan through.
        is_float = field.kind == "number" and not field.spelling
        return typed(column, "number", "") if is_float else column

    def read_as_text(self, names: Collection[str]) -> None:
        if retyped := [name for name in names if self.fields[name].kind != "text"]:
            self.scan = self._stage(retyped)

    def _stage(self, as_text: Collection[str] = ()) -> Scan:
        scan = self._stager.stage(as_text)
        digits = len(str(len(self._header) - 1))
        fields = {}
        for place, (name, field) in enumerate(self._stager.fields.items()):
            alias = scan.fields[name].alias if self._header[place] else f"column{place:0{digits}}"
            fields[name] = replace(field, alias=alias)
        return replace(scan, fields=fields)

    def _as_given(self, typed_output: bool) -> tuple[str, list[str]]:
        selected, inputs = [], []
        for name, source in self._stager.sources.items():
            field, alias = self.fields[name], quoted(self.scan.aliases[name])
            written = quoted(f"dido cell {source}")
            selected += [f"{self._stager.value(name)} AS {alias}", f"{source} AS {written}"]
            is_plain = field.kind in ("number", "boolean") and field.spelling in ("", WHOLE)
            inputs.append(alias if typed_output and is_plain else f"{written} AS {alias}")
        both = f"SELECT {', '.join(selected)} FROM {self._stager.cells}"
        return f"(FROM ({both}) WHERE {self.condition})", inputs


def open_text(engine: Engine, paths: Sequence[Path], header: bool) -> TextTable:
    if sum(path.stat().st_size for path in paths) >= LARGE_FILE:
        layouts = _agreeing([Layout(text_sheet(path, head_only=True), header) for path in paths])
        if _are_plain(layouts):
            # If DuckDB balks, the careful way either copes or names the line.
            with suppress(EngineError):
                return TextTable(engine, layouts, _original_cells(layouts))
    return _open_tidied(engine, [Layout(text_sheet(path), header) for path in paths])


def open_workbooks(
    engine: Engine, paths: Sequence[Path], header: bool, sheet: str | None
) -> TextTable:
    return _open_tidied(engine, [Layout(workbook_sheet(path, sheet), header) for path in paths])


def _open_tidied(engine: Engine, layouts: list[Layout]) -> TextTable:
    """By way of a copy that holds the records and nothing else, in UTF-8."""
    tidy = engine.scratch_file(".csv")
    try:
        with tidy.open("w", encoding="utf-8", newline="") as file:
            for layout in _agreeing(layouts):
                csv.writer(file).writerows(layout.records())
    except OSError as error:
        doing = f"read {layouts[0].sheet.path}"
        raise engine.no_room(doing, error.strerror or str(error)) from error
    cells = _read_csv([tidy], layouts[0].width, r"header = false, delim = ',', new_line = '\r\n'")
    return TextTable(engine, layouts, cells)


def _agreeing(layouts: list[Layout]) -> list[Layout]:
    first = layouts[0]
    for layout in layouts:
        if (layout.header, layout.width) != (first.header, first.width):
            differ = f"{layout.sheet.path} and {first.sheet.path} have different columns"
            raise DidoError(f"{differ}. Narrow the pattern, or give them one header.")
    return layouts


def _are_plain(layouts: Sequence[Layout]) -> bool:
    forms = {(layout.sheet.delimiter, is_gzip(layout.sheet.path)) for layout in layouts}
    return len(forms) == 1 and all(
        layout.is_plain and layout.sheet.is_utf8 and layout.sheet.delimiter in DELIMITERS
        for layout in layouts
    )


def _original_cells(layouts: Sequence[Layout]) -> str:
    """The files themselves. A row that is no record fails the read, and so brings the tidy copy."""
    first = layouts[0]
    paths = [layout.sheet.path for layout in layouts]
    options = f"header = {first.header is not None}, delim = {literal(first.sheet.delimiter)}"
    # DuckDB forgives a cell too many if it is null, though it may have shifted all the others.
    written = _read_csv(paths, first.width, f"{options}, nullstr = chr(1)")
    cells = f"(SELECT nullif(COLUMNS(*), '') AS \"\\0\" FROM {written})"
    filled = f"coalesce({', '.join(f'c{place}' for place in range(first.width))}) IS NOT NULL"
    if first.header and first.header[0]:
        is_header = " AND ".join(
            f"c{place} = {literal(name)}" for place, name in enumerate(first.header[:3])
        )
        filled = f"CASE WHEN {is_header} THEN error('a second header') ELSE {filled} END"
    if first.may_have_totals:
        # The comparison spares numbers and dates the slower test.
        is_total = f"c0 >= 'A' AND regexp_full_match(c0, '({TOTAL.pattern}) *', 'i')"
        filled = f"CASE WHEN {is_total} THEN error('a row of totals') ELSE {filled} END"
    return f"(FROM {cells} WHERE {filled})"


def _read_csv(paths: Sequence[Path], width: int, options: str) -> str:
    """Every option is pinned: left to guess, DuckDB drops or merges rows without a word."""
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width))
    return (
        f"read_csv([{', '.join(map(path_literal, paths))}], columns = {{{columns}}},"
        f" {options}, quote = '\"', escape = '\"',"
        f" compression = '{'gzip' if is_gzip(paths[0]) else 'none'}',"
        " comment = '', auto_detect = false, hive_partitioning = false)"
    )
