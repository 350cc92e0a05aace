"""Text files as a table, whose columns have types though their cells are kept as written.

The types are told from the first rows, and every cell is checked against them while it is staged as
Parquet. So a clean file is read once. A cell that does not fit brings a second look at its column.
"""

import csv
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from duckdb import ConversionException, InvalidInputException
from sqlglot import exp

from dido_connectors.casting import SHORTCUTS, Casts, typed
from dido_connectors.duck import DuckTable
from dido_connectors.engine import (
    Engine,
    EngineError,
    Scan,
    check_names,
    identifier,
    path_literal,
    sql_string,
    staged,
)
from dido_connectors.errors import DidoError
from dido_connectors.sniffing import PERCENT, UNSURE, sniff
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING_MARKS,
    WHOLE,
    WRITTEN,
    Spelling,
)
from dido_connectors.table import Field, Reading
from dido_connectors.text.layout import TOTAL, Layout
from dido_connectors.text.sheets import (
    DELIMITERS,
    MalformedError,
    Sheet,
    is_gzip,
    last_cells,
    text_sheet,
    workbook_sheet,
)

HEAD_CELLS = 50_000
MIN_HEAD_ROWS = 200
SAMPLE_ROWS = 5_000
CASTS = Casts()
WORDS = ("text", "")

LARGE_FILE = 1 << 21
"""From this many bytes on, DuckDB reads a plain file itself, which is several times as fast."""
MAX_NOTES = 8


class Stager:
    def __init__(
        self, engine: Engine, cells: str, names: Sequence[str], sheet: Sheet, how: Reading
    ) -> None:
        """`cells` is a relation with a column of text for each name: `c0`, `c1` and so on."""
        self.cells = cells
        self.sources = {name: f"c{place}" for place, name in enumerate(names)}
        self._engine, self._sheet, self._doing = engine, sheet, f"read {sheet.path}"
        self._expected = how.expect(names)
        self.needed = dict.fromkeys(self._expected if how.only_expected else names)
        n_rows = max(MIN_HEAD_ROWS, HEAD_CELLS // len(names))
        head = engine.rows(f"FROM {cells} LIMIT {n_rows}", self._doing)
        self._seen = {name: Counter(row[n] for row in head) for n, name in enumerate(names)}
        self.fields = self._sniff()
        unsettled = list(filter(self._is_unsettled, self.needed))
        if unsettled and len(head) == n_rows:
            self._look({name: f"{self.sources[name]} IS NOT NULL" for name in unsettled})
            self.fields = self._sniff()

    def stage(self) -> Scan:
        types = dict.fromkeys(self.sources.values(), "VARCHAR")
        while True:
            checked = (f"{self._checked(name)} AS {cell}" for name, cell in self.sources.items())
            try:
                query = f"SELECT {', '.join(checked)} FROM {self.cells}"
                with self._engine.streaming(len(self.sources)):
                    scan = staged(self._engine, query, self._doing, list(self.sources), types)
                if not (self._has_padding(scan) and self._revise()):
                    return scan
            except EngineError as error:
                is_misfit = isinstance(error.__cause__, ConversionException | InvalidInputException)
                if not (is_misfit and self._revise()):
                    raise

    def _has_padding(self, scan: Scan) -> bool:
        """Words are checked once they are staged, when each different one is tested only once."""
        words = (name for name in self.needed if _reading(self.fields[name]) == WORDS)
        tests = [SHORTCUTS[WORDS][0].format(identifier(scan.aliases[name])) for name in words]
        is_padded = " ".join(f"WHEN {test} THEN true" for test in tests)
        query = f"SELECT 1 FROM ({scan.query}) WHERE CASE {is_padded} END LIMIT 1"
        return bool(tests and self._engine.rows(query, self._doing))

    def value(self, name: str) -> str:
        """A column's value, if its cell fits."""
        field, cell = self.fields[name], self.sources[name]
        if shortcut := SHORTCUTS.get(_reading(field)):
            return f"CAST({cell} AS {shortcut[1]})"
        return CASTS.value(cell, field.kind or "text", field.spelling)

    def _misfit(self, name: str) -> str:
        field, cell = self.fields[name], self.sources[name]
        if shortcut := SHORTCUTS.get(_reading(field)):
            return shortcut[0].format(cell)
        if field.kind in ("text", None):
            return "false"
        misfit = CASTS.misfit(cell, field.kind, field.spelling)
        may_be_code = field.kind == "number" and name not in self._expected
        return misfit + f" OR regexp_full_match({cell}, '0[0-9]+')" * may_be_code

    def _checked(self, name: str) -> str:
        if name not in self.needed:
            return "NULL"
        if _reading(self.fields[name]) == WORDS:
            return self.sources[name]
        return f"CASE WHEN {self._misfit(name)} THEN error('a misfit') ELSE {self.value(name)} END"

    def _revise(self) -> bool:
        """Retype the columns that have a cell that does not fit, and say if there were any."""
        # The pattern of a date also fits the 31st of February.
        fails = "CASE WHEN {} THEN true ELSE TRY(({}) IS NULL) IS NULL END".format
        unfit = self._look({n: fails(self._misfit(n), self.value(n)) for n in self.needed})
        revised = self._sniff()
        for name in unfit:
            old, new = self.fields[name], revised[name]
            # Each revision must read more than the last, or they would never end.
            is_same = (old.kind, old.spelling) == (new.kind, new.spelling)
            if _reading(old) in SHORTCUTS and is_same:
                new = replace(new, spelling=replace(new.spelling, form=WRITTEN))
            elif is_same or (_reading(new) in SHORTCUTS and _reading(old) not in SHORTCUTS):
                doubt = f"{min(unfit[name])!r} does not fit its other values. Correct such cells"
                new = Field(name, "text", Spelling(WRITTEN), doubt=doubt)
            self.fields[name] = new
        return bool(unfit)

    def _look(self, wanted: Mapping[str, str]) -> dict[str, list[str]]:
        """Sample the cells that satisfy each column's condition, from the whole file."""
        # Hashing the row, and not the cell, keeps one common value from filling the sample.
        columns = ", ".join(self.sources.values())
        shuffled = f"(SELECT *, hash({columns}) AS shuffle_key FROM {self.cells})"
        size = min(SAMPLE_ROWS, max(MIN_HEAD_ROWS, 10 * HEAD_CELLS // max(1, len(wanted))))
        samples = "".join(
            f", min_by({self.sources[name]}, CASE WHEN {condition} THEN shuffle_key END, {size})"
            for name, condition in wanted.items()
        )
        [(_, *row)] = self._engine.rows(f"SELECT count(*){samples} FROM {shuffled}", self._doing)
        found = {name: cells for name, cells in zip(wanted, row, strict=True) if cells}
        for name, cells in found.items():
            self._seen[name].update(dict.fromkeys(cells, 0))  # They are no fair count of rows.
        return found

    def _is_unsettled(self, name: str) -> bool:
        """Whether the first rows, which may be sorted, cannot be trusted to tell the spelling."""
        field = self.fields[name]
        is_unseen = all((cell or "").strip().lower() in MISSING_MARKS for cell in self._seen[name])
        return is_unseen or bool(field.doubt) or "%y" in field.spelling.form

    def _sniff(self) -> dict[str, Field]:
        def field(name: str, mark: str) -> Field:
            expected = self._expected.get(name)
            if int(self.sources[name][1:]) not in (self._sheet.numeric or ()):
                return sniff(name, self._seen[name], mark, expected)
            # A workbook holds 40% as 0.4, and its numbers have a point whatever the fit saw.
            expected = expected and replace(
                expected, spelling=replace(expected.spelling, form=WHOLE)
            )
            found = sniff(name, self._seen[name], DECIMAL_POINT, expected)
            is_plain = found.kind == "number" and found.spelling.form in ("", WRITTEN)
            return (
                replace(found, spelling=Spelling(found.spelling.form, PERCENT))
                if is_plain
                else found
            )

        fields = {name: field(name, UNSURE) for name in self._seen}
        marks = {
            DECIMAL_COMMA if found.spelling.form == DECIMAL_COMMA else DECIMAL_POINT
            for name, found in fields.items()
            if found.kind == "number"
            and any("." in cell or "," in cell for cell in self._seen[name] if cell and cell != ".")
        }
        # Semicolons are the separator of countries where the comma marks decimals.
        usual = {",": DECIMAL_POINT, ";": UNSURE}.get(self._sheet.delimiter, "")
        mark = marks.pop() if len(marks) == 1 else usual
        return {name: field(name, mark) if each.doubt else each for name, each in fields.items()}


def _reading(field: Field) -> tuple[str, str]:
    return field.kind or "", field.spelling.form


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
        values = [f"{stager.value(name)} AS {identifier(aliases[name])}" for name in stager.needed]
        written = {name: identifier(f"dido cell {cell}") for name, cell in stager.sources.items()}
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
                    table = TextTable(engine, heads, _original_cells(heads, how), how)
                    is_csv = how.header and heads[0].sheet.delimiter == "," and not paths[1:]
                    table.plain_csv = paths[0] if is_csv and not is_gzip(paths[0]) else None
                    return table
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
    options = f"header = {first.header is not None}, delim = {sql_string(first.sheet.delimiter)}"
    # DuckDB forgives a cell too many if it is null, though it may have shifted all the others.
    written = _read_csv(paths, first.width, f"{options}, nullstr = chr(1)")
    cells = f"(SELECT nullif(COLUMNS(*), '') AS \"\\0\" FROM {written})"
    doubts = []
    if first.header and first.header[0]:
        doubts.append(
            " AND ".join(f"c{n} = {sql_string(c)}" for n, c in enumerate(first.header[:3]))
        )
    labels = ", ".join(map(sql_string, ["", *first.labels]))
    for place, column in enumerate(first.columns):
        # A label starts the row or, as in Excel, stands among the words that it sums up.
        sounds = f"suffix(c{place}, 'otal')" if place else "c0 >= 'A' OR suffix(c0, 'l')"
        says_total = f"regexp_matches(c{place}, {sql_string(TOTAL.pattern)})"
        is_total = f"{says_total} AND c{place} NOT IN ({labels})"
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
