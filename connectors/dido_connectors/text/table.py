"""Text files as a table, whose columns have types though their cells are kept as written."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from dido_connectors.casting import typed
from dido_connectors.duck import DuckTable
from dido_connectors.engine import Engine, EngineError, literal, quoted
from dido_connectors.errors import DidoError
from dido_connectors.scan import check_names, path_literal
from dido_connectors.table import Reading
from dido_connectors.text.layout import TOTAL, Layout
from dido_connectors.text.sheets import (
    DELIMITERS,
    MalformedError,
    is_gzip,
    last_cells,
    text_sheet,
    workbook_sheet,
)
from dido_connectors.text.staging import Stager

LARGE_FILE = 1 << 21
"""From this many bytes on, DuckDB reads a plain file itself, which is several times as fast."""
MAX_NOTES = 8


class TextTable(DuckTable):
    is_text = True

    def __init__(self, engine: Engine, layouts: Sequence[Layout], cells: str, how: Reading) -> None:
        first = layouts[0]
        header = first.header or [""] * first.width
        names = [
            (name or f"Unnamed: {place}") if first.header else f"column{place + 1}"
            for place, name in enumerate(header)
        ]
        check_names(names)
        self._stager = Stager(engine, cells, names, first.sheet, how)
        self.is_workbook = first.sheet.numeric is not None
        notes = list(dict.fromkeys(note for layout in layouts for note in layout.notes))
        if len(notes) > MAX_NOTES:
            notes[MAX_NOTES:] = [f"And {len(notes) - MAX_NOTES:,} more such lines."]
        scan, digits, fields = self._stager.stage(), len(str(len(header) - 1)), {}
        for place, (name, field) in enumerate(self._stager.fields.items()):
            alias = scan.fields[name].alias if header[place] else f"column{place:0{digits}}"
            fields[name] = replace(field, alias=alias)
        paths = tuple(layout.sheet.path for layout in layouts)
        super().__init__(engine, replace(scan, fields=fields), paths, tuple(notes))

    def value(self, name: str) -> exp.Expr:
        field, column = self.fields[name], self.scan.column(name)
        # Staging has read every spelling, but it lets -nan through.
        return (
            typed(column, field) if field.kind == "number" and not field.spelling.form else column
        )

    def as_given(self) -> tuple[str, dict[str, str]]:
        stager, aliases = self._stager, self.scan.aliases
        values = [f"{stager.value(name)} AS {quoted(aliases[name])}" for name in stager.needed]
        written = {name: quoted(f"dido cell {cell}") for name, cell in stager.sources.items()}
        values += [f"{cell} AS {written[name]}" for name, cell in stager.sources.items()]
        both = f"SELECT {', '.join(values)} FROM {stager.cells}"
        return f"(FROM ({both}) WHERE {self.condition})", written


def open_text(engine: Engine, paths: Sequence[Path], how: Reading) -> TextTable:
    def layouts(**options: bool) -> list[Layout]:
        sheets = (text_sheet(path, how.encoding, **options) for path in paths)
        return _agreeing([Layout(sheet, how.header, how.copying) for sheet in sheets])

    try:
        if sum(path.stat().st_size for path in paths) >= LARGE_FILE:
            # If DuckDB balks, the careful way either copes or names the line.
            with suppress(EngineError):
                # It checks the bytes of only those columns that it stages.
                if _are_plain(heads := layouts(head_only=not how.copying)):
                    return TextTable(engine, heads, _original_cells(heads, how), how)
        return _open_tidied(engine, layouts(), how)
    except MalformedError:
        # Only a line that cannot be read otherwise shows that a backslash escapes a quote.
        with suppress(MalformedError):
            return _open_tidied(engine, layouts(backslashes=True), how)
        raise


def open_workbooks(
    engine: Engine, paths: Sequence[Path], how: Reading, sheet: str | None
) -> TextTable:
    layouts = [Layout(workbook_sheet(path, sheet), how.header, how.copying) for path in paths]
    return _open_tidied(engine, _agreeing(layouts), how)


def _open_tidied(engine: Engine, layouts: list[Layout], how: Reading) -> TextTable:
    """By way of a copy that holds the records and nothing else, in UTF-8."""
    tidy = engine.scratch_file(".csv")
    try:
        with tidy.open("w", encoding="utf-8", newline="") as file:
            for layout in layouts:
                csv.writer(file).writerows(layout.records())
    except OSError as error:
        doing = f"read {layouts[0].sheet.path}"
        raise engine.no_room(doing, error.strerror or str(error)) from error
    cells = _read_csv([tidy], layouts[0].width, r"header = false, delim = ',', new_line = '\r\n'")
    return TextTable(engine, layouts, cells, how)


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
        layout.is_plain
        and layout.sheet.is_utf8
        and layout.sheet.delimiter in DELIMITERS
        and layout.may_end_in(last_cells(layout.sheet))
        for layout in layouts
    )


def _original_cells(layouts: Sequence[Layout], how: Reading) -> str:
    """The files themselves. A row that is no record fails the read, and so brings the tidy copy."""
    first = layouts[0]
    paths = [layout.sheet.path for layout in layouts]
    options = f"header = {first.header is not None}, delim = {literal(first.sheet.delimiter)}"
    # DuckDB forgives a cell too many if it is null, though it may have shifted all the others.
    written = _read_csv(paths, first.width, f"{options}, nullstr = chr(1)")
    cells = f"(SELECT nullif(COLUMNS(*), '') AS \"\\0\" FROM {written})"
    doubts = []
    if first.header and first.header[0]:
        doubts.append(" AND ".join(f"c{n} = {literal(c)}" for n, c in enumerate(first.header[:3])))
    labels = ", ".join(map(literal, ["", *first.labels]))
    for place, column in enumerate(first.columns):
        # A label starts the row or, as in Excel, stands among the words that it sums up.
        sounds = f"suffix(c{place}, 'otal')" if place else "c0 >= 'A' OR suffix(c0, 'l')"
        is_total = (
            f"regexp_matches(c{place}, {literal(TOTAL.pattern)}) AND c{place} NOT IN ({labels})"
        )
        doubts += [f"({sounds}) AND {is_total}"] * (place == 0 or not column.is_measured)
    filled = (
        "true"
        if how.copying
        else f"coalesce({', '.join(map('c{}'.format, range(first.width)))}) IS NOT NULL"
    )
    no_record = " ".join(f"WHEN {doubt} THEN error('no record')" for doubt in doubts)
    return f"(FROM {cells} WHERE CASE {no_record} ELSE {filled} END)"


def _read_csv(paths: Sequence[Path], width: int, options: str) -> str:
    """Every option is pinned: left to guess, DuckDB drops or merges rows without a word."""
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width))
    return (
        f"read_csv([{', '.join(map(path_literal, paths))}], columns = {{{columns}}},"
        f" {options}, quote = '\"', escape = '\"',"
        f" compression = '{'gzip' if is_gzip(paths[0]) else 'none'}',"
        " comment = '', auto_detect = false, hive_partitioning = false)"
    )
