"""A table whose rows DuckDB scans, wherever they lie."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from dido_connectors.casting import typed
from dido_connectors.engine import Engine, distinct_names, literal, parquet_options, quoted, sql
from dido_connectors.errors import DidoError
from dido_connectors.files import PathLike, replacing
from dido_connectors.scan import POSITION, Scan
from dido_connectors.table import Field, Levels

if TYPE_CHECKING:
    import pyarrow as pa

TEXT_OUTPUTS = {
    ".csv": "FORMAT csv",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
}
PARQUET_OUTPUTS = (".parquet", ".pq")
FORMULA = r"^\s*(=.|[-+@](.*([A-Za-z][\w.]*\(|\|.*!)|[\d.]+[+*^&=]|[A-Z]{1,3}\d+$))"
"""What a spreadsheet would run. `@name`, `-5` and `+49 30 1234` call nothing."""


@dataclass
class DuckTable:
    """See `Table` for what each member means."""

    engine: Engine
    scan: Scan
    paths: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    condition: str = "true"
    """The user's choice of rows. It leaves their positions as they are in the whole source."""
    is_text = False
    dialect = "duckdb"

    @property
    def fields(self) -> Mapping[str, Field]:
        return self.scan.fields

    @property
    def position(self) -> exp.Expr:
        return exp.column(POSITION, quoted=True)

    def lot(self, salt: int, group: str | None = None) -> exp.Expr:
        # Samples by hash(position, salt) would not be independent, as these are.
        identity = self.position
        if group is not None:
            value = self.value(group)
            is_number = self.fields[group].kind == "number"
            # One format's integers are another's doubles.
            value = exp.cast(value, "DOUBLE") if is_number else value
            identity = exp.Anonymous(this="hash", expressions=[value])
        salted = exp.BitwiseXor(this=identity, expression=exp.Literal.number(salt))
        hashed = exp.cast(exp.Anonymous(this="hash", expressions=[salted]), "DOUBLE")
        return hashed * exp.Literal.number(2.0**-64)

    def value(self, name: str) -> exp.Expr:
        return typed(self.scan.column(name), self.fields[name])

    def levels(self) -> Levels:
        return self.scan.levels()

    def sql(self, value: exp.Expr) -> str:
        return sql(value)

    def count(
        self, keys: Sequence[exp.Expr], weight: exp.Expr | None = None, limit: int | None = None
    ) -> list[tuple[Any, ...]]:
        total = "count(*)::DOUBLE" if weight is None else f"fsum({sql(weight)})"
        selected = ", ".join([*map(sql, keys), "count(*)", total])
        places = ", ".join(str(place + 1) for place in range(len(keys)))
        grouping = f"GROUP BY {places} ORDER BY {places}" if keys else "HAVING count(*) > 0"
        if limit is not None:
            grouping += f" LIMIT {limit:d}"
        return self.engine.rows(f"SELECT {selected} FROM {self.rows} {grouping}", self._reading)

    def summarize(self, aggregates: Sequence[exp.Expr]) -> tuple[Any, ...]:
        if not aggregates:
            return ()
        selected = ", ".join(map(sql, aggregates))
        return self.engine.rows(f"SELECT {selected} FROM {self.rows}", self._reading)[0]

    def draw(
        self,
        columns: Mapping[str, exp.Expr],
        where: exp.Expr | None = None,
        limit: int | None = None,
    ) -> "pa.Table":
        # DuckDB keeps the order of a plain scan, so nothing needs sorting.
        query = f"SELECT {', '.join(map(sql, columns.values())) or 'NULL'} FROM {self.rows}"
        if where is not None:
            query += f" WHERE {sql(where)}"
        if limit is not None:
            query += f" LIMIT {limit:d}"
        drawn = self.engine.arrow(query, self._reading)
        return drawn.rename_columns(list(columns)) if columns else drawn.select([])

    def write(self, path: PathLike, added: Mapping[str, exp.Expr]) -> tuple[int, int]:
        """Stream the input, plus `added`, to a file. Count its rows, and its escaped formulas.

        An added expression may refer to the others by name.
        """
        taken = {name.lower() for name in self.fields}
        if clash := next((name for name in added if name.lower() in taken), None):
            raise DidoError(f"The input already has a column {clash!r}. Drop or rename it.")
        n_columns = len(self.fields) + len(added)
        options = _output_options(path, n_columns)
        is_typed = str(path).lower().endswith(PARQUET_OUTPUTS)
        rows, cells = self._as_given(is_typed)
        n_escaped = 0 if is_typed else self._escape_formulas(rows, cells)
        inputs = [f"{cell} AS {quoted(name)}" for name, cell in cells.items()]

        # An expression that others use gets a subquery of its own, to be computed only once.
        used = {column.name for value in added.values() for column in value.find_all(exp.Column)}
        aliases = dict(zip(added, map(quoted, distinct_names(list(added))), strict=True))
        outputs = {name: f"{sql(value)} AS {aliases[name]}" for name, value in added.items()}
        for name in filter(used.__contains__, added):
            rows, outputs[name] = f"(SELECT *, {outputs[name]} FROM {rows})", aliases[name]
        selected = ", ".join([*inputs, *outputs.values()])
        with replacing(path, self.paths) as partial, self.engine.streaming(n_columns):
            query = f"SELECT {selected} FROM {rows}"
            return self.engine.copy(query, partial, options, f"write {path}"), n_escaped

    def _escape_formulas(self, rows: str, cells: dict[str, str]) -> int:
        """Put an apostrophe before each name and cell that would be live, and count them."""
        words = [self.scan.aliases[f.name] for f in self.fields.values() if f.kind == "text"]
        texts = {name: f"CAST({cells[name]} AS VARCHAR)" for name in words}
        # The comparison spares most cells the slower test.
        tests = [f"{t} < 'A' AND regexp_matches({t}, {literal(FORMULA)})" for t in texts.values()]
        counting = ", ".join(["0", *(f"count(CASE WHEN {test} THEN 1 END)" for test in tests)])
        [(_, *counts)] = self.engine.rows(
            f"SELECT {counting} FROM {rows} LIMIT 1", self._reading
        ) or [(0,)]
        for (name, text), test, count in zip(texts.items(), tests, counts, strict=True):
            if count:
                cells[name] = f"CASE WHEN {test} THEN '''' || {text} ELSE {text} END"
        names = {name: "'" * bool(re.match(FORMULA, name)) + name for name in cells}
        cells.update([(escaped, cells.pop(name)) for name, escaped in names.items()])
        return sum(counts) + len(names.keys() - cells.keys())

    @property
    def rows(self) -> str:
        return f"(SELECT * FROM ({self.scan.query}) WHERE {self.condition})"

    @property
    def _reading(self) -> str:
        return f"read {self.paths[0] if len(self.paths) == 1 else 'the table'}"

    def _as_given(self, is_typed: bool) -> tuple[str, dict[str, str]]:
        """The rows to write from, and the expression of each column's unchanged value."""
        cells = {alias: quoted(alias) for alias in self.scan.aliases.values()}
        for alias, field in zip(cells, self.fields.values(), strict=True):
            # Parquet would round the widest integers to doubles.
            cells[alias] += "::VARCHAR" * field.type.endswith("HUGEINT")
        return self.rows, cells


def _output_options(path: PathLike, n_columns: int) -> str:
    name = str(path).lower()
    if name.endswith(PARQUET_OUTPUTS):
        return parquet_options(n_columns)
    for suffix, options in TEXT_OUTPUTS.items():
        if name.endswith(suffix):
            return options
    raise DidoError(f"Cannot tell what format {path} should have. End it in .csv or .parquet.")
