"""The cells of a text file or of a workbook's sheet, row by row, before any has a meaning."""

import csv
import gzip
import io
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, cast
from zipfile import BadZipFile

from charset_normalizer import from_bytes

from dido_connectors.errors import DidoError, find_name

if TYPE_CHECKING:
    from _csv import Reader

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
DELIMITERS = "\t;|,"
"""In order of preference, since commas also turn up in numbers and in words."""
SPACES = " "
BLOCK = 1 << 18
LONGEST_LINE = 2_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    path: Path
    rows: Iterator[Row]
    delimiter: str = ","
    is_utf8: bool = False
    notes: tuple[str, ...] = ()


def text_sheet(path: Path, head_only: bool = False) -> Sheet:
    """With `head_only`, a large file is judged by its start alone."""
    try:
        encoding = _encoding(path, head_only)
        with _text(path, encoding) as text:
            head = list(islice(_lines(text, path), 200))
    except (EOFError, zlib.error, UnicodeError) as error:
        raise _unreadable(path, error) from error
    if any("\0" in line for line in head):
        raise _not_text(path)
    delimiter = _delimiter(head)
    # As in `1, "Smith, J."`, where the quote counts only if the space is skipped.
    spaced = any(re.search(f'{re.escape(delimiter)} +"[^"]', line) for line in head)
    is_utf8 = encoding == "utf_8"
    notes = () if is_utf8 else (f"Read as {encoding.upper().replace('_', '-')} text.",)
    return Sheet(path, _rows(path, encoding, delimiter, spaced), delimiter, is_utf8, notes)


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path) if is_gzip(path) else path.open("rb"))


def _text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(_bytes(path), encoding.replace("utf_8", "utf_8_sig"), newline="")


def _lines(text: IO[str], path: Path) -> Iterator[str]:
    """Bounded, so that a file without line ends is never held whole."""
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            excess = f"Line {number:,} of {path} reaches the limit of {LONGEST_LINE:,} characters."
            raise DidoError(f"{excess} Shorten its cells, or save the table as Parquet.")
        yield line


def _encoding(path: Path, head_only: bool) -> str:
    with _bytes(path) as file:
        # ASCII says nothing of the encoding, and neither does half a character.
        while (block := file.read(BLOCK)) and block.isascii() and not head_only:
            pass
        while not block[-1:].isascii() and (more := file.read(2)):
            block += more
    match = from_bytes(block, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    if (best := match.best()) is None:
        raise _not_text(path)
    return best.encoding


def _delimiter(head: list[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreement(delimiter: str) -> float:
        widths = [len(cells) for cells in _reader(iter(head), delimiter) if cells]
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) / len(widths) if split else 0.0

    try:
        best = max(DELIMITERS, key=agreement)
        if agreement(best) < 0.5 < agreement(SPACES):
            return SPACES
        return best if agreement(best) else ","
    except csv.Error:
        return ","  # Reading the rows will name the line.


def _reader(
    lines: Iterator[str], delimiter: str, spaced: bool = False, strict: bool = False
) -> "Reader":
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    if delimiter == SPACES:
        lines, spaced = map(str.strip, lines), True
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=strict)


def _rows(path: Path, encoding: str, delimiter: str, spaced: bool) -> Iterator[Row]:
    line = 1
    try:
        with _text(path, encoding) as text:
            reader = _reader(_lines(text, path), delimiter, spaced, strict=True)
            for cells in reader:
                yield Row(line, cells)
                line = reader.line_num + 1
    except csv.Error as error:
        advice = 'Close each quoted cell, and write a quote within it as "".'
        raise DidoError(f"Cannot read line {line:,} of {path}: {error}. {advice}") from error
    except (EOFError, zlib.error, UnicodeError) as error:
        raise _unreadable(path, error) from error


def _not_text(path: Path) -> DidoError:
    advice = "Save it as CSV in UTF-8, or as Parquet."
    return DidoError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {advice}")


def _unreadable(path: Path, error: Exception) -> DidoError:
    if isinstance(error, UnicodeError):
        return _not_text(path)
    return DidoError(f"Cannot unpack {path}: it is damaged or cut short. Copy it again.")


def workbook_sheet(path: Path, name: str | None) -> Sheet:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles and other things not read here.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            sheet = sheets[find_name(name, sheets, "sheet")] if name else book.worksheets[0]
            sheet.reset_dimensions()  # Some programs declare too few rows.
            rows = [list(map(_cell_text, row)) for row in sheet.iter_rows(values_only=True)]
    except DidoError:
        raise
    except (BadZipFile, zlib.error, LookupError, OSError, SyntaxError, ValueError) as error:
        advice = "Unpack it if it is an archive, or save it as .xlsx or CSV."
        raise DidoError(f"{path} is not a readable Excel workbook. {advice}") from error
    width = max(map(len, rows), default=0)
    padded = (Row(line, row + [""] * (width - len(row))) for line, row in enumerate(rows, 1))
    chosen = f"Read the first sheet, {sheet.title!r} (--table names another)."
    return Sheet(path, padded, notes=(chosen,) if len(sheets) > 1 and not name else ())


def _cell_text(value: object) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
