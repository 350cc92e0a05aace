"""The cells of a text file or of a workbook's sheet, row by row, before any has a meaning."""

import csv
import gzip
import io
import re
import zlib
from _csv import Reader
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

lazy import chardet
lazy from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from dido_connectors.errors import DidoError, find_name, option
from dido_connectors.formats import first_bytes

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
DELIMITERS = "\t;|,"
"""In order of preference, since commas also turn up in numbers and in words."""
SPACE_SEPARATED = " "
BLOCK = 1 << 16
LONGEST_LINE = 2_000_000
UNDECODED = re.compile("[\0\udc80-\udcff]")
BACKSLASHED = re.compile(r'"(?:[^"\\]|\\.)*"|\\"')
"""A quoted cell as Spark writes it, or a quote within one that spans lines."""


class MalformedError(DidoError):
    """A line that does not split into the table's cells."""


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    path: Path
    rows: Iterator[Row]
    delimiter: str = ","
    encoding: str = ""
    notes: tuple[str, ...] = ()
    numeric: frozenset[int] | None = None
    """The places of a workbook's columns of true numbers, whose point is in no doubt."""

    @property
    def is_utf8(self) -> bool:
        return self.encoding in ENCODINGS[:2]


def text_sheet(
    path: Path, encoding: str | None, head_only: bool = False, backslashes: bool = False
) -> Sheet:
    """With `head_only`, a large file is judged by its start alone."""
    notes: tuple[str, ...] = ()
    if encoding is None:
        encoding = _encoding_of(sample := _telling_bytes(path, head_only))
        if encoding == "cp1252" and (word := re.search(rb"\w*[\x80-\xff][\w\x80-\xff]*", sample)):
            example = word[0][:30].decode(encoding, "replace")
            notes = (
                f"Read as Windows-1252, as in {example!r}. If that is wrong, give --encoding.",
            )
    head = list(islice(_lines(path, encoding, backslashes), 200))
    delimiter = _delimiter(head)
    # As in `1, "Smith, J."`, where the quote counts only if the space is skipped.
    spaced = any(re.search(f'{re.escape(delimiter)} +"[^"]', line) for line in head)
    rows = _rows(path, _lines(path, encoding, backslashes), delimiter, spaced)
    return Sheet(path, rows, delimiter, encoding, notes)


def _encoding_of(sample: bytes) -> str:
    found = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"


def decoded(data: bytes) -> str:
    return data.decode(
        "ascii" if data.isascii() and b"\0" not in data else _encoding_of(data), "surrogateescape"
    )


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def _bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (EOFError, zlib.error) as error:
        problem = f"Cannot unpack {path}: it is damaged or cut short."
        raise DidoError(f"{problem} Copy it again.") from error


def _telling_bytes(path: Path, head_only: bool) -> bytes:
    """The first lines that are not plain ASCII, which is the same in most encodings."""
    with _bytes(path) as file:
        blocks = iter(lambda: file.read(BLOCK) + file.readline(2 * BLOCK), b"")
        blocks = islice(blocks, 1 if head_only else None)
        return next((block for block in blocks if not block.isascii() or b"\0" in block), b"")


def last_cells(sheet: Sheet) -> list[str]:
    """Those of the last line of a file in UTF-8."""
    with _bytes(sheet.path) as file:
        # A packed file can only be read from its start.
        file.seek(0 if is_gzip(sheet.path) else max(0, sheet.path.stat().st_size - BLOCK))
        end = b"".join(deque(iter(partial(file.read, BLOCK), b""), maxlen=2))
    last = end.decode(errors="ignore").rstrip("\r\n").splitlines()[-1:]
    return next(_reader(iter(last), sheet.delimiter), [])


def _lines(path: Path, encoding: str, backslashes: bool) -> Iterator[str]:
    """Bounded, so that a file without line ends is never held whole."""
    advice = f"Give its {option('encoding')}, such as cp1251 or gbk, or save it in UTF-8."
    try:
        with _bytes(path) as file:
            text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
            for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
                if ("\0" in line or not line.isascii()) and (odd := UNDECODED.search(line)):
                    shown = line[max(0, odd.start() - 20) : odd.end() + 20].strip()
                    problem = f"Line {number:,} of {path} is not text in {encoding}: {shown!r}."
                    raise DidoError(f"{problem} {advice}")
                if len(line) == LONGEST_LINE:
                    excess = (
                        f"Line {number:,} of {path} reaches the limit of {len(line):,} characters."
                    )
                    raise DidoError(f"{excess} Shorten its cells, or save the table as Parquet.")
                line = BACKSLASHED.sub(_with_doubled_quotes, line) if backslashes else line
                yield line.removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise DidoError(f"Cannot read {path} as {encoding}: {error}. {advice}") from error


def _with_doubled_quotes(quoted: re.Match[str]) -> str:
    return re.sub(r'\\(["\\])', lambda found: '""' if found[1] == '"' else "\\", quoted[0])


def _delimiter(head: list[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreement(delimiter: str) -> float:
        widths = [len(cells) for cells in _reader(iter(head), delimiter) if cells]
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) / len(widths) if split else 0.0

    try:
        best = max(DELIMITERS, key=agreement)
        if agreement(best) < 0.5 and agreement(SPACE_SEPARATED) > 0.9 and " " in head[0].strip():
            return SPACE_SEPARATED
        return best if agreement(best) else ","
    except csv.Error:
        return ","  # Reading the rows will name the line.


def _reader(
    lines: Iterator[str], delimiter: str, spaced: bool = False, strict: bool = False
) -> Reader:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    if delimiter == SPACE_SEPARATED:
        lines, spaced = map(str.strip, lines), True
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=strict)


def _rows(path: Path, lines: Iterator[str], delimiter: str, spaced: bool) -> Iterator[Row]:
    line, reader = 1, _reader(lines, delimiter, spaced, strict=True)
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        advice = 'Close each quoted cell, and write a quote within it as "".'
        raise MalformedError(f"Cannot read line {line:,} of {path}: {error}. {advice}") from error


def workbook_sheet(path: Path, name: str | None) -> Sheet:
    is_ods = b"opendocument" in first_bytes(path)  # Its merged cells cannot be read.
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            chosen = find_name(name or next(iter(names), ""), names, "sheet")
            sheet = book.get_sheet_by_name(chosen, load_merged_cells=not is_ods)
            values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        advice = "Save it as .xlsx or CSV without a password."
        raise DidoError(f"{path} is not a readable Excel workbook ({error}). {advice}") from error
    numeric = frozenset(n for row in values for n, value in enumerate(row) if type(value) is float)
    rows = [list(map(_cell_text, row)) for row in values]
    for (top, left), (bottom, _) in () if is_ods else sheet.merged_cell_ranges or ():
        # A label merged down a column belongs to each row. Across, it is a heading.
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    note = f"Read the first sheet, {chosen!r} (--table names another)."
    notes = (note,) if len(names) > 1 and not name else ()
    return Sheet(path, map(Row._make, enumerate(rows, 1)), notes=notes, numeric=numeric)


def _cell_text(value: object) -> str:
    if isinstance(value, float | datetime):
        return str(value).removesuffix(".0").removesuffix(" 00:00:00")
    return str(getattr(value, "value", value))  # An error, such as #N/A, has its text there.
