"""Types the columns of a text file, and stages them as Parquet.

The types are told from the first rows, and every cell is checked against them while it is staged.
So a clean file is read once. A cell that does not fit brings a second look at its column.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from duckdb import ConversionException, InvalidInputException

from dido_connectors.casting import SHORTCUTS, Casts
from dido_connectors.engine import Engine, EngineError, quoted
from dido_connectors.scan import Scan, staged
from dido_connectors.sniffing import PERCENT, UNSURE, sniff
from dido_connectors.spelling import DECIMAL_COMMA, DECIMAL_POINT, MISSING, WHOLE, WRITTEN, Spelling
from dido_connectors.table import Field, Reading
from dido_connectors.text.sheets import Sheet

HEAD_CELLS = 50_000
MIN_HEAD_ROWS = 200
SAMPLE_ROWS = 5_000
CASTS = Casts()
WORDS = ("text", "")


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
        tests = [SHORTCUTS[WORDS][0].format(quoted(scan.aliases[name])) for name in words]
        is_padded = " ".join(f"WHEN {test} THEN true" for test in ["false", *tests])
        query = f"SELECT 1 FROM ({scan.query}) WHERE CASE {is_padded} END LIMIT 1"
        return bool(self._engine.rows(query, self._doing))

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
        shuffled = (
            f"(SELECT *, hash({', '.join(self.sources.values())}) AS shuffle_key FROM {self.cells})"
        )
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
        is_unseen = all(
            cell is None or cell.strip().lower() in MISSING for cell in self._seen[name]
        )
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
