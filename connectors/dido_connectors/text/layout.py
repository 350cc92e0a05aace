"""Finds the table in a sheet: its header and its records, among titles, totals and empty rows.

A row at the top or the bottom, or one that says total, is no record if it does not fit what the
columns hold. A row in any doubt is a record.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice, pairwise, zip_longest
from math import isclose

from dido_connectors.errors import DidoError, option
from dido_connectors.spelling import MISSING_MARKS, PADDING, is_number
from dido_connectors.text.sheets import MalformedError, Row, Sheet

TOP_ROWS, HEADER_ROWS, FOOTER_ROWS = 200, 4, 30
FILLER = PADDING + ",;\x1a"
"""Spreadsheets leave stray separators behind, and DOS programs an end-of-file mark."""
TOTAL = re.compile(r"(?i)(grand |\bsub-? ?|\b)(totaa?l[es]?|sum(me)?|gesamt\w*)\b( for)?:?")
SUMMARY = re.compile(r"(?i)average|avg|mean|median|min\w*|max\w*|count|.*\w:")

MIN_RECORDS = 8
"""Fewer rows do not show what a column holds."""
MAX_SUMMED = 16
_DATE = re.compile(r"\d{1,4}[-/. ]?(\d\d?|[A-Za-z]{3,9})[-/. ]?\d{2,4}\b.*")


class Contents:
    """What one column holds in the first rows."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.counts = Counter(cell for cell in cells if cell.lower() not in MISSING_MARKS)
        n_filled, n_lone = self.counts.total(), sum(n == 1 for n in self.counts.values())
        n_measured = sum(n for cell, n in self.counts.items() if _is_measured(cell))
        self.is_full = len(cells) >= MIN_RECORDS and all(cells[:-3])
        self.is_measured = n_measured >= 0.75 * max(n_filled, MIN_RECORDS / 2)
        self._is_closed = n_filled >= max(MIN_RECORDS, 4 * len(self.counts)) and n_lone < 3

    def fit(self, cell: str) -> int:
        """1 if the cell is like the others, -1 if it is unlike them, and 0 if nothing tells."""
        if cell.lower() in MISSING_MARKS:
            return 0
        if self.is_measured:
            return 1 if _is_measured(cell) else -any(map(str.isalpha, cell))
        return 1 if self.counts[cell] > 1 else -self._is_closed


class Sums:
    """The running sums of the records' numbers, which show a row of totals for what it is."""

    def __init__(self, columns: Sequence[Contents]) -> None:
        self._places = [n for n, column in enumerate(columns) if column.is_measured][-MAX_SUMMED:]
        self._sums, self._n_terms = [0.0] * len(self._places), [0] * len(self._places)
        self._largest = [0.0] * len(self._places)
        self._starts = [self._sums]
        """The sums as they stood at the start, and at the latest totals."""
        self.waiting: list[list[str]] = []

    def add_waiting(self) -> None:
        columns = [[_amount(cells[n]) for cells in self.waiting] for n in self._places]
        self._sums = [old + sum(new) for old, new in zip(self._sums, columns, strict=True)]
        self._n_terms = [n + sum(map(bool, c)) for n, c in zip(self._n_terms, columns, strict=True)]
        self._largest = [max([old, *new]) for old, new in zip(self._largest, columns, strict=True)]
        self.waiting.clear()

    def are_in(self, cells: Sequence[str], min_terms: int) -> bool:
        """Whether most of a row's numbers are the sums since the start, or since some total."""
        given = self._numbers(cells)
        for start in self._starts:
            sums = [
                k for k, x in given.items() if isclose(x, self._sums[k] - start[k], rel_tol=1e-3)
            ]
            # A small whole number may equal a sum by chance.
            sure = (k for k in sums if abs(given[k]) >= 10 or given[k] % 1)
            if 2 * len(sums) > len(given) and any(self._n_terms[k] >= min_terms for k in sure):
                self._starts[1:] = [*self._starts[1:][-50:], self._sums]
                return True
        return False

    def are_exceeded(self, cells: Sequence[str]) -> list[bool]:
        """For each of a row's numbers, whether it is well above that of every record so far."""
        return [x > 1.5 * self._largest[k] for k, x in self._numbers(cells).items()]

    def _numbers(self, cells: Sequence[str]) -> dict[int, float]:
        self.add_waiting()
        given = {k: _amount(cells[n]) for k, n in enumerate(self._places) if cells[n : n + 1]}
        return {k: amount for k, amount in given.items() if amount}


class Layout:
    def __init__(self, sheet: Sheet, header: bool, keep_empty: bool = False) -> None:
        """With `keep_empty`, a row of empty cells is a record, though an empty line is not."""
        self.sheet, self._keep_empty = sheet, keep_empty
        self.notes = list(sheet.notes)
        self._rest = dropwhile(lambda row: _is_blank(row.cells), sheet.rows)
        self._head: list[Row] = []
        head = list(islice(self._filled_rows(), TOP_ROWS))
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
        below = body[HEADER_ROWS:] if len(body) >= HEADER_ROWS + MIN_RECORDS else body
        self.columns = list(map(Contents, zip(*below, strict=True)))
        if self.header and body and _is_record(self.header, self.columns):
            problem = f"The first row of {sheet.path} holds values, not names of columns."
            raise DidoError(f"{problem} Give {option('header', False)}, or add a header.")
        for _ in range(HEADER_ROWS):
            if (
                self.header
                and len(head) > MIN_RECORDS
                and self._is_more_header(head[0], self.header)
            ):
                self.header = _joined(self.header, _bare(head[0].cells[: self.width]))
                self._skip(top := head.pop(0), "a second header")
        start = top.line + 1 if top else head[0].line
        self._head = [row for row in self._head if row.line >= start]
        self.is_plain = start == 1 + header and bool(head) and usual == self.width > 1
        """Whether the records start at once, and have one cell for each column."""
        self.is_plain &= not head or head[0].line == start
        self.labels: set[str] = set()  # Empty while they are being found.
        self.labels = self._categories(head)

    def _categories(self, head: list[Row]) -> set[str]:
        """Those that only sound like totals, such as `Total loss`: they recur without sums."""
        sums, votes = Sums(self.columns), Counter[str]()
        for row in head:
            if (labels := _totals(row)) and self._is_total(row, sums, is_last=False):
                votes.subtract(labels)
            elif len(row.cells) >= self.width:
                sums.waiting.append(row.cells)
                votes.update(labels)
        return {label for label, count in votes.items() if count > 1}

    def records(self) -> Iterator[list[str]]:
        """The cells of each record. The sheet can be read only once."""
        sums, line = Sums(self.columns), 0
        footer: list[Row] = []  # What may be one, unless a record follows.
        for row, following in pairwise(chain(self._head, self._rest, [None])):
            assert row is not None
            if _is_blank(row.cells):
                if self._keep_empty and (len(row.cells) in self._lengths or self.width == 1):
                    footer.append(Row(row.line, row.cells or [""]))
                continue
            stands_apart, line = row.line > line + 1 > 1, row.line
            is_last = following is None or _is_blank(following.cells)
            if self._is_header(row):
                self._skip(row, "the header again")
            elif following and self._is_header(following) and _n_filled(row.cells) == 1:
                self._skip(row, "a title")
            elif self._is_total(row, sums, is_last):
                self._skip(row, "totals")
                line = 1
            elif len(footer) < FOOTER_ROWS and self._is_footer(row, stands_apart):
                footer.append(row)
                line = 1
            else:
                sums.waiting += (cells := list(map(self._record, [*footer, row])))
                footer.clear()
                yield from cells
                if len(sums.waiting) > 10 * TOP_ROWS:
                    sums.add_waiting()
        if not (filled := [row for row in footer if not _is_blank(row.cells)]):
            yield from map(self._record, footer)
        for row in filled:
            self._skip(row, "a footer")

    def may_end_in(self, cells: list[str]) -> bool:
        """Whether a file's last line is plainly a record, judged by the first rows alone."""
        sums, row = Sums(self.columns), Row(0, cells)
        sums.waiting += (each.cells for each in self._head if len(each.cells) >= self.width)
        larger = sums.are_exceeded(cells)
        is_large = 2 * sum(larger) > len(larger) > 1
        # In a sorted file the last categories are new, so that alone says nothing.
        return self._has_category(row) or not (self._misfits(row) or self._has_gap(row) or is_large)

    def _record(self, row: Row) -> list[str]:
        cells = row.cells
        if len(cells) in self._lengths and _is_blank(cells[self.width :]):
            return cells[: self.width]
        where = f"Line {row.line:,} of {self.sheet.path} has {len(cells)} cell(s)"
        advice = "Mend or remove that line; a cell with a separator in it needs quotes."
        raise MalformedError(f"{where}, but the table has {self.width} columns. {advice}")

    def _filled_rows(self) -> Iterator[Row]:
        for row in self._rest:
            self._head.append(row)
            if not _is_blank(row.cells):
                yield row

    def _fit(self, row: Row) -> list[int]:
        return [c.fit(cell) for c, cell in zip(self.columns, _bare(row.cells), strict=False)]

    def _misfits(self, row: Row) -> list[str]:
        """A row's words among numbers or dates."""
        cells = zip(self.columns, _bare(row.cells), strict=False)
        return [cell for column, cell in cells if column.is_measured and column.fit(cell) < 0]

    def _has_category(self, row: Row) -> bool:
        fits = zip(self.columns, self._fit(row), strict=False)
        return any(fit > 0 and not column.is_measured for column, fit in fits)

    def _has_gap(self, row: Row) -> bool:
        return any(c.is_full and not cell for c, cell in zip(self.columns, row.cells, strict=False))

    def _is_more_header(self, row: Row, header: list[str]) -> bool:
        """Units, the wording of questions, or the names beneath a heading that spans them."""
        cells, fits, words = _bare(row.cells), self._fit(row), self._misfits(row)
        spanned = [not (name and following) for name, following in pairwise([*header, "."])]
        own = [n for n, spans in enumerate(spanned[: len(fits)]) if not spans]
        if "" in header[1:] and all(cells[n] in ("", header[n]) for n in own):
            return -1 in fits or all(re.fullmatch(r"((19|20)\d\d)?", cell) for cell in cells)
        n_present = sum(cell.lower() not in MISSING_MARKS for cell in cells)
        is_unit = 0 < len(words) == n_present and not re.search(r"\d", "".join(words))
        is_unlike = is_unit or fits.count(-1) >= 3 - bool(words) - ("" in header[1:])
        return self.width > 1 and is_unlike and all(fits[n] < 1 for n in own)

    def _is_footer(self, row: Row, stands_apart: bool) -> bool:
        is_whole = all(row.cells) and len(row.cells) in self._lengths
        if self.width == 1 or (is_whole and not stands_apart):
            return False
        first, *others = filter(None, cells := _bare(row.cells))
        is_prose, fits = ":" in first or first.count(" ") > 1, self._fit(row)
        if len(cells) not in self._lengths:
            return 1 not in fits and (is_prose or stands_apart or not others)
        if any(fit < 0 and SUMMARY.fullmatch(c) for fit, c in zip(fits, cells, strict=False)):
            return stands_apart or self._has_gap(row)
        if self._misfits(row):
            return 1 not in fits and (is_prose or stands_apart)
        return not others and is_prose and 1 not in fits and (": " in first or stands_apart)

    def _is_total(self, row: Row, sums: Sums, is_last: bool) -> bool:
        labels = [label for label in _totals(row) if label not in self.labels]
        if self.width == 1 or not (labels or is_last):
            return False
        if sums.are_in(row.cells, min_terms=1 if labels else MIN_RECORDS):
            return True
        # The sums may be of rows that were filtered out, or of formulas never worked out.
        if self._has_category(row):
            return False
        larger, has_gap = sums.are_exceeded(row.cells), self._has_gap(row)
        is_bare = any(TOTAL.fullmatch(label.strip()) for label in labels)
        is_ending = is_last and labels[:1] == row.cells[:1] and (any(larger) or not larger)
        is_large = len(larger) > 1 and all(larger) and (bool(labels) or has_gap)
        return is_large or (is_bare and (has_gap or is_ending))

    def _is_header(self, row: Row) -> bool:
        names = self._first_line
        if not (names and row.cells) or row.cells[0].strip(PADDING) != names[0]:
            return False
        return self.width > 1 and _bare(row.cells[1 : self.width]) == names[1:]

    def _skip(self, row: Row, what: str) -> None:
        self.notes.append(f"Skipped line {row.line:,} of {self.sheet.path.name}: {what}.")


def _totals(row: Row) -> list[str]:
    """The cells that say total."""
    text = " ".join(row.cells).lower()
    is_likely = "tota" in text or "sum" in text or "gesamt" in text
    return [cell for cell in row.cells if TOTAL.search(cell)] if is_likely else []


def _bare(cells: Sequence[str]) -> list[str]:
    return [cell.strip(PADDING) if cell.strip(FILLER) else "" for cell in cells]


def _is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip(FILLER)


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
    return header and is_short and not cells[-1].strip(FILLER)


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


def _is_measured(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or is_number(cell) or bool(_DATE.fullmatch(cell))


def _amount(cell: str) -> float:
    """A cell's number, in whichever spelling is likeliest, or else 0."""
    try:
        return number if abs(number := float(cell)) < 1e300 else 0.0
    except ValueError:
        found = re.fullmatch(r"(\W*)(\d[\d., ]*?)(?:[.,](\d\d?))?\W*", cell)
    sign = -1 if found and set(found[1]) & set("-(") else 1
    return sign * float(re.sub(r"\D", "", found[2]) + f".{found[3] or 0}") if found else 0.0
