"""Types the columns of a text file, and stages them as Parquet.

The types are told from the first rows, and every cell is checked against them while it is staged.
So a clean file is read once. A cell that does not fit brings a second look at its column.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from duckdb import ConversionException
from sqlglot import exp

from dido_connectors.engine import Engine, EngineError, sql
from dido_connectors.scan import Scan, staged
from dido_connectors.sniffing import UNSURE, sniff
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MISSING,
    WHOLE,
    WRITTEN,
    marks_missing,
    misfit,
    typed,
)
from dido_connectors.table import Field

HEAD_CELLS = 50_000
FEWEST_HEAD_ROWS = 200
SAMPLE_ROWS = 5_000
MISFIT = "a cell does not fit its column"

PLAIN_CELLS = {
    ("number", WHOLE): (
        "{0} BETWEEN '00' AND '0~' OR contains({0}, '.')"
        " OR contains({0}, 'e') OR contains({0}, 'E')",
        "BIGINT",
    ),
    ("number", ""): ("{0} BETWEEN '00' AND '0:' OR {0} > ':'", "DOUBLE"),
    ("time", ""): (r"NOT regexp_full_match({0}, '\d\d\d\d-\d\d-\d\d([ T][\d:.]+)?')", "TIMESTAMP"),
    ("boolean", ""): ("lower({0}) NOT IN ('true', 'false')", "BOOLEAN"),
    ("text", ""): ("{0} < '!' OR suffix({0}, ' ')", "VARCHAR"),
}
"""For tidy columns, a quick test for the cells that a cast would misread, and the type to cast to.
A cast alone would round 2.6 to 3, and take the code 02134 for a number."""


class Stager:
    def __init__(
        self, engine: Engine, cells: str, names: Sequence[str], delimiter: str, doing: str
    ) -> None:
        """`cells` is a relation with a column of text for each name: `c0`, `c1` and so on."""
        self.cells = cells
        self.sources = {name: f"c{place}" for place, name in enumerate(names)}
        self._engine, self._delimiter, self._doing = engine, delimiter, doing
        n_rows = max(FEWEST_HEAD_ROWS, HEAD_CELLS // len(names))
        head = engine.rows(f"FROM {cells} LIMIT {n_rows}", doing)
        self._seen = {name: {row[place] for row in head} for place, name in enumerate(names)}
        self.fields = self._sniff()
        unsettled = [
            name for name, field in self.fields.items() if field.doubt or self._is_unseen(name)
        ]
        if unsettled and len(head) == n_rows:
            self._look({name: f"{self.sources[name]} IS NOT NULL" for name in unsettled})
            self.fields = self._sniff()

    def stage(self, as_text: Collection[str] = ()) -> Scan:
        for name in as_text:
            self.fields[name] = Field(name, "text", WRITTEN)
        while True:
            checked = ", ".join(
                f"{self._checked(name)} AS {source}" for name, source in self.sources.items()
            )
            try:
                query = f"SELECT {checked} FROM {self.cells}"
                with self._engine.streaming(len(self.sources)):
                    return staged(self._engine, query, self._doing, list(self.sources))
            except EngineError as error:
                is_misfit = MISFIT in str(error) or isinstance(error.__cause__, ConversionException)
                if not (is_misfit and self._revise()):
                    raise

    def value(self, name: str) -> str:
        """A column's value, or NULL where its cell does not fit."""
        field, source = self.fields[name], self.sources[name]
        assert field.kind is not None
        if plain := PLAIN_CELLS.get((field.kind, field.spelling)):
            misread, type_ = plain[0].format(source), plain[1]
            return f"CASE WHEN {misread} THEN NULL ELSE TRY_CAST({source} AS {type_}) END"
        value = sql(typed(exp.column(source), field.kind, field.spelling))
        if field.kind == "text":
            return value
        fits = f"NOT ({sql(misfit(exp.column(source), field.kind, field.spelling))})"
        if field.kind == "number":
            fits += f" AND NOT regexp_full_match({source}, '0[0-9]+')"
        return f"CASE WHEN {fits} THEN {value} END"

    def _checked(self, name: str) -> str:
        """A column's value, or an error where its cell does not fit."""
        field, source, fail = self.fields[name], self.sources[name], f"error('{MISFIT}')"
        if plain := PLAIN_CELLS.get((field.kind or "", field.spelling)):
            # A cast that fails by itself saves a second look at every cell.
            misread, type_ = plain[0].format(source), plain[1]
            return f"CASE WHEN {misread} THEN {fail} ELSE CAST({source} AS {type_}) END"
        return f"coalesce({self.value(name)}, CASE WHEN {self._needs_value(name)} THEN {fail} END)"

    def _needs_value(self, name: str) -> str:
        field, source = self.fields[name], self.sources[name]
        if (field.kind, field.spelling) in PLAIN_CELLS:
            return f"{source} IS NOT NULL"
        return "false" if field.kind == "text" else f"NOT {sql(marks_missing(exp.column(source)))}"

    def _revise(self) -> bool:
        """Retype the columns that have a cell that does not fit, and say if there were any."""
        misfits = {
            name: f"{self.value(name)} IS NULL AND {self._needs_value(name)}"
            for name in self.fields
        }
        unfit = self._look(misfits)
        revised = self._sniff()
        for name in unfit:
            old, new = self.fields[name], revised[name]
            if (old.kind, old.spelling) in PLAIN_CELLS and _reading(new) == _reading(old):
                new = replace(new, spelling=WRITTEN)
            elif _reading(new) == _reading(old) or self._is_step_back(old, new):
                doubt = f"{min(unfit[name])!r} does not fit its other values. Correct such cells"
                new = Field(name, "text", WRITTEN, doubt=doubt)
            self.fields[name] = new
        return bool(unfit)

    @staticmethod
    def _is_step_back(old: Field, new: Field) -> bool:
        """Each revision must read more than the last, or they would never end."""
        return _reading(new) in PLAIN_CELLS and _reading(old) not in PLAIN_CELLS

    def _look(self, wanted: Mapping[str, str]) -> dict[str, list[str]]:
        """Sample the cells that satisfy each column's condition, from the whole file."""
        # Hashing the row, and not the cell, keeps one common value from filling the sample.
        shuffled = f"(SELECT *, hash({', '.join(self.sources.values())}) AS lot FROM {self.cells})"
        size = min(SAMPLE_ROWS, max(FEWEST_HEAD_ROWS, 10 * HEAD_CELLS // len(wanted)))
        samples = ", ".join(
            f"min_by({self.sources[name]}, CASE WHEN {condition} THEN lot END, {size})"
            for name, condition in wanted.items()
        )
        [row] = self._engine.rows(f"SELECT {samples} FROM {shuffled}", self._doing)
        found = {name: cells for name, cells in zip(wanted, row, strict=True) if cells}
        for name, cells in found.items():
            self._seen[name].update(cells)
        return found

    def _is_unseen(self, name: str) -> bool:
        return all(cell is None or cell.strip().lower() in MISSING for cell in self._seen[name])

    def _sniff(self) -> dict[str, Field]:
        fields = {name: sniff(name, cells, UNSURE) for name, cells in self._seen.items()}
        marks = {
            DECIMAL_COMMA if field.spelling == DECIMAL_COMMA else DECIMAL_POINT
            for name, field in fields.items()
            if field.kind == "number"
            and any("." in cell or "," in cell for cell in self._seen[name] if cell and cell != ".")
        }
        # Semicolons are the separator of countries where the comma marks decimals.
        usual = {",": DECIMAL_POINT, ";": UNSURE}.get(self._delimiter, "")
        mark = marks.pop() if len(marks) == 1 else usual
        return {
            name: sniff(name, self._seen[name], mark) if field.doubt else field
            for name, field in fields.items()
        }


def _reading(field: Field) -> tuple[str | None, str]:
    return field.kind, field.spelling
