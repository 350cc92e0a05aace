"""Finds the table in a sheet: its header and its records, among titles, totals and empty rows.

The first rows show what each column holds. A row at the top or the bottom, or one that says
total, is no record if it does not fit that.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice, pairwise, zip_longest

from dido_connectors.errors import DidoError
from dido_connectors.spelling import MISSING, PADDING, is_number
from dido_connectors.text.sheets import MalformedError, Row, Sheet

HEAD_ROWS, HEADER_ROWS, FOOTER_ROWS = 200, 4, 30
FEWEST_ROWS = 8
"""Fewer rows do not show what a column holds."""
NOTHING = PADDING + ",;\x1a"
"""Spreadsheets leave stray separators behind, and DOS programs an end-of-file mark."""
TOTAL = re.compile(r"(?i)(^|\s)(grand |sub-? ?)?(totals?\b( for)?|sum(me)?\b):?")
LABEL_COLUMNS = 3
"""The first columns, in which a row of totals says what it is."""
_DATE = re.compile(r"\d{1,4}[-/. ]?(\d\d?|[A-Za-z]{3,9})[-/. ]?\d{2,4}\b.*")


class Contents:
    """What one column holds in the first rows."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.counts = Counter(cell for cell in cells if cell.lower() not in MISSING)
        n_filled = self.counts.total()
        self.is_full = all(cells[:-1])
        n_measured = sum(n for cell, n in self.counts.items() if _is_measured(cell))
        self.is_measured = n_measured >= 0.75 * max(n_filled, FEWEST_ROWS / 2)
        self.is_categorical = n_filled >= max(FEWEST_ROWS, 2.5 * len(self.counts))

    def allows(self, cell: str) -> bool:
        """Whether a record could have this cell: no new gap, no word for a number, and no sum."""
        if not cell or not self.is_measured:
            return bool(cell) or not self.is_full
        return self.fit(cell) >= 0 and _size(cell) <= max(map(_size, self.counts))

    def fit(self, cell: str) -> int:
        """1 if the cell is like the others, -1 if it is unlike them, and 0 if nothing tells."""
        if cell.lower() in MISSING:
            return 0
        if self.is_measured:
            return 1 if _is_measured(cell) else -1
        return 1 if self.counts[cell] > 1 else -self.is_categorical


class Layout:
    def __init__(self, sheet: Sheet, header: bool, keep_empty: bool = False) -> None:
        """With `keep_empty`, a row of empty cells is a record, though an empty line is not."""
        self.sheet, self._keep_empty = sheet, keep_empty
        self.notes = list(sheet.notes)
        self._rest = dropwhile(lambda row: _is_blank(row.cells), sheet.rows)
        self._head: list[Row] = []
        head = list(islice(self._filled_rows(), HEAD_ROWS))
        if not head:
            raise DidoError(f"{sheet.path} is empty.")
        # Among equally common lengths the greatest wins, since titles are short.
        lengths = Counter(len(row.cells) for row in head)
        usual = max(lengths, key=lambda length: (length > 1, lengths[length], length))
        fullest = max(_n_filled(row.cells) for row in head if len(row.cells) == usual)
        while len(head) > 1 and _is_title(head[0], head[1], usual, fullest, header):
            self._skip(head.pop(0), "a title")

        # A separator at the end of each line makes a column without a name or a value.
        self.width = min(len(head[0].cells), max(_extent(row.cells) for row in head))
        self._lengths = {len(head[0].cells), max(usual, self.width)}
        top = head.pop(0) if header else None
        self.header = self._first_line = _bare(top.cells[: self.width]) if top else None
        body = [_bare(r.cells) for r in head if len(r.cells) == usual and not _totals(r)]
        body = [cells[: self.width] for cells in body if cells[: self.width] != self.header]
        below = body[HEADER_ROWS:] if len(body) >= HEADER_ROWS + FEWEST_ROWS else body
        self._columns = list(map(Contents, zip(*below, strict=True)))
        if self.header and body and _is_record(self.header, self._columns):
            problem = f"The first row of {sheet.path} holds values, not names of columns."
            raise DidoError(f"{problem} Give --no-header, or add a header.")
        for _ in range(HEADER_ROWS):
            if (
                self.header
                and len(head) > FEWEST_ROWS
                and self._is_more_header(head[0], self.header)
            ):
                self.header = _joined(self.header, _bare(head[0].cells[: self.width]))
                self._skip(top := head.pop(0), "a second header")
        start = top.line + 1 if top else head[0].line
        self._head = [row for row in self._head if row.line >= start]
        self.is_plain = start == 1 + header and bool(head) and usual == self.width > 1
        """Whether the records start at once, and have one cell for each column."""
        self.is_plain &= not head or head[0].line == start
        self.labels = {c for row in head[:-1] for c in _totals(row) if self._allows(row)}
        """The categories that only sound like totals, such as `Total loss`."""

    def records(self) -> Iterator[list[str]]:
        """The cells of each record. The sheet can be read only once."""
        above: list[str] = []
        for row, following in pairwise(chain(self._without_footer(), [None])):
            assert row is not None
            cells = row.cells
            if _is_blank(cells):
                if self._keep_empty and (len(cells) in self._lengths or self.width == 1):
                    yield cells[: self.width] or [""]
            elif self._is_header(row):
                self._skip(row, "the header again")
            elif following and self._is_header(following) and _n_filled(cells) == 1 < self.width:
                self._skip(row, "a title")
            elif self._is_total(row, above, is_last=following is None):
                self._skip(row, "totals")
            elif len(cells) in self._lengths and _is_blank(cells[self.width :]):
                yield (above := cells[: self.width])
            else:
                where = f"Line {row.line:,} of {self.sheet.path} has {len(cells)} cell(s)"
                advice = "Mend or remove that line; a cell with a separator in it needs quotes."
                raise MalformedError(f"{where}, but the table has {self.width} columns. {advice}")

    def _filled_rows(self) -> Iterator[Row]:
        for row in self._rest:
            self._head.append(row)
            if not _is_blank(row.cells):
                yield row

    def _without_footer(self) -> Iterator[Row]:
        rows = chain(self._head, self._rest)
        last = deque(islice(rows, FOOTER_ROWS))
        for row in rows:
            last.append(row)
            yield last.popleft()
        ending = list(last)
        for row in reversed(last):
            if self._is_footer(row):
                self._skip(row, "a footer")
                ending = [kept for kept in ending if kept.line < row.line]
                while ending and _is_blank(ending[-1].cells):
                    ending.pop()
            elif not _is_blank(row.cells):
                break
        yield from ending

    def _fit(self, row: Row) -> list[int]:
        return [c.fit(cell) for c, cell in zip(self._columns, _bare(row.cells), strict=False)]

    def _allows(self, row: Row) -> bool:
        return all(map(Contents.allows, self._columns, _bare(row.cells)))

    def _is_more_header(self, row: Row, header: list[str]) -> bool:
        """Units, the wording of questions, or the names beneath a heading that spans them."""
        cells, fits, n_words = _bare(row.cells), self._fit(row), self._n_words(row)
        spanned = [not (name and following) for name, following in pairwise([*header, "."])]
        own = [n for n, spans in enumerate(spanned[: len(fits)]) if not spans]
        if "" in header[1:] and all(cells[n] in ("", header[n]) for n in own):
            return -1 in fits or all(re.fullmatch(r"((19|20)\d\d)?", cell) for cell in cells)
        is_unlike = fits.count(-1) >= 3 - bool(n_words) - (
            "" in header[1:]
        ) or n_words == _n_filled(cells)
        return self.width > 1 and is_unlike and all(fits[n] < 1 for n in own)

    def _n_words(self, row: Row) -> int:
        """How many of a row's cells are words among numbers or dates."""
        return sum(
            c.is_measured and f < 0 for c, f in zip(self._columns, self._fit(row), strict=False)
        )

    def _is_footer(self, row: Row) -> bool:
        cells, fits = _bare(row.cells), self._fit(row)
        if self.width == 1 or _is_blank(cells) or 1 in fits or self._is_header(row):
            return False
        is_prose = any(":" in cell or cell.count(" ") > 1 for cell in cells)
        if len(cells) not in self._lengths:
            return is_prose or _n_filled(cells) == 1
        return _n_filled(cells) == 1 and (self._n_words(row) > 0 or (is_prose and -1 in fits))

    def _is_total(self, row: Row, above: list[str], is_last: bool) -> bool:
        for label, place in _totals(row).items():
            subject = TOTAL.sub("", label).strip(" :-")
            others = list(zip(self._columns, self._fit(row), strict=False))[place + 1 :]
            if self.width == 1 or any(fit > 0 and not c.is_measured for c, fit in others):
                return False  # A total has no categories, but for those that it is the total of.
            if subject and subject in _bare(above[place : place + 1]):
                return True  # As in `north Total`, below the rows of north.
            if label not in self.labels and (is_last or not subject):
                return (is_last and not subject) or not self._allows(row)
        return False

    def _is_header(self, row: Row) -> bool:
        names = self._first_line
        if not names or row.cells[:1] == [] or row.cells[0].strip(PADDING) != names[0]:
            return False
        return self.width > 1 and _bare(row.cells[1 : self.width]) == names[1:]

    def _skip(self, row: Row, what: str) -> None:
        self.notes.append(f"Skipped line {row.line:,} of {self.sheet.path.name}: {what}.")


def _is_measured(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or is_number(cell) or bool(_DATE.fullmatch(cell))


def _size(cell: str) -> float:
    """Roughly how large a written number is."""
    return float(re.sub(r"[.,](\d{1,2}|\d{4,})(\D.*)?$|\D", "", cell) or 0)


def _totals(row: Row) -> dict[str, int]:
    """The cells that say total, with their places."""
    return {cell: n for n, cell in enumerate(row.cells[:LABEL_COLUMNS]) if TOTAL.search(cell)}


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


def _is_record(names: list[str], columns: Sequence[Contents]) -> bool:
    """Whether most of these names are numbers, or recur as values."""
    numbers = [int(name) for name in names if re.fullmatch("[0-9]{1,9}", name)]
    steps = {second - first for first, second in pairwise(numbers)}
    if len(steps) == 1 and min(steps) > 0 and (len(numbers) > 2 or numbers == [0, 1]):
        return False  # Columns that are numbered, or one for each year.
    pairs = zip(names, columns, strict=False)
    like_values = [is_number(name) or name in column.counts for name, column in pairs if name]
    return 2 * sum(like_values) > len(like_values)


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """A heading that spans several columns gives way to the names beneath it."""
    names, heading, repeats = [], "", Counter(upper + lower)
    for name, following, below in zip_longest(upper, upper[1:], lower[: len(upper)]):
        heading, spans = name or heading, not name or following in ("", name) or repeats[name] > 1
        if spans and below and below != name:
            name = f"{heading} {below}".strip() if repeats[below] > 1 else below
        names.append(name)
    return names
