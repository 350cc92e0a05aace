"""Finds the table in a sheet: its header and its records, among titles, totals and empty rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from dido_connectors.errors import DidoError
from dido_connectors.sniffing import is_number
from dido_connectors.spelling import MISSING, PADDING
from dido_connectors.text.sheets import Row, Sheet

HEAD_ROWS = 200
NOTHING = PADDING + ",;\x1a"
"""Spreadsheets leave stray separators behind, and DOS programs an end-of-file mark."""
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Layout:
    def __init__(self, sheet: Sheet, header: bool) -> None:
        self.sheet = sheet
        self.notes = list(sheet.notes)
        self._rows = (row for row in sheet.rows if not _is_blank(row.cells))
        head = list(islice(self._rows, HEAD_ROWS))
        if not head:
            raise DidoError(f"{sheet.path} is empty.")
        # Among equally common lengths the greatest wins, since titles are short.
        lengths = Counter(len(row.cells) for row in head)
        usual = max(lengths, key=lambda length: (length > 1, lengths[length], length))
        fullest = max(_n_filled(row.cells) for row in head if len(row.cells) == usual)
        while len(head) > 1 and _is_title(head[0], head[1], usual, fullest, header):
            self._skip(head.pop(0), "a title")

        first = head[0].cells
        # A separator at the end of each line makes a column without a name or a value.
        self.width = min(len(first), max(_extent(row.cells) for row in head))
        self._lengths = {len(first), max(usual, self.width)}
        self.header = _bare(head.pop(0).cells[: self.width]) if header else None
        if self.header and head:
            columns = list(
                zip(*(_bare(r.cells) for r in head if len(r.cells) == usual), strict=True)
            )
            if _is_record(self.header, columns):
                problem = f"The first row of {sheet.path} holds values, not names of columns."
                raise DidoError(f"{problem} Give --no-header, or add a header.")
            if _is_second_header(columns):
                self._skip(head.pop(0), "a second header")
        self._head = head
        self.is_plain = bool(head) and head[0].line == 1 + header and usual == self.width
        """Whether the records start at once, and have one cell for each column."""
        self.may_have_totals = not any(TOTAL.fullmatch(row.cells[0].strip()) for row in head[:-1])
        """False if records start with such a word too."""

    def records(self) -> Iterator[list[str]]:
        """The cells of each record. The sheet can be read only once."""
        for row, following in pairwise(chain(self._head, self._rows, [None])):
            assert row is not None
            cells = row.cells
            if self._is_header(row):
                self._skip(row, "the header again")
            elif following and self._is_header(following) and _n_filled(cells) == 1 < self.width:
                self._skip(row, "a title")
            elif not following and self.may_have_totals and TOTAL.fullmatch(cells[0].strip()):
                self._skip(row, "totals")
            elif len(cells) in self._lengths and _is_blank(cells[self.width :]):
                yield cells[: self.width]
            else:
                where = f"Line {row.line:,} of {self.sheet.path} has {len(cells)} cell(s)"
                advice = "Mend or remove that line; a cell with a separator in it needs quotes."
                raise DidoError(f"{where}, but the table has {self.width} columns. {advice}")

    def _is_header(self, row: Row) -> bool:
        if not self.header or row.cells[0].strip(PADDING + "\ufeff") != self.header[0]:
            return False
        return _bare(row.cells[1 : self.width]) == self.header[1:]

    def _skip(self, row: Row, what: str) -> None:
        self.notes.append(f"Skipped line {row.line:,} of {self.sheet.path.name}: {what}.")


def _bare(cells: Sequence[str]) -> list[str]:
    return [cell.strip(PADDING) if cell.strip(NOTHING) else "" for cell in cells]


def _is_blank(cells: Sequence[str]) -> bool:
    return not any(cell.strip(NOTHING) for cell in cells)


def _n_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, _bare(cells)))


def _extent(cells: Sequence[str]) -> int:
    return max((place for place, cell in enumerate(_bare(cells), 1) if cell), default=0)


def _is_title(row: Row, following: Row, usual: int, fullest: int, header: bool) -> bool:
    cells = row.cells
    stands_apart = following.line > row.line + 1 or cells[0].startswith("#")
    if len(cells) != usual:
        return len(cells) == 1 or 2 * _n_filled(cells) <= fullest or stands_apart
    # A spreadsheet pads a title to the table's width.
    is_short = _n_filled(cells) == 1 < fullest or 2 * _extent(cells) <= fullest
    return header and is_short and not cells[-1].strip(NOTHING)


def _is_record(names: list[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether most of these names are numbers, or recur as values."""
    numbers = [int(name) for name in names if re.fullmatch("[0-9]{1,9}", name)]
    steps = {second - first for first, second in pairwise(numbers)}
    if len(steps) == 1 and min(steps) > 0 and (len(numbers) > 2 or numbers == [0, 1]):
        return False  # Columns that are numbered, or one for each year.
    records = [cells for cells in zip(*columns, strict=True) if list(cells[: len(names)]) != names]
    like_values = [
        is_number(name) or name in column
        for name, column in zip(names, zip(*records, strict=True), strict=False)
        if name
    ]
    return 2 * sum(like_values) > len(like_values)


def _is_second_header(columns: Sequence[Sequence[str]]) -> bool:
    """Whether the first record is units above numbers, or one word above every question."""
    filled = [column for column in columns if column[0].lower() not in MISSING]
    if not filled or len(filled[0]) < 10:
        return False
    if any(is_number(column[0]) or column[0] in column[1:] for column in filled):
        return False
    rests = ([cell for cell in column[1:] if cell.lower() not in MISSING] for column in filled)
    n_units = sum(sum(map(is_number, rest)) > 0.8 * len(rest) for rest in rests)
    return n_units >= 2 or (len(filled) >= 3 and len({column[0] for column in filled}) == 1)
